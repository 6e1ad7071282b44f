"""Follows every path through a code object, translating it and tracking the real stack."""

import inspect
from types import CodeType
from typing import NamedTuple

from guardjit.compiler.bytecode.groups import Group, group
from guardjit.compiler.bytecode.instructions import Handler, Instruction, Opcode
from guardjit.compiler.bytecode.native import Step, decode
from guardjit.compiler.bytecode.stack import Saved, Slot, Stack, depth_of
from guardjit.compiler.bytecode.translate import ITERATOR, Translation, translate


class Normalised(NamedTuple):
    """A code object's instructions, each with the steps it stands for and the stack before it."""

    instructions: tuple[Instruction, ...]
    groups: list[Group]
    stacks: list[Stack]
    locals: tuple[str, ...]
    cells: frozenset[str]


def normalise(code: CodeType) -> Normalised:
    """Translate a code object. Code that cannot be reached becomes unsupported instructions."""
    names = _place_names(code)
    own = names[: len(names) - len(code.co_freevars)]
    steps = decode(code)
    if code.co_flags & _ASYNCHRONOUS or any(step.name == "SEND" for step in steps):
        whole = Instruction(Opcode.UNSUPPORTED, "SEND", code.co_firstlineno, 0, (), None, False)
        return Normalised((whole,), [], [()], tuple(own), frozenset())
    walk = _Walk(code, names, group(steps))
    instructions, stacks = walk.run()
    inner = {slot.inner: None for stack in stacks for slot in stack if type(slot) is Saved}
    # A comprehension's cell can leave a MAKE_CELL on an ordinary local of the same name.
    cells = _named_by(Opcode.MAKE_CELL, instructions) - _named_by(Opcode.STORE_LOCAL, instructions)
    closures = cells.union(code.co_freevars)
    for index, instruction in enumerate(instructions):
        if instruction.op is Opcode.LOAD_LOCAL and instruction.arg in closures:
            instructions[index] = instruction._replace(op=Opcode.LOAD_CLOSURE)
    return Normalised(tuple(instructions), walk.groups, stacks, (*own, *inner), cells)


_ASYNCHRONOUS = inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


def _place_names(code: CodeType) -> list[str]:
    """Name each place in the frame. A comprehension's variable may share a free variable's name."""
    own = dict.fromkeys(code.co_varnames + code.co_cellvars)
    return [f"{name}." if name in code.co_freevars else name for name in own] + [*code.co_freevars]


def _named_by(op: Opcode, instructions: list[Instruction]) -> frozenset[str]:
    return frozenset(instruction.arg for instruction in instructions if instruction.op is op)


class _Walk:
    def __init__(self, code: CodeType, names: list[str], groups: list[Group]) -> None:
        self.code = code
        self.names = names
        self.groups = groups
        self.index_of = {group.steps[0]: index for index, group in enumerate(groups)}
        self.stacks: dict[int, Stack] = {0: ()}
        self.pending = [(0, code.co_firstlineno)]

    def run(self) -> tuple[list[Instruction], list[Stack]]:
        unreached = Instruction(
            Opcode.UNSUPPORTED, "", self.code.co_firstlineno, 0, (), None, False
        )
        instructions = [unreached] * len(self.groups)
        while self.pending:
            index, line = self.pending.pop()
            instructions[index] = self._visit(index, line)
        return instructions, [self.stacks.get(index, ()) for index in range(len(self.groups))]

    def _visit(self, index: int, line_before: int) -> Instruction:
        main, before = self.groups[index].main, self.stacks[index]
        line = main.position[0] or line_before
        site = Translation(self.code, self.names, index, self.groups[index], before)
        op, arg = translate(site)
        successors: tuple[int, ...] = ()
        if main.name not in _NO_NEXT:
            successors = (self._arrive(index + 1, site.stack, line),)
        if main.target is not None:
            arg = self._jump(
                main.target, before[: -len(ITERATOR)] if op is Opcode.FOR_ITER else site.stack, line
            )
            successors += (arg,)
        resumable = Slot.HANDLING not in before and not self.code.co_flags & inspect.CO_GENERATOR
        handler = self._handler(main, before, line)
        return Instruction(op, arg, line, depth_of(before), successors, handler, resumable)

    def _jump(self, target: Step, stack: Stack, line: int) -> int:
        # An exhausted loop passes over the steps that mark its end.
        return self._arrive(self.index_of[target] + (target.name == "END_FOR"), stack, line)

    def _handler(self, step: Step, stack: Stack, line: int) -> Handler | None:
        # A generator's outermost handler only turns StopIteration into RuntimeError.
        if step.catch is None or step.catch.target.name == "CALL_INTRINSIC_1":
            return None
        target, kept = self.index_of[step.catch.target], stack[: step.catch.depth]
        if target not in self.stacks:
            self._arrive(target, kept + (Slot.HANDLING,) * (1 + step.catch.pushes_offset), line)
        return Handler(target, depth_of(kept))

    def _arrive(self, index: int, stack: Stack, line: int) -> int:
        if index not in self.stacks:
            self.stacks[index] = stack
            self.pending.append((index, line))
        elif self.stacks[index] != stack:
            raise SystemError(f"paths through {self.code.co_qualname} disagree about the stack")
        return index


_NO_NEXT = frozenset({"JUMP", "JUMP_NO_INTERRUPT", "RETURN_VALUE", "RAISE_VARARGS", "RERAISE"})
