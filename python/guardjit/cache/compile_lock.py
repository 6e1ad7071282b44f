"""Lets one thread at a time compile, so that threads that miss together compile once.

A compiler may wait for anything, including a thread that is waiting here, so every wait times out.
"""

import _thread
import os
from collections.abc import Hashable

# The key for compilers with process-wide state. A fork waits for its lock, so that the child does
# not inherit that state half-way through another thread's work.
PROCESS_WIDE = "process-wide"

_TIMEOUT = 10.0
_TIMEOUT_WHILE_COMPILING = 1.0
_LOST_IN_FORK = 0  # In place of the id of a thread that the child does not have.

_holders: dict[Hashable, "CompileLock"] = {}


class CompileLock:
    """One attempt to hold the lock of `key`. Call `acquire` and `release` in `with lock.in_use:`.

    The exit of that block cannot be interrupted. So if Ctrl-C skips `release`, the next thread
    finds a holder that is no longer in use, and removes it.
    """

    __slots__ = ("in_use", "key", "thread")

    def __init__(self, key: Hashable) -> None:
        self.key = key
        self.thread = _thread.get_ident()
        self.in_use = _thread.allocate_lock()

    def acquire(self) -> bool:
        """False if this thread holds the lock already, or if the wait timed out."""
        while (holder := _holders.setdefault(self.key, self)) is not self:
            if holder.thread in (self.thread, _LOST_IN_FORK) and holder.in_use.locked():
                return False
            compiling = any(other.thread == self.thread for other in _holders.copy().values())
            timeout = _TIMEOUT_WHILE_COMPILING if compiling else _TIMEOUT
            if not holder.in_use.acquire(timeout=timeout):
                return False
            try:
                holder.release()
            finally:
                holder.in_use.release()
        return True

    def release(self) -> None:
        if _holders.get(self.key) is self:
            _holders.pop(self.key, None)


_forking: dict[int, CompileLock] = {}


def _before_fork() -> None:
    if _thread.get_ident() not in _forking:
        lock = _forking[_thread.get_ident()] = CompileLock(PROCESS_WIDE)
        lock.in_use.acquire()
        lock.acquire()


def wait_first_at_fork() -> None:
    """Call after a compile has imported modules: their fork handlers may take locks that it needs.

    Handlers run latest first, so a fork then waits for a compile before it takes any of those.
    """
    os.register_at_fork(before=_before_fork)


def _after_fork() -> None:
    if (lock := _forking.pop(_thread.get_ident(), None)) is not None:
        lock.release()
        lock.in_use.release()


def _after_fork_in_child() -> None:
    _after_fork()
    _forking.clear()
    for key, holder in _holders.copy().items():
        if holder.thread == _thread.get_ident():
            continue
        if key == PROCESS_WIDE:
            holder.thread = _LOST_IN_FORK  # It never finishes, so new cases run as Python.
        else:
            del _holders[key]


os.register_at_fork(
    before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork_in_child
)
