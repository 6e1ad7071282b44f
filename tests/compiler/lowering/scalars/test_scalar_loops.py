"""Numbers in compiled loops keep the results, errors and warnings of Python's and NumPy's."""

import math

import numpy as np
import pytest

from edge_values import edges
from oracle import check, whole

EXPRESSIONS = {
    "l": ["a + b", "a * b", "a // b", "a % b", "a / b", "a >> b", "a & ~b", "abs(a)", "a < b / 1"],
    "d": ["a + b", "a * b", "a / b", "a % b", "a // b", "a**b", "a**2", "min(a, b)", "int(a)"],
    "D": ["a * b + a", "a / b", "abs(a)", "a**2", "a * 2.0", "a == b"],
}
CASES = [(letter, text) for letter, texts in EXPRESSIONS.items() for text in texts]
MATHS = "sqrt(a)", "exp(a)", "log(a, b)", "atan2(a, b)", "floor(a)", "hypot(a, b)", "frexp(a)[1]"


def looped(expression, unwrap):
    namespace = {"math": math}
    exec(
        "def last(xs, ys):\n"
        "    result = None\n"
        "    for i in range(len(xs)):\n"
        f"        a, b = xs[i]{unwrap}, ys[i]{unwrap}\n"
        f"        result = {expression}\n"
        "    return result",
        namespace,
    )
    return namespace["last"]


def check_on_edges(function, letter):
    ordinary = np.array([5, 3], letter)
    check(whole(function), ordinary, ordinary[::-1].copy())
    compiled, rng = whole(function), np.random.default_rng(0)
    compiled.must_hit = False  # A check that keeps failing may send the loop back to Python.
    for pair in rng.choice(edges(letter), (40, 2, 1)):
        check(compiled, *pair)


@pytest.mark.parametrize("unwrap", ["", ".item()"], ids=["numpy", "python"])
@pytest.mark.parametrize(("letter", "expression"), CASES)
def test_an_operation_in_a_loop(letter, expression, unwrap):
    check_on_edges(looped(expression, unwrap), letter)


@pytest.mark.parametrize("call", MATHS)
def test_math_in_a_loop(call):
    check_on_edges(looped(f"math.{call}", ""), "d")


def test_python_floats_neither_add_nor_hide_a_warning():
    def f(x, big):
        quotient = x / x
        return quotient, big * big - big * big, math.tanh(big * big)

    compiled = whole(f)
    for x in (np.ones(3), np.zeros(3)):
        check(compiled, x, 1e300)


def test_an_unused_result_still_raises():
    def f(x):
        math.sqrt(x)
        int(1 / x)
        return x

    compiled = whole(f)
    for x in (4.0, -4.0, 0.0, math.nan):
        check(compiled, x)


def test_fastmath_reaches_compiled_functions():
    def f(x):
        return np.exp(-x) * np.sin(x) / 3

    x = np.append(np.linspace(0.1, 3, 1000), np.nan)
    got = whole(f, fastmath=True)(x)
    np.testing.assert_allclose(got, f(x), rtol=2e-15)
    assert (got != f(x))[:-1].any()


@pytest.mark.parametrize("mode", ["ignore", "raise"])
def test_a_repeated_operation_reports_under_each_errstate(mode):
    def inside_first(x, y):
        with np.errstate(all=mode):
            first = x / y
        return first, x / y

    def outside_first(x, y):
        first = x / y
        with np.errstate(all=mode):
            return first, x / y

    for function in (inside_first, outside_first):
        compiled = whole(function)
        for divisor in (2, 0):
            check(compiled, np.float64(1), np.float64(divisor))


@pytest.mark.parametrize("made", ["np.array([s, 2.0])", "np.append(v, s)", "np.hstack([s, v])"])
def test_an_error_is_raised_after_an_array_is_made_of_numbers(made):
    source = f"def f(v, s):\n    v[0] = 0\n    return {made}, v / v"
    exec(source, namespace := {"np": np})
    compiled = whole(namespace["f"])
    for mode in ("raise", "warn"):
        with np.errstate(all=mode):
            check(compiled, np.ones(3), np.float64(3))
