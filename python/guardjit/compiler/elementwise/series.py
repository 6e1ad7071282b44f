"""Polynomials that approximate power series, and ways to bring operands into their range."""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from guardjit.compiler.elementwise.constants import ONE
from guardjit.compiler.elementwise.terms import FLOAT32, Formula, Term, libm_where

_EXTRA_TERMS = 14


class Series(NamedTuple):
    """A power series on an interval, and how many terms each precision needs once economised."""

    coefficient: Callable[[int], float]
    low: float
    high: float
    single_terms: int
    double_terms: int

    def at(self, x: Term) -> Term:
        count = self.single_terms if x.dtype == FLOAT32 else self.double_terms
        coefficients = _economised(self, count)
        if count < 6:
            return _horner(coefficients, x)
        square = x * x  # Two chains of half the length keep more of the processor busy.
        return _horner(coefficients[1::2], square).fma(x, _horner(coefficients[::2], square))


def _horner(coefficients: list[float], x: Term) -> Term:
    total = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = total.fma(x, coefficient)
    return total


@cache
def _economised(series: Series, count: int) -> list[float]:
    """Cancel the high terms with Chebyshev polynomials, which spreads the error evenly."""
    centre, radius = (series.high + series.low) / 2, (series.high - series.low) / 2
    monic = [[1.0], [-centre, 1.0]]
    while len(monic) < count + _EXTRA_TERMS:
        weight = radius**2 / (2 if len(monic) == 2 else 4)
        columns = zip([0.0, *monic[-1]], [*monic[-1], 0.0], [*monic[-2], 0.0, 0.0], strict=True)
        monic.append([raised - centre * last - weight * older for raised, last, older in columns])
    coefficients = [series.coefficient(power) for power in range(len(monic))]
    while len(coefficients) > count:
        top = coefficients.pop()
        coefficients = [
            c - top * m for c, m in zip(coefficients, monic[len(coefficients)], strict=False)
        ]
    return coefficients


def digits(x: Term) -> int:
    """The number of bits after the binary point."""
    return np.finfo(x.dtype).nmant


def bias(x: Term) -> int:
    return np.finfo(x.dtype).maxexp - 1


def subtract_multiple(x: Term, count: Term, constant: int, pieces: int) -> Term:
    """`x - count * constant`, with the fixed-point constant spread over several floats."""
    for _ in range(pieces):
        piece = float(x.dtype.type(constant / ONE))
        x = count.fma(-piece, x)
        constant -= int(piece * ONE)
    return x


def _bits_of(x: Term, number: float) -> int:
    return int(x.dtype.type(number).view(f"u{x.dtype.itemsize}"))


def split_octave(x: Term) -> tuple[Term, Term]:
    """A normal positive number as a power of two, and a factor within half an octave of one."""
    start, shifter = _bits_of(x, math.sqrt(0.5)), 2.0 ** digits(x)
    moved = x.bits("u") + (_bits_of(x, 1) - start)
    count = ((moved >> digits(x)) | _bits_of(x, shifter)).view(x.dtype) - (shifter + bias(x))
    return count, ((moved & ((1 << digits(x)) - 1)) + start).view(x.dtype)


def guarded(name: str, unusual: Term, formula: Formula, *operands: Term) -> Term:
    """Apply `formula`, except in the `unusual` lanes, which get the C library's result and flags.

    No lane's result depends on its neighbours.
    """
    result = formula(*[unusual.select(1, operand) for operand in operands])
    return libm_where(unusual, result, name, *operands)
