"""Compilers that return a future."""

import gc
import os
import threading
import time
import weakref
from concurrent.futures import Future, ThreadPoolExecutor

import pytest

import guardjit
from oracle import run_script


def deferred(read=lambda frame: frame.local("x").guard_value()):
    futures = []

    def compiler(frame):
        read(frame)
        futures.append(Future())
        return futures[-1]

    return guardjit.specialize(compiler)(lambda x: "original"), futures


@pytest.mark.parametrize(
    ("read", "arguments"),
    [
        (lambda frame: None, (1,)),
        (lambda frame: frame.local("x").guard_value(), (1,)),
        (lambda frame: frame.forward(frame.local("x").integer() + 1), (1, 2)),
    ],
)
def test_the_original_runs_until_the_future_is_done(read, arguments):
    function, futures = deferred(read)
    assert [function(1), function(1), function(1)] == ["original"] * 3
    (entry,), (future,) = guardjit.cache_entries(function), futures
    assert entry.callable is future and "not done" in str(entry)
    future.set_result(lambda *passed: passed)
    assert [function(1), function(1)] == [arguments] * 2
    assert entry.callable is future.result()
    assert guardjit.cache_info(function) == (4, 1, 1, 3, 0, 1)


def test_a_call_sees_a_result_before_the_futures_callbacks_have_run():
    future, seen = Future(), []
    future.add_done_callback(lambda _: seen.append(function(-1)))
    function = guardjit.specialize(lambda frame: future)(lambda x: "original")
    function(-1)
    future.set_result(abs)
    assert seen == [1]


def test_a_future_that_is_done_already_serves_the_first_call():
    future = Future()
    future.set_result(abs)
    assert guardjit.specialize(lambda frame: future)(lambda x: "original")(-1) == 1


@pytest.mark.parametrize(
    ("finish", "error"),
    [
        (lambda future: future.set_exception(KeyError("no kernel")), KeyError),
        (lambda future: future.set_result(42), TypeError),
    ],
)
def test_a_failure_is_raised_once_and_the_entry_goes(finish, error):
    function, futures = deferred()
    entry = guardjit.prepare(function, 1)
    finish(futures[0])
    assert "has failed" in str(entry) and entry.valid
    with pytest.raises(error):
        function(1)
    assert not entry.valid and error.__name__ in str(guardjit.explain(function))
    assert (function(1), len(futures)) == ("original", 2)


def test_none_and_cancelling_run_the_original():
    function, futures = deferred()
    function(1), function(2), function(3)
    futures[0].set_result(None), futures[1].cancel(), futures[2].cancel()
    assert [function(1), function(2)] == ["original"] * 2
    assert guardjit.prepare(function, 3).callable is futures[3]
    assert [entry.guards for entry in guardjit.cache_entries(function)] == [
        ("x == 1",),
        ("x == 3",),
    ]


def test_a_future_holds_nothing_of_its_entries():
    shared = Future()
    function = guardjit.specialize(lambda frame: shared)(lambda x: "original")
    for _ in range(5):
        entry = weakref.ref(guardjit.prepare(function, 1))
        entry().invalidate()
        assert entry() is None
    assert len(shared._done_callbacks) == 1
    shared.set_result(abs)
    assert function(-1) == 1


def test_a_function_with_a_pending_future_is_collected():
    function, futures = deferred()
    function(1)
    futures[0].function, link = function, weakref.ref(futures[0])
    del function, futures
    gc.collect()
    assert link() is None


def test_cases_compile_in_parallel_and_are_timed_until_they_are_done():
    together = threading.Barrier(3, timeout=30)

    def build(x):
        together.wait()
        time.sleep(0.01)
        return lambda _: x

    with ThreadPoolExecutor(3) as pool:
        decorate = guardjit.specialize(lambda f: pool.submit(build, f.local("x").guard_value()))
        function = decorate(lambda x: "original")
        entries = [guardjit.prepare(function, x) for x in range(3)]
    seconds = [entry.compile_seconds for entry in entries]
    assert [function(x) for x in range(3)] == [0, 1, 2]
    assert min(seconds) >= 0.01 and [entry.compile_seconds for entry in entries] == seconds


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_forking_and_exiting_with_futures_pending(tmp_path):
    program = """
        import atexit, os, threading, warnings
        from concurrent.futures import Future
        atexit.register(lambda: (late.set_result(abs), print(f(-2))))
        import guardjit
        warnings.simplefilter("ignore")
        never, late = Future(), Future()
        pick = lambda frame: never if frame.local("x").guard_value() == -1 else late
        f = guardjit.specialize(pick)(lambda x: "original")
        f(-1), f(-2)
        holder = threading.Thread(target=never._condition.acquire)
        holder.start(), holder.join()
        if os.fork() == 0:
            os._exit(f(-1) != "original")
        print(os.wait()[1])
    """
    assert run_script(tmp_path, program).stdout == "0\n2\n"
