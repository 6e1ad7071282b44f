"""Forking in the middle of a compile, and exiting with everything still alive."""

import os
import signal
import subprocess
import sys
import threading
import traceback
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

import guardjit
from guardjit.stress.scenarios import Run, scenario


def _status_of_fork(child: Callable[[], bool]) -> int:
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        pid = os.fork()
    if pid == 0:
        try:
            signal.alarm(60)
            os._exit(0 if child() else 1)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(2)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


@scenario(alone=True)
def fork_during_compile(run: Run) -> None:
    inside, go_on, parent = threading.Event(), threading.Event(), os.getpid()

    def compiler(frame: guardjit.Frame) -> Callable[[int], int]:
        key = frame.local("key").guard_value()
        if os.getpid() == parent:
            inside.set()
            go_on.wait()
        return lambda _: key * 2

    double: Any = guardjit.specialize(compiler)(lambda key: None)
    scale: Any = guardjit.compile(eval(f"lambda x: x * {run.rng.random()} + 1"))
    x = np.arange(9.0)

    def both_work() -> bool:
        compiles = guardjit.cache_info(scale).compiles
        single = x.astype(np.float32)
        same = double(4) == 8 and np.array_equal(scale(single), scale.__wrapped__(single))
        return same and guardjit.cache_info(scale).compiles == compiles + 1

    threads = [threading.Thread(target=f, args=(arg,)) for f, arg in [(double, 4), (scale, x)]]
    for thread in threads:
        thread.start()
    inside.wait()
    status = _status_of_fork(both_work)
    go_on.set()
    for thread in threads:
        thread.join()
    run.check(status, 0, "status of the child")
    run.check(both_work(), True)
    run.count("forks")


EXITING = """
import atexit, sys, threading, guardjit, numpy as np
class Thing: pass
def compiler(frame):
    frame.local("thing").guard_identity()
    return lambda thing: tag_of
tag_of = guardjit.specialize(compiler)(lambda thing: None)
scale = guardjit.compile(lambda thing, x: x * thing.gain + 1)
Thing.gain = 2.0
things = [Thing() for _ in range(5)]
def use(things=things, tag_of=tag_of, scale=scale, x=np.ones(3)):
    assert all(tag_of(thing) is tag_of and scale(thing, x)[0] == 3 for thing in things)
def forever():
    while True:
        tag_of(Thing())
use()
"""
ENDINGS = [
    "atexit.register(use)",
    "threading.Thread(target=forever, daemon=True).start()",
    "guardjit.auto(compiler=lambda frame: None, after=0).__enter__()",
    "guardjit.auto(after=0).__enter__()",
    "Late = type('Late', (), {'__del__': lambda self, f=scale, t=things[0], x=np.ones(3): f(t, x)})"
    "\nlate = Late()",
    "Later = type('Later', (), {'__del__': lambda self, f=scale, t=things[0]: f(t, 2)})"
    "\nsys.later = Later()",
    "with guardjit.auto(after=0): np.histogram2d(np.arange(9.0), np.arange(9.0), density=True)",
    "from concurrent.futures import Future; never = Future()"
    "\npending = guardjit.specialize(lambda frame: never)(lambda: 0)"
    "\natexit.register(pending); pending()",
    "held = guardjit.cache_entries(scale) + guardjit.cache_entries(tag_of); held.append(held)",
]


@scenario(alone=True)
def exit_with_live_entries(run: Run) -> None:
    endings = run.rng.sample(ENDINGS, 3)
    program = "\n".join([EXITING, *endings, "sys.exit(7)"])
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=120)
    run.check((done.returncode, done.stderr.decode()), (7, ""), f"exit after {endings}")
    run.count("exits")
