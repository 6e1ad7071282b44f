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
from guardjit.compiler.ir.op import Elementwise, Failed
from guardjit.compiler.ir.types import BOOL, INT, Size
from guardjit.compiler.llvm.lanes import Lane, Lanes

if TYPE_CHECKING:
    from guardjit.compiler.ir.builder import Builder

Truth: TypeAlias = bool | Value  # Known when compiling, or a value of type BOOL.
Bounds: TypeAlias = tuple[int, int]
Polynomial: TypeAlias = dict[tuple[Value, ...], int]

SMALLEST, LARGEST = -(2**63), 2**63 - 1
LARGEST_SIZE = 2**60
_MOST_TERMS = 8


def _record(name: str, meaning: Callable[..., Any], template: str) -> Elementwise:
    def emit(lanes: Lanes, node: Value, *operands: Lane) -> Lane:
        text = template.format(*[lane.text for lane in operands])
        return Lane(node.dtype, (lanes.writer.let(text),))

    return Elementwise(f"int.{name}", lambda node, *args: meaning(*args), lambda node: emit)


def _checked(name: str, meaning: Callable[[int, int], int], intrinsic: str) -> Elementwise:
    def evaluate(node: Value, left: int, right: int) -> int:
        if not SMALLEST <= (result := meaning(left, right)) <= LARGEST:
            raise Failed
        return result

    def emit(lanes: Lanes, node: Value, left: Lane, right: Lane) -> Lane:
        operands = ("i64", left.text), ("i64", right.text)
        pair = lanes.writer.call("{i64, i1}", f"llvm.{intrinsic}.with.overflow.i64", *operands)
        result = lanes.writer.let(f"extractvalue {{i64, i1}} {pair}, 0")
        lanes.exit_if(lanes.writer.let(f"extractvalue {{i64, i1}} {pair}, 1"))
        return Lane(node.dtype, (result,))

    return Elementwise(f"int.checked_{name}", evaluate, lambda node: emit, may=May.EXIT)


ADD = _record("add", operator.add, "add i64 {}, {}")
SUBTRACT = _record("subtract", operator.sub, "sub i64 {}, {}")
MULTIPLY = _record("multiply", operator.mul, "mul i64 {}, {}")
CHECKED_ADD = _checked("add", operator.add, "sadd")
CHECKED_SUBTRACT = _checked("subtract", operator.sub, "ssub")
CHECKED_MULTIPLY = _checked("multiply", operator.mul, "smul")
QUOTIENT = _record("quotient", operator.floordiv, "udiv i64 {}, {}")  # Of naturals.
LESS = _record("less", operator.lt, "icmp slt i64 {}, {}")
EQUAL = _record("equal", operator.eq, "icmp eq i64 {}, {}")
WITHIN = _record("within", lambda index, size: 0 <= index < size, "icmp ult i64 {}, {}")
SELECT = _record("select", lambda test, a, b: a if test else b, "select i1 {}, i64 {}, i64 {}")
CONFINE = _record("confine", operator.pos, "add i64 {}, 0")  # The same integer, with limits.
NOT = _record("not", operator.not_, "xor i1 {}, true")
AND = _record("and", operator.and_, "and i1 {}, {}")
OR = _record("or", operator.or_, "or i1 {}, {}")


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
        # The node may be moved above the test of its divisor, and must not trap there.
        result = self._builder.scalar(QUOTIENT, (dividend, self.maximum(divisor, 1)), INT)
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

    def _test(self, op: Elementwise, left: Size, right: Size) -> Truth:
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
        plain: Elementwise,
        guarded: Elementwise,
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
