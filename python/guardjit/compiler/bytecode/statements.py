"""Finds the rest of an expression statement, which Python can run without changing a local."""

from typing import NamedTuple

from guardjit.compiler.bytecode.instructions import Opcode
from guardjit.compiler.bytecode.points import Role
from guardjit.compiler.bytecode.program import Program

# Each leaves one value, in place of those that it takes.
_EXPRESSIONS = frozenset(
    Opcode[name]
    for name in "LOAD_CONST LOAD_LOCAL LOAD_CELL LOAD_GLOBAL LOAD_ATTR LOAD_ITEM UNARY BINARY "
    "COMPARE IS CONTAINS NOT BUILD_TUPLE BUILD_LIST BUILD_SLICE BUILD_STRING FORMAT CALL "
    "CALL_UNPACKED".split()
)


class Statement(NamedTuple):
    """Straight-line instructions whose result is dropped."""

    end: int  # The instruction after the last.
    depth: int  # The stack below this is left alone, and the rest is used up.
    reads: frozenset[str]  # Locals and cells.
    callees: tuple[int, ...]  # The place in the stack of what each call after the first step calls.


def rest_of_statement(program: Program, start: int) -> Statement | None:
    """From an instruction to the `POP` of what it contributes to, if it has one in reach.

    Every later call must be of something that is on the stack already.
    """
    instructions = program.instructions
    reads: set[str] = set()
    callees: list[int] = []
    depth = instructions[start].depth
    for index in range(start, len(instructions) - 1):
        op, arg = instructions[index].op, instructions[index].arg
        if instructions[index].successors != (index + 1,):
            break
        after = instructions[index + 1].depth
        if op is Opcode.POP and index > start and after == depth:
            return Statement(index + 1, depth, frozenset(reads), tuple(callees))
        if op is Opcode.NOP:
            continue
        if op not in _EXPRESSIONS:
            break
        if op in (Opcode.CALL, Opcode.CALL_UNPACKED) and index > start:
            if after - 1 >= depth:
                break
            callees.append(after - 1)
        elif op in (Opcode.LOAD_LOCAL, Opcode.LOAD_CELL):
            reads.add(arg)
        depth = min(depth, after - 1)
    return None


def call_out_end(program: Program, index: int, role: Role) -> int:
    """Where a plan goes on after the call-out of a resume point."""
    statement = rest_of_statement(program, index) if role is Role.CALL_OUT_STATEMENT else None
    return statement.end if statement else index + 1
