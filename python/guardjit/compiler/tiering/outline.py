"""What a quick scan of a code object's bytecode shows: its loops, and its arithmetic."""

import opcode
from collections.abc import Iterator
from enum import IntEnum
from types import CodeType
from typing import NamedTuple

_SUBSCRIPT = 26  # As an argument of BINARY_OP.
_ADDITIONS = (0, 13)  # Strings and lists have these too.
_FRACTIONAL = (4, 8, 11, 17, 21, 24)  # @, ** and /
_NUMERIC_MODULES = frozenset({"np", "numpy", "math", "cmath"})
_TEXT_METHODS = frozenset(dir(str)) - frozenset(dir(list))
_ENOUGH_ARITHMETIC = 4
_PADDING = frozenset({"PRECALL", "PUSH_NULL", "NOP", "NOT_TAKEN", "KW_NAMES", "TO_BOOL"})


class Evidence(IntEnum):
    """How likely it is that compiling some code gains anything."""

    NONE = 0
    WEAK = 1
    STRONG = 2


class Nest(NamedTuple):
    """An outermost loop. Offsets count code units."""

    start: int
    end: int
    headers: frozenset[int]


def _instructions(code: CodeType) -> Iterator[tuple[int, str, int]]:
    """Give each instruction's name and argument, after the offset of the next one."""
    units, name, argument = code.co_code, "", 0
    for offset in range(len(units) // 2):
        if (following := opcode.opname[units[2 * offset]]) == "CACHE":
            continue
        if name == "EXTENDED_ARG":
            argument <<= 8
        else:
            if name:
                yield offset, name, argument
            argument = 0
        name, argument = following, argument | units[2 * offset + 1]


def nests_of(code: CodeType) -> list[Nest]:
    """Find the outermost loops, in order."""
    nests: list[Nest] = []
    since_handler = 99
    for end, name, argument in _instructions(code):
        since_handler = (
            0 if name == "POP_EXCEPT" else 99 if name == "RERAISE" else since_handler + 1
        )
        # A handler may lie at the end of the code, and jump back although there is no loop.
        if "BACKWARD" in name and "NO_INTERRUPT" not in name and since_handler > 4:
            nest = Nest(end - argument, end, frozenset({end - argument}))
            while nests and nests[-1].end > nest.start:
                inner = nests.pop()
                nest = Nest(min(inner.start, nest.start), end, inner.headers | nest.headers)
            nests.append(nest)
    return nests


def size_of(code: CodeType, nest: Nest | None) -> int:
    """Count the instructions of a loop, or of all the code, apart from those that do no work."""
    ends = (end for end, name, _ in _instructions(code) if name not in _PADDING)
    return sum(nest is None or nest.start < end <= nest.end for end in ends)


def runs_to_its_end(code: CodeType, nest: Nest) -> bool:
    """Whether this is a `for` loop that only an exception can end early."""
    ahead = [each for each in _instructions(code) if each[0] > nest.start]
    first_end, name, argument = ahead[0]
    body = [each for each in ahead[1:] if each[0] <= first_end + argument]
    if name != "FOR_ITER" or not body or body[-1][1] == "POP_TOP":  # A `break` that falls through.
        return False
    return not any(
        name.startswith("RETURN")
        or ("JUMP" in name and "BACKWARD" not in name and end + distance >= first_end + argument)
        for end, name, distance in body
    )


def evidence_in(code: CodeType, nest: Nest | None, is_library: bool) -> Evidence:
    """Weigh the arithmetic of a loop, or of all the code, against its work on text.

    Libraries are full of arithmetic on indices, so there only a sign of real numbers counts.
    """
    weight, has_reals = 0, False
    for end, name, argument in _instructions(code):
        if nest and not nest.start < end <= nest.end:
            continue
        if name == "BINARY_OP" and argument != _SUBSCRIPT:
            weight += 2 if argument in _ADDITIONS else 4
            has_reals |= argument in _FRACTIONAL
        elif name in ("BINARY_OP", "BINARY_SUBSCR", "STORE_SUBSCR", "COMPARE_OP"):
            weight += 1
        elif name == "LOAD_CONST":
            weight -= 2 * (type(code.co_consts[argument]) is str)
            has_reals |= type(code.co_consts[argument]) is float
    names = set(code.co_names)
    if not names.isdisjoint(_NUMERIC_MODULES):
        return Evidence.STRONG
    is_numeric = weight - 3 * len(names & _TEXT_METHODS) >= _ENOUGH_ARITHMETIC
    if is_library:
        return Evidence.STRONG if is_numeric and has_reals else Evidence.NONE
    return Evidence.STRONG if is_numeric else Evidence.WEAK


def line_at(code: CodeType, offset: int) -> int:
    """Give the line of an instruction, or of the last one before it that has a line."""
    lines = [line for start, _, line in code.co_lines() if line and start <= 2 * offset]
    return lines[-1] if lines else code.co_firstlineno
