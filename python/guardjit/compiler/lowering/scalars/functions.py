"""The builtins on numbers, and the constructors of NumPy's scalars."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from guardjit.compiler.elementwise import numbers
from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.integers import known
from guardjit.compiler.ir.types import INT, DType
from guardjit.compiler.lowering.scalars import python_complexes
from guardjit.compiler.lowering.scalars.conversions import (
    convert,
    to_complex,
    to_float,
    to_int,
    truth,
)
from guardjit.compiler.lowering.scalars.nodes import (
    NUMBER_TYPES,
    Rule,
    Scalar,
    apply,
    by_call,
    is_big,
    kind_of,
)
from guardjit.compiler.lowering.scalars.operators import operate, result_kind
from guardjit.compiler.reasons import Decline


def _complex(builder: Builder, real: Scalar, imag: Scalar = None) -> Scalar:
    if imag is None:
        return to_complex(builder, real)
    return python_complexes.join(builder, to_float(builder, real), to_float(builder, imag))


def _round(builder: Builder, number: Scalar, digits: Scalar = None) -> Scalar:
    kind = kind_of(number)
    if kind.dtype.kind == "c":
        raise Decline(NUMBER_TYPES, "round of a complex number")
    if digits is not None:
        return by_call(builder, round, [number, digits], result_kind(round, kind, kind_of(digits)))
    result_kind(round, kind)
    if kind.dtype.kind == "f":
        number = apply(builder, np.rint, [number], kind)
    return to_int(builder, number)


def _divmod(builder: Builder, left: Scalar, right: Scalar) -> tuple[Scalar, Scalar]:
    quotient = operate(operator.floordiv, builder, left, right)
    return quotient, operate(operator.mod, builder, left, right)


def _pow(builder: Builder, base: Scalar, exponent: Scalar, modulus: Scalar = None) -> Scalar:
    if modulus is None:
        return operate(operator.pow, builder, base, exponent)
    operands = [base, exponent, modulus]
    return by_call(builder, pow, operands, result_kind(pow, *map(kind_of, operands)))


def _extreme(pick: Callable[..., Any], builder: Builder, first: Scalar, *others: Scalar) -> Scalar:
    kind = kind_of(first)
    if not others or kind.dtype.kind == "c" or any(map(is_big, (first, *others))):
        raise Decline(NUMBER_TYPES, pick.__name__)
    if any(kind_of(other) != kind for other in others):
        raise Decline(NUMBER_TYPES, f"the type of the result of {pick.__name__} depends on values")
    for other in others:
        if kind == INT:
            first = (builder.ints.minimum if pick is min else builder.ints.maximum)(first, other)
        else:
            first = apply(
                builder, numbers.MIN if pick is min else numbers.MAX, [first, other], kind
            )
    return known(first)


def _construct(dtype: DType, builder: Builder, number: Scalar) -> Scalar:
    return convert(builder, number, dtype)


RULES: dict[Callable[..., Any], Rule] = {
    abs: partial(operate, operator.abs),
    int: to_int,
    float: to_float,
    bool: truth,
    complex: _complex,
    round: _round,
    divmod: _divmod,
    pow: _pow,
    min: partial(_extreme, min),
    max: partial(_extreme, max),
    **{np.dtype(char).type: partial(_construct, np.dtype(char)) for char in "?bBhHiIlLfdFD"},
}
