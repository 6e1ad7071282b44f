"""Misses of an outside compiler: errors, re-entry, threads, the limit, frozen and disabled."""

import gc
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import guardjit
from guardjit.cache import compile_lock


def by_value(frame):
    seen = repr(frame.local("key").guard_value())
    return lambda key: seen


def test_none_runs_the_original_for_calls_that_pass():
    def compiler(frame):
        return None if frame.local("key").guard_type() is int else by_value(frame)

    function = guardjit.specialize(compiler)(lambda key: "original")
    assert [function(key) for key in (1, 2, "a", 3)] == ["original", "original", "'a'", "original"]
    assert guardjit.cache_info(function) == (2, 2, 2, 3, 0, 2)


def test_a_compiler_that_raises_leaves_no_entry():
    outcomes = [len, None]
    function = guardjit.specialize(lambda frame: outcomes.pop() or 1 / 0)(lambda key: None)
    with pytest.raises(ZeroDivisionError):
        function("ab")
    assert guardjit.cache_entries(function) == [] and function("ab") == 2


def test_a_compiler_may_call_its_own_function():
    def compiler(frame):
        n = frame.local("n").guard_value()
        answer = factorial(n)  # This very call runs the original, and that calls the others.
        return lambda n: answer

    @guardjit.specialize(compiler)
    def factorial(n):
        return n * factorial(n - 1) if n else 1

    assert factorial(5) == 120
    with guardjit.frozen():
        assert factorial(3) == 6


def test_the_cache_may_be_emptied_inside_a_guard_or_a_call():
    def resetting(value):
        guardjit.reset()
        gc.collect(0)
        return value

    def compiler(frame):
        key = frame.local("key").guard_key(resetting)
        return lambda _: key

    function = guardjit.specialize(compiler)(lambda key: None)
    assert [function(i % 3) for i in range(9)] == [i % 3 for i in range(9)]


def test_the_limit_evicts_the_least_recently_used_and_warns_once():
    function = guardjit.specialize(by_value, max_entries=3)(lambda key: None)
    with pytest.warns(guardjit.RecompileWarning, match="keeps failing is on key") as caught:
        for key in (0, 1, 2, 0, 3, 0, 4):
            assert function(key) == repr(key)
    assert [warning.filename for warning in caught] == [__file__]
    left = [entry.guards for entry in guardjit.cache_entries(function)]
    assert left == [("key == 0",), ("key == 3",), ("key == 4",)]


def test_two_decorations_of_one_function_share_nothing():
    def plain(key): ...

    first, second = (guardjit.specialize(by_value)(plain) for _ in range(2))
    first(1), second(1), second(2)
    assert [len(guardjit.cache_entries(target)) for target in (first, second, plain)] == [1, 2, 3]
    guardjit.reset(second)
    assert (guardjit.cache_info(first).compiles, guardjit.cache_info(second)) == (1, (0,) * 6)


@pytest.mark.parametrize("seed", range(5))
def test_lookup_is_right_whatever_order_guards_are_asked_in(seed):
    rng = random.Random(seed)
    questions = [
        (lambda source: source.guard_value(), lambda value: value),
        (lambda source: source.guard_type(), type),
        (lambda source: bool(source.integer() > 1), lambda value: value > 1),
        (lambda source: source.guard_key(bool), bool),
    ]

    def compiler(frame):
        asked = [(rng.randrange(3), rng.choice(questions)) for _ in range(rng.randint(4, 7))]
        answers = [ask(frame.local("row").item(i)) for i, (ask, _) in asked]
        return lambda row: answers == [model(row[i]) for i, (_, model) in asked]

    function = guardjit.specialize(compiler, max_entries=1000)(lambda row: None)
    rows = [[rng.choice([0, 1, 2, 3, 4, True]) for _ in range(3)] for _ in range(300)]
    assert all(map(function, rows))
    with guardjit.frozen():
        assert all(map(function, rows))


def test_frozen_and_disabled_hold_on_their_own_thread_only():
    function = guardjit.specialize(by_value)(lambda key: "original")
    function(1)
    with ThreadPoolExecutor(1) as pool:
        with guardjit.frozen():
            assert function(1) == "1"
            with pytest.raises(guardjit.RecompileError, match="key: expected 1, found 2"):
                function(2)
            assert pool.submit(function, 3).result() == "3"
        with guardjit.disabled():
            assert (function(1), pool.submit(function, 1).result()) == ("original", "1")
    assert function(2) == "2"


def test_threads_that_miss_together_compile_once():
    def compiler(frame):
        while guardjit.cache_info(function).misses < 8:
            threading.Event().wait(0.001)
        return by_value(frame)

    function = guardjit.specialize(compiler)(lambda key: None)
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(function, [5] * 8)) == ["5"] * 8
    assert guardjit.cache_info(function).compiles == 1


def test_a_compiler_that_waits_for_another_miss_does_not_hang(monkeypatch):
    monkeypatch.setattr(compile_lock, "_TIMEOUT", 0.01)

    def compiler(frame):
        if frame.local("key").peek() == 1:
            assert pool.submit(function, 2).result() == "2"
        return by_value(frame)

    function = guardjit.specialize(compiler)(lambda key: None)
    with ThreadPoolExecutor(1) as pool:
        assert function(1) == "1"
