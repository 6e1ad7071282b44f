"""The public class of cache entries, and their invalidation."""

import functools
import time
import weakref
from collections.abc import Callable
from types import CodeType
from typing import Any, NamedTuple

from guardjit import _cache, settings
from guardjit.cache import futures
from guardjit.cache.entry_list import EntryList
from guardjit.cache.report import Report, Row
from guardjit.guards.describe import describe, show
from guardjit.guards.lowering import lower
from guardjit.guards.manager import GuardManager, Note, parameters_of
from guardjit.guards.places import short_place

STAGES = ("graph", "fused", "ownership", "plan", "llvm", "asm", "dot")


class Memory(NamedTuple):
    arena_bytes: int = 0
    unplanned_bytes: int = 0


class CacheEntry(_cache.Entry):
    """One compiled case of a function. It stays safe to read after it dies."""

    __module__ = "guardjit"
    __slots__ = (
        "__weakref__",
        "_built_in",
        "_finished",
        "_forwards",
        "_future",
        "_guards",
        "_name",
        "_parameters",
        "_place",
        "_entry_list",
        "_refusal",
        "_started",
        "_watched",
        "_watches",
    )

    def __init__(
        self, name: str, entry_list: EntryList, code: CodeType, manager: GuardManager
    ) -> None:
        self._name = name
        self._refusal = ""
        self._place = f"{code.co_filename}:{code.co_firstlineno}"
        self._entry_list = weakref.ref(entry_list)
        self._guards, nodes = lower(manager)
        self._parameters = manager.parameters
        self._forwards = tuple(node.text for node in manager.forwards)
        self._watches = manager.watch(nodes, functools.partial(_finalizer, weakref.ref(self)))
        self._watched = tuple(self._watches)
        self._started, self._finished = manager.started, time.perf_counter()
        self._future: futures.Pending | None = None
        self._built_in = False

    @classmethod
    def _never_valid(cls, entry_list: EntryList, code: CodeType, cause: str) -> "CacheEntry":
        """An entry in no list, which says why a call runs the original."""
        manager = GuardManager(None, code, (None,) * len(parameters_of(code)), may_hold=False)
        entry = cls(entry_list.name, entry_list, code, manager)
        entry._started, entry._refusal = entry._finished, cause
        return entry

    def _publish(
        self, code: CodeType, compiled: object, stats: _cache.CallStats, built_in: bool
    ) -> None:
        title = f"{self._name} ({self._place})"
        guards = "\n".join(f"{guard}  # {guard.place}" for guard in self._guards.conditions)
        texts = encode(title), encode(guards)
        self._built_in = built_in
        if futures.is_future(compiled):
            futures.start_timing(compiled)
            self._future, compiled = compiled, None
        pending = self._future is not None
        self._open(code, self._guards.program, compiled, pending, stats, built_in, *texts)
        if (entry_list := self._entry_list()) is not None:
            entry_list.add(self)
        if settings.logs("guards"):
            settings.log("guards", str(self))

    @property
    def guards(self) -> tuple[str, ...]:
        """What must hold for this entry to run, as Python expressions."""
        return self._guards.conditions

    @property
    def compile_seconds(self) -> float:
        """The time spent making this entry. For a future, that runs until it is done."""
        future = self._future
        finished = self._finished if future is None else futures.finish_time(future)
        return max(finished, self._finished) - self._started

    @property
    def callable(self) -> Any:
        """What an outside compiler returned, or None. A future gives way to its result."""
        _cache.call_unhooked(self._settle)
        return None if self._built_in else self._future or self._callable

    def invalidate(self, reason: str = "") -> None:
        """Drop this entry alone. Calls that are running it finish, and the next one compiles."""
        if not isinstance(reason, str):
            raise TypeError(f"invalidate() takes a reason as a str, not {describe(reason)}")
        _cache.call_unhooked(self._invalidate, reason or "invalidate() was called")

    @property
    def memory(self) -> Any:
        """`arena_bytes` and `unplanned_bytes` of the last call."""
        return getattr(self._callable, "memory", None) or Memory()

    def dump(self, stage: str = "graph") -> str:
        """The compiled code at one stage of the compiler, for people to read."""
        if stage not in STAGES:
            raise ValueError(f"there is no stage {stage!r}: choose from {', '.join(STAGES)}")
        if stage == "dot" and self._built_in and hasattr(self._callable, "draw"):
            return str(self._callable.draw((*self._parameters, *self._forwards)))
        if (dump := getattr(self._callable, "dump", None)) is not None:
            return str(dump(stage))
        runs = "the original function" if self._callable is None else "an outside compiler's code"
        return f"# {self._name} runs {runs}"

    def _settle(self) -> BaseException | None:
        """Take the result of the future, if it is done. Gives the exception if it has failed."""
        future = self._future
        if future is None or not futures.is_done(future):
            return None
        if future.cancelled():
            self._invalidate("its future was cancelled")
            return None
        if (error := future.exception()) is not None:
            return error
        try:
            compiled = futures.check_compiled(future.result(), f"the future of {self._name}")
        except TypeError as wrong:
            return wrong
        self._finished = max(self._finished, futures.finish_time(future))
        self._resolve(compiled)
        self._future = None
        return None

    def _poll(self) -> None:
        """Runs before each call of a pending entry. Only one call gets the future's exception."""
        error = self._settle()
        if error is not None and self._remove("invalidation", f"its future failed: {show(error)}"):
            try:
                raise error
            finally:
                del error, self  # The traceback must not keep the entry alive.

    def _report(self) -> Report:
        _cache.call_unhooked(self._settle)
        cause = self._refusal or self._cause.decode(errors="replace")
        state = "valid" if self.valid else f"dead: {cause}"
        rows = [Row("state", state), Row("hits", str(self.hits))]
        if (future := self._future) is not None:
            until = "its future has failed" if futures.is_done(future) else "its future is not done"
            rows.append(Row("runs", f"the original function: {until}"))
        elif self._callable is None:
            rows.append(Row("runs", "the original function"))
        elif (entry_list := self._entry_list()) is not None:
            rows.append(Row("made by", entry_list.compiler))
        rows += [Row("guard", guard, guard.place) for guard in self._guards.conditions]
        if not self.guards and not self._refusal:
            rows.append(Row("guard", "none: every call passes"))
        rows += [Row("passes in", text) for text in self._forwards]
        rows += [Row("watches", text) for text in self._watched]
        return Report(f"entry {self._name} ({short_place(self._place)})", rows)

    def __str__(self) -> str:
        return str(self._report())

    def __repr__(self) -> str:
        state = "valid" if self.valid else "dead"
        return f"<CacheEntry {self._name}: {state}, {len(self.guards)} guards, {self.hits} hits>"

    def _repr_html_(self) -> str:
        return self._report()._repr_html_()

    def _record(self, note: Note) -> None:
        if (entry_list := self._entry_list()) is not None:
            entry_list.record(note, self._name)

    def _remove(self, kind: str, cause: str) -> bool:
        """Mark the entry dead, then unlink it. It is freed when the last running call lets go."""
        if not self._kill(encode(cause), kind == "invalidation"):
            return False
        if (entry_list := self._entry_list()) is not None:
            entry_list.refresh()
        self._watches = {}
        self._record(Note(kind, cause, "", ""))
        return True

    def _invalidate(self, cause: str) -> None:
        self._remove("invalidation", cause)


def encode(text: str) -> bytes:
    return text.replace("\0", "\\0").encode(errors="backslashreplace")


def _finalizer(entry: weakref.ref[CacheEntry], watched: str) -> Callable[[Any], object]:
    return functools.partial(_cache.call_finalizer, _on_death, entry, watched)


def _on_death(weak_entry: weakref.ref[CacheEntry], watched: str, _: object) -> None:
    entry = weak_entry()
    if entry is not None and entry._remove("invalidation", f"{watched} died"):
        if (entry_list := entry._entry_list()) is not None:
            entry_list.note_death(entry.hits)
