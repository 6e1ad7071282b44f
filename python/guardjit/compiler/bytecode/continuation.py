"""Builds the code that resumes a function in the middle.

A continuation is a prologue and then whatever of the original can be reached. The prologue applies
`~` to a constant, whose C++ side fills the frame. An OSR entry is another such constant:
`~entry` gives None to go on as Python, or takes the frame's values, and the continuation returns.
That of a generator function makes a generator, which runs the prologue when it is first advanced.
A return point is a third, by which the frames of a call-out return to the plan that waits for them.
"""

import dis
import inspect
from collections.abc import Callable, Mapping
from types import CodeType
from typing import Any

from guardjit._cache import ReturnPoint
from guardjit.compiler.bytecode.assemble import assemble
from guardjit.compiler.bytecode.frames import FrameMap, frame_map
from guardjit.compiler.bytecode.headers import Headers
from guardjit.compiler.bytecode.native import VERSION, Step
from guardjit.compiler.bytecode.points import Role
from guardjit.compiler.bytecode.program import Program
from guardjit.compiler.bytecode.stack import VISIBLE, Stack
from guardjit.compiler.bytecode.statements import call_out_end


def build_continuation(
    code: CodeType,
    program: Program,
    index: int,
    role: Role,
    osr_entries: Mapping[int, object],
    make_prologue: Callable[[FrameMap], object],
) -> CodeType:
    """Build the continuation of a point, with each OSR entry before its instruction."""
    builder = _Builder(code, program, osr_entries)
    builder.begin(index, role, make_prologue)
    for later in sorted(program.ahead(index)):
        builder.copy(later)
    if program.is_generator:
        builder.copy_outermost_handler()
    builder.hide_variables()
    headers = Headers(code, role)
    made = assemble(builder.linked(), [*builder.constants, headers], code)
    headers.locate(program, builder.copies)
    return made


# RESUME's argument where a signal must wait: an inlined frame or an exception is still to come.
_RESUME_UNINTERRUPTED = 2

# The kinds of return point in cpp/resume/call_out.cpp.
_OUTER_RETURN, _RETURNS = 0, {Role.CALL_OUT_STATEMENT: 1, Role.CALL_OUT: 2}

# Compiled code may leave a dead local unbound, and a wrong claim must not become a crash.
_SAFE_NAMES = {"LOAD_FAST": "LOAD_FAST_CHECK"} if VERSION >= (3, 12) else {}


class _Builder:
    """Collects copies of steps, whose targets and handlers name the originals until `linked`."""

    def __init__(self, code: CodeType, program: Program, osr_entries: Mapping[int, object]) -> None:
        self.code = code
        self.program = program
        self.osr_entries = osr_entries
        self.constants: list[Any] = list(code.co_consts)
        self.steps: list[Step] = []
        self.copies: dict[Step, Step] = {}  # to the OSR entry before the copy, if there is one
        self.past_osr_entry: dict[int, Step] = {}
        self.entry: tuple[Step, int] | None = None

    def emit(self, like: Step, name: str, arg: int = 0, target: Step | None = None) -> Step:
        self.steps.append(step := like.beside(name, arg, target))
        if name.startswith("POP_JUMP") and "NOT_TAKEN" in dis.opmap:
            self.steps.append(like.beside("NOT_TAKEN"))
        return step

    def load(self, like: Step, constant: object) -> Step:
        self.constants.append(constant)
        return self.emit(like, "LOAD_CONST", len(self.constants) - 1)

    def begin(self, index: int, role: Role, make_prologue: Callable[[FrameMap], object]) -> None:
        group = self.program.groups[index]
        awaits = role in (Role.CALLER, Role.CALLER_DISCARD)
        stack = self.program.stacks[index + awaits]
        result = _top_value(stack) if role is Role.CALLER else len(stack)
        prologue = make_prologue(frame_map(self.code, self.program, index, stack[:result]))
        self._fill(prologue, result)
        here = group.main if awaits else group.steps[0]
        if not awaits and role is not Role.THROW:
            self.emit(here, "RESUME", 0)
        else:
            self.emit(here, "RESUME", _RESUME_UNINTERRUPTED)
            self.load(here, prologue)
            self.emit(here, "UNARY_NEGATIVE")  # Runs the inlined frame, or raises.
            if awaits:
                self._return_point(here, ReturnPoint(_OUTER_RETURN, result + 1), result + 1)
            for name in (
                ["PUSH_NULL"] * len(stack[result + 1 :]) if role is Role.CALLER else ["POP_TOP"]
            ):
                self.emit(here, name)
        onward = self._call_out(index, role) if role in _RETURNS else index + awaits
        jump = self.emit(here, "JUMP", 0, self.program.groups[onward].steps[0])
        if onward == index and role is not Role.POLL:
            self.entry = jump, index

    def _call_out(self, index: int, role: Role) -> int:
        """A copy of its instructions, so that only their first run leads to the return point."""
        end = call_out_end(self.program, index, role)
        for group in self.program.groups[index:end]:
            for step in group.steps:
                self.emit(step, _SAFE_NAMES.get(step.name, step.name), step.arg)
        depth = len(self.program.stacks[end])
        self._return_point(
            self.program.groups[end - 1].main, ReturnPoint(_RETURNS[role], depth), depth
        )
        return end

    def _return_point(self, here: Step, back: object, depth: int) -> None:
        jump = self._way_out(here, back, depth)[1]
        jump.target = self.emit(here, "NOP")

    def _fill(self, prologue: object, depth: int) -> None:
        """Nothing can see the frame before its RESUME, so it is filled there."""
        nowhere = Step("", 0, (self.code.co_firstlineno, None, None, None))
        if self.code.co_freevars:
            self.emit(nowhere, "COPY_FREE_VARS", len(self.code.co_freevars))
        if VERSION < (3, 13):  # There locals() looks into a cell only if it saw this run.
            for name in self.code.co_cellvars:
                self.emit(nowhere, "MAKE_CELL", self._place_of(name))
        if self.program.is_generator:
            self.emit(nowhere, "RETURN_GENERATOR")
            self.emit(nowhere, "POP_TOP")
        for _ in range(depth):
            self.emit(nowhere, "PUSH_NULL")
        self.load(nowhere, prologue)
        self.emit(nowhere, "UNARY_INVERT")
        self.emit(nowhere, "POP_TOP")

    def _place_of(self, name: str) -> int:
        return list(dict.fromkeys(self.code.co_varnames + self.code.co_cellvars)).index(name)

    def copy(self, index: int) -> None:
        marks_end = self.program.groups[index - 1].steps
        if marks_end[0].name == "END_FOR":  # FOR_ITER jumps a fixed distance past these.
            self._copy_steps(marks_end)
        steps = self.program.groups[index].steps
        osr = None
        if index in self.osr_entries:
            osr = self._way_out(steps[0], self.osr_entries[index], len(self.program.stacks[index]))
        # From 3.13, a callee's exception finds its handler by the unit before the call.
        if self.steps[-1].catch != steps[0].catch:
            self.emit(steps[0], "NOP")
        if steps[0].name == "RETURN_GENERATOR":  # The prologue has made the generator.
            self.copies[steps[0]] = self.emit(steps[0], "NOP")
        else:
            self._copy_steps(steps)
        self.past_osr_entry[index] = self.copies[steps[0]]
        if osr is not None:
            self.copies[steps[0]], osr[1].target = osr[0], self.past_osr_entry[index]

    def copy_outermost_handler(self) -> None:
        """From 3.12, a generator ends in steps that turn a StopIteration into a RuntimeError."""
        ending = [step for group in self.program.groups[-2:] for step in group.steps]
        if ending[0].name == "CALL_INTRINSIC_1" and ending[-1].name == "RERAISE":
            self._copy_steps(ending)

    def _copy_steps(self, steps: list[Step]) -> None:
        for step in steps:
            name = _SAFE_NAMES.get(step.name, step.name)
            self.copies[step] = self.emit(step, name, step.arg, step.target)

    def _way_out(self, here: Step, constant: object, depth: int) -> tuple[Step, Step]:
        """Emit an OSR entry or a return point; give its first step and its jump."""
        first = self.load(here, constant)
        self.emit(here, "UNARY_INVERT")
        jump = self.emit(here, "POP_JUMP_IF_NONE")
        leaving = Step("", 0, here.position)
        for _ in range(depth):
            self.emit(leaving, "POP_TOP")
        self.emit(leaving, "LOAD_CONST", first.arg)
        self.emit(leaving, "RETURN_VALUE")
        return first, jump

    def hide_variables(self) -> None:
        """A module's locals are those of its comprehensions, which `locals()` must leave out.

        CPython knows them by the instruction that puts them aside, even one that is never run.
        """
        if not self.code.co_flags & inspect.CO_OPTIMIZED:
            nowhere = Step("", 0, (self.code.co_firstlineno, None, None, None))
            for place in range(self.code.co_nlocals):
                self.emit(nowhere, "LOAD_FAST_AND_CLEAR", place)

    def linked(self) -> list[Step]:
        for step in self.steps:
            if step.target is not None:
                step.target = self.copies.get(step.target, step.target)
            if step.catch is not None:
                # Only steps that cannot raise have a handler that nothing reaches.
                target = self.copies.get(step.catch.target)
                step.catch = step.catch._replace(target=target) if target else None
        if self.entry is not None:  # Its first instruction runs as Python, so it always advances.
            self.entry[0].target = self.past_osr_entry[self.entry[1]]
        return self.steps


def _top_value(stack: Stack) -> int:
    return max(n for n, slot in enumerate(stack) if slot in VISIBLE)
