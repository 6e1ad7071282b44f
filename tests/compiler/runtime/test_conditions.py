"""Floating-point conditions: warned of, raised or ignored as in plain NumPy."""

import warnings

import numpy as np
import pytest

import guardjit
from oracle import check, whole

ONES = np.ones(3000)
LAST_ZERO = np.append(np.ones(2999), 0.0)


def pure(a, b):
    return np.log(a / b) + 1


def writing(out, a, b):
    out += 1
    out[:] = a / b + 1
    out *= 2


def unused(a, b):
    a / b
    return a + 1


def sliced(a, b):
    return (a / b)[:10] + 1


def cleared_by_a_loop(a, b):
    return np.tanh(a / b) + np.maximum(a, b)


def before_a_call(a, b):
    return np.partition(a / b, 0)


def in_a_loop(out, a, b):
    for i in range(len(a)):
        out[i] = a[i] / b[i]


@pytest.mark.parametrize("mode", ["ignore", "warn", "raise"])
@pytest.mark.parametrize(
    "function", [pure, writing, unused, sliced, cleared_by_a_loop, before_a_call, in_a_loop]
)
def test_errstate_is_obeyed(function, mode):
    compiled = whole(function)
    extra = [np.zeros(3000)] * (function.__code__.co_argcount - 2)
    with np.errstate(divide=mode, invalid=mode):
        for divisors in (ONES, LAST_ZERO, -LAST_ZERO, ONES):
            check(compiled, *extra, ONES, divisors)


def test_a_warning_made_an_error_stops_between_the_writes():
    compiled, out = whole(writing), np.zeros(3000)
    compiled(out.copy(), ONES, ONES)
    with warnings.catch_warnings(action="error"), pytest.raises(RuntimeWarning, match="divide"):
        compiled(out, ONES, LAST_ZERO)
    assert (out == 1).all()


def test_a_warning_comes_from_the_users_line_and_module():
    compiled = whole(pure)
    with pytest.warns(RuntimeWarning, match="divide by zero encountered in divide") as caught:
        compiled(ONES, LAST_ZERO)
    assert (caught[0].filename, caught[0].lineno) == (__file__, pure.__code__.co_firstlineno + 1)
    with warnings.catch_warnings(record=True, action="always") as caught:
        warnings.filterwarnings("ignore", module=__name__)
        compiled(ONES, LAST_ZERO)
    assert not caught and guardjit.cache_info(compiled).hits == 1


def test_a_callback_is_called():
    compiled, seen = whole(pure), []
    with np.errstate(divide="call", call=lambda kind, flags: seen.append(kind)):
        compiled(ONES, LAST_ZERO)
    assert seen == ["divide by zero"]


def test_flags_from_before_the_call_are_not_ours():
    compiled = whole(pure)
    compiled(ONES, ONES)
    with warnings.catch_warnings(action="error"):
        assert float("1e308") * 10 == np.inf
        assert compiled(ONES, ONES)[0] == 1


def test_a_python_float_that_underflows_is_not_reported():
    def f(a, tiny):
        with np.errstate(all="warn"):
            return a * 2 + tiny * tiny

    check(whole(f), ONES, 1e-200)


def test_argmax_over_nans_is_quiet():
    check(whole(lambda a: (a * 2).argmax()), np.where(LAST_ZERO, 1.0, np.nan))
