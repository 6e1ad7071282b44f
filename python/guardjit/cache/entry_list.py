"""The entries of one compiler for one code object, and the history of how they came and went."""

import collections
import itertools
import weakref
from types import CodeType
from typing import NamedTuple

from guardjit import _cache, settings
from guardjit.guards.manager import Note
from guardjit.guards.places import short_place

_REMEMBERED_EVENTS = 200

_LOG_TOPICS = {
    "compile": "compiles",
    "limit": "compiles",
    "break": "breaks",
    "invalidation": "invalidations",
    "eviction": "invalidations",
}

_event_order = itertools.count()


class Event(NamedTuple):
    order: int
    kind: str
    text: str
    hint: str
    place: str
    entry: str  # The name of the entry concerned, if any.


class BackOff(NamedTuple):
    """After `tolerated` entries in a row have died unused, each further one doubles a pause."""

    tolerated: int
    first_pause: int
    longest_pause: int


class EntryList(_cache.EntryList):
    """Holds no user object except through its entries."""

    __slots__ = (
        "__weakref__",
        "_dispatchers",
        "_sweep_at",
        "_wasted",
        "back_off",
        "compiler",
        "compiles",
        "failures",
        "has_waited",
        "history",
        "name",
        "seconds",
        "waiting",
        "warned",
    )

    def __init__(self, code: CodeType, compiler: str, back_off: BackOff | None = None) -> None:
        self.name = code.co_qualname
        self.compiler = compiler
        self.back_off = back_off
        self.history: collections.deque[Event] = collections.deque(maxlen=_REMEMBERED_EVENTS)
        self._dispatchers: set[weakref.ref[_cache.Dispatcher]] = set()
        self._sweep_at = 2
        self._forget()

    def add_dispatcher(self, dispatcher: _cache.Dispatcher) -> None:
        if len(self._dispatchers) >= self._sweep_at:
            self._dispatchers -= {link for link in self._dispatchers.copy() if link() is None}
            self._sweep_at = 2 * len(self._dispatchers) + 2
        self._dispatchers.add(weakref.ref(dispatcher))

    def dispatchers(self) -> list[_cache.Dispatcher]:
        """The live decorated functions that look here."""
        return [found for link in self._dispatchers.copy() if (found := link()) is not None]

    def _forget(self) -> None:
        self.history.clear()
        self.compiles = self._wasted = self.pause = 0
        # The subjects of the guards whose failures caused the latest compiles.
        self.failures: collections.deque[str] = collections.deque(maxlen=64)
        self.warned: set[type[Warning]] = set()
        self.waiting: Note | None = None  # Why the latest miss has no entry yet.
        self.has_waited = False
        self.seconds = 0.0  # Spent in misses, whether or not they made an entry.

    def reset(self) -> None:
        self._forget()
        for dispatcher in self.dispatchers():
            dispatcher._client.reset()
        self.drop_all("the cache was reset")

    def record(self, note: Note, entry: str = "") -> None:
        self.history.append(Event(next(_event_order), *note, entry))
        topic = _LOG_TOPICS.get(note.kind, "fallbacks")
        if settings.logs(topic):
            place = f" at {short_place(note.place)}" if note.place else ""
            settings.log(topic, f"{entry or self.name}: {note.kind}{place}: {note.text}")

    def wait(self, note: Note, pause: int) -> None:
        """Leave a miss without an entry, and let the next `pause` run the original unasked."""
        if not self.has_waited:
            self.record(note)
        self.waiting, self.has_waited, self.pause = note, True, pause

    def note_death(self, hits: int) -> None:
        """Learn from an entry whose guarded object died."""
        self._wasted = 0 if hits else self._wasted + 1
        if (rule := self.back_off) and self._wasted >= rule.tolerated:
            doublings = min(self._wasted - rule.tolerated, 20)
            self.pause = min(rule.first_pause << doublings, rule.longest_pause)
            text = (
                f"{self._wasted} entries in a row died unused, "
                f"so the next {self.pause} new cases run as Python"
            )
            hint = "Make the classes and functions that it uses once, not for each call."
            self.record(Note("fallback", text, hint, ""))
