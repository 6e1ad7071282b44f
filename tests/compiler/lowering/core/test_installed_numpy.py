"""What the compiler takes NumPy and the processor to do is checked, and followed if it differs."""

import re
from functools import partial

import numpy as np
import pytest

import guardjit
from array_cases import Inputs, function_of, lines
from guardjit.compiler.codegen.kernels import precise_loops
from guardjit.compiler.elementwise import installation, probes
from guardjit.compiler.elementwise.precise import formulas
from guardjit.compiler.llvm import target
from guardjit.stress.loop_swapping import DOWNWARD, constant_loop, loop_of, replaced_loop, rounding
from oracle import assert_same, check, check_built, whole

EMULATED = """
a.sum(), np.mean(a, 0), a.var(), np.std(v), np.cumsum(v)
np.dot(a, v), a @ v, np.linalg.norm(v), np.cross(v[:3], w[:3])
np.linspace(0, x, n), np.isclose(a, b), np.round(a, 2), np.gradient(v), np.polyval(w, v)
a.astype(np.uint8), s.astype(np.int32), np.clip(a, 0, x), np.append(v, x), np.hanning(n)
"""
X = np.linspace(0.5, 9, 100)


@pytest.fixture
def untested_numpy(monkeypatch):
    major, minor = installation.NEWEST_TESTED
    monkeypatch.setattr(np, "__version__", f"{major}.{minor + 1}.0.dev0")


def calls_in(compiled):
    return len(re.findall(r"= call", guardjit.cache_entries(compiled)[0].dump("graph")))


def test_the_installed_numpy_is_a_tested_one():
    assert not installation.is_untested() and not installation.replaced_ufuncs()


@pytest.mark.parametrize("line", lines(EMULATED))
def test_an_untested_numpy_is_called_and_explain_says_so(line, untested_numpy):
    function, names = function_of(line)
    compiled = whole(function)
    check_built(compiled, lambda: Inputs(names, None).build(0))
    count = line.count("), ") + 1 + line.count("@")
    assert calls_in(compiled) >= count
    assert str(guardjit.explain(compiled)).count("newer than any") == count


def test_an_untested_numpy_still_has_ufuncs_and_subscripts_fused(untested_numpy):
    compiled = whole(lambda x: np.sqrt(x[1:] * 2 + x[:-1]).reshape(-1, 1).astype(np.float32))
    check(compiled, X)
    assert calls_in(compiled) == 0 and "newer" not in str(guardjit.explain(compiled))


def test_an_untested_numpy_casts_floats_that_are_stored_as_integers(untested_numpy):
    def f(out, x):
        out[:] = x * 2

    compiled = whole(f)
    check(compiled, np.zeros(100, np.uint8), X)
    assert "cast from float64 to uint8" in str(guardjit.explain(compiled))


@pytest.mark.parametrize("before", [False, True])
@pytest.mark.parametrize(
    ("ufunc", "line"),
    [
        (np.add, "x * 2 + x"),
        (np.add, "x.sum(), x.mean(), np.cumsum(x)"),
        (np.multiply, "np.multiply(x[0], 3), x[1] * x[2], x.astype('f')[1] * x[2]"),
        (np.sqrt, "x - np.sqrt(2.0)"),
        (np.sin, "np.sin(x) - 1"),
    ],
)
def test_a_replaced_inner_loop_is_followed(ufunc, line, before):
    compiled = whole(eval(f"lambda x: ({line})"))
    usual = compiled.__wrapped__(X)
    if before:
        check(compiled, X)
    with replaced_loop(ufunc, constant_loop(ufunc)):
        got, want = [compiled(X), compiled(X)], compiled.__wrapped__(X)
    assert repr(want) != repr(usual)
    assert_same(got, [want, want])
    assert "replaced an inner loop" in str(guardjit.explain(compiled))
    check(compiled, X)


def test_a_swap_between_numpys_own_loops_is_followed():
    whole(lambda x: x * 2)(X)
    with replaced_loop(np.fmod, loop_of(np.subtract)):
        got = whole(lambda x: np.fmod(x, 2.0) * 3)(X)
    assert_same(got, (X - 2) * 3)


@pytest.mark.parametrize("before", [False, True])
def test_another_rounding_mode_runs_as_python(before):
    compiled = guardjit.compile(lambda x: np.sin(x) / 3 + 0.1)
    if before:
        compiled(X)
    with rounding(DOWNWARD):
        got, want = [compiled(X), compiled(X)], compiled.__wrapped__(X)
    assert_same(got, [want, want])
    assert guardjit.cache_info(compiled).fallbacks == 2
    assert "rounding mode is not to nearest" in str(guardjit.explain(compiled))
    check(compiled, X)
    assert (compiled(X) != want).any() and guardjit.cache_info(compiled).fallbacks == 2


@pytest.mark.parametrize("symbol", sorted(formulas.ATTEMPTS))
def test_a_vector_formula_is_used_only_if_it_agrees_with_the_loop(symbol, monkeypatch):
    ufunc = getattr(np, symbol)
    verify = partial(precise_loops._verified.__wrapped__, processor=target.current())
    if not (probes.library_is_nearly_exact() and probes.calls_library(ufunc.__name__, symbol)):
        pytest.skip("NumPy has a loop of its own here")
    loop = guardjit._runtime.inner_loop(ufunc, ufunc.types.index("d" * ufunc.nin + "->d"))
    assert verify(symbol, 0, *loop) is not None
    right = formulas.ATTEMPTS[symbol]

    def off_by_a_digit(*operands):
        result, doubtful = right(*operands)
        is_rare = (result.bits() & 127).equals(5)
        return is_rare.select((result.bits() + 1).view(result.dtype), result), doubtful

    monkeypatch.setitem(formulas.ATTEMPTS, symbol, off_by_a_digit)
    assert verify(symbol, 0, *loop) is None


def test_the_error_of_the_librarys_pow_is_measured(monkeypatch):
    assert all(0.4 < probes.power_error.__wrapped__(e) < 0.52 for e in (0.5, 2.0, 3.0, 8.0))
    monkeypatch.setattr(probes.math, "pow", lambda base, exponent: base * base * base)
    assert probes.power_error.__wrapped__(3.0) > 0.6


@pytest.mark.parametrize(
    "line",
    [
        "np.floor(a) * np.ceil(b) + np.rint(a) - np.trunc(b), a // b, a % b, i * x, a.astype('f')",
        "np.floor(a), i.astype(float), i.astype('i4') // 7, np.maximum(a, b)",
        "int(x) + k, x * k",
    ],
)
def test_a_functions_floating_point_operations_are_all_constrained_or_none_is(line):
    function, names = function_of(line)
    compiled = whole(function)
    compiled(*Inputs(names, None).build(0))
    text = guardjit.cache_entries(compiled)[0].dump("llvm")
    plain = r"= (f(add|sub|mul|div|cmp)|[su]itofp|fpto[su]i|fpext|fptrunc) "
    plain += r"|@llvm\.(floor|ceil|trunc|nearbyint|sqrt|fma)\."
    assert bool(re.search(plain, text)) != ("experimental.constrained" in text)


@pytest.mark.parametrize("bound", [np.inf, -np.inf, 2.5])
def test_linspace_between_equal_bounds(bound):
    check(whole(lambda bound: np.linspace(bound, bound, 4)), bound)


@pytest.mark.parametrize("dtype", ["f4", "i2", "f8", "i8"])
def test_appending_a_python_number_warns_as_numpy_does(dtype):
    check(whole(lambda v: (np.append(v, 1.5), np.append(2, v))), np.ones(3, dtype))


@pytest.mark.parametrize("shape", [(1,), (1, 1), (2,)])
@pytest.mark.parametrize("dtype", "fd")
def test_power_in_place_on_one_element(shape, dtype):
    def f(a, b, c, d):
        a **= b
        np.power(c, 0.5, out=c)
        np.power(d, b, out=d)

    compiled = whole(f)
    for base, exponent in [
        (-0.0, 0.5),
        (-np.inf, 0.5),
        *[(x, e) for x in X[:25] for e in (2, -1, 0.5, 1.7)],
    ]:
        check(compiled, *[np.full(shape, x, dtype) for x in (base, exponent, base, base)])
