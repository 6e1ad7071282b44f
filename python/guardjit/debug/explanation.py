"""`explain`: what has happened to a function so far."""

import linecache
from collections.abc import Iterator

from guardjit.cache.entry_list import Event
from guardjit.cache.report import Report, Row
from guardjit.debug.inspection import Target, history, total_info
from guardjit.guards.places import short_place


def explain(target: object) -> Report:
    """Each compile and the guard that caused it, and each break, fallback and invalidation."""
    resolved = Target(target)
    code, info = resolved.code, total_info(target)
    counts = ", ".join(f"{name} {count}" for name, count in info._asdict().items())
    rows = [Row("so far", counts)]
    events = history(target)
    for event in events:
        rows += _rows(event)
    if not events:
        rows.append(Row("", _why_nothing(info.fallbacks)))
    place = short_place(f"{code.co_filename}:{code.co_firstlineno}")
    return Report(f"{code.co_qualname} ({place})", rows)


def _why_nothing(fallbacks: int) -> str:
    if fallbacks:
        return (
            "nothing was compiled: it ran under a debugger, a coverage tool, disabled() "
            "or GUARDJIT_DISABLE"
        )
    return "nothing has been compiled yet"


def _rows(event: Event) -> Iterator[Row]:
    yield Row(
        event.kind, f"{event.entry}: {event.text}" if event.entry else event.text, event.place
    )
    if line := source_line(event.place):
        yield Row("", f"> {line}")
    if event.hint:
        yield Row("", f"hint: {event.hint}")


def source_line(place: str) -> str:
    filename, _, number = place.rpartition(":")
    return linecache.getline(filename, int(number)).strip() if number.isdecimal() else ""
