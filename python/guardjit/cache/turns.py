"""Lets one thread at a time compile, so that threads that miss together compile once.

A compiler may wait for anything, including a thread that is waiting here, so no wait is endless.
"""

import _thread
import os
from collections.abc import Hashable

# The key of the one turn that all uses of the built-in compiler share.
BUILT_IN = "built-in"

_PATIENCE = 10.0
_PATIENCE_WHILE_COMPILING = 1.0

_holders: dict[Hashable, "Turn"] = {}


class Turn:
    """Used as `with turn.lock:`, around `take` and `give_back`.

    The lock's own exit cannot be interrupted. So if Ctrl-C skips `give_back`, the next thread finds
    a holder whose lock is free, and clears it away.
    """

    __slots__ = ("key", "lock", "thread")

    def __init__(self, key: Hashable) -> None:
        self.key = key
        self.thread = _thread.get_ident()
        self.lock = _thread.allocate_lock()

    def take(self) -> bool:
        """False if this thread has the turn already, or if its holder is taking too long."""
        while (holder := _holders.setdefault(self.key, self)) is not self:
            if holder.thread in (self.thread, 0) and holder.lock.locked():
                return False
            compiling = any(other.thread == self.thread for other in _holders.copy().values())
            patience = _PATIENCE_WHILE_COMPILING if compiling else _PATIENCE
            if not holder.lock.acquire(timeout=patience):
                return False
            try:
                holder.give_back()
            finally:
                holder.lock.release()
        return True

    def give_back(self) -> None:
        if _holders.get(self.key) is self:
            _holders.pop(self.key, None)


# A child must not inherit the built-in compiler, or LLVM, half-way through another thread's work.
_forking: dict[int, Turn] = {}


def _before_fork() -> None:
    if _thread.get_ident() not in _forking:
        turn = _forking[_thread.get_ident()] = Turn(BUILT_IN)
        turn.lock.acquire()
        turn.take()


def wait_first_at_fork() -> None:
    """Call after a compile has imported modules: their fork handlers may take locks that it needs.

    Handlers run latest first, so a fork then waits for a compile before it takes any of those.
    """
    os.register_at_fork(before=_before_fork)


def _after_fork() -> None:
    if (turn := _forking.pop(_thread.get_ident(), None)) is not None:
        turn.give_back()
        turn.lock.release()


def _after_fork_in_child() -> None:
    _after_fork()
    _forking.clear()
    for key, holder in _holders.copy().items():
        if holder.thread == _thread.get_ident():
            continue
        if key == BUILT_IN:
            holder.thread = 0  # It never finished, so the child runs new cases as Python.
        else:
            del _holders[key]


os.register_at_fork(
    before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork_in_child
)
