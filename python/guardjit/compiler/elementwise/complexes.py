"""The ufuncs on complex numbers, where a probe shows how the installed NumPy rounds them."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from guardjit.compiler.elementwise import probes, reals
from guardjit.compiler.elementwise.status import beyond, shielded
from guardjit.compiler.elementwise.terms import Formula, Term, rarely
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.types import Number


def add(left: Term, right: Term) -> Term:
    return (left.real + right.real).with_imag(left.imag + right.imag)


def subtract(left: Term, right: Term) -> Term:
    return (left.real - right.real).with_imag(left.imag - right.imag)


def _two_products(fused: int, first: tuple[Term, Term], second: tuple[Term, Term]) -> Term:
    if not fused:
        return first[0] * first[1] + second[0] * second[1]
    exact, rounded = (first, second) if fused > 0 else (second, first)
    return exact[0].fma(exact[1], rounded[0] * rounded[1])


def multiply(left: Term, right: Term, fusion: probes.Fusion = probes.UNFUSED) -> Term:
    a, b, c, d = left.real, left.imag, right.real, right.imag
    real = _two_products(fusion[0], (a, c), (-b, d)) if fusion[0] else a * c - b * d
    return real.with_imag(_two_products(fusion[1], (a, d), (b, c)))


def smith(left: Term, right: Term, upright: Term) -> tuple[Term, Term, Term]:
    """The two numerators and the denominator of a quotient, scaled by the divisor's larger part.

    `upright` holds where that is the real part.
    """
    larger, smaller = upright.select(right.real, right.imag), upright.select(right.imag, right.real)
    first, second = upright.select(left.real, left.imag), upright.select(left.imag, left.real)
    ratio = smaller / larger
    scaled = first * ratio
    imag = upright.select(second, scaled) - upright.select(scaled, second)
    return first + second * ratio, imag, larger + smaller * ratio


def divide(left: Term, right: Term) -> Term:
    def nonzero(dividend: Term, divisor: Term) -> Term:
        upright = abs(divisor.real).compare("oge", abs(divisor.imag), signalling=True)
        real, imag, denominator = smith(dividend, divisor, upright)
        scale = 1 / denominator
        return (real * scale).with_imag(imag * scale)

    def with_zeros() -> Term:
        dividend, zero = by_zero.select(left, 0), by_zero.select(0, left.real.like(1))
        infinite = (dividend.real / zero).with_imag(dividend.imag / zero)
        return by_zero.select(infinite, nonzero(by_zero.select(0, left), by_zero.select(1, right)))

    by_zero = right.equals(0)
    return rarely(by_zero, left.dtype, with_zeros, lambda: nonzero(left, right))


def _absolute(term: Term) -> Term:
    real, imag = abs(term.real), abs(term.imag)

    def finite() -> Term:
        upright = real > imag
        larger, smaller = upright.select(real, imag), upright.select(imag, real)
        ratio = smaller / larger.equals(0).select(1, larger)
        return ratio.fma(ratio, 1).sqrt() * larger

    def unusual() -> Term:
        lost = (reals.isnan(real) | reals.isnan(imag)).select(
            math.nan, shielded(term.lanes, finite)
        )
        return (reals.isinf(real) | reals.isinf(imag)).select(math.inf, lost)

    # NumPy reports nothing here, not even underflow.
    limit = 2.0 ** (np.finfo(real.dtype).maxexp // 2 - 2)
    risky = real.like(False, np.dtype(bool))
    for part in (real, imag):
        for outside in beyond(part, 1 / limit, limit):
            risky |= outside & part.truth()
    return rarely(risky, real.dtype, unusual, finite)


def _choose_multiply(node: Value) -> Formula | None:
    fusion = probes.fusion(np.multiply, Number(node.dtype), node.is_array)
    return None if fusion is None else partial(multiply, fusion=fusion)


def _choose_square(node: Value) -> Formula | None:
    fusion = probes.fusion(np.multiply, Number(node.dtype), node.is_array)
    own = probes.fusion(probes.square_by_first, Number(node.dtype), node.is_array)
    if fusion is None or own is None or own[0] != fusion[0]:
        return None
    return lambda term: multiply(term, term, fusion)


FORMULAS: dict[str, Formula] = {
    "add": add,
    "subtract": subtract,
    "negative": lambda z: (-z.real).with_imag(-z.imag),
    "positive": lambda z: z,
    "conjugate": lambda z: z.real.with_imag(-z.imag),
    "equal": Term.equals,
    "not_equal": Term.differs,
    "isnan": lambda z: reals.isnan(z.real) | reals.isnan(z.imag),
    "isinf": lambda z: reals.isinf(z.real) | reals.isinf(z.imag),
    "isfinite": lambda z: reals.isfinite(z.real) & reals.isfinite(z.imag),
}

CHOICES: dict[str, Callable[[Value], Formula | None]] = {
    "multiply": _choose_multiply,
    "square": _choose_square,
    "divide": lambda node: divide if probes.divides_unfused(node.dtype) else None,
    "absolute": lambda node: _absolute if probes.absolute_is_fused(node.args[0].dtype) else None,
}
