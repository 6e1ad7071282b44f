"""`explain`: what has happened to a function so far."""

import linecache
from collections.abc import Iterator

from guardjit import _cache, settings
from guardjit.cache.client import disabled_by
from guardjit.cache.entry import CacheEntry
from guardjit.cache.entry_list import Event
from guardjit.cache.report import Report, Row
from guardjit.debug.inspection import Target, cache_entries, history, total_info
from guardjit.guards.places import short_place

_ENTRIES_SHOWN, _REPEATS_SHOWN, _PLACES_SHOWN = 8, 3, 8
_TRACER = "a debugger or coverage tool; set GUARDJIT_UNDER_TRACE=1 to compile under one"


def explain(target: object) -> Report:
    """The time spent compiling, the causes of compiles, breaks and fallbacks, and what waits."""
    resolved = Target(target)
    code, info = resolved.code, total_info(target)
    counts = ", ".join(f"{name} {count}" for name, count in info._asdict().items())
    rows = [Row("so far", counts)]
    events = history(target)
    entry_lists = resolved.entry_lists()
    if events:
        rows.append(Row("time", f"{sum(each.seconds for each in entry_lists):.3f} s compiling"))
    rows += _folded([event for event in events if event.kind != "waiting"])
    rows += _entry_rows(cache_entries(target))
    waiting = [(each.name, each.waiting) for each in entry_lists if each.waiting]
    for name, note in waiting[:_REPEATS_SHOWN]:
        rows.append(Row("waiting", f"{name}: {note.text}"))
    if waiting:
        rows.append(Row("", f"hint: {waiting[0][1].hint}"))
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


def _entry_rows(entries: list[CacheEntry]) -> Iterator[Row]:
    """The most used."""
    entries = sorted(entries, key=lambda entry: -entry.hits)
    for entry in entries[:_ENTRIES_SHOWN]:
        text = f"{_what_runs(entry)}; {entry.hits:,} hits; made in {entry.compile_seconds:.3f} s"
        yield Row("entry", f"{entry._name}: {text}")
    if rest := entries[_ENTRIES_SHOWN:]:
        yield Row("", f"and {len(rest):,} more, with {sum(e.hits for e in rest):,} hits")


def _what_runs(entry: CacheEntry) -> str:
    if entry._callable is None:
        return "the original function"
    if (entry_list := entry._entry_list()) is None or not entry_list.back_off:
        return "an outside compiler's code"
    return getattr(entry._callable, "summary", "no machine code of its own")


def _folded(events: list[Event]) -> Iterator[Row]:
    """Tell each thing once, where it first happened, however many entries have met it."""
    groups: dict[tuple[str, str, str], list[Event]] = {}
    for event in events:
        # The cause of a compile names what changed, and then gives its values.
        topic = event.text.partition(": expected ")[0]
        groups.setdefault((event.kind, topic, event.hint), []).append(event)
    for (_, _, hint), group in groups.items():
        distinct: dict[tuple[str, str], Event] = {}
        for event in group:
            distinct.setdefault((event.text, event.place), event)
        shown = list(distinct.values())[:_REPEATS_SHOWN]
        for event in shown:
            times = sum(each.text == event.text and each.place == event.place for each in group)
            yield from _rows(event, times)
        if rest := list(distinct.values())[_REPEATS_SHOWN:]:
            yield Row("", f"and {len(rest):,} more like it{_whereabouts(rest)}")
        if hint:
            yield Row("", f"hint: {hint}")


def _rows(event: Event, times: int) -> Iterator[Row]:
    subject = f"{event.entry}{f' and {times - 1:,} more' * (times > 1)}: " if event.entry else ""
    yield Row(event.kind, subject + event.text, event.place)
    if line := source_line(event.place):
        yield Row("", f"> {line}")


def _whereabouts(events: list[Event]) -> str:
    if not events[-1].place:
        return f"; the last was {events[-1].entry}: {events[-1].text}"
    places = [short_place(event.place) for event in events[:_PLACES_SHOWN]]
    return f", at {', '.join(places)}{', ...' * (len(events) > _PLACES_SHOWN)}"


def source_line(place: str) -> str:
    filename, _, number = place.rpartition(":")
    return linecache.getline(filename, int(number)).strip() if number.isdecimal() else ""
