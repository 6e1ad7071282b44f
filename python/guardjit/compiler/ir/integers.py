"""Arithmetic on Python integers, sizes and indices, simplified as it is built.

Every integer has bounds, which remove overflow checks and decide comparisons, and a polynomial,
which makes `(n - 1) - 1` and `n - 2` one value. Known integers are plain `int`s throughout.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, TypeAlias

from guardjit.compiler import reasons
from guardjit.compiler.ir.effects import May
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.op import Failed, Op
from guardjit.compiler.ir.types import BOOL, INT, Size

if TYPE_CHECKING:
    from guardjit.compiler.ir.building.builder import Builder

Truth: TypeAlias = bool | Value  # Known when compiling, or a value of type BOOL.
Bounds: TypeAlias = tuple[int, int]
Polynomial: TypeAlias = dict[tuple[Value, ...], int]

SMALLEST, LARGEST = -(2**63), 2**63 - 1
LARGEST_SIZE = 2**60
_MOST_TERMS = 8


class IntegerOp(Op):
    """An operation on 64-bit integers and truths. A `checked` one exits if it overflows.

    That may take a truth as a third operand. While this is false, it gives any number instead.
    """

    cost = 1

    def __init__(self, name: str, meaning: Callable[..., Any], checked: bool = False) -> None:
        def evaluate(node: Value, *operands: int) -> Any:
            result = meaning(*operands[: 2 if checked else None])
            if checked and not SMALLEST <= result <= LARGEST and all(operands[2:]):
                raise Failed
            return result

        super().__init__(f"int.{name}", evaluate, may=May.EXIT if checked else May.NOTHING)


ADD = IntegerOp("add", operator.add)
SUBTRACT = IntegerOp("subtract", operator.sub)
MULTIPLY = IntegerOp("multiply", operator.mul)
CHECKED_ADD = IntegerOp("checked_add", operator.add, checked=True)
CHECKED_SUBTRACT = IntegerOp("checked_subtract", operator.sub, checked=True)
CHECKED_MULTIPLY = IntegerOp("checked_multiply", operator.mul, checked=True)
# Of a natural number by a positive one. Moved above the test of its divisor, it gives any number.
QUOTIENT = IntegerOp("quotient", lambda dividend, divisor: dividend // max(divisor, 1))
LESS = IntegerOp("less", operator.lt)
EQUAL = IntegerOp("equal", operator.eq)
WITHIN = IntegerOp("within", lambda index, size: 0 <= index < size)
SELECT = IntegerOp("select", lambda test, a, b: a if test else b)
CONFINE = IntegerOp("confine", operator.pos)  # The same integer, with limits.
NOT = IntegerOp("not", operator.not_)
AND = IntegerOp("and", operator.and_)
OR = IntegerOp("or", operator.or_)

UNCHECKED: dict[Op, Op] = {CHECKED_ADD: ADD, CHECKED_SUBTRACT: SUBTRACT, CHECKED_MULTIPLY: MULTIPLY}


def _position(node: Value, index: int, size: int) -> int:
    if not -size <= index < size:
        raise Failed
    return index + size if index < 0 else index


# An index counted from the front, and checked. Machine code expects that it already is.
POSITION = Op("int.position", _position, may=May.EXIT)


def _sum(left: Polynomial, right: Polynomial, sign: int) -> Polynomial:
    total = dict(left)
    for term, factor in right.items():
        total[term] = total.get(term, 0) + sign * factor
    return {term: factor for term, factor in total.items() if factor}


def _product(left: Polynomial, right: Polynomial) -> Polynomial:
    total: Polynomial = {}
    for term, factor in left.items():
        scaled = {tuple(sorted(term + other, key=id)): factor * k for other, k in right.items()}
        total = _sum(total, scaled, 1)
    return total


def _times(left: Bounds, right: Bounds) -> Bounds:
    corners = [a * b for a in left for b in right]
    return min(corners), max(corners)


def known(value: Size | Truth) -> Any:
    """A constant value as its number, and anything else as it is."""
    return value.constant if isinstance(value, Value) and value.constant is not None else value


def _known_size(size: Size) -> Size:
    found: Size = known(size)
    return found


class Integers:
    """The integer arithmetic of one builder.

    By default a result must be known to fit, as sizes and offsets are. With `checked`, overflow
    takes a side exit.
    """

    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self._bounds: dict[Value, Bounds] = {}
        self._polynomials: dict[Value, Polynomial] = {}
        self._limits: dict[Value, tuple[int, Polynomial, Polynomial]] = {}  # With a serial number.

    def bounds(self, value: Size) -> Bounds:
        value = known(value)
        if isinstance(value, int):
            return value, value
        return self._bounds.get(value, (SMALLEST, LARGEST))

    def assume(self, value: Size, low: int = SMALLEST, high: int = LARGEST) -> Size:
        """Record bounds that hold wherever `value` is defined, not just past some test."""
        if isinstance(value, Value):
            before = self.bounds(value)
            self._bounds[value] = max(low, before[0]), min(high, before[1])
        return value

    def confine(self, value: Size, low: tuple[Size, int], high: tuple[Size, int]) -> Size:
        """A copy of `value`, made past a test that puts it within limits, as a loop's counter is.

        Each limit is an integer plus an offset, and is included.
        """
        value = known(value)
        if isinstance(value, int):
            return value
        result = self._builder.emit(CONFINE, (value,), INT)
        forms = [_sum(self._polynomial(base), {(): offset}, 1) for base, offset in (low, high)]
        self._limits[result] = len(self._limits), forms[0], forms[1]
        self.assume(result, *self.bounds(value))
        return self.assume(
            result, self.bounds(low[0])[0] + low[1], self.bounds(high[0])[1] + high[1]
        )

    def alike(self, left: Size, right: Size) -> bool:
        """Whether two integers are equal by their polynomials alone."""
        return self._polynomial(left) == self._polynomial(right)

    def add(self, left: Size, right: Size, checked: bool = False) -> Size:
        (a, b), (c, d) = self.bounds(left), self.bounds(right)
        form = _sum(self._polynomial(left), self._polynomial(right), 1)
        return self._make(ADD, CHECKED_ADD, left, right, form, (a + c, b + d), checked)

    def subtract(self, left: Size, right: Size, checked: bool = False) -> Size:
        (a, b), (c, d) = self.bounds(left), self.bounds(right)
        form = _sum(self._polynomial(left), self._polynomial(right), -1)
        return self._make(SUBTRACT, CHECKED_SUBTRACT, left, right, form, (a - d, b - c), checked)

    def multiply(self, left: Size, right: Size, checked: bool = False) -> Size:
        bounds = _times(self.bounds(left), self.bounds(right))
        form = _product(self._polynomial(left), self._polynomial(right))
        return self._make(MULTIPLY, CHECKED_MULTIPLY, left, right, form, bounds, checked)

    def product(self, sizes: Iterable[Size]) -> Size:
        """The number of elements in a shape."""
        total: Size = 1
        for size in sizes:
            total = self.multiply(total, size)
        return total

    def quotient(self, dividend: Size, divisor: Size) -> Size:
        """Floor division of a natural number by a positive one."""
        dividend, divisor = _known_size(dividend), _known_size(divisor)
        if isinstance(dividend, int) and isinstance(divisor, int):
            return dividend // divisor
        if divisor == 1:
            return dividend
        result = self._builder.scalar(QUOTIENT, (dividend, divisor), INT)
        return self.assume(result, 0, max(self.bounds(dividend)[1], 0))

    def less(self, left: Size, right: Size) -> Truth:
        low, high = self._difference(left, right)
        if high < 0 or low >= 0:
            return high < 0
        return self._test(LESS, left, right)

    def at_most(self, left: Size, right: Size) -> Truth:
        return self.negate(self.less(right, left))

    def equal(self, left: Size, right: Size) -> Truth:
        low, high = self._difference(left, right)
        if low == high or high < 0 or low > 0:
            return low == high == 0
        return self._test(EQUAL, left, right)

    def within(self, index: Size, size: Size) -> Truth:
        """Whether `0 <= index < size`."""
        low, high = self.bounds(index)
        if high < 0 or (low >= 0 and isinstance(self.less(index, size), bool)):
            return high >= 0 and self.less(index, size)
        return self._test(WITHIN, index, size)

    def select(self, condition: Truth, then: Size, otherwise: Size) -> Size:
        condition, then, otherwise = known(condition), _known_size(then), _known_size(otherwise)
        if isinstance(condition, bool) or then == otherwise:
            return then if condition else otherwise
        (a, b), (c, d) = self.bounds(then), self.bounds(otherwise)
        result = self._builder.scalar(SELECT, (condition, then, otherwise), INT)
        return self.assume(result, min(a, c), max(b, d))

    def minimum(self, left: Size, right: Size) -> Size:
        return self._extreme(min, left, right)

    def maximum(self, left: Size, right: Size) -> Size:
        return self._extreme(max, left, right)

    def negate(self, condition: Truth) -> Truth:
        condition = known(condition)
        if isinstance(condition, bool):
            return not condition
        if condition.op is NOT:
            inner: Value = condition.args[0]
            return inner
        return self._builder.scalar(NOT, (condition,), BOOL)

    def both(self, left: Truth, right: Truth) -> Truth:
        left, right = known(left), known(right)
        if isinstance(left, bool) or isinstance(right, bool):
            return False if False in (left, right) else right if left is True else left
        return self._builder.scalar(AND, (left, right), BOOL)

    def either(self, left: Truth, right: Truth) -> Truth:
        left, right = known(left), known(right)
        if isinstance(left, bool) or isinstance(right, bool):
            return True if True in (left, right) else right if left is False else left
        return self._builder.scalar(OR, (left, right), BOOL)

    def _extreme(self, pick: Callable[[int, int], int], left: Size, right: Size) -> Size:
        low, high = self._difference(left, right)
        if high <= 0 or low >= 0:
            result: Size = known(left if (high <= 0) == (pick is min) else right)
            return result
        condition = self.less(left, right)
        result = self.select(condition, *((left, right) if pick is min else (right, left)))
        if isinstance(condition, bool):
            return result  # Decided by an earlier test, so tighter bounds hold only here.
        (a, b), (c, d) = self.bounds(left), self.bounds(right)
        return self.assume(result, pick(a, c), pick(b, d))

    def _test(self, op: IntegerOp, left: Size, right: Size) -> Truth:
        return self._builder.recall(self._builder.scalar(op, (left, right), BOOL))

    def _polynomial(self, value: Size) -> Polynomial:
        value = known(value)
        if isinstance(value, int):
            return {(): value} if value else {}
        return self._polynomials.get(value) or {(value,): 1}

    def _range(self, form: Polynomial, bounds: Bounds) -> Bounds:
        low, high = self._span(form, bounds)
        if self._limits:
            low, high = max(low, self._limit(form, -1, low)), min(high, self._limit(form, 1, high))
        return low, high

    def _limit(self, form: Polynomial, sign: int, best: int) -> int:
        """A lower (-1) or upper (1) bound, from the limits of confined values, latest first."""
        while confined := [t for t in form if len(t) == 1 and t[0] in self._limits]:
            term = max(confined, key=lambda term: self._limits[term[0]][0])
            _, lower, upper = self._limits[term[0]]
            limit = upper if form[term] * sign > 0 else lower
            form = _sum(form, _sum(limit, {term: 1}, -1), form[term])
            best = self._span(form, (best, best))[sign > 0]
        return best

    def _span(self, form: Polynomial, bounds: Bounds) -> Bounds:
        low = high = 0
        for term, factor in form.items():
            span = (factor, factor)
            for atom in term:
                span = _times(span, self.bounds(atom))
            low, high = low + span[0], high + span[1]
        return max(low, bounds[0]), min(high, bounds[1])

    def _difference(self, left: Size, right: Size) -> Bounds:
        (a, b), (c, d) = self.bounds(left), self.bounds(right)
        form = _sum(self._polynomial(left), self._polynomial(right), -1)
        return self._range(form, (a - d, b - c))

    def _make(
        self,
        plain: IntegerOp,
        guarded: IntegerOp,
        left: Size,
        right: Size,
        form: Polynomial,
        bounds: Bounds,
        checked: bool,
    ) -> Size:
        if not any(form):
            return form.get((), 0)
        if len(form) == 1:
            ((term, factor),) = form.items()
            if len(term) == 1 and factor == 1:
                return term[0]
        low, high = self._range(form, bounds)
        op = guarded if checked and (low < SMALLEST or high > LARGEST) else plain
        key = (op.exits, frozenset(form.items()))
        attrs = {"reason": reasons.OVERFLOW} if op.exits else {}
        result = self._builder.scalar(op, (left, right), INT, key, **attrs)
        if result in self._bounds:
            return result  # It is older than these operands, and also used where they do not fit.
        if len(form) <= _MOST_TERMS:
            self._polynomials[result] = form
        return self.assume(result, low, high)
