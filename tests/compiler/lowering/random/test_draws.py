"""Native draws give the library's stream, errors and final state."""

import random
import threading

import numpy as np
import pytest

import guardjit
from guardjit import _runtime
from guardjit.compiler.elementwise import installation
from guardjit.compiler.ir import draws
from guardjit.compiler.lowering.random import distributions
from oracle import assert_same, check, check_built, partly, whole

FAMILIES = {"Generator": np.random.default_rng, "RandomState": np.random.RandomState}
WEIGHTS = np.array([0.125, 0.0, 0.5, 0.375])


def repeated(expression, **options):
    return whole(eval(f"lambda r, n, p: [({expression}) for k in range(1, n)]"), **options)


def graph_of(compiled):
    return "\n".join(entry.dump("graph") for entry in guardjit.cache_entries(compiled))


def check_native(compiled, *args):
    check(compiled, *args)
    assert "= draw" in graph_of(compiled) and "call_generator" not in graph_of(compiled)


SHARED = [
    "r.random(), r.normal(k, 2), r.uniform(high=k), r.exponential(np.float32(k)), r.poisson(k)",
    "r.normal(size=(2, k)), r.random(3) * 2, r.gamma(0.5, size=k), r.standard_normal(0)",
    "r.uniform(-p, p + k), r.normal(p, 2, (3, 4)), r.poisson(p[::-2, None] * [1, 2])",
    "r.choice(k), r.choice(p), r.choice(4, p=p), r.choice([1, k, 3, 4], 2, p=p), r.choice(p, k)",
    "r.choice(k + 2, 3, replace=False), r.choice(p, 4, False), r.permutation(k)",
    "r.permutation(p[:, None] + p), r.shuffle(p), r.permutation(p), r.shuffle(p.reshape(2, 2))",
]
OWN = {
    "Generator": [
        "r.integers(k), r.integers(-k, 2**40, 3), r.integers(k, k, endpoint=True)",
        "r.integers(k, dtype=np.int32), r.integers(9, size=k, dtype='u4')",
        "r.choice(p[:, None] + p, (2, 3)), r.binomial(k, 0.3), r.integers(k, dtype=int)",
    ],
    "RandomState": [
        "r.randint(k), r.randint(-k, 2**40, 3), r.rand(), r.randn(), r.rand(k, 2), r.randn(2)",
        "r.randint(k, dtype=np.int32), r.randint(k, dtype=np.int64), r.random_sample(2)",
        "r.binomial(k, 0.3), r.binomial(999 * k, p[0], 2), r.geometric(0.1), r.f(k, 2)",
    ],
}


@pytest.mark.parametrize(
    ("family", "expression"), [(f, line) for f in FAMILIES for line in SHARED + OWN[f]]
)
def test_numpy_streams(family, expression):
    check_native(repeated(expression), FAMILIES[family](1), 20, WEIGHTS)


@pytest.mark.parametrize(
    "expression",
    [
        "r.random(), r.uniform(-1, k), r.getrandbits(k), r.getrandbits(63), r.expovariate(k)",
        "r.randrange(k), r.randint(-k, k), r.randrange(0, 2**40, k), r.choice(p)",
        "r.gauss(0, k)",
        "r.normalvariate(0, k), r.triangular(0, k)",
    ],
)
def test_python_streams(expression):
    check_native(repeated(expression), random.Random(1), 40, [2.0, 3.0, 5.0])


@pytest.mark.parametrize("bits", ["MT19937", "Philox", "SFC64", "PCG64DXSM"])
def test_any_bit_generator(bits):
    compiled = repeated("r.choice(k), r.random(), r.normal()")
    for family in FAMILIES:
        check_native(compiled, getattr(np.random, family)(getattr(np.random, bits)(1)), 9, None)


@pytest.mark.parametrize("family", FAMILIES)
def test_each_distribution_over_many_parameters(family):
    """Far more draws than the probe makes, so that rare branches are reached."""
    distributions.require_native(f"{family}.random")
    lacking = set()
    for method, record in distributions.INDEPENDENT.items():
        name, ours, theirs = f"{family}.{method}", FAMILIES[family](2), FAMILIES[family](2)
        if not _runtime.distribution(name):
            lacking.add(method)
            continue
        distributions.require_native(name)
        for example in record.probes:
            factors = np.random.default_rng(3).choice([1, 1, 0.9, 0.3, 1e-3], 5000)
            parameters = [(item * factors).astype(type(item)) for item in example]
            drawn = np.empty(len(factors), record.result.dtype)
            assert _runtime.draw(name, ours, [p.tobytes() for p in parameters], drawn)
            assert_same(drawn, draws.by_library(name, theirs, *parameters, size=len(drawn)), name)
        assert_same(ours, theirs)
    legacy_only = {"vonmises", "wald"}
    assert lacking == (legacy_only if family == "RandomState" else set())


@pytest.mark.parametrize("family", FAMILIES)
def test_odd_parameters_are_refused_or_give_the_librarys_result(family):
    odd = [0.0, -0.0, -1.0, 1.0, 2.0, 1e-300, 1e308, -1e308, np.inf, -np.inf, np.nan]
    for method, record in distributions.INDEPENDENT.items():
        name, example = f"{family}.{method}", record.probes[0]
        if not example or not _runtime.distribution(name):
            continue
        distributions.require_native(name)
        ours, theirs = FAMILIES[family](2), FAMILIES[family](2)
        for place, usual in enumerate(example):
            for value in odd if type(usual) is float else [-1, 0]:
                if method == "vonmises" and abs(value) > 1e300:
                    continue
                parameters = [*example[:place], value, *example[place + 1 :]]
                drawn = np.empty(2, record.result.dtype)
                if _runtime.draw(name, ours, [np.array(p).tobytes() for p in parameters], drawn):
                    assert_same(drawn, draws.by_library(name, theirs, *parameters, size=2), name)
        assert_same(ours, theirs, name)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(
    "expression",
    [
        "r.random(), r.normal(0, 5 - k)",
        "r.random(), r.choice(4, p=p * (1 + (k > 5) * 1e-6))",
        "r.random(), r.uniform(0, p + (1e308 if k > 5 else 0.0) * 10)",
        "r.choice(8 - k, 3, replace=False), p[r.choice(k)]",
    ],
)
def test_an_error_leaves_the_state_that_numpy_leaves(family, expression):
    compiled = repeated(expression)
    check_native(compiled, FAMILIES[family](1), 30, WEIGHTS)
    with pytest.raises((ValueError, OverflowError, IndexError)):
        compiled(FAMILIES[family](1), 30, WEIGHTS)


def test_an_exit_after_a_draw_does_not_draw_again():
    def grow(r, n):
        product = 1
        for _ in range(n):
            product = product * r.randint(2, 1000) + r.getrandbits(3)
        return product

    check_native(whole(grow), random.Random(1), 30)
    assert grow(random.Random(1), 30) > 2**64


def test_conditions_in_a_draw_are_not_reported_and_those_around_it_are():
    def f(r, x, scale):
        return r.normal(0, scale), r.lognormal(scale), x / r.integers(1), r.random()

    compiled = whole(f)
    for x in (np.ones(0), np.ones(3)):
        for mode in ("warn", "raise"):
            with np.errstate(all=mode):
                check_native(compiled, np.random.default_rng(1), x, 1.7e308)


def test_the_global_generators():
    def f(n):
        total = 0.0
        for _ in range(n):
            total += np.random.randn() + np.random.randint(9) + random.random()
            total += random.randint(1, 6)
        return total, np.random.rand(2), random.random()

    compiled, states = whole(f), (np.random.get_state(), random.getstate())
    try:
        check_built(compiled, lambda: np.random.seed(1) or random.seed(1) or (9,))
    finally:
        np.random.set_state(states[0])
        random.setstate(states[1])
    assert "call_generator" not in graph_of(compiled)


def test_a_subclass_keeps_its_own_source_of_bits():
    class Halves(random.Random):
        def random(self):
            return 0.5

    class Zeros(random.Random):
        def getrandbits(self, k):
            return 0

    for kind in (Halves, Zeros):
        check(
            guardjit.compile(repeated("r.uniform(0, k), r.randrange(k)").__wrapped__), kind(1), 9, 0
        )


def test_a_draw_waits_for_the_lock():
    generator, done = np.random.default_rng(1), []
    compiled = repeated("r.random()")
    compiled(np.random.default_rng(0), 9, None)
    thread = threading.Thread(target=lambda: done.append(compiled(generator, 9, None)))
    with generator.bit_generator.lock:
        before = generator.bit_generator.state
        thread.start()
        thread.join(0.1)
        assert not done and generator.bit_generator.state == before
    thread.join()
    assert done == [np.random.default_rng(1).random(8).tolist()]


def test_threads_share_one_stream_without_losing_a_draw():
    def f(r, n, size):
        for _ in range(n):
            r.random()
            r.random(size)

    shared, alone, compiled = np.random.default_rng(1), np.random.default_rng(1), partly(f)
    jobs = [(20_000, 2), (20, 30_000), (20_000, 2)]
    threads = [threading.Thread(target=compiled, args=(shared, *job)) for job in jobs]
    compiled(np.random.default_rng(0), 2, 2)
    for action in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            action(thread)
    alone.bit_generator.advance(sum(n * (1 + size) for n, size in jobs))
    assert_same(shared, alone)


@pytest.mark.parametrize("cause", ["untested", "another stream", "no native form"])
def test_numpy_is_called_where_the_native_draw_cannot_be_trusted(cause, monkeypatch):
    if cause == "untested":
        monkeypatch.setattr(installation, "NEWEST_TESTED", (2, 0))
    elif cause == "another stream":
        monkeypatch.setitem(draws._MEANINGS, "Generator.normal", lambda g, *_: g.random(64))
    compiled = repeated("r.dirichlet(p + 1)" if cause == "no native form" else "r.normal()")
    distributions._agrees_with_library.cache_clear()
    try:
        check(compiled, np.random.default_rng(1), 9, WEIGHTS)
    finally:
        distributions._agrees_with_library.cache_clear()
    assert "call_generator" in graph_of(compiled)


def test_the_reference_back_end():
    check_native(repeated(SHARED[3], backend="numpy"), np.random.default_rng(1), 5, WEIGHTS)
    check_native(repeated("r.randrange(k), r.random()", backend="numpy"), random.Random(1), 5, 0)


def test_the_rare_branches_of_the_legacy_binomial():
    name, rng = "RandomState.binomial", np.random.default_rng(0)
    distributions.require_native(name)
    parameters = (10 ** rng.uniform(0, 9, 200_000)).astype(int), rng.random(200_000)
    ours, theirs, drawn = np.random.RandomState(1), np.random.RandomState(1), np.empty(200_000, int)
    assert _runtime.draw(name, ours, [p.tobytes() for p in parameters], drawn)
    assert_same((drawn, ours), (theirs.binomial(*parameters), theirs))


@pytest.mark.parametrize("family", FAMILIES)
def test_shuffling_empty_rows_draws_nothing(family):
    def f(r, rows):
        r.shuffle(rows[:, 1:].copy())
        return r.random()

    compiled = partly(f, dynamic=True)
    check_native(compiled, FAMILIES[family](1), np.ones((5, 3)))
    check(compiled, FAMILIES[family](1), np.ones((5, 1)))
