"""Finding, counting and dropping the entries of a function."""

import contextlib
import sys
from types import CodeType, FrameType, FunctionType, MethodType
from typing import NamedTuple

from guardjit import _cache
from guardjit.cache.entry import CacheEntry
from guardjit.cache.entry_list import EntryList, Event
from guardjit.guards.describe import describe


class CacheInfo(NamedTuple):
    hits: int
    misses: int
    compiles: int
    fallbacks: int  # Calls that ran wholly as the original.
    invalidations: int
    entries: int


class Target:
    """A function, method, code object or frame, as the cache knows it."""

    def __init__(self, target: object) -> None:
        while isinstance(target, MethodType | staticmethod | classmethod):
            target = target.__func__
        self.decorated = target if isinstance(target, _cache.Dispatcher) else None
        if isinstance(target, _cache.Dispatcher | FunctionType):
            self.code = target.__code__
        elif isinstance(target, FrameType):
            self.code = target.f_code
        elif isinstance(target, CodeType):
            self.code = target
        else:
            raise TypeError(
                f"expected a function, method, code object or frame, not {describe(target)}"
            )

    def stats(self) -> _cache.CallStats | None:
        if self.decorated is not None:
            return self.decorated._stats
        state = _cache.extra_state(self.code)
        return None if state is None else state.stats

    def all_stats(self) -> list[_cache.CallStats]:
        """Those of everything that calls the entries of this target."""
        found = [self.stats()]
        if self.decorated is None:
            for entry_list in self.entry_lists(continuations=False):
                found += [dispatcher._stats for dispatcher in entry_list.dispatchers()]
        return [stats for stats in found if stats is not None]

    def states(self) -> list[_cache.ExtraState]:
        """That of the code, then those of its continuations."""
        codes, states = [self.code], []
        for code in codes:
            if (state := _cache.extra_state(code)) is not None and state not in states:
                states.append(state)
                codes += filter(None, (link() for link in state.continuations.copy()))
        return states

    def entry_lists(self, continuations: bool = True) -> list[EntryList]:
        """A decorated function sees its own compiler's; anything else sees every compiler's."""
        return [
            entry_list
            for state in self.states()[: None if continuations else 1]
            for entry_list in state.entry_lists()
            if self.decorated is None or entry_list.tag == self.decorated._client.tag
        ]


def cache_entries(target: object) -> list[CacheEntry]:
    """The live entries of a function, method, code object or frame, then its continuations'."""
    return [entry for entry_list in Target(target).entry_lists() for entry in entry_list.entries()]


def cache_info(target: object) -> CacheInfo:
    """Counters of a decorated function, or of the code object of an undecorated one."""
    stats = Target(target).stats()
    return _summed([] if stats is None else [stats], target)


def total_info(target: object) -> CacheInfo:
    """The same, but a code object or frame includes the decorated functions that have its code."""
    return _summed(Target(target).all_stats(), target)


def _summed(all_stats: list[_cache.CallStats], target: object) -> CacheInfo:
    counters = CacheInfo._fields[:-1]
    counts = {name: sum(getattr(stats, name) for stats in all_stats) for name in counters}
    return CacheInfo(**counts, entries=len(cache_entries(target)))


def history(target: object) -> list[Event]:
    """What has happened to the entries of `target`, oldest first."""
    return sorted(
        event for entry_list in Target(target).entry_lists() for event in entry_list.history.copy()
    )


def known_code() -> list[CodeType]:
    """Every code object with a history, continuations aside."""
    states = _cache.extra_states()
    continuations = {id(link()) for state in states for link in state.continuations.copy()}
    codes = [
        entry_list.code
        for state in states
        for entry_list in state.entry_lists()
        if entry_list.history
    ]
    return list(
        {id(code): code for code in codes if code and id(code) not in continuations}.values()
    )


def reset(target: object = None) -> None:
    """Drop the entries, counters and history of `target`, or of everything."""
    if target is None:
        _cache.call_unhooked(_reset_everything)
    else:
        _cache.call_unhooked(_reset_target, Target(target))


def _reset_everything() -> None:
    for state in _cache.extra_states():
        for entry_list in state.entry_lists():
            entry_list.reset()
        _forget_feedback(state)
    _cache.reset_stats()
    if reset_sampling := getattr(sys.modules.get("guardjit.whole_program"), "reset", None):
        reset_sampling()


def _reset_target(target: Target) -> None:
    for entry_list in target.entry_lists():
        entry_list.reset()
    # Entries made under other options may still need the continuations.
    if not cache_entries(target.code):
        for state in target.states():
            _forget_feedback(state)
    if (stats := target.stats()) is not None:
        stats.reset()


def _forget_feedback(state: _cache.ExtraState) -> None:
    state.calls = 0
    state.detach()
    for link in state.continuations.copy():
        if link() is None:
            with contextlib.suppress(ValueError):  # Another thread was quicker.
                state.continuations.remove(link)


def live_objects() -> dict[str, int]:
    """How many native objects of each kind are alive, leaving out kinds that have none."""
    counts = _cache.live_counts(False)
    if (runtime := sys.modules.get("guardjit._runtime")) is not None:
        counts |= runtime.live_objects()
    return {kind: count for kind, count in counts.items() if count}
