"""Runs one job at a time on a thread of its own, which a fork and the exit both wait for."""

import _thread
import atexit
import contextlib
import os
import threading
from collections.abc import Callable

from guardjit import _cache
from guardjit.cache.interrupts import defer_interrupts

_STACK_BYTES = 8 * 2**20  # LLVM recurses, and the program may have asked for small stacks.

_busy = _thread.allocate_lock()
# A hook that is registered by another exit hook never runs, so nothing would wait for a job.
_main = threading.main_thread()
_is_closed = threading.get_ident() == _main.ident and not _main.is_alive()


def start(job: Callable[[], None]) -> bool:
    """False if another job is running, the interpreter is ending, or no thread can be had."""
    if _is_closed or not _busy.acquire(blocking=False):
        return False
    previous = _thread.stack_size(_STACK_BYTES)
    try:
        _thread.start_new_thread(_cache.call_unhooked, (_run, job))
    except RuntimeError:
        _busy.release()
        return False
    finally:
        _thread.stack_size(previous)
    return True


def _run(job: Callable[[], None]) -> None:
    try:
        with contextlib.suppress(MemoryError):
            job()
    finally:
        _busy.release()


def wait() -> None:
    """Return once the job that is running, if any, has ended."""
    if not _is_closed:
        with _busy:
            pass


def _forget_in_child() -> None:
    global _busy
    _busy = _thread.allocate_lock()  # A third thread may have begun a job since the wait.


def _close() -> None:
    global _is_closed
    _is_closed = True
    # LLVM's own destructors run at exit, so no job may be running then, or begin.
    defer_interrupts(_busy.acquire)


os.register_at_fork(after_in_child=_forget_in_child)
atexit.register(_close)
