"""Python's rules for floats, and for ints that meet them."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from guardjit.compiler import reasons
from guardjit.compiler.elementwise import libm, numbers
from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.integers import Truth
from guardjit.compiler.ir.types import BOOL, FLOAT, INT
from guardjit.compiler.lowering.scalars.conversions import (
    EXACT_IN_FLOAT,
    is_exact_in_float,
    to_float,
    truth,
)
from guardjit.compiler.lowering.scalars.folding import fold
from guardjit.compiler.lowering.scalars.nodes import Scalar, apply, by_call, kind_of

COMPARISONS: dict[Callable[..., Any], np.ufunc] = {
    operator.lt: np.less,
    operator.le: np.less_equal,
    operator.gt: np.greater,
    operator.ge: np.greater_equal,
    operator.eq: np.equal,
    operator.ne: np.not_equal,
}
_UNARY: dict[Callable[..., Any], np.ufunc] = {operator.neg: np.negative, operator.abs: np.absolute}
_DIVISIONS = (operator.truediv, operator.floordiv, operator.mod)


def _rounding_matters(builder: Builder, integer: Scalar, other: Scalar) -> bool:
    if kind_of(integer) != INT or is_exact_in_float(builder, integer):
        return False
    if not isinstance(integer, Value):
        return bool(fold(float, [integer]) != integer)
    return isinstance(other, Value) or EXACT_IN_FLOAT <= abs(other) <= 2**63


def compare(builder: Builder, function: Callable[..., Any], left: Scalar, right: Scalar) -> Truth:
    """An int is compared exactly: if it rounds to the float, what the rounding lost decides."""
    ints, ufunc = builder.ints, COMPARISONS[function]
    if any(type(x) is int and x.bit_length() > 1023 for x in (left, right)):
        return by_call(builder, function, [left, right], BOOL)
    inexact = _rounding_matters(builder, left, right), _rounding_matters(builder, right, left)
    rounded = [to_float(builder, left), to_float(builder, right)]
    outcome = builder.recall(apply(builder, ufunc, rounded, BOOL))
    if not any(inexact):
        return outcome
    integer = left if inexact[0] else right
    if isinstance(integer, Value):
        error: Scalar = apply(builder, numbers.ROUNDING_ERROR, [integer], FLOAT)
    else:
        error = float(integer - int(float(integer)))
    on_tie = apply(builder, ufunc, [error, 0.0] if inexact[0] else [0.0, error], BOOL)
    tie = apply(builder, np.equal, rounded, BOOL)
    return ints.either(ints.both(tie, on_tie), ints.both(ints.negate(tie), outcome))


def operate(builder: Builder, function: Callable[..., Any], operands: list[Scalar]) -> Scalar:
    if function in COMPARISONS:
        return compare(builder, function, *operands)
    if function in _DIVISIONS:
        builder.check(truth(builder, operands[1]), reasons.WILL_RAISE)
    operands = [to_float(builder, operand) for operand in operands]
    if (result := fold(function, operands)) is not None:
        return result
    if function is operator.pos:
        return operands[0]
    if function is operator.pow:
        return apply(builder, libm.POWER, operands, FLOAT)
    op = _UNARY[function] if function in _UNARY else numbers.FLOAT_ARITHMETIC[function]
    return apply(builder, op, operands, FLOAT)
