"""Threads, signal handlers, callbacks and finalizers meet a running call, or stop it."""

import ctypes
import gc
import sys
import threading
import time
import weakref
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

import guardjit
from guardjit.stress.footprint import under_sanitizer
from guardjit.stress.scenarios import Run, scenario
from guardjit.stress.scenarios.scarcity import check_program

MODULE = """
import numpy as np

def take_ticket(state, x):
    state.count += 1
    total = np.exp(x).sum()
    state.count += 1
    return total

def stages(state, x):
    state.count = 1
    products = np.multiply.accumulate(x)
    state.held = products
    state.count += 1
    ratios = 1 / (x - x)
    state.count += 1

def work(state, x):
    try:
        for _ in range(10**12):
            state.count += 1
            x = np.partition(x, 0) * 1.0 if len(x) > 100 else x
    except TimeoutError:
        return "stopped"
"""


def _function(name: str) -> Callable[..., Any]:
    names: dict[str, Any] = {}
    exec(MODULE, names)
    function: Callable[..., Any] = names[name]
    return function


@scenario()
def stores_around_a_dropped_gil(run: Run) -> None:
    if not getattr(sys, "_is_gil_enabled", lambda: True)():
        return  # Plain Python loses these increments too.
    take, state = guardjit.compile(_function("take_ticket")), SimpleNamespace(count=0)
    x = np.ones(run.rng.randrange(50_000, 200_000))

    def work(run: Run) -> None:
        for _ in range(10):
            take(state, x)

    run.on_threads(3, work)
    run.check(state.count, 60, "the count")


@scenario()
def callbacks_and_finalizers_between_stores(run: Run) -> None:
    x = np.full(run.rng.randrange(2, 60), run.rng.choice([1.0, 1e200]))

    def outcome(function: Callable[..., Any]) -> object:
        def visit(*_: object) -> None:
            seen.append(state.count)
            state.count *= 10

        seen: list[int] = []
        state = SimpleNamespace(count=0, held=np.ones(3))
        weakref.finalize(state.held, visit)
        with np.errstate(all="call", call=visit):
            function(state, x)
        return seen, state.count

    plain = _function("stages")
    run.check(outcome(guardjit.compile(plain)), outcome(plain))


@scenario(alone=True)
def asynchronous_exceptions(run: Run) -> None:
    work, state = guardjit.compile(_function("work")), SimpleNamespace(count=0)
    x, results = np.ones(run.rng.choice([50, 500])), []
    gc.collect()  # In plain Python too, a finalizer that runs just then swallows the exception.
    thread = threading.Thread(target=lambda: results.append(work(state, x)), daemon=True)
    thread.start()
    while state.count == 0:
        time.sleep(0.001)
    target = ctypes.c_ulong(thread.ident or 0)
    ctypes.pythonapi.PyThreadState_SetAsyncExc(target, ctypes.py_object(TimeoutError))
    thread.join(60)
    run.check(results, ["stopped"])


RESIZED = """
import signal, guardjit, numpy as np
@guardjit.compile
def wait(a, trips):
    for i in range(trips):
        a[i % 1000] += 1.0
        if a[1001]:
            return True
def grow(*_):
    a.resize({size}, refcheck=False)
    a[1001] = 1
a = np.zeros(10**5)
wait(a, 10)
signal.signal(signal.SIGALRM, grow)
signal.setitimer(signal.ITIMER_REAL, 0.01)
assert wait(a, 10**10)
"""


@scenario(alone=True)
def array_resized_by_a_handler(run: Run) -> None:
    size = run.rng.choice([2000, 10**7])
    check_program(run, RESIZED.format(size=size), f"a resize to {size}")


OUT_OF_MEMORY = """
import resource, guardjit, numpy as np
def f(out, x, a, b):
    out[0] += 1
    try:
        with np.errstate(all="ignore"):
            out += {work}
    except MemoryError:
        out[1] = -1
def outcome(function, x):
    function(out := np.zeros(2), x, a, b)
    return out.tolist(), np.geterr()
compiled, a, b = guardjit.compile(f, dynamic=True), np.ones((3000, 6000)), np.ones((3000, 2))
outcome(compiled, np.ones(50))
b *= 2
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (40 << 20), resource.RLIM_INFINITY))
assert outcome(compiled, np.ones(4000)) == outcome(f, np.ones(4000))
"""


@scenario(alone=True)
def run_out_of_memory(run: Run) -> None:
    if sys.platform == "linux" and not under_sanitizer():
        work = run.rng.choice(["np.sort(x[:, None] * x).sum()", "(a[:, ::2] @ b)[0]"])
        check_program(run, OUT_OF_MEMORY.format(work=work), work)
