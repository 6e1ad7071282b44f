"""Answers questions about input sizes and numbers with guards."""

import operator
from collections.abc import Callable, Hashable
from typing import Any

from guardjit.compiler.capture_frame import CaptureSource
from guardjit.compiler.ir import integers, ops
from guardjit.compiler.ir.building.examples import Examples
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.types import BOOL, INT, Number, Size
from guardjit.guards.symbolic import SymInt

# Named, because the arithmetic of Python integers is defined in more than one table.
_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "int.add": operator.add,
    "int.subtract": operator.sub,
    "int.multiply": operator.mul,
    "int.checked_add": operator.add,
    "int.checked_subtract": operator.sub,
    "int.checked_multiply": operator.mul,
    "int.quotient": operator.floordiv,
    "int.floor_divide": operator.floordiv,
    "int.remainder": operator.mod,
    "int.natural_remainder": operator.mod,
}
_LOGIC: dict[str, Callable[..., Any]] = {
    "int.less": operator.lt,
    "int.equal": operator.eq,
    "int.within": lambda index, size: bool(index >= 0) and bool(index < size),
    "int.not": operator.not_,
    "int.and": lambda left, right: bool(left) and bool(right),
    "int.or": lambda left, right: bool(left) or bool(right),
}
_SIZES, _INTEGERS, _NUMBERS, _DATA = range(4)  # What a value depends on, from least to most.
_DEEPEST = 60
_MEASURES = (ops.SIZE, ops.STRIDE, ops.LENGTH)


class Oracle:
    """Knows the source of each input of one graph."""

    def __init__(self, may_specialise: Callable[[Hashable, Hashable], bool]) -> None:
        self._may_specialise = may_specialise
        self.sources: dict[Value, CaptureSource] = {}
        self.examples = Examples()
        self._levels: dict[Value, int] = {}
        self._expressions: dict[Value, Any] = {}

    def settle(self, value: Value) -> Any:
        """Guard a number on its present value and return that, or None if no guard can.

        A test of floats is never settled, as that would guard each on its value.
        """
        level = self._level(value)
        if level != _DATA and value.type != BOOL:
            if not self._may_specialise(self._name(value), repr(self.examples[value])):
                return None
        if level <= _INTEGERS:
            found = self._express(value)
            return bool(found) if value.type == BOOL else int(found)
        if level == _DATA or value.type == BOOL:
            return None
        self._specialise(value, set())
        return self.examples[value]

    def on_sizes(self, value: Value) -> bool:
        """Whether the sizes and strides of inputs are all that `value` depends on."""
        return self._level(value) == _SIZES

    def is_switch(self, test: Value) -> bool:
        """Whether a test only compares integer inputs and constants."""
        if test.op.name == "int.not":
            return self.is_switch(test.args[0])
        is_direct = all(operand.op in (ops.UNBOX, ops.CONSTANT) for operand in test.args)
        return is_direct and test.op.name in _LOGIC and self._level(test) == _INTEGERS

    def equate(self, left: Size, right: Size) -> bool:
        """Guard two sizes as equal if they follow from inputs and are equal now."""
        if any(isinstance(size, Value) and not self.on_sizes(size) for size in (left, right)):
            return False
        equal = self._express(left) == self._express(right)
        return equal if isinstance(equal, bool) else equal.peek() and bool(equal)

    def _name(self, value: Value) -> Hashable:
        """The same for the same number in the next compile."""
        if value.op in (ops.UNBOX, *_MEASURES):
            return value.op.name, str(self.sources[value.args[0]]), value.attrs.get("axis")
        return value.op.name, value.origin.key

    def _level(self, value: Value, depth: int = 0) -> int:
        if value not in self._levels:
            self._levels[value] = _DATA if depth > _DEEPEST else self._find_level(value, depth)
        return self._levels[value]

    def _find_level(self, value: Value, depth: int) -> int:
        op = value.op
        if op is ops.CONSTANT:
            return _SIZES if value.type in (INT, BOOL) else _NUMBERS
        if op in (ops.UNBOX, *_MEASURES):
            if value.args[0] not in self.sources or value.is_array:
                return _DATA
            return _SIZES if op is not ops.UNBOX else _INTEGERS if value.type == INT else _NUMBERS
        if not op.pure or not value.args or not isinstance(value.type, Number):
            return _DATA
        level = max([self._level(operand, depth + 1) for operand in value.args])
        if op.name in _ARITHMETIC or op.name in _LOGIC or op is integers.SELECT:
            divides = _ARITHMETIC.get(op.name) in (operator.floordiv, operator.mod)
            if level > _INTEGERS or not divides or self.examples[value.args[1]]:
                return level
            return _DATA
        return max(level, _NUMBERS)

    def _express(self, value: Size) -> Any:
        if not isinstance(value, Value):
            return value
        if value not in self._expressions:
            self._expressions[value] = self._translate(value)
        return self._expressions[value]

    def _translate(self, value: Value) -> Any:
        op, args = value.op, value.args
        if op is ops.CONSTANT:
            return value.constant
        if op is ops.UNBOX:
            return self.sources[args[0]].integer()
        if op is ops.LENGTH:
            return self.sources[args[0]].stored_length()
        if op in (ops.SIZE, ops.STRIDE):
            source, axis = self.sources[args[0]], value.attrs["axis"]
            return source.size(axis) if op is ops.SIZE else source.stride(axis)
        if op is integers.SELECT:
            return self._select(*args)
        meaning = _ARITHMETIC.get(op.name) or _LOGIC[op.name]
        return meaning(*[self._express(operand) for operand in args])

    def _select(self, test: Value, then: Value, otherwise: Value) -> Any:
        left, right = self._express(then), self._express(otherwise)
        compared = [integers.known(operand) for operand in test.args]
        chosen = [integers.known(then), integers.known(otherwise)]
        if test.op is integers.LESS and compared in (chosen, chosen[::-1]):
            if not isinstance(left, SymInt):
                left, right = right, left
            if isinstance(left, SymInt):
                return left.min(right) if compared == chosen else left.max(right)
        return self._express(then if self._express(test) else otherwise)

    def _specialise(self, value: Value, seen: set[Value]) -> None:
        if value in seen or value.op is ops.CONSTANT:
            return
        seen.add(value)
        if value.op is ops.UNBOX:
            self.sources[value.args[0]].guard_value()
        elif value.op in _MEASURES:
            int(self._express(value))
        else:
            for operand in value.args:
                self._specialise(operand, seen)
