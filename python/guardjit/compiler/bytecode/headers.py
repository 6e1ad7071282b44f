"""What it takes to leave a frame of running bytecode at a loop header. Offsets count code units."""

import dis
import weakref
from collections.abc import Mapping
from types import CodeType
from typing import NamedTuple

from guardjit.compiler.bytecode.instructions import Opcode
from guardjit.compiler.bytecode.native import Step, read
from guardjit.compiler.bytecode.points import Role
from guardjit.compiler.bytecode.program import Program, program_of


class Headers:
    """Where the loops of an original begin, in it or in a continuation, which has this constant."""

    def __init__(self, original: CodeType, role: Role | None = None) -> None:
        self.original = weakref.ref(original)
        self.role = role
        self.indices: dict[int, int] = {}  # Of the instructions, by offset.

    def locate(self, program: Program, copies: Mapping[Step, Step] | None = None) -> None:
        """Follow the jumps to headers, or the copies of those jumps."""
        for instruction, group in zip(program.instructions, program.groups, strict=False):
            if group.main.target is not None and instruction.op is not Opcode.FOR_ITER:
                jump = group.main if copies is None else copies.get(group.main)
                if jump is not None and instruction.arg in program.loops:
                    self.indices[jump.destination] = instruction.arg


def headers_of(code: CodeType) -> Headers:
    """Locate the loop headers of an original or of a continuation."""
    for constant in code.co_consts:
        if type(constant) is Headers:
            return constant
    headers = Headers(code)
    headers.locate(program_of(code))
    return headers


class Endings(NamedTuple):
    """Instructions that end a frame. cpp/cpython/interrupted_frame.h describes the fields."""

    return_value: int
    constants: tuple[tuple[object, int], ...]
    reraise: int
    reraise_operands: int


def endings_of(code: CodeType) -> Endings | None:
    """Find instructions by which a frame can give any result that its code can, or raise."""
    entries = dis.Bytecode(code).exception_entries  # type: ignore[attr-defined]
    covered = {offset for each in entries for offset in range(each.start // 2, each.end // 2)}
    return_value, reraise, operands, constants = -1, -1, 0, {}
    for offset, _, name, argument, _ in read(code):
        if name == "RETURN_VALUE":
            return_value = offset
        elif name == "RETURN_CONST":
            constants[argument] = code.co_consts[argument], offset
        elif name == "RERAISE" and argument <= 1 and offset not in covered:
            reraise, operands = offset, argument
    # The instruction for a result is found by its type and value, which 0.0 and -0.0 share.
    distinct = {(type(each), each) for each, _ in constants.values() if each == each}
    if (return_value < 0 and len(distinct) < len(constants)) or (entries and reraise < 0):
        return None
    return Endings(return_value, tuple(constants.values()), reraise, operands)
