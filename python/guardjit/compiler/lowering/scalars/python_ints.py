"""Python's rules for ints. They are held in 64 bits; a result that needs more is a side exit."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from guardjit.compiler import reasons
from guardjit.compiler.elementwise import libm, numbers
from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.integers import LARGEST, SMALLEST, Truth
from guardjit.compiler.ir.types import FLOAT, INT, Size
from guardjit.compiler.lowering.scalars.conversions import EXACT_IN_FLOAT, require_within, to_float
from guardjit.compiler.lowering.scalars.nodes import Rule, Scalar, apply, by_call, is_big

_LARGEST_UNROLLED_EXPONENT = 8


def _bounded(builder: Builder, op: Any, operands: list[Size], low: int, high: int) -> Size:
    """Bounds must hold even for operands that an earlier check excludes, as nodes get hoisted."""
    return builder.ints.assume(apply(builder, op, operands, INT), low, high)


def _require_nonzero(builder: Builder, divisor: Size) -> None:
    builder.check(builder.ints.negate(builder.ints.equal(divisor, 0)), reasons.WILL_RAISE)


def _is_power_of_two(number: Size) -> bool:
    return isinstance(number, int) and number > 0 and number.bit_count() == 1


def _floor_divide(builder: Builder, left: Size, right: Size) -> Size:
    ints = builder.ints
    low, high = ints.bounds(left)
    if isinstance(right, int) and _is_power_of_two(right):
        return _right_shift(builder, left, right.bit_length() - 1)
    if isinstance(right, int) and right > 0:
        return _bounded(builder, numbers.FLOOR_DIVIDE, [left, right], low // right, high // right)
    _require_nonzero(builder, right)
    overflow = ints.both(ints.equal(left, SMALLEST), ints.equal(right, -1))
    builder.check(ints.negate(overflow), reasons.OVERFLOW)
    if ints.bounds(right)[0] < 0:
        low, high = min(low, -high), max(high, -low)
    return _bounded(builder, numbers.FLOOR_DIVIDE, [left, right], min(low, 0), max(high, 0))


def _remainder(builder: Builder, left: Size, right: Size) -> Size:
    if isinstance(right, int) and _is_power_of_two(right):
        return _and(builder, left, right - 1)
    _require_nonzero(builder, right)
    (least, most), (low, high) = builder.ints.bounds(left), builder.ints.bounds(right)
    if least >= 0 and most < low:
        return left
    op = numbers.NATURAL_REMAINDER if least >= 0 and low >= 0 else numbers.REMAINDER
    return _bounded(builder, op, [left, right], min(low + 1, 0), max(high - 1, 0))


def _true_divide(builder: Builder, left: Size, right: Size) -> Scalar:
    _require_nonzero(builder, right)
    # Python rounds only the quotient, so the operands must be exact, unless dividing is.
    if not _is_power_of_two(right):
        for operand in (left, right):
            if isinstance(operand, int) and abs(operand) > EXACT_IN_FLOAT:
                return by_call(builder, operator.truediv, [left, right], FLOAT)
        for operand in (left, right):
            require_within(builder, operand, -EXACT_IN_FLOAT, EXACT_IN_FLOAT, reasons.OVERFLOW)
    operands = [to_float(builder, left), to_float(builder, right)]
    return apply(builder, numbers.INT_DIVIDE, operands, FLOAT)


def _power(builder: Builder, base: Size, exponent: Size) -> Scalar:
    if builder.decide(builder.ints.less(exponent, 0)):
        return apply(builder, libm.POWER, [to_float(builder, x) for x in (base, exponent)], FLOAT)
    if isinstance(exponent, Value) or exponent > _LARGEST_UNROLLED_EXPONENT:
        return apply(builder, numbers.POWER, [base, exponent], INT)
    result: Size = 1
    for _ in range(exponent):
        result = builder.ints.multiply(result, base, checked=True)
    return result


def _left_shift(builder: Builder, number: Size, count: Size) -> Size:
    ints = builder.ints
    if isinstance(count, int) and 0 <= count < 63:
        return ints.multiply(number, 1 << count, checked=True)
    builder.check(ints.at_most(0, count), reasons.WILL_RAISE)
    shifted = apply(builder, np.left_shift, [number, count], INT)
    restored = apply(builder, np.right_shift, [shifted, count], INT)
    builder.check(ints.equal(restored, number), reasons.OVERFLOW)
    return shifted


def _right_shift(builder: Builder, number: Size, count: Size) -> Size:
    builder.check(builder.ints.at_most(0, count), reasons.WILL_RAISE)
    if count == 0:
        return number
    low, high = builder.ints.bounds(number)
    bounds = (
        (low >> count, high >> count) if isinstance(count, int) else (min(low, 0), max(high, 0))
    )
    return _bounded(builder, np.right_shift, [number, count], *bounds)


def _and(builder: Builder, left: Size, right: Size) -> Size:
    limits = [high for low, high in map(builder.ints.bounds, (left, right)) if low >= 0]
    low, high = (0, min(limits)) if limits else (SMALLEST, LARGEST)
    return _bounded(builder, np.bitwise_and, [left, right], low, high) if high else 0


def _merging(ufunc: np.ufunc) -> Rule:
    def merge(builder: Builder, left: Size, right: Size) -> Size:
        (a, b), (c, d) = builder.ints.bounds(left), builder.ints.bounds(right)
        span = 1 << max(~a, b, ~c, d).bit_length()
        return _bounded(builder, ufunc, [left, right], 0 if min(a, c) >= 0 else -span, span - 1)

    return merge


def _absolute(builder: Builder, number: Size) -> Size:
    low, high = builder.ints.bounds(number)
    if low >= 0:
        return number
    builder.check(_differs(builder, number, SMALLEST), reasons.OVERFLOW)
    return _bounded(builder, np.absolute, [number], 0, max(-low, high))


def _differs(builder: Builder, left: Size, right: Size) -> Truth:
    return builder.ints.negate(builder.ints.equal(left, right))


COMPARISONS: dict[Callable[..., Any], Rule] = {
    operator.lt: lambda builder, a, b: builder.ints.less(a, b),
    operator.le: lambda builder, a, b: builder.ints.at_most(a, b),
    operator.gt: lambda builder, a, b: builder.ints.less(b, a),
    operator.ge: lambda builder, a, b: builder.ints.at_most(b, a),
    operator.eq: lambda builder, a, b: builder.ints.equal(a, b),
    operator.ne: _differs,
}

_RULES: dict[Callable[..., Any], Rule] = {
    **COMPARISONS,
    operator.add: lambda builder, a, b: builder.ints.add(a, b, checked=True),
    operator.sub: lambda builder, a, b: builder.ints.subtract(a, b, checked=True),
    operator.mul: lambda builder, a, b: builder.ints.multiply(a, b, checked=True),
    operator.floordiv: _floor_divide,
    operator.mod: _remainder,
    operator.truediv: _true_divide,
    operator.pow: _power,
    operator.lshift: _left_shift,
    operator.rshift: _right_shift,
    operator.and_: _and,
    operator.or_: _merging(np.bitwise_or),
    operator.xor: _merging(np.bitwise_xor),
    operator.neg: lambda builder, a: builder.ints.subtract(0, a, checked=True),
    operator.pos: lambda builder, a: a,
    operator.invert: lambda builder, a: builder.ints.subtract(-1, a),
    operator.abs: _absolute,
}


def _with_big_constant(builder: Builder, function: Callable[..., Any], a: Size, b: Size) -> Scalar:
    if function is operator.mod and is_big(b) and _is_power_of_two(b):
        kept = a
    elif function is operator.and_ and 2**64 - 1 in (a, b):
        kept = a if isinstance(a, Value) else b
    else:
        return by_call(builder, function, [a, b], FLOAT if function is operator.truediv else INT)
    # Reducing to 64 bits or more changes no natural number, and makes any other too large.
    builder.check(builder.ints.at_most(0, kept), reasons.OVERFLOW)
    return kept


def operate(builder: Builder, function: Callable[..., Any], operands: list[Size]) -> Scalar:
    scales = function is operator.truediv and _is_power_of_two(operands[1])
    if any(map(is_big, operands)) and function not in COMPARISONS and not scales:
        return _with_big_constant(builder, function, *operands)
    return _RULES[function](builder, *operands)
