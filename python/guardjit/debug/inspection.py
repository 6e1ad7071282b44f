"""Finding, counting and dropping the entries of a function."""

import contextlib
import sys
from types import CodeType, FrameType, FunctionType, MethodType
from typing import NamedTuple

from guardjit import _cache
from guardjit.cache.entry import CacheEntry
from guardjit.cache.shelf import Event, Shelf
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

    def account(self) -> _cache.Account | None:
        if self.decorated is not None:
            return self.decorated._account
        state = _cache.extra_state(self.code)
        return None if state is None else state.account

    def states(self) -> list[_cache.ExtraState]:
        """That of the code, then those of its continuations."""
        codes, states = [self.code], []
        for code in codes:
            if (state := _cache.extra_state(code)) is not None and state not in states:
                states.append(state)
                codes += filter(None, (link() for link in state.continuations.copy()))
        return states

    def shelves(self, continuations: bool = True) -> list[Shelf]:
        """A decorated function sees its own compiler's; anything else sees every compiler's."""
        return [
            shelf
            for state in self.states()[: None if continuations else 1]
            for shelf in state.shelves()
            if self.decorated is None or shelf.tag == self.decorated._client.tag
        ]


def cache_entries(target: object) -> list[CacheEntry]:
    """The live entries of a function, method, code object or frame, then its continuations'."""
    return [entry for shelf in Target(target).shelves() for entry in shelf.entries()]


def cache_info(target: object) -> CacheInfo:
    """Counters of a decorated function, or of the code object of an undecorated one."""
    account, entries = Target(target).account(), len(cache_entries(target))
    if account is None:
        return CacheInfo(0, 0, 0, 0, 0, entries)
    counts = account.hits, account.misses, account.compiles, account.fallbacks
    return CacheInfo(*counts, account.invalidations, entries)


def history(target: object) -> list[Event]:
    """What has happened to the entries of `target`, oldest first."""
    return sorted(event for shelf in Target(target).shelves() for event in shelf.history.copy())


def known_code() -> list[CodeType]:
    """Every code object with a history, continuations aside."""
    states = _cache.extra_states()
    continuations = {id(link()) for state in states for link in state.continuations.copy()}
    codes = [shelf.code for state in states for shelf in state.shelves() if shelf.history]
    return list(
        {id(code): code for code in codes if code and id(code) not in continuations}.values()
    )


def calls_seen(code: CodeType) -> int:
    """How often the frame hook has met `code` while it was still of interest."""
    state = _cache.extra_state(code)
    return 0 if state is None else state.calls


def reset(target: object = None) -> None:
    """Drop the entries, counters and history of `target`, or of everything."""
    if target is None:
        _cache.call_unhooked(_reset_everything)
    else:
        _cache.call_unhooked(_reset_target, Target(target))


def _reset_everything() -> None:
    for state in _cache.extra_states():
        for shelf in state.shelves():
            shelf.reset()
        _forget_feedback(state)
    _cache.reset_accounts()


def _reset_target(target: Target) -> None:
    for shelf in target.shelves():
        shelf.reset()
    # Entries made under other options may still need the continuations.
    if not cache_entries(target.code):
        for state in target.states():
            _forget_feedback(state)
    if (account := target.account()) is not None:
        account.reset()


def _forget_feedback(state: _cache.ExtraState) -> None:
    state.calls = 0
    state.detach()
    for link in state.continuations.copy():
        if link() is None:
            with contextlib.suppress(ValueError):  # Another thread was quicker.
                state.continuations.remove(link)


def live_objects() -> dict[str, int]:
    """How many native objects of each kind are alive, leaving out kinds that have none."""
    counts = _cache.census(False)
    if (runtime := sys.modules.get("guardjit._runtime")) is not None:
        counts |= runtime.live_objects()
    return {kind: count for kind, count in counts.items() if count}
