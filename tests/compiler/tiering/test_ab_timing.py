"""A doubtful entry is timed against Python, and the verdict holds for calls of its size."""

import numpy as np
import pytest

import guardjit
from guardjit.compiler import backend, reasons
from guardjit.compiler.capture_frame import CaptureFrame
from guardjit.compiler.tiering import clock, costs
from guardjit.compiler.tiering.continuations import table_of
from guardjit.compiler.tiering.signatures import case_of, guard_case
from oracle import assert_same

X = np.linspace(-2.0, 3.0, 11)


@guardjit.skip
def opaque(value=None):
    return value


def with_a_break(x, log):
    y = np.sin(x) * x + 1
    log.append(opaque(len(log)))
    return y


@pytest.fixture(autouse=True)
def advance(simulated_clock):
    """Both sides take the same time, so each is timed in full, unless a test slows one down."""
    with clock.simulated(step=100_000) as advance:
        yield advance


@pytest.fixture
def slow_plans(monkeypatch, advance):
    """Make each run of compiled code take 10 microseconds more, and list the runs."""
    build, runs = backend.build, []

    def hindering(*arguments, **options):
        plan = build(*arguments, **options)
        return lambda *given: (runs.append(advance(10_000)), plan(*given))[1]

    monkeypatch.setattr(backend, "build", hindering)
    return runs


def test_a_loop_that_is_slower_compiled_closes_its_osr_entry(slow_plans):
    def f(x):
        for _ in range(1000):
            (x,) = opaque((np.sin(x) * x + 1,))
        return x

    assert_same(guardjit.compile(f)(X), f(X))
    assert len(slow_plans) == 1 + 128 + 6 * 32  # The start, the warm-up and the timed blocks.


def test_timed_calls_run_once_each_and_give_the_same_results():
    compiled, log = guardjit.compile(with_a_break), []
    for _ in range(300):
        assert_same(compiled(X, log), np.sin(X) * X + 1)
    assert log == list(range(300))
    assert guardjit.cache_info(compiled).fallbacks == 0


def test_an_entry_that_loses_leaves_calls_of_its_size_to_python(slow_plans):
    compiled = guardjit.compile(with_a_break)
    for _ in range(300):
        compiled(X, [])
    assert len(slow_plans) < 300 and reasons.BREAKS_COST_MORE.message in str(
        guardjit.explain(compiled)
    )
    before = guardjit.cache_info(compiled).fallbacks
    compiled(X[:5], [])
    compiled(np.ones(1000), [])
    assert guardjit.cache_info(compiled).fallbacks == before + 1 > 1


def test_fullgraph_ignores_a_slower_case():
    def f(x):
        return x * 2 + 1

    table_of(f.__code__).start.slower_cases.append(case_of([X]))
    compiled = guardjit.compile(f, fullgraph=True)
    assert_same(compiled(X), f(X))
    assert guardjit.cache_info(compiled).fallbacks == 0


@pytest.mark.parametrize(
    "seen, alike, unlike",
    [
        (np.ones((3, 4)), np.ones((20, 2)), [np.ones((3, 400)), np.ones(3), [1.0]]),
        (10, -50, [1000, -1000, 2**80, 1.0]),
        ([1, 2], [], [[0] * 100, (1, 2)]),
        (True, True, [False, None]),
    ],
)
@pytest.mark.may_not_compile
def test_a_case_covers_similar_arguments_only(seen, alike, unlike):
    case, function = case_of([seen]), lambda value: None
    frame = CaptureFrame.of(function, seen)
    assert guard_case(frame, case) and frame.passes(alike)
    for other in unlike:
        assert not guard_case(CaptureFrame.of(function, other), case)
        assert not frame.passes(other)


def test_an_entry_with_many_guards_is_timed_too(monkeypatch):
    monkeypatch.setattr(costs, "GUARD", 1000)
    compiled, numbers = guardjit.compile(lambda x, a: (x * 2, tuple(a))), [1.0] * 200
    for _ in range(300):
        assert_same(compiled(X, numbers), (X * 2, tuple(numbers)))
    assert reasons.BREAKS_COST_MORE.message in str(guardjit.explain(compiled))


@pytest.mark.may_not_compile
def test_a_call_left_to_python_keeps_few_guards():
    compiled, numbers = guardjit.compile(lambda x, a: (x * 2, sorted(a))), [1.0] * 200
    assert_same(compiled(X, numbers), (X * 2, numbers))
    assert len(guardjit.cache_entries(compiled)[0].guards) < 10


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_mean_that_is_always_empty_is_compiled_again():
    compiled = guardjit.compile(lambda x: np.mean(x[x > 5]))
    assert all(np.isnan(compiled(X)) for _ in range(300))
    assert guardjit.cache_info(compiled).invalidations


def test_a_loop_of_called_draws_gives_the_same_numbers_while_it_is_timed():
    def total(generator):
        value = 0.0
        for _ in range(100):
            value += generator.zipf(2.0)
        return value

    compiled, first, second = guardjit.compile(total), *map(np.random.default_rng, (1, 1))
    for _ in range(200):
        assert compiled(first) == total(second)
    assert guardjit.cache_info(compiled).hits
