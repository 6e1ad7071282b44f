"""What every compiler's misses have in common. The native lookup calls `Client.miss`."""

import collections
import itertools
import sys
import warnings
from collections.abc import Hashable
from types import CodeType, FrameType
from typing import Any, NamedTuple

from guardjit import _cache, settings
from guardjit.cache.binding import BoundCall
from guardjit.cache.compile_lock import CompileLock
from guardjit.cache.entry import CacheEntry
from guardjit.cache.entry_list import EntryList
from guardjit.errors import RecompileError
from guardjit.guards.lowering import Failure
from guardjit.guards.manager import GuardManager, Note
from guardjit.guards.places import is_own_file

# An entry, and the values that it forwards in this call. None runs the original, and a Resume
# runs the call in its place.
Answer = tuple[CacheEntry, tuple[Any, ...]] | _cache.Resume | None

LARGEST_COUNT = 2**62

_ENTRIES_DIAGNOSED = 8

new_tag = itertools.count(1).__next__


class Miss(NamedTuple):
    entry_list: EntryList
    stats: _cache.CallStats
    function: object
    code: CodeType
    arguments: tuple[Any, ...]
    eager: bool = False  # It comes from `prepare`, which compiles whatever that costs.

    def nearest_failure(self) -> Failure | None:
        """Of the entries used last, the failure that comes latest in its guards."""
        entries = sorted(self.entry_list.entries(), key=lambda entry: -entry._last_used)
        failures = [
            entry._guards.first_failure(self.function, self.arguments)
            for entry in entries[:_ENTRIES_DIAGNOSED]
        ]
        return max(filter(None, failures), key=lambda failure: failure.progress, default=None)

    def cause(self, failure: Failure | None) -> str:
        if failure:
            return f"a guard failed on {failure}"
        return "no entry was left" if self.entry_list.compiles else "first call"


class Client(_cache.Client):
    """A compiler with its options, behind one decorated function or the frame hook."""

    __slots__ = ("hooked", "max_entries")

    max_entries: int
    hooked: bool

    def entry_list_for(self, code: CodeType) -> EntryList:
        state = _cache.extra_state(code)
        return (state and state.entry_list(self.tag)) or self._new_entry_list(code)

    def reset(self) -> None:
        """Forget what earlier compiles have left here."""

    def _new_entry_list(self, code: CodeType) -> EntryList:
        raise NotImplementedError

    def _lock_key(self, entry_list: EntryList) -> Hashable:
        raise NotImplementedError

    def _compile(self, miss: Miss, locked: bool) -> Answer:
        raise NotImplementedError

    def miss(
        self,
        stats: _cache.CallStats,
        function: object,
        code: CodeType,
        arguments: tuple[Any, ...],
    ) -> Answer:
        if self.hooked and is_own_file(code.co_filename):
            _cache.hide_from_hook(code)
            return None
        return self._answer(Miss(self.entry_list_for(code), stats, function, code, arguments))

    def prepare(self, stats: _cache.CallStats, call: BoundCall) -> CacheEntry:
        """The entry for a call that is not made. If it can have none, one that was never valid."""
        function, code, arguments = call.function, call.function.__code__, call.arguments
        miss = Miss(self.entry_list_for(code), stats, function, code, arguments, eager=True)
        if switch := disabled_by():
            return CacheEntry._never_valid(
                miss.entry_list, code, f"nothing compiles under {switch}"
            )
        if (found := miss.entry_list.find(function, arguments)) is not None:
            found[0]._settle()
            if found[0].valid:  # It is not if its future was cancelled.
                return found[0]
        if isinstance(answer := self._answer(miss), tuple):
            return answer[0]
        if stats.held >= self.max_entries:
            cause = f"its function has reached max_entries={self.max_entries}"
        else:
            cause = "the compiler was busy, or short of memory or stack"
        return CacheEntry._never_valid(miss.entry_list, code, cause)

    def _answer(self, miss: Miss) -> Answer:
        if _cache.add_frozen(0) > 0:
            self._refuse(miss)
            return None
        lock = CompileLock(self._lock_key(miss.entry_list))
        with lock.in_use:
            try:
                locked = lock.acquire()
                # Another thread may have compiled this case since the lookup that missed.
                found = miss.entry_list.find(miss.function, miss.arguments)
                return found or self._compile(miss, locked)
            finally:
                lock.release()

    def _refuse(self, miss: Miss) -> None:
        # The hook is offered every function there is, and most were never meant to be compiled.
        if not self.hooked or any(
            entry._callable is not None or entry._future for entry in miss.entry_list.entries()
        ):
            cause = miss.cause(miss.nearest_failure())
            raise RecompileError(
                f"{miss.entry_list.name} missed the cache inside frozen(): {cause}"
            )

    def _publish(
        self, miss: Miss, manager: GuardManager, compiled: object, cause: str, room: int
    ) -> tuple[CacheEntry, tuple[Any, ...]]:
        """Add an entry, evicting the least recently used if the entry list has no `room`."""
        miss.entry_list.compiles += 1
        miss.entry_list.waiting = None
        name = f"{miss.entry_list.name} #{miss.entry_list.compiles}"
        entry = CacheEntry(name, miss.entry_list, miss.code, manager)
        miss.entry_list.seconds += entry.compile_seconds
        entry._record(Note("compile", cause, "", ""))
        for note in manager.notes:
            entry._record(note)
        if compiled is None and not manager.notes:
            entry._record(Note("fallback", "the compiler left this case to the original", "", ""))
        _evict_beyond(miss.entry_list, room - 1)
        entry._publish(miss.code, compiled, miss.stats, built_in=self.transparent)
        _evict_beyond(miss.entry_list, room)  # In case a compiler or another thread added one too.
        return entry, manager.forwarded_values()

    def _limit_message(self, miss: Miss, failure: Failure | None, outcome: str) -> str:
        text = f"{miss.entry_list.name} has reached max_entries={self.max_entries}, so {outcome}."
        if failure is None:
            return text
        subjects = collections.Counter([failure.guard.subject, *miss.entry_list.failures.copy()])
        usual = subjects.most_common(1)[0][0]
        if usual == failure.guard.subject:
            return f"{text} The guard that keeps failing is on {failure}."
        return f"{text} The guard that keeps failing is on {usual}; this time it was {failure}."


def _evict_beyond(entry_list: EntryList, kept: int) -> None:
    while len(entries := entry_list.entries()) > kept:
        oldest = min(entries, key=lambda entry: entry._last_used)
        oldest._remove("eviction", "it was the least recently used at the limit")


def disabled_by() -> str:
    """What makes every call on this thread run as Python, if anything does."""
    if settings.DISABLE:
        return "GUARDJIT_DISABLE=1"
    return "guardjit.disabled()" if _cache.add_disabled(0) > 0 else ""


def calling_frame() -> FrameType | None:
    """The frame that made the call which has missed."""
    frame: FrameType | None = sys._getframe()
    while frame and is_own_file(frame.f_code.co_filename):
        frame = frame.f_back
    return frame


def warn(message: str, category: type[Warning]) -> None:
    """Warn at the line that made the call."""
    frame, level = sys._getframe(), 1
    while frame.f_back and is_own_file(frame.f_code.co_filename):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
