"""Ordinary Python around the array work: it runs once, in order, and the rest stays compiled."""

import asyncio
import functools
from dataclasses import dataclass, field

import numpy as np
import pytest

import guardjit
from oracle import assert_same, check

X = np.linspace(-2.0, 3.0, 11)


@dataclass
class State:
    calls: int = 0
    total: float = 0.0
    log: list = field(default_factory=list)


def graphs(compiled):
    return "\n".join(entry.dump("graph") for entry in guardjit.cache_entries(compiled))


def test_both_sides_of_a_break_are_compiled(capsys):
    def f(x):
        y = np.sin(x) * 2
        for k in range(2):
            print(k, y[k])
        return np.tanh(y) + 1

    f(X)
    want, compiled = capsys.readouterr().out, guardjit.compile(f)
    for _ in range(2):
        got = compiled(X)
        assert capsys.readouterr().out == want
    assert_same(got, f(X))
    assert "sin" in graphs(compiled) and "tanh" in graphs(compiled)


def test_a_break_on_every_trip_does_not_grow_the_stack():
    seen = []
    note = guardjit.skip(lambda k: seen.append(k))

    def step(x, k):
        note(k)
        return x * 0.5 + x * 0.25 + 1

    def f(x):
        for k in range(100_000):
            x = step(x, k) - 0.25
        return x

    compiled = guardjit.compile(f)
    got = compiled(X)
    assert seen == list(range(100_000)) and guardjit.cache_info(compiled).compiles < 12
    assert_same(got, f(X))


def test_state_changed_during_a_break_is_seen():
    gain = 1.0

    @guardjit.skip
    def bump(x):
        nonlocal gain
        gain += 1
        x[0] = gain

    def f(x):
        before = x * gain
        bump(x)
        return before + x * gain

    compiled = guardjit.compile(f)
    for start in (1.0, 5.0, 5.0):
        gain = start
        want = f(X.copy())
        gain = start
        assert_same(compiled(X.copy()), want)


def test_side_effects_need_no_break_and_no_recompile():
    def f(state, x):
        state.calls += 1
        state.total += float((x * x).sum())
        state.log.append(state.calls)
        return x * state.calls

    compiled, mine, plain = guardjit.compile(f, fullgraph=True), State(), State()
    for _ in range(100):
        assert_same((compiled(mine, X), mine), (f(plain, X), plain))
    assert guardjit.cache_info(compiled).compiles <= 3


def test_one_object_under_two_names():
    def f(a, b, x):
        a.total = 5.0
        return x * b.total

    compiled = guardjit.compile(f)
    check(compiled, State(), State(), X)
    check(compiled, *[State()] * 2, X)


def test_handlers_catch_what_compiled_code_raises():
    def f(state, x, i):
        state.log.append("before")
        try:
            return (x * 2)[i]
        except IndexError as error:
            state.log.append(str(error))
            return -1.0
        finally:
            state.calls += 1

    compiled = guardjit.compile(f)
    for i in (3, 4, -11, 11, -12):
        check(compiled, State(), X, i)


def test_a_property_runs_once_for_each_read():
    class Meter:
        reads = 0

        @property
        def level(self):
            self.reads += 1
            return float(self.reads)

    compiled, meter = guardjit.compile(lambda m, x: x * m.level + m.level), Meter()
    for call in range(5):
        assert_same(compiled(meter, X), X * (2 * call + 1) + (2 * call + 2))


def test_random_numbers_are_drawn_each_call():
    def f(rng, x):
        return x + rng.standard_normal(len(x)) * np.random.rand()

    results = []
    for function in (guardjit.compile(f), f):
        np.random.seed(1)
        rng = np.random.default_rng(2)
        results.append([function(rng, X) for _ in range(4)])
    assert_same(*results)


@pytest.mark.may_not_compile
def test_generators_coroutines_and_recursion():
    def chunks(x):
        for k in range(3):
            yield x * k

    async def later(x):
        await asyncio.sleep(0)
        return x + 1

    @guardjit.compile
    def power(x, n):
        return x if n == 1 else x * power(x, n - 1)

    assert_same(list(guardjit.compile(chunks)(X)), list(chunks(X)))
    assert_same(asyncio.run(guardjit.compile(later)(X)), X + 1)
    assert_same(power(np.ones(2), 200), np.ones(2))


def test_functions_behind_one_wrapper_have_their_own_budget():
    def logged(function):
        @functools.wraps(function)
        def wrapper(*args, **kwargs):
            return function(*args, **kwargs)

        return wrapper

    functions = [logged(eval(f"lambda x: x * {k} + 1")) for k in range(80)]
    for k, function in enumerate(functions):
        compiled = guardjit.compile(function, fullgraph=True)
        assert_same(compiled(X), X * k + 1)
        assert guardjit.cache_info(compiled).fallbacks == 0
