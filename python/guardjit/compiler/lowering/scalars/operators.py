"""Sends each operator to the rules of the type that Python would let handle it."""

import operator
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from guardjit.compiler import reasons
from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.integers import known
from guardjit.compiler.ir.types import BOOL, COMPLEX, FLOAT, Number, number_type
from guardjit.compiler.lowering.scalars import (
    numpy_scalars,
    python_complexes,
    python_floats,
    python_ints,
)
from guardjit.compiler.lowering.scalars.conversions import index, retype, to_int, truth
from guardjit.compiler.lowering.scalars.nodes import NUMBER_TYPES, Rule, Scalar, apply, kind_of
from guardjit.compiler.reasons import Decline

_ON_BOOLS: dict[Callable[..., Any], Rule] = {
    operator.and_: lambda builder, a, b: builder.ints.both(a, b),
    operator.or_: lambda builder, a, b: builder.ints.either(a, b),
    operator.xor: lambda builder, a, b: apply(builder, np.bitwise_xor, [a, b], BOOL),
}


@cache
def result_kind(function: Callable[..., Any], *kinds: Number) -> Number:
    """The kind of the result, as found by trying the function on ones."""
    names = ", ".join([kind.box.__name__ for kind in kinds])
    try:
        with np.errstate(all="ignore"):
            kind = number_type(function(*[kind.box(1) for kind in kinds]))
    except TypeError:
        raise Decline(reasons.WILL_RAISE, f"{function.__name__}({names})") from None
    if kind is None:
        raise Decline(NUMBER_TYPES, f"{function.__name__}({names})")
    return kind


def operate(function: Callable[..., Any], builder: Builder, *numbers: Scalar) -> Scalar:
    operands = [known(number) for number in numbers]
    kinds = [kind_of(operand) for operand in operands]
    kind = result_kind(function, *kinds)
    if not kind.python:
        return numpy_scalars.operate(builder, function, operands, kind)
    # A float64 is a Python float too, and Python's complex numbers take it for one.
    operands = [retype(builder, x, Number(kind_of(x).dtype, True)) for x in operands]
    if COMPLEX in kinds:
        return python_complexes.operate(builder, function, operands)
    if FLOAT in kinds:
        return python_floats.operate(builder, function, operands)
    if kind == BOOL and function in _ON_BOOLS:
        return _ON_BOOLS[function](builder, *operands)
    return python_ints.operate(builder, function, [to_int(builder, x) for x in operands])


RULES: dict[Callable[..., Any], Rule] = {
    **{function: partial(operate, function) for function in numpy_scalars.UFUNCS},
    operator.truth: truth,
    operator.not_: lambda builder, x: builder.ints.negate(truth(builder, x)),
    operator.index: index,
}

# Numbers are immutable, so the in-place operators are the plain ones.
IN_PLACE = {
    getattr(operator, f"i{name}"): getattr(operator, f"__{name}__")
    for name in "add sub mul truediv floordiv mod pow lshift rshift and or xor".split()
}
