"""What is compiled, what is left to Python, and what the driver learns."""

import numpy as np
import pytest

import guardjit
from guardjit.compiler import reasons
from oracle import assert_same, check, run_script

X = np.linspace(-2.0, 3.0, 11)


@guardjit.skip
def opaque(value=None):
    return value


def story(target):
    return str(guardjit.explain(target))


@pytest.mark.may_not_compile
def test_nothing_to_gain_loads_no_llvm(tmp_path):
    source = """
        import sys, guardjit
        f = guardjit.compile(lambda name, n: name.upper() * (n + 1))
        print(f("a", 1), f("b", 2), "llvmlite" in sys.modules, "bytecode" in sys.modules)
        print(guardjit.explain(f))
    """
    printed = run_script(tmp_path, source).stdout
    assert printed.startswith("AA BBB False False") and reasons.NOTHING_TO_GAIN.message in printed


@pytest.mark.may_not_compile
def test_plain_cases_do_not_use_up_the_entries():
    compiled = guardjit.compile(lambda table, key: table.get(key))
    for n in range(200):
        assert compiled({f"k{n}": n}, f"k{n}") == n
    assert guardjit.cache_info(compiled).compiles < 10


def test_a_plain_case_does_not_hide_one_with_work():
    def f(x, enabled):
        return np.sin(x) * x + 1 if enabled else None

    compiled = guardjit.compile(f)
    for enabled in (None, "yes", None, "yes"):
        check(compiled, X, enabled)
    assert guardjit.cache_info(compiled).fallbacks == 4


def test_work_after_an_early_break_is_compiled():
    def f(x):
        opaque()
        opaque()
        total = 0.0
        for i in range(len(x)):
            total += x[i] * x[i]
        return total

    compiled = guardjit.compile(f)
    check(compiled, X)
    assert guardjit.cache_info(compiled).fallbacks == 0
    assert guardjit.cache_entries(compiled)[-1].hits == 1
    assert "multiply" in guardjit.cache_entries(compiled)[-1].dump("graph")


def test_work_after_an_early_break_in_a_callee_is_compiled():
    def helper(x):
        opaque()
        return np.tanh(x) * x + x * 2

    compiled = guardjit.compile(lambda x: helper(x))
    check(compiled, X)
    assert "tanh" in guardjit.cache_entries(helper)[-1].dump("graph")


@pytest.mark.may_not_compile
def test_a_function_of_breaks_goes_back_to_python():
    def f(x):
        return opaque(opaque(opaque(x) + 1) * 2) - 1

    compiled = guardjit.compile(f)
    for _ in range(50):
        assert_same(compiled(X), f(X))
    before = guardjit.cache_info(compiled)
    compiled(X)
    assert guardjit.cache_info(compiled).fallbacks == before.fallbacks + 1
    assert reasons.BREAKS_COST_MORE.message in story(compiled)


@pytest.mark.may_not_compile
def test_a_loop_of_breaks_stays_in_one_frame():
    def f(n):
        total = 0
        for i in range(n):
            total += opaque(i)
        return total

    compiled = guardjit.compile(f)
    assert compiled(10_000) == f(10_000)
    assert sum(entry.hits for entry in guardjit.cache_entries(compiled)) < 10


@pytest.mark.may_not_compile
def test_fullgraph_names_the_place_the_reason_and_a_hint():
    def f(x):
        y = x * 2
        return opaque(y)

    with pytest.raises(guardjit.Unsupported) as caught:
        guardjit.compile(f, fullgraph=True)(X)
    expected = f"{__file__}:{f.__code__.co_firstlineno + 2}", *reasons.SKIPPED_CALL[1:]
    assert all(part in str(caught.value) for part in expected)


def test_fullgraph_refuses_a_generator_and_compiles_what_gains_nothing():
    def chunks(x):
        yield x

    with pytest.raises(guardjit.Unsupported, match="yield"):
        guardjit.compile(chunks, fullgraph=True)(X)
    compiled = guardjit.compile(lambda n: n + 1, fullgraph=True)
    assert (compiled(1), compiled(2), guardjit.cache_info(compiled).fallbacks) == (2, 3, 0)


def test_a_few_side_exits_change_nothing():
    def f(x, n):
        return x * 2 + 1, n * n

    compiled = guardjit.compile(f, fullgraph=True)
    for n in (3, 4, 2**40, 5, 2**41, 6):
        assert_same(compiled(X, n), f(X, n))
    info = guardjit.cache_info(compiled)
    assert (info.fallbacks, info.invalidations) == (0, 0) and info.hits >= 4


def test_a_check_that_keeps_failing_becomes_a_break_even_under_fullgraph():
    def f(x, n):
        y = np.sin(x) * 2
        big = n * n
        return np.tanh(y) * y + 1, big

    compiled = guardjit.compile(f, fullgraph=True)
    compiled(X, 3), compiled(X, 4)
    for n in range(2**40, 2**40 + 500):
        assert_same(compiled(X, n), f(X, n))
    info = guardjit.cache_info(compiled)
    assert info.fallbacks == 0 and 1 <= info.invalidations <= 2 and info.compiles <= 6
    assert reasons.OVERFLOW.message in story(compiled)


def test_one_side_exit_does_not_leave_a_long_loop_to_python():
    def f(x, n):
        total = 0.0
        for i in range(n):
            try:
                total += x[i % 11 if i != 5 else 99]
            except IndexError:
                total -= 1.0
        return total

    compiled = guardjit.compile(f)
    check(compiled, X, 50_000)
    later = guardjit.cache_entries(compiled)[1:]
    assert any(hasattr(entry._callable, "dump") for entry in later)


def test_skip_is_not_inlined_and_its_callees_stay_eligible():
    def slope(y):
        return -0.5 * y * y + 1

    @guardjit.skip
    def library(callback, y):
        for _ in range(2000):
            y = y + 0.01 * callback(y)
        return y

    got = guardjit.compile(lambda y: library(slope, y), nested=True)(np.ones(4))
    assert guardjit.cache_info(slope).hits > 1000 and not guardjit.cache_entries(library)
    assert_same(got, library(slope, np.ones(4)))


def test_nested_reaches_callbacks_from_a_continuation():
    def slope(y):
        return -0.5 * y * y + 1

    library = guardjit.skip(lambda y: [slope(y) for _ in range(300)])

    def f(y):
        return library(np.sin(y) * y + 1)[-1]

    assert_same(guardjit.compile(f, nested=True)(X), f(X))
    assert guardjit.cache_info(slope).hits > 100


def test_the_hook_marks_a_frame_with_nothing_to_gain_once():
    def label(name):
        return name.upper()

    def repeat(name, n):
        return name * n

    with guardjit.auto(after=0):
        for n in range(100):
            label(str(n)), repeat("a", n)
        repeat(X, X)
    assert guardjit.cache_info(label)[:3] == (0, 1, 1)
    assert guardjit.cache_info(repeat).compiles == 2
    assert "multiply" in guardjit.cache_entries(repeat)[-1].dump("graph")


def test_the_hook_finds_arrays_in_attributes_and_loops_over_numbers():
    class Model:
        def __init__(self):
            self.weights = X

        def energy(self):
            return (self.weights * self.weights).sum()

    def triangle(n):
        total = 0
        for i in range(n):
            total += i
        return total

    with guardjit.auto(after=0):
        results = [(Model().energy(), triangle(100)) for _ in range(3)]
    assert results[-1] == (Model().energy(), 4950)
    for function in (Model.energy, triangle):
        assert guardjit.cache_info(function).fallbacks == 0 < guardjit.cache_info(function).hits


@pytest.mark.may_not_compile
def test_a_warm_function_stays_warm_inside_frozen():
    def f(x):
        return opaque(opaque(x) + 1)

    compiled = guardjit.compile(f)
    compiled(X)
    with guardjit.frozen():
        for _ in range(100):
            assert_same(compiled(X), X + 1)


def test_calls_that_raise_out_of_the_function_cause_no_recompile():
    compiled = guardjit.compile(lambda x, i: (x * 2 + 1)[i])
    compiled(X, 1), compiled(X, 2)
    before = guardjit.cache_info(compiled).compiles
    for _ in range(300):
        with pytest.raises(IndexError):
            compiled(X, 99)
    assert guardjit.cache_info(compiled).compiles == before


@pytest.mark.may_not_compile
def test_code_that_is_too_long_is_not_captured_for_every_case(monkeypatch):
    def overlong(frame, *rest):
        frame.argument(0).guard_value()
        raise reasons.Decline(reasons.TOO_LONG)

    monkeypatch.setattr("guardjit.compiler.driver.capture", overlong)
    compiled = guardjit.compile(lambda name: name * 2)
    assert [compiled(letter) for letter in "abcdef"][-1] == "ff"
    assert guardjit.cache_info(compiled).compiles == 2
