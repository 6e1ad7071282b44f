"""Prepares the way from a loop header in running bytecode into compiled code."""

from types import CodeType
from typing import NamedTuple

from guardjit import _cache
from guardjit.compiler.bytecode import Role, point, program_of
from guardjit.compiler.bytecode.frames import FrameMap, frame_map
from guardjit.compiler.bytecode.headers import Endings, Headers, endings_of, headers_of
from guardjit.compiler.tiering import osr
from guardjit.compiler.tiering.continuations import ContinuationTable, table_of
from guardjit.compiler.tiering.forecast.function import Forecast as Forecast
from guardjit.compiler.tiering.states import State


class LoopEntry(NamedTuple):
    """cpp/sampling/loop_entry.cpp reads the fields in this order."""

    original: CodeType
    point: int
    values: FrameMap
    stack_depth: int
    endings: Endings


def price_at(code: CodeType, offset: int) -> int:
    """What the budget must hold before the loop with a header at `offset` is entered."""
    headers = headers_of(code)
    if (original := headers.original()) is None or offset not in headers.indices:
        return 0
    table = table_of(original)
    nest = _nest(table, headers.indices[offset])
    return max(table.osr_point(header).price for header in nest.intersection(table.program.loops))


def price_of_call(code: CodeType) -> int | None:
    """The same for a function that has been called through the hook; None if it stays Python."""
    if price := table_of(code).start.price:
        return price
    state = _cache.extra_state(code)
    entries = [entry for each in (state.entry_lists() if state else ()) for entry in each.entries()]
    compiled = sum(entry.hits + 1 for entry in entries if entry._callable is not None)
    return 0 if 2 * compiled >= sum(entry.hits + 1 for entry in entries) else None


def plan(code: CodeType, offset: int) -> LoopEntry | None:
    """Plan the entry of a frame that runs `code`, which may be a continuation, if possible."""
    headers = headers_of(code)
    original, index = headers.original(), headers.indices.get(offset)
    if original is None or index is None or _cache.is_skipped(original):
        return None
    program, endings = program_of(original), endings_of(code)
    if endings is None or program.is_generator or not osr.can_enter(program, index):
        return None
    if not program.instructions[index].resumable:
        return None
    table = table_of(original)
    nest = _nest(table, index)
    if _has_had_its_turn(table, nest, headers):
        return None
    if table.start.state is State.COLD:
        table.confine(nest)
    table.set_waiting(index, False)
    # Once the frame is given up, a failure to build these would be the program's.
    for role in (Role.POLL, Role.ONWARD):
        if point(index, role) not in table:
            table.build(original, point(index, role))
    stack = program.stacks[index]
    values = frame_map(original, program, index, stack)
    return LoopEntry(original, point(index, Role.POLL), values, len(stack), endings)


def _nest(table: ContinuationTable, index: int) -> frozenset[int]:
    """The instructions of the outermost loop around one."""
    return max((loop.body for loop in table.program.loops.values() if index in loop.body), key=len)


def _has_had_its_turn(table: ContinuationTable, nest: frozenset[int], headers: Headers) -> bool:
    """A continuation that came out of a loop's compiled code has its own ways back."""
    points = [table.osr_point(header) for header in nest.intersection(table.program.loops)]
    if headers.role in (None, Role.PLAIN):
        return any(each.is_given_up for each in points) and not table.has_compiled_osr_entry()
    return any(each.state is not State.COLD for each in points)
