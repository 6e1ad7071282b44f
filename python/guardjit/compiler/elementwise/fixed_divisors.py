"""Division of many integers by one, as a multiplication by its reciprocal in fixed point.

The method is Granlund and Montgomery's, for a divisor that is known only at run time.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from guardjit.compiler.elementwise import integral
from guardjit.compiler.elementwise.terms import (
    UINT64,
    Formula,
    Term,
    emitter,
    integer_dtype,
    rarely,
    repeat,
)
from guardjit.compiler.elementwise.ufuncs import RECORDS
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.op import Elementwise
from guardjit.compiler.ir.types import DType

_UINT16 = np.dtype(np.uint16)


def factor_dtype(dtype: DType) -> DType:
    """That of a divisor's reciprocal and logarithm. Processors cannot multiply vectors of bytes."""
    return _UINT16 if dtype.itemsize == 1 else integer_dtype("u", dtype)


def _magnitude(divisor: Term) -> Term:
    return abs(divisor).bits("u").resize(UINT64).intrinsic("umax", 1)


def _logarithm(divisor: Term) -> Term:
    """To base two, rounded up."""
    return 64 - (_magnitude(divisor) - 1).intrinsic("ctlz", more=[("i1", "false")])


def _reciprocal(divisor: Term) -> Term:
    size, width = _magnitude(divisor), 8 * divisor.dtype.itemsize
    if width == 8:
        return size.like(0xFFFF).binary("udiv", size)
    excess = integral.left_shift(size.like(1), _logarithm(divisor)) - size
    if width < 64:
        return (excess << width).binary("udiv", size) + 1

    def step(quotient: Term, rest: Term, count: Term) -> list[Term]:  # Of a long division.
        fits = (rest.bits("i") < 0) | (rest << 1 >= size)
        return [quotient << 1 | fits.resize(UINT64), (rest << 1) - fits.select(size, 0), count - 1]

    state = [size.like(0), excess, size.like(width)]
    return repeat(state, lambda quotient, rest, count: count.truth(), step)[0] + 1


def _high_product(left: Term, right: Term) -> Term:
    size = left.dtype.itemsize
    if size < 8:
        wide = np.dtype(f"u{2 * size}")
        return (left.resize(wide) * right.resize(wide) >> 8 * size).resize(left.dtype)
    low = 0xFFFFFFFF
    first = (left >> 32) * (right & low) + ((left & low) * (right & low) >> 32)
    second = (left & low) * (right >> 32) + (first & low)
    return (left >> 32) * (right >> 32) + (first >> 32) + (second >> 32)


def _unsigned_quotient(number: Term, reciprocal: Term, logarithm: Term) -> Term:
    if number.dtype.itemsize == 1:
        return _high_product(number.resize(_UINT16) + 1, reciprocal).resize(number.dtype)
    high, first = _high_product(number, reciprocal), logarithm.intrinsic("umin", 1)
    return (((number - high) >> first) + high) >> (logarithm - first)


def _quotient(left: Term, right: Term, *factors: Term) -> Term:
    if left.dtype.kind == "u":
        return _unsigned_quotient(left, *factors)
    # The complement of a negative quotient is that of two numbers that are not negative.
    flip = right >> (8 * left.dtype.itemsize - 1)
    sign = ((left ^ flip) < flip).select(left.like(-1), 0)
    return _unsigned_quotient(((left + flip) ^ flip ^ sign).bits("u"), *factors).bits("i") ^ sign


def _by_factors(ufunc: np.ufunc, finish: Formula) -> Elementwise:
    general = RECORDS[ufunc]

    def formula(left: Term, right: Term, *factors: Term) -> Term:
        may_raise = right.equals(0) if left.dtype.kind == "u" else (right + 1).bits("u") < 2
        return rarely(
            may_raise,
            left.dtype,
            lambda: integral.INTEGERS[general.name](left, right),
            lambda: finish(left, right, _quotient(left, right, *factors)),
        )

    return Elementwise(
        f"{general.name}_by_reciprocal",
        lambda node, left, right, *factors: ufunc(left, node.dtype.type(right)),
        lambda node: emitter(formula),
        flags=general.raises_flags,
        cost=3,
    )


def _factor(name: str, formula: Formula, meaning: Callable[[int, int], int]) -> Elementwise:
    def evaluate(node: Value, divisor: Any) -> Any:
        return node.dtype.type(meaning(max(abs(int(divisor)), 1), 8 * node.args[0].dtype.itemsize))

    return Elementwise(
        name, evaluate, lambda node: emitter(lambda x: formula(x).resize(node.dtype))
    )


def _exact_reciprocal(size: int, width: int) -> int:
    excess = (1 << (size - 1).bit_length()) - size
    return 0xFFFF // size if width == 8 else (excess << width) // size + 1


# (divisor) -> a number of its `factor_dtype`
FACTORS = (
    _factor("fixed_reciprocal", _reciprocal, _exact_reciprocal),
    _factor("ceil_log2", _logarithm, lambda size, width: (size - 1).bit_length()),
)

# (dividends, divisor, *its factors), by the operation that each stands for.
BY_FACTORS = {
    RECORDS[ufunc]: _by_factors(ufunc, finish)
    for ufunc, finish in {
        np.floor_divide: lambda left, right, quotient: quotient,
        np.remainder: lambda left, right, quotient: left - quotient * right,
    }.items()
}
