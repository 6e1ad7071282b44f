"""Python's rules for complex numbers.

Versions of CPython differ in how a real operand takes part, which is probed, and in which infinite
results they recover from NaNs, which is left to them by a side exit.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from guardjit.compiler import reasons
from guardjit.compiler.elementwise import libm, numbers, probes
from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.integers import Truth
from guardjit.compiler.ir.types import BOOL, COMPLEX, FLOAT
from guardjit.compiler.lowering.scalars import python_floats
from guardjit.compiler.lowering.scalars.conversions import parts, to_complex, to_float, truth
from guardjit.compiler.lowering.scalars.folding import fold
from guardjit.compiler.lowering.scalars.nodes import Scalar, apply, by_call, kind_of

NOT_FINITE = reasons.reason(
    "not-finite",
    "arithmetic on Python complex numbers gave an infinity or a NaN",
    "Use NumPy's complex scalars where such values are expected.",
)

_LARGEST_UNROLLED_EXPONENT = 16
_REALS_STAY_REAL = math.copysign(1, operator.add(complex(0, -0.0), 0.0).imag) < 0


def join(builder: Builder, real: Scalar, imag: Scalar) -> Scalar:
    joined = fold(complex, [real, imag])
    return apply(builder, numbers.JOIN, [real, imag], COMPLEX) if joined is None else joined


def _real(builder: Builder, function: Callable[..., Any], *operands: Scalar) -> Scalar:
    return python_floats.operate(builder, function, list(operands))


def _mixed(builder: Builder, function: Callable[..., Any], left: Scalar, right: Scalar) -> Scalar:
    """With one real operand, which has no imaginary part rather than one of zero."""
    real_first = kind_of(left) != COMPLEX
    if real_first and function is operator.truediv:
        return by_call(builder, function, [left, right], COMPLEX)
    real, imag = parts(builder, right if real_first else left)
    other = to_float(builder, left if real_first else right)
    if function in (operator.mul, operator.truediv):
        imag = _real(builder, function, imag, other)
    elif real_first and function is operator.sub:
        imag = _real(builder, operator.neg, imag)
    pair = (other, real) if real_first else (real, other)
    return join(builder, _real(builder, function, *pair), imag)


def _arithmetic(builder: Builder, function: Callable[..., Any], a: Scalar, b: Scalar) -> Scalar:
    if _REALS_STAY_REAL and kind_of(a) != kind_of(b):
        return _mixed(builder, function, a, b)
    if (
        function in (operator.mul, operator.truediv)
        and numbers.scalar_fusion(COMPLEX) != probes.UNFUSED
    ):
        return by_call(builder, function, [a, b], COMPLEX)
    if function is operator.truediv:
        builder.check(truth(builder, b), reasons.WILL_RAISE)
    operands = [to_complex(builder, a), to_complex(builder, b)]
    result = apply(builder, numbers.COMPLEX_ARITHMETIC[function], operands, COMPLEX)
    if function in (operator.mul, operator.truediv):
        real = parts(builder, result)[0]
        builder.check(apply(builder, np.equal, [real, real], BOOL), NOT_FINITE)
    return result


def _power(builder: Builder, base: Scalar, exponent: Scalar) -> Scalar:
    if type(exponent) not in (int, float) or exponent not in range(1, _LARGEST_UNROLLED_EXPONENT):
        return by_call(builder, operator.pow, [base, exponent], COMPLEX)
    result: Scalar = 1 + 0j
    for place, digit in enumerate(reversed(bin(int(exponent))[2:])):
        if place:
            base = _arithmetic(builder, operator.mul, base, base)
        if digit == "1":
            result = _arithmetic(builder, operator.mul, result, base)
    builder.check(apply(builder, np.isfinite, [result], BOOL), NOT_FINITE)
    return result


def _equal(builder: Builder, left: Scalar, right: Scalar) -> Truth:
    pairs = [parts(builder, x) if kind_of(x) == COMPLEX else (x, 0.0) for x in (left, right)]
    real, imag = [
        python_floats.compare(builder, operator.eq, *pair) for pair in zip(*pairs, strict=True)
    ]
    return builder.ints.both(real, imag)


def operate(builder: Builder, function: Callable[..., Any], operands: list[Scalar]) -> Scalar:
    if function in (operator.eq, operator.ne):
        equal = _equal(builder, *operands)
        return equal if function is operator.eq else builder.ints.negate(equal)
    if function is operator.pos:
        return operands[0]
    if function is operator.neg:
        return apply(builder, np.negative, operands, COMPLEX)
    if function is operator.abs:
        return apply(builder, libm.MODULUS, operands, FLOAT)
    if function is operator.pow:
        return _power(builder, *operands)
    return _arithmetic(builder, function, *operands)
