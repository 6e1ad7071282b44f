"""CPython's own instructions, decoded and split until each does one thing.

The result is still bytecode that this interpreter can run. Continuations are assembled from it, so
the normalised program and the code that resumes it agree on the stack at every instruction.
"""

import dis
import sys
from collections.abc import Callable
from types import CodeType
from typing import NamedTuple

VERSION = sys.version_info[:2]

# Whether a call's NULL, or its `self`, lies above the callable on the stack.
SELF_IS_ABOVE = VERSION >= (3, 13)

Position = tuple[int | None, int | None, int | None, int | None]


class Catch(NamedTuple):
    """An entry of the exception table."""

    target: "Step"
    depth: int
    pushes_offset: bool


class Step:
    """One of CPython's instructions. A jump has a `target`, and a name without a direction."""

    __slots__ = ("arg", "catch", "destination", "name", "position", "target")

    def __init__(
        self,
        name: str,
        arg: int,
        position: Position,
        catch: Catch | None = None,
        target: "Step | None" = None,
    ) -> None:
        self.name = name
        self.arg = arg
        self.position = position
        self.catch = catch
        self.target = target
        self.destination = -1  # The offset at which a jump lands, once it is in a code object.

    def beside(self, name: str, arg: int = 0, target: "Step | None" = None) -> "Step":
        """Make another step with this one's place in the source and its handler."""
        return Step(name, arg, self.position, self.catch, target)


def decode(code: CodeType) -> list[Step]:
    """Read the steps of a code object, leaving out those that do nothing."""
    steps: list[Step] = []
    at_offset: dict[int, Step] = {}
    jumps: list[tuple[Step, int]] = []
    for first, end, name, arg, position in read(code):
        step = at_offset[first] = Step(name, arg, position)
        if dis.opmap[name] in _JUMPS:
            jumps.append((step, end - arg if "BACKWARD" in name else end + arg))
        steps.append(step)
    for step, offset in jumps:
        step.target, step.destination = at_offset.get(offset), offset
    for entry in dis.Bytecode(code).exception_entries:  # type: ignore[attr-defined]
        catch = Catch(at_offset[entry.target // 2], entry.depth, entry.lasti)
        for offset in range(entry.start // 2, entry.end // 2):
            if offset in at_offset:
                at_offset[offset].catch = catch
    return _without_idle([part for step in steps for part in _split(step)])


def read(code: CodeType) -> list[tuple[int, int, str, int, Position]]:
    """Give each instruction's first offset, end past its caches, name, argument and place."""
    units, found = code.co_code, []
    positions = list(code.co_positions())
    offset = first = arg = 0
    while offset < len(units) // 2:
        name = dis.opname[units[2 * offset]]
        arg = arg << 8 | units[2 * offset + 1]
        position = positions[offset] if offset < len(positions) else (None, None, None, None)
        offset += 1
        if name == "EXTENDED_ARG":
            continue
        while 2 * offset < len(units) and units[2 * offset] == _CACHE:
            offset += 1
        found.append((first, offset, name, arg, position))
        first, arg = offset, 0
    return found


_CACHE = dis.opmap["CACHE"]
_JUMPS = frozenset(dis.hasjrel)

# A continuation has a RESUME and a COPY_FREE_VARS of its own.
_IDLE = frozenset({"NOP", "NOT_TAKEN", "RESUME", "COPY_FREE_VARS"})


def _without_idle(steps: list[Step]) -> list[Step]:
    kept: list[Step] = []
    replacement: dict[Step, Step] = {}
    for step in reversed(steps):
        if step.name not in _IDLE:
            kept.append(step)
        elif kept:
            replacement[step] = kept[-1]
    for step in kept:
        if step.target in replacement:
            step.target = replacement[step.target]
        if step.catch and step.catch.target in replacement:
            step.catch = step.catch._replace(target=replacement[step.catch.target])
    return kept[::-1]


# Splitting. Each rule gives the names and arguments of the steps that replace one.

Parts = list[tuple[str, int]]

_SUBSCRIPT = ("BINARY_OP", 26) if VERSION >= (3, 14) else ("BINARY_SUBSCR", 0)
_COMPARE_GIVES_BOOL = 16 if VERSION >= (3, 13) else 0


def _pair(first: str, second: str) -> Callable[[int], Parts]:
    return lambda arg: [(first, arg >> 4), (second, arg & 15)]


def _renamed(name: str) -> Callable[[int], Parts]:
    return lambda arg: [(name, arg)]


def _jump_or_pop(name: str) -> Callable[[int], Parts]:
    return lambda arg: [("COPY", 1), (name, 0), ("POP_TOP", 0)]


def _compare(arg: int) -> Parts:
    if arg & _COMPARE_GIVES_BOOL:
        return [("COMPARE_OP", arg & ~_COMPARE_GIVES_BOOL), ("TO_BOOL", 0)]
    return [("COMPARE_OP", arg)]


def _super_attribute(arg: int) -> Parts:
    """The stack has `super`, the class and the instance; make the call that the source shows."""
    load = ("LOAD_ATTR", arg >> 2 << 1 | arg & 1)
    if arg & 2:
        return [("CALL", 1), load]
    null = [("PUSH_NULL", 0)] if SELF_IS_ABOVE else [("PUSH_NULL", 0), ("SWAP", 2)]
    return [("POP_TOP", 0), ("POP_TOP", 0), *null, ("CALL", 0), load]


_SPLITS: dict[str, Callable[[int], Parts]] = {
    "LOAD_FAST_BORROW": _renamed("LOAD_FAST"),
    "LOAD_FAST_CHECK": _renamed("LOAD_FAST"),
    "LOAD_FAST_LOAD_FAST": _pair("LOAD_FAST", "LOAD_FAST"),
    "LOAD_FAST_BORROW_LOAD_FAST_BORROW": _pair("LOAD_FAST", "LOAD_FAST"),
    "STORE_FAST_LOAD_FAST": _pair("STORE_FAST", "LOAD_FAST"),
    "STORE_FAST_STORE_FAST": _pair("STORE_FAST", "STORE_FAST"),
    "RETURN_CONST": lambda arg: [("LOAD_CONST", arg), ("RETURN_VALUE", 0)],
    "BINARY_SLICE": lambda arg: [("BUILD_SLICE", 2), _SUBSCRIPT],
    "STORE_SLICE": lambda arg: [("BUILD_SLICE", 2), ("STORE_SUBSCR", 0)],
    "COMPARE_OP": _compare,
    "LOAD_SUPER_ATTR": _super_attribute,
    "JUMP_IF_TRUE_OR_POP": _jump_or_pop("POP_JUMP_IF_TRUE"),
    "JUMP_IF_FALSE_OR_POP": _jump_or_pop("POP_JUMP_IF_FALSE"),
    "JUMP_FORWARD": _renamed("JUMP"),
    "JUMP_BACKWARD": _renamed("JUMP"),
    "JUMP_BACKWARD_NO_INTERRUPT": _renamed("JUMP_NO_INTERRUPT"),
    **{
        f"POP_JUMP_{direction}_IF_{test}": _renamed(f"POP_JUMP_IF_{test}")
        for direction in ("FORWARD", "BACKWARD")
        for test in ("TRUE", "FALSE", "NONE", "NOT_NONE")
    },
}


def _split(step: Step) -> list[Step]:
    """The step itself becomes the first part, so that jumps to it stay right."""
    rule = _SPLITS.get(step.name)
    if rule is None:
        return [step]
    (step.name, step.arg), *rest = rule(step.arg)
    parts = [step, *(step.beside(name, arg) for name, arg in rest)]
    target, step.target = step.target, None
    for part in parts:
        if "JUMP" in part.name:
            part.target = target
    return parts
