"""Compiling is limited by an allowance, and by what a function has earned since."""

import sys
import types

import numpy as np
import pytest

import guardjit
from guardjit import _cache, decorators
from guardjit.compiler.capture.interpreter import Interpreter
from guardjit.compiler.client import BuiltInClient
from guardjit.compiler.options import Options
from guardjit.compiler.tiering import clock, cost_model, costs, parameters
from guardjit.compiler.tiering.budget import Attempt, Budget, ProgramBudget
from guardjit.compiler.tiering.forecast.function import Forecast
from guardjit.compiler.work import OverBudget
from oracle import assert_same

X = np.linspace(0.1, 0.9, 7)
MILLISECOND = 1_000_000
ALLOWANCE = 10 * MILLISECOND
STEPS = "".join(f"\n        x = x * 0.5 + {k}" for k in range(40))


@pytest.fixture(autouse=True)
def advance(simulated_clock, monkeypatch):
    """Time passes only where a test says so, and 40 statements are past the allowance."""
    monkeypatch.setattr(parameters, "ALLOWANCE", ALLOWANCE)
    monkeypatch.setattr(parameters, "PROGRAM_ALLOWANCE", ALLOWANCE)
    for name in ("OVERDRAFT", "LAST_OVERDRAFT", "LEAST_RETRY_STEP"):
        monkeypatch.setattr(parameters, name, 0)
    with clock.simulated() as advance:
        yield advance


@pytest.fixture
def make(advance):
    """Makes a function whose every trip takes a millisecond, and is listed."""

    def make(loop="for _ in range(n):", last=""):
        trips = []
        names = {"tick": guardjit.skip(lambda: trips.append(advance(MILLISECOND))), "np": np}
        exec(f"def f(x, n):\n    {loop}{STEPS}\n        tick(); {last}\n    return x", names)
        f = guardjit.compile(names["f"])
        return types.SimpleNamespace(f=f, plain=names["f"], trips=trips, budget=f._client.budget)

    return make


@pytest.fixture
def begun(monkeypatch):
    """What had been spent when each attempt at a capture began."""
    spent, run = [], Interpreter.run
    monkeypatch.setattr(
        Interpreter, "run", lambda i: spent.append(i.m.guards.meter.spent) or run(i)
    )
    return spent


def plans(function):
    return [e for e in guardjit.cache_entries(function) if hasattr(e._callable, "usage")]


def assert_within_budget(made):
    assert made.budget.spent <= 2 * ALLOWANCE + 0.15 * len(made.trips) * MILLISECOND


def test_a_function_that_fits_compiles_on_its_first_call():
    f = guardjit.compile(lambda x: x * x + 1)
    f(X)
    assert plans(f) and guardjit.cache_info(f).fallbacks == 0


def test_a_function_that_does_not_fit_is_compiled_once_its_calls_have_earned_it(make):
    made = make()
    want = made.plain(X, 1)
    made.trips.clear()
    assert_same(made.f(X, 1), want)
    assert not plans(made.f) and guardjit.cache_info(made.f).fallbacks == 1
    assert "waiting" in str(guardjit.explain(made.f))
    while not plans(made.f):
        assert_same(made.f(X, 1), want)
        assert_within_budget(made)
        assert len(made.trips) < 3000, guardjit.explain(made.f)
    assert len(made.trips) == guardjit.cache_info(made.f).misses > 100


def test_a_long_call_is_compiled_in_the_middle(make):
    made = make("while n:", "n -= 1")
    got = made.f(X, 2000)
    assert len(made.trips) == 2000
    assert any("= call_out " in entry.dump("graph") for entry in plans(made.f))
    assert_within_budget(made)
    assert_same(got, made.plain(X, 2000))


@pytest.mark.parametrize(
    "loop", ["for _ in range(n):", "for _ in enumerate(zip(np.ones(n), [0] * n)):"]
)
@pytest.mark.may_not_compile
@pytest.mark.parametrize("may_end_early", [False, True])
def test_trips_that_are_sure_to_come_earn_in_advance(make, loop, may_end_early):
    made = make(loop, "pass" + "\n        if n < 0: break" * may_end_early)
    made.plain.__globals__["tick"] = guardjit.skip(stop_after(made, 150))
    with pytest.raises(EOFError):
        made.f(X, 5000)
    assert bool(plans(made.f)) != may_end_early


@pytest.mark.may_not_compile
@pytest.mark.parametrize(
    "loop, last, is_foreseen",
    [
        ("t = 0.0\n    while t < n:", "t += 1", True),
        ("clock.t = 0.0\n    while clock.t + 0.5 <= n:", "clock.t += 1", True),
        ("while True:", "n -= 1\n        if n < 0: break", True),
        ("while n > 0:", "n -= 1\n        if x[0] < 0: break", False),
        ("while n > 0:", "n = 5000 + n * 7 % 11", False),
        ("while np.abs(n) > 0:", "n -= 1", False),
    ],
)
def test_a_loop_that_nears_its_bound_steadily_earns_in_advance(make, loop, last, is_foreseen):
    made = make(loop, last)
    made.plain.__globals__["tick"] = guardjit.skip(stop_after(made, 150))
    made.plain.__globals__["clock"] = types.SimpleNamespace()
    with pytest.raises(EOFError):
        made.f(X, 5000)
    assert bool(plans(made.f)) == is_foreseen


def stop_after(made, count):
    tick = made.plain.__globals__["tick"]

    def stopping():
        tick()
        if len(made.trips) == count:
            raise EOFError

    return stopping


def test_a_callers_loop_earns_in_advance(make):
    made = make()
    made.plain.__globals__["tick"] = guardjit.skip(stop_after(made, 150))

    def program():
        for _ in range(5000):
            made.f(X, 1)

    with pytest.raises(EOFError):
        program()
    assert plans(made.f)


@pytest.mark.may_not_compile
def test_a_callers_loop_earns_in_advance_although_some_requests_do_not_see_it():
    forecast = Forecast()
    for trip in range(1000):
        forecast.observe((20 + trip) * MILLISECOND, sys._getframe(), None)
        forecast.observe((20 + trip) * MILLISECOND, None, None)
        if trip == 10:
            assert forecast.total > 800 * MILLISECOND


def test_repeated_short_calls_get_code_for_their_start_alone(make):
    made = make("while n:", "n -= 1")
    made.budget.charge(30 * MILLISECOND)
    for _ in range(100):
        made.f(X, 21)
    assert len(plans(made.f)) == 1 and "from line" not in str(guardjit.explain(made.f))


@pytest.mark.may_not_compile
def test_waiting_never_raises_when_frozen(make):
    made = make()
    made.f(X, 1)
    with guardjit.frozen():
        assert_same(made.f(X, 2000), made.plain(X, 2000))
    assert guardjit.cache_info(made.f).compiles == 0


@pytest.mark.may_not_compile
def test_a_waiting_function_keeps_its_signature_recursion_and_exceptions(monkeypatch):
    monkeypatch.setattr(parameters, "ALLOWANCE", 0)

    @guardjit.compile
    def f(n, /, *rest, scale=2, **more):
        if n < 0:
            raise KeyError(n)
        return [scale * k for k in rest], more, n and f(n - 1, n, a=n)

    assert f(3, 4, b=1) == f.__wrapped__(3, 4, b=1)
    with pytest.raises(KeyError) as caught:
        f(-1)
    assert caught.traceback[-1].name == "f"
    assert guardjit.cache_info(f).compiles == 0


@pytest.mark.parametrize("way", ["fullgraph", "prepare", "auto"])
def test_some_ways_compile_whatever_it_costs(way):
    names = {}
    exec(f"def f(x):\n    if True:{STEPS}\n    return x", names)
    f = names["f"]
    if way == "fullgraph":
        guardjit.compile(f, fullgraph=True)(X)
    elif way == "prepare":
        guardjit.prepare(guardjit.compile(f), X)
    else:
        with guardjit.auto(after=0):
            f(X)
    assert plans(f)


def test_many_cases_share_one_allowance_and_a_reset_restores_it():
    f = guardjit.compile(lambda x: x * x + 1, dynamic=False)
    for _ in range(2):
        for size in range(2, 40):
            assert_same(f(np.ones(size)), np.full(size, 2.0))
        assert 0 < len(plans(f)) < 6
        guardjit.reset(f)


def test_time_saved_pays_for_further_cases():
    f = guardjit.compile(lambda x: x * x + x * 2 + 1, dynamic=False)
    for size in range(2, 8):
        f(np.ones(size))
    before, x = len(plans(f)), np.ones(2)
    for _ in range(60_000):
        f(x)
    f(np.ones(9))
    assert len(plans(f)) == before + 1


def test_one_budget_can_serve_a_whole_program(advance):
    budget, functions = ProgramBudget(), [eval(f"lambda x: x * x + {k}") for k in range(12)]
    client = BuiltInClient(decorators.compile_frame, Options(), 1, budget)

    def run():
        _cache.set_auto_client(client)
        try:
            for f in functions * 2:
                f(X)
        finally:
            _cache.set_auto_client(None)
        return sum(bool(plans(f)) for f in functions)

    assert 0 < run() < 6
    advance(2000 * MILLISECOND)
    assert run() == 12


def test_a_second_attempt_that_cannot_fit_is_not_begun(monkeypatch, begun):
    source = (
        f"def f(x, n, box):\n    for _ in range(n):{STEPS}\n        box['n'] += 1\n    return x"
    )
    exec(source, names := {})
    monkeypatch.setattr(parameters, "ALLOWANCE", 10**9)
    whole = guardjit.compile(names["f"])
    whole(X, 9, {"n": 0})
    _, first_cost = begun
    monkeypatch.setattr(parameters, "ALLOWANCE", 2 * first_cost)
    exec(source, names)
    f = guardjit.compile(names["f"])
    assert_same(f(X, 9, {"n": 0}), names["f"](X, 9, {"n": 0}))
    assert len(begun) == 3 and not plans(f)


def test_a_loop_that_assigns_fields_takes_one_attempt(begun):
    def f(body, n):
        body.time = 0.0
        for _ in range(n):
            body.time += 0.5
            body.steps += 1
            if n < 0:
                body.unused = 2

    body = types.SimpleNamespace(steps=1, unused=1)
    guardjit.compile(f, fullgraph=True)(body, 9)
    assert vars(body) == {"steps": 10, "unused": 1, "time": 4.5} and len(begun) == 1


def test_a_capture_that_overran_passes_on_what_it_learnt(begun):
    growing = "made = [0]\n    for k in range(n):\n        made += [k]\n    for _ in range(n):"
    exec(f"def f(x, n):\n    {growing}{STEPS}\n    return x, made", names := {})
    f = guardjit.compile(names["f"])
    f(X, 100)
    assert len(begun) == 2 and not plans(f)
    guardjit.prepare(f, X, 100)
    assert len(begun) == 3 and plans(f)
    assert_same(f(X, 100), names["f"](X, 100))


def test_short_calls_do_not_each_miss_to_reach_a_compiled_loop(make, advance):
    made = make()
    made.f(X, 2000)
    assert plans(made.f)
    made.budget.charge(10**12)
    misses = guardjit.cache_info(made.f).misses
    spent = made.budget.spent
    for _ in range(400):
        made.f(X.astype(np.float32), 0)
    assert guardjit.cache_info(made.f).misses > misses
    assert made.budget.spent - spent < 100 * parameters.PRICE_OF_ATTEMPT


def test_lists_that_each_trip_appends_to_cost_no_attempt(begun):
    def f(n):
        squares = [k * k for k in range(n)]
        halves = []
        for square in squares:
            halves.append(square / 2)
        return squares, halves

    compiled = guardjit.compile(f, fullgraph=True, dynamic=True)
    assert_same(compiled(100), f(100))
    assert len(begun) == 1 and compiled(0) == ([], [])


def test_a_state_that_a_loop_grows_is_compiled_once_for_all_sizes(monkeypatch):
    def f(state, rows):
        for row in rows:
            for _ in range(int(row[0])):
                state = np.concatenate((state, row))
        return state

    monkeypatch.setattr(parameters, "ALLOWANCE", 10**9)
    compiled, state = guardjit.compile(f), np.zeros(2)
    for count in (2, 3, 4):
        want = f(state, np.ones((count, 2)))
        assert_same(state := compiled(state, np.ones((count, 2))), want)
    assert guardjit.cache_info(compiled).compiles == 1


def test_a_loop_that_replaces_an_array_in_a_field_takes_two_attempts(begun):
    def f(body, n):
        for _ in range(n):
            body.x = body.x * 2

    body = types.SimpleNamespace(x=X)
    guardjit.compile(f, fullgraph=True)(body, 9)
    assert_same(body.x, X * 512)
    assert len(begun) == 2


def test_a_compile_that_is_nearly_done_overdraws_and_is_not_wasted(monkeypatch, make):
    whole = make()
    whole.budget.allowance = 10**9
    whole.f(X, 1)
    for name in ("OVERDRAFT", "LAST_OVERDRAFT"):
        monkeypatch.setattr(parameters, name, whole.budget.spent)
    made = make()
    made.budget.allowance = int(0.8 * whole.budget.spent)
    made.f(X, 1)
    assert plans(made.f)


def test_a_nest_of_loops_is_entered_at_its_outer_header(make):
    made = make("while n:\n      n -= 1\n      for _ in range(20):")
    got = made.f(X, 100)
    (plan,) = plans(made.f)
    assert plan.dump("graph").count("= call_out ") == 1
    assert_same(got, made.plain(X, 100))


@pytest.mark.may_not_compile
def test_copies_for_the_first_trips_make_the_start_dear_but_not_the_running_loop():
    attempt = Attempt(Budget(), 250)
    attempt.charge(100)
    with pytest.raises(OverBudget) as caught:
        attempt.retry(3)
    assert (caught.value.price, caught.value.price_in_loop) == (400, 100)


def test_a_loop_over_elements_earns_more_than_one_over_whole_arrays(monkeypatch):
    def by_element(x, n):
        for i in range(n):
            x[i] = x[i - 1] / 2 + 1

    def by_array(x, n):
        for _ in range(n):
            x /= 2

    def by_key(table, n):
        for i in range(n):
            table[i % 7] = table.get(i % 5, 1.0) / 2 + 1

    gains, least_gain = [], cost_model.least_gain
    monkeypatch.setattr(
        cost_model, "least_gain", lambda *given: gains.append(least_gain(*given)) or gains[-1]
    )
    for f in (by_element, by_array):
        guardjit.compile(f, fullgraph=True)(np.ones(50), 50)
    assert gains[0][0] == costs.GAIN_OF_ELEMENT_LOOP and gains[1][0] < 1.5
    guardjit.compile(by_key, fullgraph=True)({}, 50)
    assert gains[2][0] == costs.GAIN_OF_CONTAINER_LOOP


def test_a_progress_bar_earns_in_advance_as_its_iterable_does(make):
    def progress(items):
        for item in items:  # noqa: UP028
            yield item

    made = make("for _ in progress(range(n)):")
    made.plain.__globals__["progress"] = guardjit.skip(progress)
    made.plain.__globals__["tick"] = guardjit.skip(stop_after(made, 150))
    with pytest.raises(EOFError):
        made.f(X, 5000)
    assert plans(made.f)


def test_a_long_function_that_breaks_before_its_loop_compiles_only_the_loop(monkeypatch, advance):
    monkeypatch.setattr(parameters, "ALLOWANCE", 10**9)
    set_up = "".join(f"\n    x = np.cos(x) * x + {k}; tick()" for k in range(20))
    loop = "\n    for _ in range(n):\n        x = np.sqrt(x * x + 1); tick()"
    names = {"np": np, "tick": guardjit.skip(lambda: advance(MILLISECOND))}
    exec(f"def f(x, n):{set_up}{loop}\n    return x", names)
    f = guardjit.compile(names["f"])
    assert_same(f(X, 200), names["f"](X, 200))
    (plan,) = plans(f)
    assert "sqrt" in plan.dump("graph") and "cos" not in plan.dump("graph")
