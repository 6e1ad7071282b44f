"""Reads, arithmetic and checks, before they are given registers. Ops are in cpp/guards/step.h."""

from collections.abc import Callable, Iterator
from typing import Any


class Node:
    """One step. A manager makes each only once, so nodes compare by identity."""

    __slots__ = ("absent", "constant", "number", "op", "operands", "text")

    def __init__(
        self,
        op: str,
        text: str,
        operands: tuple["Node", ...] = (),
        constant: Any = None,
        number: int = 0,
        absent: bool = False,
    ) -> None:
        self.op = op
        self.text = text
        self.operands = operands
        self.constant = constant
        self.number = number
        self.absent = absent


def operands_first(goal: Node, done: Callable[[Node], bool]) -> Iterator[Node]:
    """What `goal` needs, and then `goal`. The caller makes each `done` before taking the next."""
    pending = [goal]
    while pending:
        node = pending[-1]
        if done(node):
            pending.pop()
        elif needed := [operand for operand in node.operands if not done(operand)]:
            pending.extend(reversed(needed))
        else:
            yield pending.pop()


class Guard(str):
    """A condition as a Python expression, with the `file:line` that needed it."""

    __slots__ = ("expected", "place", "subject")

    subject: str
    expected: str
    place: str

    @classmethod
    def make(cls, condition: str, subject: str, expected: str, place: str) -> "Guard":
        guard = cls(condition)
        guard.subject, guard.expected, guard.place = subject, expected, place
        return guard
