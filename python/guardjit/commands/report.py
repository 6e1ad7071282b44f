"""Where a program's time went, what became of each function and loop, and what that cost."""

import collections
import sys
from types import CodeType
from typing import NamedTuple

from guardjit import _cache
from guardjit.cache.entry_list import EntryList
from guardjit.cache.report import Report, Row
from guardjit.compiler.bytecode.headers import Headers
from guardjit.compiler.tiering import outline
from guardjit.compiler.tiering.osr import location_of
from guardjit.compiler.tiering.outline import Evidence
from guardjit.compiler.tiering.sampling import user_code
from guardjit.compiler.tiering.sampling.selection import Selection
from guardjit.compiler.tiering.sampling.spots import Spot
from guardjit.debug.inspection import Target

_MOST_PLACES = 20
_MOST_REMARKS = 5
_MOST_NAMES = 12
_REMARKS = frozenset({"break", "fallback", "plain", "exit", "limit", "waiting"})


class Place(NamedTuple):
    """A function, or one of its outermost loops."""

    code: CodeType
    lines: range | None
    spot: Spot

    def name(self) -> str:
        name = "the top level" if self.code.co_name == "<module>" else self.code.co_qualname
        return name if self.lines is None else f"loop in {name}"

    def source(self) -> str:
        line = self.code.co_firstlineno if self.lines is None else self.lines.start
        return f"{self.code.co_filename}:{line}"

    def entry_lists(self) -> list[EntryList]:
        """Those of a whole function include those of its loops, if it was compiled as a whole."""
        found = [each for each in Target(self.code).entry_lists() if each.history and each.code]
        if self.lines is None:
            return found if _was_called(self.code) else []
        return [each for each in found if each.code and each.code.co_firstlineno in self.lines]


def _was_called(code: CodeType) -> bool:
    return any(each.history for each in Target(code).entry_lists(continuations=False))


def _original(code: CodeType) -> CodeType:
    """The code from which a continuation, or the key of an OSR entry, was made."""
    links = [each.original for each in code.co_consts if type(each) is Headers]
    location = location_of(code)
    link = location.original if location else next(iter(links), None)
    return (link and link()) or code


def _place_of(selection: Selection, code: CodeType, offset: int) -> Place:
    original = _original(code)
    line = code.co_firstlineno if offset < 0 else outline.line_at(code, offset)
    sampled = selection.spots.of(original)
    whole = Place(original, None, sampled.whole)
    for nest in sampled.nests:
        start, end = 2 * nest.start, 2 * nest.end  # A line's span may go on past the loop.
        lines = [n for first, last, n in original.co_lines() if n and first < end and start < last]
        if lines and min(lines) <= line <= max(lines) and not sampled.is_comprehension:
            place = Place(original, range(min(lines), max(lines) + 1), sampled.spot_at(nest.start))
            return whole if _was_called(original) else place
    return whole


def _has_machine_code(entry_lists: list[EntryList]) -> bool:
    return any(hasattr(entry._callable, "dump") for each in entry_lists for entry in each.entries())


def _cost(entry_lists: list[EntryList]) -> float:
    return sum(entry.compile_seconds for each in entry_lists for entry in each.entries())


def _why_untried(selection: Selection, place: Place) -> tuple[str, str]:
    spot, root = place.spot, place.spot.owner.root
    if root is not None and (caller := root.owner.link()) is not None:
        outer = _place_of(selection, caller, root.nest.start if root.nest else 0)
        if _has_machine_code(outer.entry_lists()):
            return "inlined", f"into the {outer.name()}" if outer.lines else f"into {outer.name()}"
    if _cache.is_skipped(place.code):
        return "plain", "guardjit.skip was applied to it"
    if spot.owner.suspends:
        return "plain", "a generator or coroutine is compiled only as a part of its caller"
    if spot.nest is None and not spot.owner.is_called:
        return "plain", "it runs only once"
    if spot.has_failed:
        return "plain", "it cannot be entered while it runs"
    if spot.evidence is not Evidence.STRONG:
        return "plain", "it shows little numeric work"
    return "plain", "it did not run long enough to repay compiling"


def _rows(selection: Selection, place: Place, nanoseconds: int) -> list[Row]:
    entry_lists = place.entry_lists()
    events = sorted(event for each in entry_lists for event in each.history.copy())
    remarks = list(
        dict.fromkeys(
            Row("", f"{'':10}{event.kind}: {event.text}", event.place)
            for event in events
            if event.kind in _REMARKS
        )
    )
    if entry_lists:
        verdict = (
            ("in part" if remarks else "compiled") if _has_machine_code(entry_lists) else "plain"
        )
        detail = f"compiling took {_cost(entry_lists):.2f} s"
    else:
        verdict, detail = _why_untried(selection, place)
    if len(remarks) > _MOST_REMARKS:
        remarks[_MOST_REMARKS:] = [Row("", f"{'':10}and {len(remarks) - _MOST_REMARKS} more")]
    text = f"{verdict:8}  {place.name()}: {detail}"
    return [Row(f"{nanoseconds / 1e9:6.2f} s", text, place.source()), *remarks]


def _unsampled(places: list[Place]) -> list[str]:
    """The functions of the main module that no sample has shown."""
    filename = getattr(sys.modules.get("__main__"), "__file__", None)
    listed = {id(place.code) for place in places}
    codes = [code for code in user_code.defined_by_user() if code.co_filename == filename]
    names = [code.co_qualname for code in codes if id(code) not in listed]
    return [name for name in dict.fromkeys(names) if not name.endswith(">")]


def report(selection: Selection) -> Report:
    """Rank the user's functions and loops by time. That of libraries goes to their callers."""
    selection.record(_cache.take_samples())
    times: collections.Counter[Spot] = collections.Counter()
    places: dict[Spot, Place] = {}
    for (address, offset), nanoseconds in (
        (selection.profile or collections.Counter()).copy().items()
    ):
        place = _place_of(selection, selection.profiled[address], offset)
        places[place.spot] = place
        times[place.spot] += nanoseconds
    ranked = times.most_common()
    rows = [
        row for spot, time in ranked[:_MOST_PLACES] for row in _rows(selection, places[spot], time)
    ]
    if rest := ranked[_MOST_PLACES:]:
        rows.append(Row(f"{sum(time for _, time in rest) / 1e9:6.2f} s", f"{len(rest)} more"))
    if selection.import_time:
        rows.append(Row(f"{selection.import_time / 1e9:6.2f} s", "importing libraries"))
    if names := _unsampled(list(places.values())):
        more = f" and {len(names) - _MOST_NAMES} more" * (len(names) > _MOST_NAMES)
        rows.append(Row("", f"in no sample: {', '.join(names[:_MOST_NAMES])}{more}"))
    if selection.obstacle:
        rows.append(Row("", f"compiling was given up: {selection.obstacle}"))
    if selection.hook.displacements:
        rows.append(Row("", "another tool displaced the frame hook, which was put back"))
    compiling = _cost([each for state in _cache.extra_states() for each in state.entry_lists()])
    title = (
        f"guardjit sampled {selection.now / 1e9:.2f} s; compiling took another {compiling:.2f} s, "
        f"and loading the compiler {selection.load_time / 1e9:.2f} s"
    )
    return Report(title, rows)
