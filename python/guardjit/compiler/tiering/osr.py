"""On-stack replacement: where a running frame may enter compiled code, and how soon."""

import weakref
from collections.abc import Iterable
from types import CodeType
from typing import NamedTuple

from guardjit.compiler.bytecode import Opcode, Program, Role
from guardjit.compiler.bytecode.stack import can_be_read
from guardjit.compiler.tiering import parameters

# Code with none of these ahead has nothing that could be compiled.
_WORK = frozenset(
    {
        Opcode.UNARY,
        Opcode.BINARY,
        Opcode.COMPARE,
        Opcode.LOAD_ITEM,
        Opcode.STORE_ITEM,
        Opcode.CALL,
        Opcode.CALL_UNPACKED,
    }
)


class OsrLocation(NamedTuple):
    """The last constant of an OSR entry's key: the code and instruction that it belongs to."""

    original: "weakref.ref[CodeType]"
    index: int  # type: ignore[assignment]


def location_of(code: CodeType) -> OsrLocation | None:
    """Locate the OSR entry whose key this is; None for any other code."""
    last = code.co_consts[-1] if code.co_consts else None
    return last if type(last) is OsrLocation else None


def places_after_break(program: Program, index: int) -> set[int]:
    """Find where code goes on after an instruction that compiled code leaves to Python."""
    return {*program.instructions[index].successors, *_handler_ends(program, [index])}


def candidates(program: Program, index: int, role: Role, after_breaks: set[int]) -> set[int]:
    """Find the instructions at which the continuation of a point should have OSR entries."""
    if role is Role.PLAIN:
        return set()
    ahead = program.ahead(index)
    places = _handler_ends(program, ahead) | (after_breaks & ahead)
    if role is Role.POLL:
        places.add(index)
    elif role is Role.SIDE:  # One failed check must not leave a long loop to Python for good.
        places |= ahead.intersection(program.loops)
    elif role in (Role.CALLER, Role.CALLER_DISCARD):
        places.add(index + 1)
    return places


def waiting_places(program: Program) -> set[int]:
    """Find the loop headers at which a call that runs as Python asks for its budget."""
    loops = program.loops
    return {
        header
        for header, loop in loops.items()
        if len(loop.body) >= parameters.SMALLEST_WAITING_LOOP
        or not any(header in outer.body for outer in loops.values() if outer is not loop)
    }


def can_enter(program: Program, index: int) -> bool:
    """Whether the frame's values can be read at an instruction, and there is work ahead."""
    return can_be_read(program.stacks[index]) and _has_work(program, index)


def has_work_after(program: Program, index: int) -> bool:
    """Whether anything that could be compiled follows an instruction."""
    return any(_has_work(program, later) for later in program.edges[index])


def is_in_loop(program: Program, index: int) -> bool:
    """Whether an instruction is in the body of any loop."""
    return any(index in loop.body for loop in program.loops.values())


def threshold(program: Program, index: int) -> int:
    """Give the arrivals that pass an OSR entry by, if it does not follow a break."""
    if index in program.loops:
        return parameters.OSR_THRESHOLD_AT_HEADERS
    # A loop that follows may be long, and this may be the only chance to compile it.
    precedes_loop = not program.ahead(index).isdisjoint(program.loops)
    return 0 if precedes_loop and not is_in_loop(program, index) else parameters.OSR_THRESHOLD


def _has_work(program: Program, index: int) -> bool:
    return index in program.leading_to(_WORK)


def _handler_ends(program: Program, starts: Iterable[int]) -> set[int]:
    """Find where code goes on once a handler of one of `starts` is over."""
    instructions = program.instructions
    seen = {handler.target for i in starts if (handler := instructions[i].handler)}
    pending, ends = list(seen), set()
    while pending:
        for later in program.edges[pending.pop()]:
            if instructions[later].resumable:
                ends.add(later)
            elif later not in seen:
                seen.add(later)
                pending.append(later)
    return {_first_readable(program, end) for end in ends}


def _first_readable(program: Program, index: int) -> int:
    """Skip the steps that take a `with` block's slots off the stack."""
    while not can_be_read(program.stacks[index]) and program.instructions[index].successors:
        index = program.instructions[index].successors[0]
    return index
