"""What threads, signal handlers, callbacks and finalizers see of a call, and it of them."""

import ctypes
import gc
import signal
import sys
import threading
import time
import types
import warnings
import weakref
from contextlib import contextmanager

import numpy as np
import pytest

import guardjit
from oracle import check, run_script, whole

LARGE = np.ones(400_000)


class Job:
    count = 0
    scale = 1.0
    stop = False


@contextmanager
def alarm(handler, after=0.01):
    is_over = False
    previous = signal.signal(signal.SIGVTALRM, lambda *_: is_over or handler())
    signal.setitimer(signal.ITIMER_VIRTUAL, after)
    try:
        yield
    finally:
        is_over = True
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)


@contextmanager
def on_warning(hook):
    with warnings.catch_warnings(action="always"):
        warnings.showwarning = lambda *_: hook()
        yield


def assert_compiled(compiled):
    info = guardjit.cache_info(compiled)
    assert info.compiles > 0 and info.fallbacks == 0


@pytest.mark.skipif(not getattr(sys, "_is_gil_enabled", lambda: True)(), reason="Python races too")
@pytest.mark.parametrize(
    "work", [lambda x: np.exp(x).sum(), lambda x: np.sort(x)[0], lambda x: np.unique(x)[0]]
)
def test_no_increment_is_lost_around_work_that_drops_the_gil(work):
    def f(job, out, x):
        job.count += 1
        total = work(x)
        ticket = job.count
        out[0] = total
        job.count = ticket + 1

    compiled, job, out = whole(f), Job(), np.zeros(1)
    for _ in range(2):
        compiled(job, out, LARGE)
    threads = [
        threading.Thread(target=lambda: [compiled(job, out, LARGE) for _ in range(15)])
        for _ in range(3)
    ]
    for action in (threading.Thread.start, threading.Thread.join):
        list(map(action, threads))
    assert job.count == 2 * 47
    assert_compiled(compiled)


def test_a_handler_sees_and_changes_the_state_of_a_hot_loop():
    def f(job, a, trips):
        for i in range(trips):
            job.count += 1
            a[0] = i + 1
            if job.stop:
                return i + 1

    def handle():
        seen.append(job.count - a[0])
        job.count += 10**12
        job.stop = True

    compiled, job, a, seen = whole(f), Job(), np.zeros(1), []
    job.count = 0
    compiled(job, a, 0)
    with alarm(handle):
        trips = compiled(job, a, 10**10)
    assert seen == [0] and job.count == 10**12 + trips
    assert_compiled(compiled)


def test_own_stores_do_not_look_like_changes():
    """Each trip runs NumPy's Python code, so the guards run again, and must pass."""
    source = (
        "G = 0\n"
        "def f(job, table, items, log, x):\n"
        "    global G\n"
        "    log.append(len(log) + log[-1])\n"
        "    job.made = [x * 2, 1.5]\n"
        "    for _ in range(20):\n"
        "        G += 1; job.count += 1; Job.scale += 1.0; items[-1] += 1\n"
        "        table['n'] += len(table)\n"
        "        job.x = np.partition(job.x, 0) + job.made[1]\n"
        "    with np.errstate(all='raise'):\n"
        "        return np.partition(x + 1, 0)\n"
    )
    names = {"np": np, "Job": type("Job", (), {"scale": 1.0, "count": 0})}
    exec(source, names)
    compiled, job, x = whole(names["f"]), names["Job"](), np.ones(30)
    job.x, job.count = x, 0
    compiled(job, {"n": 0}, [0, 0], [1], x)
    assert (names["G"], job.count, job.scale) == (20, 20, 21.0)
    assert not guardjit._cache.attachment(names["f"].__code__), "a continuation was needed"


@pytest.mark.parametrize("place", ["job.scale", "table['scale']", "job.made['scale']", "SCALE"])
def test_a_warning_hook_inside_a_call_is_seen(place):
    names = {"np": np, "SCALE": 1.0}
    exec(
        "def f(job, table, x):\n"
        "    job.made = {'scale': 1.0}\n"
        "    job.count = 1\n"
        "    np.nanmedian(x, 0)\n"
        "    job.count = 2\n"
        f"    return x.size * {place}\n",
        names,
    )
    compiled, job, table, seen = whole(names["f"]), Job(), {"scale": 1.0}, set()
    assert compiled(job, table, np.ones(30)) == 30

    def hook():
        seen.add(job.count)
        exec(f"global SCALE; {place} = 3.0", names, {"job": job, "table": table})

    with on_warning(hook):
        assert compiled(job, table, np.full(30, np.nan)) == 90
    assert seen == {1}


@pytest.mark.parametrize("change", ["resize", "writeable"])
def test_an_array_that_a_handler_changes_is_read_again(change):
    def f(a, trips):
        for i in range(trips):
            a[i % 100] += 1.0
            if len(a) > 1000:
                return a[-1]

    def handle():
        if change == "resize":
            a.resize(10**6, refcheck=False)
        else:
            a.flags.writeable = False

    compiled, a = whole(f), np.zeros(1000)
    compiled(a, 10)
    with alarm(handle):
        if change == "resize":
            assert compiled(a, 10**10) == 0
        else:
            with pytest.raises(ValueError, match="read-only"):
                compiled(a, 10**10)


def test_an_error_callback_runs_once_between_the_right_stores():
    def f(job, x, i):
        job.count = 1
        y = np.multiply.accumulate(x)
        job.count += 1
        z = 1 / (x - x)
        job.count += 1
        return np.multiply.accumulate(x)[i] + y + z

    def seen(function):
        def callback(kind, flags):
            log.append((kind, job.count))
            job.count *= 10

        job, log = Job(), []
        with np.errstate(all="call", call=callback), pytest.raises(IndexError):
            function(job, np.full(50, 1e200), 50)
        return log, job.count

    assert seen(compiled := whole(f)) == seen(f)
    assert_compiled(compiled)


@pytest.mark.parametrize("wrap", [lambda item: item, lambda item: [(item,)]])
@pytest.mark.parametrize("kind", ["finalizer", "weak reference"])
def test_a_replaced_object_dies_at_the_store(wrap, kind):
    def f(job, x):
        job.count = 1
        job.held = x * 2 if len(job.held) else None
        job.count += 1
        return job.held + job.count

    def outcome(function):
        def die(*_):
            log.append(job.count)
            job.count = 10

        job, log = Job(), []
        dying = (
            type("Dying", (), {"__del__": die, "__len__": lambda _: 1})()
            if kind == "finalizer"
            else np.ones(3)
        )
        watch = weakref.ref(dying, die) if kind != "finalizer" else None
        job.held = wrap(dying)
        del dying
        return function(job, np.ones(2)).tolist(), log, watch and watch()

    assert outcome(compiled := whole(f)) == outcome(f) == ([13, 13], [1], None)
    assert_compiled(compiled)


def test_a_stored_object_is_built_once_and_follows_later_changes():
    def f(state, x):
        state.pair = pair = (x * 2, 1)
        state.table = table = {"a": 1, "b": [x]}
        table["b"].append(inner := types.SimpleNamespace(total=0.0))
        del table["a"]
        for value in x:
            inner.total += value
        table["b"].insert(0, 3)
        return pair, table, inner

    compiled, state = whole(f), types.SimpleNamespace()
    pair, table, inner = compiled(state, np.arange(30.0))
    assert pair is state.pair and table is state.table and inner is table["b"][2]
    assert (list(table), table["b"][0], inner.total) == (["b"], 3, 435)


def test_stores_give_an_instance_no_dict():
    def f(job, x):
        job.count += 1
        job.last = x * 2

    def has_dict(function):
        function(job := Job(), np.ones(3))
        return any(type(held) is dict for held in gc.get_referents(job))

    assert has_dict(whole(f)) == has_dict(f)


def spin(job, x):
    try:
        for _ in range(10**10):
            job.scale = 3.9 * job.scale * (1 - job.scale)
    except TimeoutError:
        return "stopped"


def sort(job, x):
    try:
        for _ in range(10**10):
            x = np.partition(x, 0)
    except TimeoutError:
        return "stopped"


@pytest.mark.parametrize("function", [spin, sort])
def test_an_asynchronous_exception_reaches_the_loops_handler(function):
    compiled, results = whole(function), []
    thread = threading.Thread(target=lambda: results.append(compiled(Job(), np.ones(50))))
    thread.daemon = True
    thread.start()
    while not guardjit.cache_info(compiled).compiles:
        time.sleep(0.01)
    time.sleep(0.1)
    ctypes.pythonapi.PyThreadState_SetAsyncExc(
        ctypes.c_ulong(thread.ident), ctypes.py_object(TimeoutError)
    )
    thread.join(20)
    assert results == ["stopped"]


def test_a_signal_stops_an_unrolled_loop():
    def f(done, weights, x):
        try:
            for number, w in enumerate(weights):
                x = np.tanh(w @ x)
                done[number] = x[0, 0] < 2
        except TimeoutError:
            return "stopped"

    def expire():
        raise TimeoutError

    compiled, done = whole(f, dynamic=True), np.zeros(20)
    compiled(done.copy(), [np.eye(20)] * 20, np.ones((20, 20)))
    weights, x = [np.eye(700)] * 20, np.ones((700, 700))
    with alarm(expire):
        assert compiled(done, weights, x) == "stopped"
    assert not done[-1] and guardjit.cache_info(compiled).compiles == 1


@pytest.mark.skipif(sys.platform != "linux", reason="limits the address space")
def test_a_lack_of_memory_goes_through_handlers_and_spoils_nothing(tmp_path):
    source = """
        import resource, types, guardjit, numpy as np

        def outer(stats, out, x, a, b):
            stats.calls += 1
            out[0] += 1
            try:
                with np.errstate(all="ignore"):
                    return np.sort(x[:, None] * x).sum()
            except MemoryError:
                return "too large"
            finally:
                out[1] += 1

        def product(stats, out, x, a, b):
            try:
                out += (a[:, ::2] @ b)[0]
            except MemoryError:
                return "too large"

        def outcome(function, x):
            stats, out = types.SimpleNamespace(calls=0), np.zeros(2)
            return function(stats, out, x, a, b), stats.calls, out.tolist(), np.geterr()

        a, b = np.ones((3000, 6000)), np.ones((3000, 2))
        compiled = [guardjit.compile(f, fullgraph=True, dynamic=True) for f in (outer, product)]
        for f in compiled:
            outcome(f, np.ones(50))
        b *= 2
        if "asan" not in open("/proc/self/maps").read():
            size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
            resource.setrlimit(resource.RLIMIT_AS, (size + (40 << 20), resource.RLIM_INFINITY))
        for f in compiled:
            assert outcome(f, np.ones(4000)) == outcome(f.__wrapped__, np.ones(4000))
            assert guardjit.cache_info(f).hits == 1
    """
    run_script(tmp_path, source)


def test_what_a_handler_stores_during_a_compile_is_kept():
    def f(job, x):
        job.count += 1
        return np.sqrt(x * x + 1).sum() * np.cos(x)

    def handle():
        job.count += 100
        runs.append(signal.setitimer(signal.ITIMER_VIRTUAL, 0.001))

    for _ in range(20):  # Until a handler has run.
        guardjit.reset()
        job, runs = types.SimpleNamespace(count=0), []
        with alarm(handle, 0.001):
            whole(f)(job, np.ones(30))
        assert job.count == 1 + 100 * len(runs)
        if len(runs) > 1:
            return
    pytest.fail("no handler ran")


def squares(job, x):
    for value in x:
        job.count += 1
        yield value * value


def sum_of_squares(job, x, index):
    for square in squares(job, x):
        job.scale += square
    job.count += 1
    return x[index]


@pytest.mark.parametrize("index", [0, 99])
def test_stores_beside_a_generator_are_made_once(index):
    job = types.SimpleNamespace(count=0, scale=np.float64(0))
    check(whole(sum_of_squares), job, np.arange(30.0), index)


def test_a_loop_over_a_generator_does_not_hide_its_stores():
    def handle():
        seen.append(job.count)
        raise TimeoutError

    compiled, seen = guardjit.compile(sum_of_squares), []
    job, x = types.SimpleNamespace(count=0, scale=np.float64(0)), np.broadcast_to(1.0, 10**10)
    compiled(job, x[:100], 0)
    with alarm(handle, 0.05), pytest.raises(TimeoutError):
        compiled(job, x, 0)
    assert seen[0] == job.count > 101


def test_a_write_made_during_a_guard_that_runs_python_is_not_lost(monkeypatch):
    class Tally:
        count = 0

    def tick(tally, x):
        tally.count += 1
        return np.var(x)  # Its order of additions depends on NumPy's buffer size.

    def interrupted():  # Stands for a signal handler, which can run in any Python function.
        tally.count += 1000
        return size

    tally, x, size = Tally(), np.ones((4, 13))[::-1, ::-1], np.getbufsize()
    compiled, tally.count = whole(tick), 0
    compiled(tally, x)
    monkeypatch.setattr(np, "getbufsize", interrupted)
    compiled(tally, x)
    assert tally.count == 1002 and guardjit.cache_info(compiled).hits == 1


def test_a_load_that_other_threads_keep_outdating_does_not_become_a_break():
    def f(job, out, x):
        job.count += 1
        out[0] = np.exp(x).sum()
        job.count = job.count + 1

    def interfere():
        while not over.wait(0.0001):
            job.count += 100

    compiled, job, over = guardjit.compile(f), Job(), threading.Event()
    job.count = 0
    (thread := threading.Thread(target=interfere)).start()
    try:
        for _ in range(60):
            compiled(job, np.zeros(1), LARGE)
    finally:
        over.set()
        thread.join()
    assert guardjit.cache_info(compiled).hits
    assert "failed again and again" not in str(guardjit.explain(compiled))
