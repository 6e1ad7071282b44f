"""Turns the guards that a manager has collected into a native program, and failures into words."""

import contextlib
from collections.abc import Callable
from typing import Any, NamedTuple

from guardjit import _cache
from guardjit.guards.describe import describe, describe_array, show, type_name
from guardjit.guards.manager import GuardManager
from guardjit.guards.nodes import Guard, Node, operands_first
from guardjit.guards.places import short_place

_OBJECTS, _INTEGERS = 1, 2


class Failure(NamedTuple):
    """The first guard of an entry that does not pass."""

    guard: Guard
    find: Callable[[], str]  # What was there instead. It may run a `__repr__`, so it waits.
    progress: int  # How many steps passed before it.

    def __str__(self) -> str:
        guard = self.guard
        return (
            f"{guard.subject}: expected {guard.expected}, found {self.find()} "
            f"(needed at {short_place(guard.place)})"
        )


def _describe_writeable(found: object) -> str:
    with contextlib.suppress(Exception):
        if (writeable := _cache.is_writeable(found)) is not None:
            return str(writeable)
    return describe_array(found)


# How to tell what a failed check found, from its two operands.
_FOUND: dict[str, Callable[[Any, Any], str]] = {
    "NumberIs": lambda found, _: str(found),
    **dict.fromkeys(["TypeIs", "TypeIsReferent"], lambda found, _: type_name(type(found))),
    **dict.fromkeys(
        ["NumbersEqual", "NumbersDiffer", "Less", "LessEqual"],
        lambda left, right: f"False, comparing {left} with {right}",
    ),
    "Keys": lambda found, _: describe(
        tuple(dict.keys(found)) if issubclass(type(found), dict) else found
    ),
    "Equal": lambda found, _: show(found),
    **dict.fromkeys(["Array", "Tensor"], lambda found, _: describe_array(found)),
    "Writeable": lambda found, _: _describe_writeable(found),
    "Same": lambda left, right: str(left is right),
    "Distinct": lambda *_: "one object twice",
    "Environment": lambda *_: "a change",
}


class Guards:
    """The guards of one entry. Besides the program's constants, it holds only text."""

    __slots__ = ("_blame", "_describe", "conditions", "program")

    def __init__(
        self,
        program: _cache.GuardProgram,
        conditions: tuple[Guard, ...],
        blame: list[tuple[Guard, str, str]],
        describe: Callable[[Any], str],
    ) -> None:
        self._describe = describe
        self.program = program
        self.conditions = conditions
        self._blame = blame

    def first_failure(self, function: object, arguments: tuple[Any, ...]) -> Failure | None:
        if (failed := self.program.first_failure(function, arguments)) is None:
            return None
        step, operands = failed
        guard, op, text = self._blame[step]
        return Failure(guard, lambda: self._found(guard, op, text, operands), step)

    def _found(self, guard: Guard, op: str, text: str, operands: tuple[Any, Any]) -> str:
        if op in ("Is", "IsReferent", "Value"):
            found = self._describe(operands[0])
            return f"another {found}" if found == guard.expected else found
        if op in _FOUND:
            return _FOUND[op](*operands)
        if op == "absent":
            return "that it exists"
        problem = "read as a 64-bit integer" if _cache.RESULT_BANKS[op] == _INTEGERS else "read"
        return f"that {text} cannot be {problem}"


def lower(manager: GuardManager) -> tuple[Guards, list[Node]]:
    """The guards in the order they were asked for, each after the reads that it is first to need.

    Those of the built-in compiler that call a function go first. Also gives the nodes of the steps.
    """
    registers = {node: index for index, node in enumerate(manager.inputs)}
    registers[manager.recheck] = _cache.RECHECK
    filled = {0: 0, _OBJECTS: len(manager.inputs), _INTEGERS: 0}
    goals = list(manager.guards.items())
    for node in manager.forwards:
        place = manager.current_place()
        goals.append((node, Guard.make(f"exists({node.text})", node.text, "something", place)))

    if not manager.may_hold:
        goals.sort(key=lambda goal: not _asks_function(goal[0]))

    nodes, rows, blame = [], [], []
    for goal, guard in goals:
        for node in operands_first(goal, registers.__contains__):
            operands = [registers[operand] for operand in node.operands]
            constant = node.constant
            if node.op in ("Distinct", "Tuple"):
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
    return Guards(program, _worth_showing(manager, nodes), blame, manager.describe), nodes


def _asks_function(check: Node) -> bool:
    """Whether a check is on the answer of a function that needs nothing of the call's.

    Signal handlers, finalizers and other threads can run during it, and would outdate whatever had
    been read.
    """
    calls = [node for node in check.operands if node.op == "Apply"]
    return any(node.operands[0].op in ("Constant", "Referent") for node in calls)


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
