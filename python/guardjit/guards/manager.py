"""The one builder of guards, over locals, globals, builtins, cells and sizes alike."""

import sys
import time
import weakref
from collections.abc import Callable, Hashable
from types import CodeType
from typing import Any, NamedTuple

from guardjit import _cache
from guardjit.guards.describe import describe, shorten, show
from guardjit.guards.nodes import Guard, Node, operands_first
from guardjit.guards.values import is_permanent, referents, weak_or_none

ABSENT: Any = object()

_LONGEST_TEXT = 240
_HAS_VARARGS, _HAS_VARKEYWORDS = 4, 8


class CannotHold(TypeError):
    """An entry that the collector cannot see would have to keep a user's object alive."""


class Note(NamedTuple):
    """Something that a compiler wants `explain` to say."""

    kind: str
    text: str
    hint: str
    place: str


class Mark(NamedTuple):
    guards: int
    forwards: int
    notes: int


def parameters_of(code: CodeType) -> tuple[str, ...]:
    extra = bool(code.co_flags & _HAS_VARARGS) + bool(code.co_flags & _HAS_VARKEYWORDS)
    return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount + extra]


class GuardManager:
    """Reads one call's values for a compiler, and collects the guards on them.

    Each value is read once, so a compiler and its guards agree even if another thread changes
    it meanwhile. `close` lets go of them all.
    """

    def __init__(
        self, function: object, code: CodeType, arguments: tuple[Any, ...], *, may_hold: bool
    ) -> None:
        self.started = time.perf_counter()
        self.may_hold = may_hold
        # The built-in compiler must not run a user's `__repr__`, as the program would not.
        self.describe: Callable[[Any], str] = show if may_hold else describe
        self.parameters = parameters_of(code)
        self.inputs = [Node("Input", name) for name in (code.co_name, *self.parameters)]
        self.recheck = Node("Recheck", "<recheck>")
        self.place: str | None = None
        self.guards: dict[Node, Guard] = {}
        self.forwards: list[Node] = []
        self.notes: list[Note] = []
        # Integers that registers cannot compute for this call, since something exceeds 64 bits.
        self.too_wide: set[Node] = set()
        self._nodes: dict[Hashable, Node] = {}
        self._values: dict[Node, Any] = dict(zip(self.inputs, (function, *arguments), strict=True))
        self._values[self.recheck] = None
        self._open = True

    def close(self) -> None:
        self._open = False
        for held in (self._values, self._nodes, self.guards, self.forwards, self.too_wide):
            held.clear()

    def check_open(self) -> None:
        if not self._open:
            raise RuntimeError(
                "a Frame, Source or symbolic integer works only during the compile that made it; "
                "keep what its guard_* method returned, or pass it on with frame.forward(source)"
            )

    # Reading

    def node(
        self,
        op: str,
        text: str,
        operands: tuple[Node, ...] = (),
        constant: Any = None,
        number: int = 0,
        key: Hashable = None,
    ) -> Node:
        """The one node for this step. `key` stands for the constant where the rest does not."""
        self.check_open()
        identity = op, operands, number, key
        if (node := self._nodes.get(identity)) is None:
            text = shorten(text, _LONGEST_TEXT)
            node = self._nodes[identity] = Node(op, text, operands, constant, number)
        return node

    def root(self, value: object) -> Node:
        """A node for an object that the compiler already has."""
        constant, weak = self.hold(value)
        op = "Referent" if weak else "Constant"
        node = self.node(op, describe(value), constant=constant, key=id(value))
        self._values[node] = value
        return node

    def hold(self, value: object) -> tuple[object, bool]:
        """What an entry may keep in order to know `value` again, and whether that is a weakref."""
        if is_permanent(value):
            return value, False
        if (weak := weak_or_none(value)) is not None:
            return weak, True
        if self.may_hold:
            return value, False
        raise CannotHold(f"{describe(value)} takes no weak reference: guard it by its contents")

    def value(self, goal: Node) -> Any:
        """What `goal` is in this call, or ABSENT."""
        values = self._values
        if goal not in values:
            self.check_open()
            for node in operands_first(goal, values.__contains__):
                values[node] = self._read(node)
        return values[goal]

    def _read(self, node: Node) -> Any:
        if not node.operands:
            return node.constant
        first, second = self._values[node.operands[0]], self._values[node.operands[-1]]
        if first is ABSENT or second is ABSENT:
            return ABSENT
        if node.op == "Tuple":
            return tuple(self._values[operand] for operand in node.operands)
        if node.op == "Box":
            return first
        return _cache.read(node.op, node.constant, node.number, first, second, ABSENT)

    def integer(self, node: Node, compute: Callable[[], int]) -> int:
        """The value of an integer node, which is worked out once."""
        if node not in self._values:
            value = self._values[node] = compute()
            if not -(2**63) <= value < 2**63 or not self.too_wide.isdisjoint(node.operands):
                self.too_wide.add(node)
        return int(self._values[node])

    def first_absent(self, node: Node) -> Node:
        """Where the path to an absent node ends."""
        while lost := [operand for operand in node.operands if self._values[operand] is ABSENT]:
            node = lost[0]
        return node

    # Guarding

    def require(self, node: Node, condition: str, subject: str, expected: str) -> None:
        """Guard that a check passes, or that a read finds something."""
        if node not in self.guards:
            self.guards[node] = Guard.make(condition, subject, expected, self.current_place())

    def require_absent(self, absent: Node) -> None:
        read = self.first_absent(absent)
        check = self.node(read.op, read.text, read.operands, read.constant, read.number, read)
        check.absent = True
        self.require(check, f"missing({read.text})", read.text, "nothing")

    def current_place(self) -> str:
        """The place that was set, or else the line of the compiler that is calling."""
        if self.place is not None:
            return self.place
        frame = sys._getframe(1)
        while frame.f_back and frame.f_globals.get("__package__") == __package__:
            frame = frame.f_back
        return f"{frame.f_code.co_filename}:{frame.f_lineno}"

    def forward(self, node: Node) -> int:
        self.forwards.append(node)
        return len(self.parameters) + len(self.forwards) - 1

    def mark(self) -> Mark:
        return Mark(len(self.guards), len(self.forwards), len(self.notes))

    def rollback(self, mark: Mark) -> None:
        while len(self.guards) > mark.guards:
            self.guards.popitem()
        del self.forwards[mark.forwards :]
        del self.notes[mark.notes :]

    # Finishing

    def forwarded_values(self) -> tuple[Any, ...]:
        return tuple(map(self.value, self.forwards))

    def watch(
        self, nodes: list[Node], on_death: Callable[[str], Callable[[Any], object]]
    ) -> dict[str, list[weakref.ref[Any]]]:
        """A finalizer for each object that `nodes` know by identity, by a text that names it.

        They are plain weak references with callbacks, so they are in no global registry, never run
        at exit, and go when their holder does.
        """
        watches: dict[str, list[weakref.ref[Any]]] = {}
        seen: set[int] = set()
        for node in nodes:
            if node.op not in ("Referent", "IsReferent", "TypeIsReferent", "Value", "Keys"):
                continue
            for watched in referents(node.constant):
                if id(watched) not in seen:
                    seen.add(id(watched))
                    name = f"{node.text} = {self.describe(watched)}" if node.operands else node.text
                    watches.setdefault(name, []).append(weakref.ref(watched, on_death(name)))
        return watches
