"""Only a loop that cannot end early may earn in advance."""

import pytest

from guardjit.compiler.tiering import outline, parameters
from guardjit.compiler.tiering.forecast.program import Forecast
from guardjit.compiler.tiering.forecast.trips import count_trips

pytestmark = pytest.mark.may_not_compile

BODIES = {
    "x += i": True,
    "if i: x += 1": True,
    "if i: continue\n  x += 1": True,
    "for j in x:\n   if j: break": True,
    "if i: break": False,
    "if i: break\n  x += 1": False,
    "if i: return x": False,
    "for j in x:\n   if j: return": False,
}


@pytest.mark.parametrize("after", ["", " while x: x = g(x)"])
@pytest.mark.parametrize("body", BODIES)
def test_a_break_or_a_return_can_end_a_loop_early(body, after):
    scope = {}
    exec(f"def f(x):\n for i in x:\n  {body}\n{after}", scope)
    code = scope["f"].__code__
    found = [outline.runs_to_its_end(code, nest) for nest in outline.nests_of(code)]
    assert found == [BODIES[body]] + [False] * bool(after)


def test_trips_are_counted_through_wrappers_that_pass_every_item_on():
    def progress_bar(items):
        for item in items:
            yield item if item else None

    def until_negative(items):
        for item in items:
            if item < 0:
                break
            yield item

    def left_after_one(iterator):
        next(iterator)
        return count_trips(iterator)

    assert left_after_one(enumerate(zip(range(9), [0] * 5, strict=False))) == 4
    assert left_after_one(progress_bar(range(9))) == 8
    assert left_after_one(until_negative(range(9))) == left_after_one(map(abs, range(9))) == -1


def test_a_forecast_follows_the_latest_rate_and_is_used_up():
    forecast = Forecast()
    forecast.note("loop", 110, 0)
    forecast.note("loop", 109, 500)
    assert forecast.time_left(500) == 0
    forecast.note("loop", 100, 1000)
    assert forecast.time_left(1000) == 10_000 * parameters.FORESEEN
    forecast.note("loop", 10, 2000)
    assert forecast.time_left(2000) == 200 * parameters.FORESEEN
    assert forecast.time_left(3000) == 0
