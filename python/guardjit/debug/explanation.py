"""`explain`: what has happened to a function so far."""

import linecache
from collections.abc import Iterator

from guardjit import _cache, settings
from guardjit.cache.client import disabled_by
from guardjit.cache.entry_list import Event
from guardjit.cache.report import Report, Row
from guardjit.debug.inspection import Target, history, total_info
from guardjit.guards.places import short_place

_TRACER = "a debugger or coverage tool; set GUARDJIT_UNDER_TRACE=1 to compile under one"


def explain(target: object) -> Report:
    """Each compile and the guard that caused it, and each break, fallback and invalidation."""
    resolved = Target(target)
    code, info = resolved.code, total_info(target)
    counts = ", ".join(f"{name} {count}" for name, count in info._asdict().items())
    rows = [Row("so far", counts)]
    events = history(target)
    for event in events:
        rows += _rows(event)
    traced = sum(stats.traced for stats in resolved.all_stats())
    if traced:
        rows.append(Row("traced", f"{traced:,} of the fallbacks were caused by {_TRACER}"))
    if cause := bypass(resolved):
        rows.append(Row("now", f"calls run as Python, because of {cause}"))
    elif not events and info.fallbacks > traced:
        rows.append(Row("", "nothing was compiled: it was called inside guardjit.disabled()"))
    elif not events:
        rows.append(Row("", "nothing has been compiled yet"))
    place = short_place(f"{code.co_filename}:{code.co_firstlineno}")
    return Report(f"{code.co_qualname} ({place})", rows)


def bypass(target: Target) -> str:
    """Why a call made here and now would not look at the cache, or "" if it would."""
    if switch := disabled_by():
        return switch
    if target.decorated is not None:
        built_in = target.decorated._client.transparent
    else:
        entry_lists = target.entry_lists()
        built_in = not entry_lists or any(each.back_off for each in entry_lists)
    is_traced = not settings.UNDER_TRACE and _cache.lines_are_traced(target.code)
    return _TRACER if built_in and is_traced else ""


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
