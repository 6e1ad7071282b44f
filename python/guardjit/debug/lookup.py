"""`why`: a lookup that tells its reasons, and neither runs nor compiles."""

import collections
import math
from collections.abc import Callable, Iterator
from typing import Any

from guardjit.cache.binding import bind_call
from guardjit.cache.entry import CacheEntry
from guardjit.cache.report import Report, Row
from guardjit.debug.explanation import bypass, source_line
from guardjit.debug.inspection import Target
from guardjit.guards.lowering import Failure
from guardjit.guards.places import short_place

_ENTRIES_SHOWN = 5
_SUBJECTS_SHOWN = 3

Outcomes = dict[CacheEntry, Failure | None]


class Lookup(Report):
    def __init__(self, title: str, rows: list[Row], hit: CacheEntry | None) -> None:
        super().__init__(title, rows)
        self.hit = hit


def why(fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Lookup:
    """Which entry a call would hit, and the first failing guard of the nearest others."""
    callee, function, arguments = bind_call("why", fn, args, kwargs)
    hit = None
    outcomes: Outcomes = {}
    for entry_list in Target(callee).entry_lists(continuations=False):
        if hit is None and (found := entry_list.find(function, arguments)) is not None:
            hit = found[0]
        for entry in entry_list.entries():
            outcomes[entry] = entry._guards.first_failure(function, arguments)
    if hit is not None:
        verdict = f"hits entry {hit._name}"
    else:
        verdict = "misses every entry" if outcomes else "misses: there are no entries"
    rows = list(_nearest_rows(outcomes, hit))
    if cause := bypass(Target(callee)):
        rows.insert(0, Row("now", f"calls run as Python, because of {cause}"))
    return Lookup(f"this call of {function.__qualname__} {verdict}", rows, hit)


def _nearest_rows(outcomes: Outcomes, hit: CacheEntry | None) -> Iterator[Row]:
    def nearness(entry: CacheEntry) -> tuple[bool, float, int]:
        failure = outcomes[entry]
        return entry is hit, math.inf if failure is None else failure.progress, entry._last_used

    ranked = sorted(outcomes, key=nearness, reverse=True)
    shown, rest = ranked[:_ENTRIES_SHOWN], ranked[_ENTRIES_SHOWN:]
    for entry in shown if rest else outcomes:
        yield from _rows(entry, outcomes[entry])
    if rest:
        failures = filter(None, map(outcomes.get, rest))
        subjects = collections.Counter(failure.guard.subject for failure in failures)
        counts = [f"{n:,} on {subject}" for subject, n in subjects.most_common(_SUBJECTS_SHOWN)]
        yield Row(f"{len(rest):,} more", f"failing: {', '.join(counts) or 'none'}")


def _rows(entry: CacheEntry, failure: Failure | None) -> Iterator[Row]:
    if failure is None:
        yield Row(entry._name, "every guard passes")
        return
    guard = failure.guard
    yield Row(entry._name, f"fails {guard}")
    yield Row("  expected", guard.expected)
    yield Row("  found", failure.find())
    yield Row("  needed at", f"{short_place(guard.place)}  {source_line(guard.place)}")
