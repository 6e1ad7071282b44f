"""Integers that remember how they were computed, so that a branch on one guards a relation."""

import numbers
import operator
from collections.abc import Callable
from typing import Any, SupportsIndex

from guardjit.guards.describe import describe
from guardjit.guards.manager import GuardManager
from guardjit.guards.nodes import Node, operands_first

# The op, how it is written, and what it computes.
_ARITHMETIC: dict[str, tuple[str, Callable[..., int]]] = {
    "Add": ("{} + {}", operator.add),
    "Subtract": ("{} - {}", operator.sub),
    "Multiply": ("{} * {}", operator.mul),
    "FloorDivide": ("{} // {}", operator.floordiv),
    "Modulo": ("{} % {}", operator.mod),
    "And": ("{} & {}", operator.and_),
    "Or": ("{} | {}", operator.or_),
    "ShiftLeft": ("{} << {}", operator.lshift),
    "ShiftRight": ("{} >> {}", operator.rshift),
    "BitLength": ("({}).bit_length()", int.bit_length),
    "Minimum": ("min({}, {})", min),
    "Maximum": ("max({}, {})", max),
}
_INFIX = frozenset(op for op, (form, _) in _ARITHMETIC.items() if form.startswith("{}"))

# The comparison, what it computes, its opposite, its op, and whether the op's operands are swapped.
_COMPARISONS: dict[str, tuple[Callable[[int, int], bool], str, str, bool]] = {
    "==": (operator.eq, "!=", "NumbersEqual", False),
    "!=": (operator.ne, "==", "NumbersDiffer", False),
    "<": (operator.lt, ">=", "Less", False),
    "<=": (operator.le, ">", "LessEqual", False),
    ">": (operator.gt, "<=", "Less", True),
    ">=": (operator.ge, "<", "LessEqual", True),
}


def _arithmetic(op: str, reflected: bool = False) -> Callable[["SymInt", SupportsIndex], "SymInt"]:
    def method(self: "SymInt", other: SupportsIndex) -> "SymInt":
        operand = self._coerce(other)
        return operand._combine(op, self) if reflected else self._combine(op, operand)

    return method


def _comparison(symbol: str) -> Callable[["SymInt", object], Any]:
    def method(self: "SymInt", other: Any) -> Any:
        if not isinstance(other, SymInt | numbers.Number):
            return NotImplemented
        return SymBool(symbol, self, self._coerce(other))

    return method


class SymInt:
    """A size or an integer of the call being compiled.

    Arithmetic guards nothing. `bool()` of a comparison guards its outcome, and `int()` the value.
    """

    __slots__ = ("_manager", "_value", "node")
    __array_ufunc__ = None  # A NumPy integer on the left must leave the operation to us.

    def __init__(self, manager: GuardManager, node: Node, compute: Callable[[], int]) -> None:
        self._manager = manager
        self.node = node
        self._value = manager.integer(node, compute)

    def peek(self) -> int:
        """The value in this call, with no guard."""
        self._manager.check_open()
        return self._value

    def __index__(self) -> int:
        _pin(self._manager, self.node)
        return self._value

    __int__ = __index__

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __repr__(self) -> str:
        return self.node.text

    __add__, __radd__ = _arithmetic("Add"), _arithmetic("Add", reflected=True)
    __sub__, __rsub__ = _arithmetic("Subtract"), _arithmetic("Subtract", reflected=True)
    __mul__, __rmul__ = _arithmetic("Multiply"), _arithmetic("Multiply", reflected=True)
    __mod__, __rmod__ = _arithmetic("Modulo"), _arithmetic("Modulo", reflected=True)
    __floordiv__ = _arithmetic("FloorDivide")
    __rfloordiv__ = _arithmetic("FloorDivide", reflected=True)
    __and__, __rand__ = _arithmetic("And"), _arithmetic("And", reflected=True)
    __or__, __ror__ = _arithmetic("Or"), _arithmetic("Or", reflected=True)
    __lshift__, __rlshift__ = _arithmetic("ShiftLeft"), _arithmetic("ShiftLeft", reflected=True)
    __rshift__, __rrshift__ = _arithmetic("ShiftRight"), _arithmetic("ShiftRight", reflected=True)
    min, max = _arithmetic("Minimum"), _arithmetic("Maximum")

    __eq__, __ne__ = _comparison("=="), _comparison("!=")
    __lt__, __le__ = _comparison("<"), _comparison("<=")
    __gt__, __ge__ = _comparison(">"), _comparison(">=")

    def __neg__(self) -> "SymInt":
        return 0 - self

    def __pos__(self) -> "SymInt":
        return self

    def __abs__(self) -> "SymInt":
        return self.max(-self)

    def __divmod__(self, other: SupportsIndex) -> tuple["SymInt", "SymInt"]:
        return self // other, self % other

    def bit_length(self) -> "SymInt":
        return self._combine("BitLength")

    def _boxed(self) -> Node:
        """A node for this integer as an object."""
        manager, text = self._manager, self.node.text
        if self.node not in manager.too_wide:
            return manager.node("Box", text, (self.node,))
        return manager.node("Constant", text, constant=int(self), key=self.node)

    def _coerce(self, other: Any) -> "SymInt":
        if isinstance(other, SymInt):
            other._manager.check_open()
            if other._manager is not self._manager:
                raise ValueError("these symbolic integers belong to different compiles")
            return other
        if not hasattr(type(other), "__index__"):
            raise TypeError(
                f"{self!r} is symbolic and works only with integers, not {describe(other)}; "
                "int() of it guards its value and gives a plain int"
            )
        value = int(operator.index(other))
        node = self._manager.node("Literal", describe(value), number=value)
        return SymInt(self._manager, node, lambda: value)

    def _combine(self, op: str, *others: "SymInt") -> "SymInt":
        form, compute = _ARITHMETIC[op]
        operands = self.node, *(other.node for other in others)
        texts = [
            f"({each.text})" if op in _INFIX and each.op in _INFIX else each.text
            for each in operands
        ]
        node = self._manager.node(op, form.format(*texts), operands)
        return SymInt(
            self._manager, node, lambda: compute(*(each._value for each in (self, *others)))
        )


class SymBool:
    """A comparison of symbolic integers. `bool()` guards its outcome."""

    __slots__ = ("_left", "_right", "_symbol")

    def __init__(self, symbol: str, left: SymInt, right: SymInt) -> None:
        self._symbol, self._left, self._right = symbol, left, right

    def peek(self) -> bool:
        """The outcome in this call, with no guard."""
        return _COMPARISONS[self._symbol][0](self._left.peek(), self._right.peek())

    def __bool__(self) -> bool:
        outcome = self.peek()
        holds = self._symbol if outcome else _COMPARISONS[self._symbol][1]
        _require(self._left._manager, holds, self._left.node, self._right.node)
        return outcome

    def __eq__(self, other: object) -> bool:
        return bool(self) == other

    def __hash__(self) -> int:
        return hash(bool(self))

    def __repr__(self) -> str:
        return f"{self._left!r} {self._symbol} {self._right!r}"


def _require(manager: GuardManager, symbol: str, left: Node, right: Node) -> None:
    if symbol == "==" and right.op == "Literal":
        _pin(manager, left)
    elif wide := [side for side in (left, right) if side in manager.too_wide]:
        # No register holds one side, so it is fixed. Anything that fits then compares alike with
        # a number that does not.
        beyond = len(wide) == 1 and not -(2**63) <= manager.value(wide[0]) < 2**63
        for side in (left, right):
            if beyond and side not in wide:
                require_fit(manager, side)
            else:
                _pin(manager, side)
    else:
        *_, op, swapped = _COMPARISONS[symbol]
        text = f"{left.text} {symbol} {right.text}"
        check = manager.node(op, text, (right, left) if swapped else (left, right))
        manager.require(check, text, text, "True")


def require_fit(manager: GuardManager, node: Node) -> None:
    manager.require(node, f"-2**63 <= {node.text} < 2**63", node.text, "a 64-bit integer")


def _pin(manager: GuardManager, goal: Node) -> None:
    """Guard the value of an integer: in a register if it fits, or else through its operands."""
    manager.check_open()
    if goal not in manager.too_wide:
        _pin_narrow(manager, goal)
        return
    pinned: set[Node] = set()
    for node in operands_first(goal, lambda each: each in pinned or each not in manager.too_wide):
        pinned.add(node)
        if node.op in _ARITHMETIC:
            for operand in node.operands:
                if operand not in manager.too_wide:
                    _pin_narrow(manager, operand)
        elif node.op != "Literal":
            _pin_wide_read(manager, node)


def _pin_narrow(manager: GuardManager, node: Node) -> None:
    if node.op != "Literal":
        value = manager.value(node)
        check = manager.node("NumberIs", node.text, (node,), number=value)
        manager.require(check, f"{node.text} == {value}", node.text, str(value))


def _pin_wide_read(manager: GuardManager, node: Node) -> None:
    (read,), value = node.operands, manager.value(node)
    if node.op != "Integer":
        read = manager.node("Attribute", node.text, (read,), node.constant, key=node.constant)
        read = manager.node("Item", node.text, (read,), node.number, key=("axis", node.number))
    read = manager.node("Apply", node.text, (read,), operator.index, key=id(operator.index))
    check = manager.node("Value", node.text, (read,), value)
    manager.require(check, f"{node.text} == {describe(value)}", node.text, describe(value))
