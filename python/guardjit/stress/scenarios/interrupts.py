"""Exceptions from a signal handler or another thread, at random moments of a compile."""

from __future__ import annotations

import ctypes
import signal
import threading
import time
from collections.abc import Callable

import numpy as np

import guardjit
from guardjit.stress.scenarios import Failure, Run, scenario

_LONGEST_DELAY = 0.03


class Expired(Exception):
    pass


def _interrupt_compiles(run: Run, interrupt: Callable[[], object]) -> None:
    x = np.linspace(1, 2, 100)
    for _ in range(4):
        plain = eval(f"lambda x: np.sort(np.sin(x) / x.sum() + {run.rng.random()})")
        compiled = guardjit.compile(plain, fullgraph=True)
        start, sent = threading.Lock(), threading.Lock()
        start.acquire()
        sent.acquire()
        sender = threading.Thread(
            target=_send, args=(start, run.rng.random() * _LONGEST_DELAY, interrupt, sent)
        )
        sender.start()
        try:
            start.release()
            compiled(x)
            sent.acquire()
            for _ in range(100):
                time.sleep(0.01)
            raise Failure("an exception was lost")
        except Expired:
            run.count("interrupts")
        sender.join()
        run.check(compiled(x).tobytes(), plain(x).tobytes())
        run.check(guardjit.cache_info(compiled).fallbacks, 0, "calls that ran as Python")


def _send(
    start: threading.Lock, delay: float, interrupt: Callable[[], object], sent: threading.Lock
) -> None:
    start.acquire()
    time.sleep(delay)
    interrupt()
    sent.release()


@scenario(alone=True)
def signal_during_compile(run: Run) -> None:
    def expire(*_: object) -> None:
        raise Expired

    thread, before = threading.get_ident(), signal.signal(signal.SIGUSR1, expire)
    try:
        _interrupt_compiles(run, lambda: signal.pthread_kill(thread, signal.SIGUSR1))
    finally:
        signal.signal(signal.SIGUSR1, before)


@scenario(alone=True)
def asynchronous_exception_during_compile(run: Run) -> None:
    thread, exception = ctypes.c_ulong(threading.get_ident()), ctypes.py_object(Expired)
    _interrupt_compiles(run, lambda: ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, exception))
