"""The continuation table of a code object: its continuations, entry points and feedback."""

import functools
import sys
import weakref
from collections.abc import Callable
from types import CodeType, FrameType

from guardjit import _cache
from guardjit.cache.interrupts import defer_interrupts
from guardjit.compiler import reasons
from guardjit.compiler.bytecode import Program, Role, point, program_of, split_point
from guardjit.compiler.bytecode.continuation import build_continuation
from guardjit.compiler.bytecode.frames import frame_map, osr_key
from guardjit.compiler.bytecode.statements import call_out_end
from guardjit.compiler.capture import Feedback
from guardjit.compiler.tiering import clock, osr, parameters
from guardjit.compiler.tiering.forecast.function import Ending, endings
from guardjit.compiler.tiering.states import EntryPoint, Event, State
from guardjit.compiler.tiering.waiting import Waiting
from guardjit.compiler.work import Compiling, Work


class ContinuationTable(dict[int, CodeType]):
    """Continuations by resume point, which the trampoline reads, and all that tiering remembers.

    The code owns this through its ExtraState, so nothing here may hold the code strongly.
    """

    def __init__(self, code: CodeType) -> None:
        super().__init__()
        self.program: Program = program_of(code)
        self.feedback = Feedback()
        self.hot_exits = 0
        self.start = EntryPoint()
        self.waiting = Waiting()
        self._code = weakref.ref(code)
        self._osr_points: dict[int, EntryPoint] = {}
        self._osr_entries: dict[int, _cache.OsrEntry] = {}
        self._after_breaks: set[int] = set()
        self._watched_loops: set[int] = set()
        self._endings: dict[int, list[Ending]] = {}

    def osr_point(self, index: int) -> EntryPoint:
        """Give the state of the OSR entry before an instruction."""
        return self._osr_points.setdefault(index, EntryPoint())

    def has_compiled_osr_entry(self) -> bool:
        """Whether some OSR entry is open and leads to compiled code."""
        return any(known.state is State.COMPILED for known in self._osr_points.copy().values())

    def expect_break(self, index: int) -> None:
        """Put OSR entries after an instruction that compiled code leaves to Python."""
        for later in osr.places_after_break(self.program, index) - self._after_breaks:
            self._after_breaks.add(later)
            self._enter_at_once(later)

    def confine(self, nest: frozenset[int] | None) -> None:
        """Compile only these instructions and those given before; or with None, all again."""
        region = nest and nest | (self.feedback.region or nest)
        if region != self.feedback.region:
            self.feedback.region = region
            self.clear()

    def price_at(self, where: EntryPoint) -> int:
        """The least that must be left for a compile to begin. A part may cost as the whole did."""
        return where.price or (0 if where.has_compiled else self.waiting.price) or 1

    def watch_loops(self) -> None:
        """Have calls that start as Python ask for the budget in their loops."""
        if not self._watched_loops and (headers := osr.waiting_places(self.program)):
            self._watched_loops = headers
            self.pop(point(0, Role.ONWARD), None)

    def make_loops_ask(self) -> None:
        """Have every OSR entry without code wait, as leaving for a miss costs a continuation."""
        for index in self._osr_entries.copy():
            if not self.osr_point(index).has_compiled:
                self._osr_entries[index].set_waiting(True, True)

    def set_waiting(self, index: int, is_waiting: bool, arrivals: int = 0) -> None:
        """Say whether the OSR entry before an instruction waits for the budget."""
        if (entry := self._osr_entries.get(index)) is not None:
            entry.set_waiting(is_waiting, is_waiting and not self.osr_point(index).has_compiled)
            entry.wait_for(arrivals)

    def ask_budget(self, index: int, frame: FrameType) -> int:
        """Give the arrivals that are to pass a waiting OSR entry by, or 0 to take it now."""
        where, waiting = self.osr_point(index), self.waiting
        if waiting.funds() >= self.price_at(where) and self._is_worth_entering(index):
            return 0
        if index not in self._endings:
            self._endings[index] = endings(self.program, [index])
        waiting.forecast.observe(waiting.python_time, frame, self._endings[index])
        return 1 + waiting.pace(where, clock.now(), parameters.REQUEST_INTERVAL)

    def _is_worth_entering(self, index: int) -> bool:
        if index in self._after_breaks or index not in self._watched_loops:
            return True
        loops, where = self.program.loops, self.osr_point(index)
        # Later calls will need code for the start as well, so entering must pay within this one.
        least = self.price_at(where) if self.waiting.has_ended_calls() else 0
        if self.waiting.time_in_call() <= max(least, parameters.CALL_WORTH_ENTERING):
            return False
        # Entering an inner loop captures it twice: for the rest of this trip, and for later trips.
        around = sum([index in loops[other].body for other in self._watched_loops - {index}])
        where.ready_at = where.ready_at or clock.now()
        return clock.now() - where.ready_at >= around * parameters.WAIT_FOR_OUTER_LOOP

    def is_entered_in_loops(self) -> bool:
        """Whether calls that start as Python find compiled code at a loop header."""
        points = map(self.osr_point, self._watched_loops)
        return any(p.state is State.COMPILED and p.latest and p.latest.callable for p in points)

    def close(self, index: int) -> None:
        """Let continuations run past an OSR entry from now on; new ones leave it out."""
        self.osr_point(index).on(Event.GIVE_UP)
        if index in self._osr_entries:
            self._osr_entries[index].close()
        self.clear()

    def close_as_slower(self, index: int) -> None:
        """Close an OSR entry whose loop was timed, and is faster without it."""
        self.close(index)
        code, latest, reason = self._code(), self.osr_point(index).latest, reasons.BREAKS_COST_MORE
        if code is not None and latest is not None:
            place = f"{code.co_filename}:{self.program.instructions[index].line}"
            text = f"the loop runs as Python from here: {reason.message}"
            latest.record("fallback", text, reason.hint, place)

    def build(self, code: CodeType, encoded: int) -> CodeType:
        """Build the continuation of a resume point, and keep it."""
        index, role = split_point(encoded)
        if role is Role.BREAK:
            self.expect_break(index)
        at_once = {index} if role is Role.POLL else set()
        # Only for a call-out that cannot go back to its plan. In other continuations, one side exit
        # would compile the function again from here.
        if role in (Role.CALL_OUT, Role.CALL_OUT_STATEMENT):
            end = call_out_end(self.program, index, role)
            at_once = osr.places_after_break(self.program, end - 1)
        places = self._open_places(index, role, self._after_breaks | at_once)
        entries = {later: self._osr_entry(code, later) for later in places}
        for place in at_once:
            self._enter_at_once(place)
        made = build_continuation(code, self.program, index, role, entries, _cache.Prologue)
        price = parameters.PRICES[Work.COPIED_INSTRUCTION] * len(self.program.ahead(index))
        self.waiting.budget.charge(price)
        _cache.hide_from_hook(made)
        self[encoded] = made
        return made

    def _open_places(self, index: int, role: Role, after_breaks: set[int]) -> list[int]:
        program, points = self.program, self._osr_points.copy()  # Other threads may add to it.
        closed = {place for place, known in points.items() if known.is_given_up}
        places = osr.candidates(program, index, role, after_breaks)
        if role is Role.ONWARD:
            places |= self._watched_loops & program.ahead(index)
        places -= closed
        if self.feedback.region is not None:
            places &= self.feedback.region
        if len(closed) >= parameters.MOST_CLOSED_OSR_ENTRIES:
            compiled = {place for place, known in points.items() if known.has_compiled}
            places = {p for p in places if p in compiled or osr.is_in_loop(program, p)}
        return [place for place in places if osr.can_enter(program, place)]

    def _enter_at_once(self, index: int) -> None:
        if index in self._osr_entries:
            self._osr_entries[index].wait_for(0)

    def _osr_entry(self, code: CodeType, index: int) -> _cache.OsrEntry:
        if index in self._osr_entries:
            return self._osr_entries[index]
        program = self.program
        key = osr_key(code, program, index, osr.OsrLocation(self._code, index))
        _cache.link_continuation(code, key)
        values = frame_map(code, program, index, program.stacks[index])
        entry = _cache.OsrEntry(point(index, Role.ONWARD), values, key)
        entry.wait_for(0 if index in self._after_breaks else osr.threshold(program, index))
        if osr.is_in_loop(program, index):
            on_slower = _closer(weakref.ref(self), index)
            entry.time_loop(
                on_slower,
                parameters.LOOP_TIMING,
                parameters.TRIPS_IN_A_SAMPLE,
                parameters.REST_GROWTH,
            )
        entry.prepare_waiting(self.waiting.stopwatch, _request(weakref.ref(self), index))
        entry = self._osr_entries.setdefault(index, entry)
        if index in self._watched_loops:
            self.set_waiting(index, True)
        elif self.waiting.has_begun:
            entry.set_waiting(True, True)
        return entry


def _closer(table: "weakref.ref[ContinuationTable]", index: int) -> Callable[[], None]:
    # Weak, because the collector cannot see through an OSR entry or a code object.
    def close() -> None:
        if (alive := table()) is not None:
            alive.close_as_slower(index)

    return close


def _request(table: "weakref.ref[ContinuationTable]", index: int) -> Callable[[], int]:
    return lambda: 0 if (alive := table()) is None else alive.ask_budget(index, sys._getframe(1))


def table_of(code: CodeType) -> ContinuationTable:
    """Give the continuation table of an original code object, made on first use."""
    table = _cache.attachment(code)
    if table is None:
        table = _cache.attach(code, ContinuationTable(code))
    assert isinstance(table, ContinuationTable)
    return table


def continuation_for(code: CodeType, encoded: int) -> CodeType:
    """Build the continuation that the trampoline is missing."""
    with Compiling():
        return table_of(code).build(code, encoded)


_cache.set_continuation_builder(functools.partial(defer_interrupts, continuation_for))
