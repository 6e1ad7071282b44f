"""Turns the guards that a manager has collected into a native program, and failures into words."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from guardjit import _cache
from guardjit.guards.describe import describe, describe_array, describe_key, type_name
from guardjit.guards.manager import GuardManager
from guardjit.guards.nodes import Guard, Node, operands_first
from guardjit.guards.places import short_place

_OBJECTS, _INTEGERS = 1, 2


class Failure(NamedTuple):
    """The first guard of an entry that does not pass."""

    guard: Guard
    found: str
    progress: int  # How many steps passed before it.

    def __str__(self) -> str:
        guard = self.guard
        return (
            f"{guard.subject}: expected {guard.expected}, found {self.found} "
            f"(needed at {short_place(guard.place)})"
        )


# How to tell what a failed check found, from its two operands.
_FOUND: dict[str, Callable[[Any, Any], str]] = {
    **dict.fromkeys(["Is", "IsReferent", "Value", "NumberIs"], lambda found, _: describe(found)),
    **dict.fromkeys(["TypeIs", "TypeIsReferent"], lambda found, _: type_name(type(found))),
    **dict.fromkeys(
        ["NumbersEqual", "NumbersDiffer", "Less", "LessEqual"],
        lambda left, right: f"False, comparing {left} with {right}",
    ),
    "Keys": lambda found, _: describe(
        tuple(dict.keys(found)) if issubclass(type(found), dict) else found
    ),
    "Equal": lambda found, _: describe_key(found),
    "Array": lambda found, _: describe_array(found),
    "Writeable": lambda found, _: (
        str(found.flags.writeable) if type(found) is np.ndarray else describe(found)
    ),
    "Same": lambda left, right: str(left is right),
    "Distinct": lambda *_: "one object twice",
    "Environment": lambda *_: "a change",
}


class Guards:
    """The guards of one entry. Besides the program's constants, it holds only text."""

    __slots__ = ("_blame", "conditions", "program")

    def __init__(
        self,
        program: _cache.GuardProgram,
        conditions: tuple[Guard, ...],
        blame: list[tuple[Guard, str, str]],
    ) -> None:
        self.program = program
        self.conditions = conditions
        self._blame = blame

    def first_failure(self, function: object, arguments: tuple[Any, ...]) -> Failure | None:
        if (failed := self.program.first_failure(function, arguments)) is None:
            return None
        step, operands = failed
        guard, op, text = self._blame[step]
        if op in _FOUND:
            return Failure(guard, _FOUND[op](*operands), step)
        if op == "absent":
            return Failure(guard, "that it exists", step)
        problem = "read as a 64-bit integer" if _cache.RESULT_BANKS[op] == _INTEGERS else "read"
        return Failure(guard, f"that {text} cannot be {problem}", step)


def lower(manager: GuardManager) -> tuple[Guards, list[Node]]:
    """The guards in the order they were asked for, each after the reads that it is first to need.

    Also gives the nodes of the steps.
    """
    registers = {node: index for index, node in enumerate(manager.inputs)}
    registers[manager.recheck] = _cache.RECHECK
    filled = {0: 0, _OBJECTS: len(manager.inputs), _INTEGERS: 0}
    goals = list(manager.guards.items())
    for node in manager.forwards:
        place = manager.current_place()
        goals.append((node, Guard.make(f"exists({node.text})", node.text, "something", place)))

    nodes, rows, blame = [], [], []
    for goal, guard in goals:
        for node in operands_first(goal, registers.__contains__):
            operands = [registers[operand] for operand in node.operands]
            constant = node.constant
            if node.op == "Distinct":
                constant, operands = tuple(operands), []
            first, second, *_ = *operands, 0, 0
            nodes.append(node)
            rows.append((node.op, constant, node.number, first, second, node.absent))
            blame.append((guard, "absent" if node.absent else node.op, node.text))
            bank = 0 if node.absent else _cache.RESULT_BANKS[node.op]
            registers[node] = filled[bank]
            filled[bank] += 1

    forwards = [registers[node] for node in manager.forwards]
    program = _cache.make_program(len(manager.parameters), rows, forwards)
    return Guards(program, _worth_showing(manager, nodes), blame), nodes


def _worth_showing(manager: GuardManager, nodes: list[Node]) -> tuple[Guard, ...]:
    """The guards, less those that others make plain: that a used source exists, an array's type."""
    used = {*manager.forwards, *(operand for node in nodes for operand in node.operands)}
    arrays = {node.operands for node in nodes if node.op == "Array"}
    return tuple(
        guard
        for node, guard in manager.guards.items()
        if not (node in used and _cache.RESULT_BANKS[node.op] == _OBJECTS)
        and node.op != "Environment"  # No Python expression says it.
        and not (node.op == "TypeIs" and node.operands in arrays)
    )
