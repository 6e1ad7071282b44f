"""The ways out of one function's compiled code, and the gates that lead back in."""

import functools
import weakref
from collections.abc import Callable, Iterable
from types import CodeType
from typing import NamedTuple

from guardjit import _cache
from guardjit.cache.interrupts import defer_interrupts
from guardjit.compiler import reasons
from guardjit.compiler.bytecode import Opcode, Program, Role, point, program_of, split_point
from guardjit.compiler.bytecode.continuation import build_continuation
from guardjit.compiler.bytecode.frames import frame_map, stand_in
from guardjit.compiler.bytecode.stack import can_be_read
from guardjit.compiler.capture_frame import EntryHandle
from guardjit.compiler.tiering.feedback import Experience

# Arrivals before a gate compiles anything, if only a side exit has ever led to it.
_PATIENCE = 8
_PATIENCE_AT_HEADERS = 2000

# Each gate that closes costs a capture and new continuations, so a function gets only so many.
_MOST_CLOSED = 24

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


class Entrance(NamedTuple):
    """The last constant of a stand-in code object: which place it stands for."""

    original: "weakref.ref[CodeType]"
    index: int  # type: ignore[assignment]


def entrance_of(code: CodeType) -> Entrance | None:
    """Tell where a stand-in leads; None for any other code."""
    last = code.co_consts[-1] if code.co_consts else None
    return last if type(last) is Entrance else None


class Routes(dict[int, CodeType]):
    """A code object's continuations by point, which the trampoline reads, and its gates.

    The code owns this through its ExtraState, so nothing here may hold the code strongly.
    """

    def __init__(self, code: CodeType) -> None:
        super().__init__()
        self.program: Program = program_of(code)
        self.experience = Experience()
        self._code = weakref.ref(code)
        self._gates: dict[int, _cache.Gate] = {}
        self._after_breaks: set[int] = set()
        self._closed: set[int] = set()
        self._compiled: dict[int, EntryHandle] = {}  # The latest entry at each gate that has paid.

    def expect_break(self, index: int) -> None:
        """Put gates after an instruction that compiled code leaves to Python."""
        instruction = self.program.instructions[index]
        found = set(instruction.successors)
        if instruction.handler is not None:
            found |= self._handler_ends([index])
        for later in found - self._after_breaks:
            self._after_breaks.add(later)
            self._hurry(later)

    def has_work_after(self, index: int) -> bool:
        """Whether anything that could be compiled follows an instruction."""
        return any(self._has_work(later) for later in self.program.edges[index])

    def note_compiled(self, index: int, handle: EntryHandle) -> None:
        self._compiled[index] = handle

    def has_paid(self, index: int) -> bool:
        """Whether any capture from this gate was worth compiling."""
        return index in self._compiled

    def any_has_paid(self) -> bool:
        return not self._closed.issuperset(self._compiled.copy())

    def close(self, index: int) -> None:
        """Let continuations run past a gate from now on; new ones leave it out."""
        self._closed.add(index)
        if index in self._gates:
            self._gates[index].close()
        self.clear()

    def build(self, code: CodeType, encoded: int) -> CodeType:
        index, role = split_point(encoded)
        if role is Role.BREAK:
            self.expect_break(index)
        gates = {later: self._gate(code, later) for later in self._gate_places(index, role)}
        if role is Role.POLL:
            self._hurry(index)
        made = build_continuation(code, self.program, index, role, gates, _cache.Prologue)
        _cache.hide_from_hook(made)
        self[encoded] = made
        return made

    def _gate_places(self, index: int, role: Role) -> list[int]:
        if role is Role.PLAIN:
            return []
        program = self.program
        ahead = program.ahead(index)
        places = self._handler_ends(ahead) | (self._after_breaks & ahead)
        if role is Role.POLL:
            places.add(index)
        elif role is Role.SIDE:  # One failed check must not leave a long loop to Python for good.
            places |= ahead.intersection(program.loops)
        elif role in (Role.CALLER, Role.CALLER_DISCARD):
            places.add(index + 1)
        if len(self._closed) >= _MOST_CLOSED:
            places = {place for place in places if place in self._compiled or self._in_loop(place)}
        return [place for place in places - self._closed if self._can_enter(place)]

    def _handler_ends(self, starts: Iterable[int]) -> set[int]:
        """Find where code goes on once a handler of one of `starts` is over."""
        instructions = self.program.instructions
        seen = {handler.target for i in starts if (handler := instructions[i].handler)}
        pending, ends = list(seen), set()
        while pending:
            for later in self.program.edges[pending.pop()]:
                if instructions[later].resumable:
                    ends.add(later)
                elif later not in seen:
                    seen.add(later)
                    pending.append(later)
        return {self._first_readable(end) for end in ends}

    def _first_readable(self, index: int) -> int:
        """Skip the steps that take a `with` block's slots off the stack."""
        program = self.program
        while not can_be_read(program.stacks[index]) and program.instructions[index].successors:
            index = program.instructions[index].successors[0]
        return index

    def _can_enter(self, index: int) -> bool:
        return can_be_read(self.program.stacks[index]) and self._has_work(index)

    def _has_work(self, index: int) -> bool:
        instructions = self.program.instructions
        return any(instructions[later].op in _WORK for later in self.program.ahead(index))

    def _in_loop(self, index: int) -> bool:
        return any(index in loop.body for loop in self.program.loops.values())

    def _loop_ahead(self, index: int) -> bool:
        return not self.program.ahead(index).isdisjoint(self.program.loops)

    def _hurry(self, index: int) -> None:
        if index in self._gates:
            self._gates[index].wait_for(0)

    def _gate(self, code: CodeType, index: int) -> _cache.Gate:
        if index in self._gates:
            return self._gates[index]
        program = self.program
        key = stand_in(code, program, index, Entrance(self._code, index))
        _cache.link_continuation(code, key)
        values = frame_map(code, program, index, program.stacks[index])
        on_losing = _loser(weakref.ref(self), index) if self._in_loop(index) else None
        gate = _cache.Gate(point(index, Role.ONWARD), values, key, on_losing)
        gate.wait_for(self._patience(index))
        return self._gates.setdefault(index, gate)

    def _patience(self, index: int) -> int:
        if index in self._after_breaks:
            return 0
        if index in self.program.loops:
            return _PATIENCE_AT_HEADERS
        # A loop that follows may be long, and this may be the only chance to compile it.
        return 0 if self._loop_ahead(index) and not self._in_loop(index) else _PATIENCE

    def lose_trial(self, index: int) -> None:
        """The loop around a gate was timed, and is faster without it."""
        self.close(index)
        code, reason = self._code(), reasons.BREAKS_COST_MORE
        if code is not None and index in self._compiled:
            place = f"{code.co_filename}:{self.program.instructions[index].line}"
            text = f"the loop runs as Python from here: {reason.message}"
            self._compiled[index].record("fallback", text, reason.hint, place)


def _loser(routes: "weakref.ref[Routes]", index: int) -> Callable[[], None]:
    # Weak, because the collector cannot see through a gate or a code object.
    def lose() -> None:
        if (alive := routes()) is not None:
            alive.lose_trial(index)

    return lose


def routes_of(code: CodeType) -> Routes:
    """Give the routes of an original code object, made on first use."""
    routes = _cache.attachment(code)
    if routes is None:
        routes = _cache.attach(code, Routes(code))
    assert isinstance(routes, Routes)
    return routes


def continuation_for(code: CodeType, encoded: int) -> CodeType:
    """Build the continuation that the trampoline is missing."""
    return routes_of(code).build(code, encoded)


_cache.set_continuation_builder(functools.partial(defer_interrupts, continuation_for))
