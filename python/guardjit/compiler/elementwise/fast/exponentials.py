"""Exponentials, logarithms, powers and the hyperbolic functions."""

import math
from functools import partial

import numpy as np

from guardjit.compiler.elementwise import constants, probes
from guardjit.compiler.elementwise.casts import cast
from guardjit.compiler.elementwise.series import (
    Series,
    bias,
    digits,
    guarded,
    split_octave,
    subtract_multiple,
)
from guardjit.compiler.elementwise.status import DIVIDE, OVERFLOW, raise_if
from guardjit.compiler.elementwise.terms import FLOAT32, FLOAT64, Formula, Term, libm_where, rarely

_LN2 = math.log(2)

# (exp(r) - 1 - r) / r**2, and (2 * atanh(s) - 2 * s) / s**3 as a series in s**2.
_EXP = Series(lambda n: 1 / math.factorial(n + 2), -0.3466, 0.3466, 5, 10)
_LOG = Series(lambda n: 2 / (2 * n + 3), 0, 0.02944, 3, 7)
_FINE_LOG = _LOG._replace(double_terms=8)


def _nearest_power(x: Term, factor: float) -> tuple[Term, Term]:
    """The integer nearest to `x * factor`, and two to that power."""
    shifter = 1.5 * 2 ** digits(x) + bias(x)  # Adding it leaves the exponent in the last bits.
    shifted = x.fma(factor, shifter)
    return shifted - shifter, (shifted.bits() << digits(x)).view(x.dtype)


def _small_expm1(r: Term) -> Term:
    return _EXP.at(r).fma(r * r, r)


def _split_exp(x: Term, correction: Term | None = None) -> tuple[Term, Term]:
    """`scale` and `rest`, such that the exponential is `scale * (1 + rest)`."""
    count, scale = _nearest_power(x, 1 / _LN2)
    reduced = subtract_multiple(x, count, constants.LN2, 2)
    return scale, _small_expm1(reduced if correction is None else reduced + correction)


def _exp(x: Term, correction: Term | None = None) -> Term:
    scale, rest = _split_exp(x, correction)
    return rest.fma(scale, scale)


def _exp2(x: Term) -> Term:
    count, scale = _nearest_power(x, 1)
    return _small_expm1((x - count) * _LN2).fma(scale, scale)


def _expm1(x: Term) -> Term:
    scale, rest = _split_exp(x)
    return rest.fma(scale, scale - 1)


def _too_large(x: Term) -> Term:
    return abs(x) > (bias(x) - 2) * _LN2


def _exponential(name: str, formula: Formula, unit: float, x: Term) -> Term:
    """Masks and the tails of distributions vanish often, so that case needs no call."""
    limit = (bias(x) - 2) * unit
    unusual = abs(x) > limit
    result = formula(unusual.select(0, x))

    def patch() -> Term:
        vanishes = x < -(bias(x) + digits(x) + 1) * unit
        return libm_where((abs(x) > limit) ^ vanishes, vanishes.select(0, result), name, x)

    return rarely(unusual, x.dtype, patch, lambda: result)


def _tanh(x: Term) -> Term:
    size = abs(x)
    size = (size > 20).select(20, size)
    grown = _expm1(size + size)
    return (grown / (grown + 2)).copysign(x)


def _sinh(x: Term) -> Term:
    grown = _expm1(abs(x))
    return ((grown + grown / (grown + 1)) * 0.5).copysign(x)


def _cosh(x: Term) -> Term:
    grown = _exp(abs(x))
    return grown.fma(0.5, 0.5 / grown)


def _logarithm(of_two: float, of_e: float, x: Term) -> Term:
    count, near_one = split_octave(x)
    rest = near_one - 1
    ratio = rest / (rest + 2)
    square = ratio * ratio
    natural = _LOG.at(square).fma(square, -rest).fma(ratio, rest)
    return count.fma(of_two, natural if of_e == 1 else natural * of_e)


_log = partial(_logarithm, _LN2, 1)


def _log1p(x: Term) -> Term:
    whole = x + 1
    return (_log(whole) + (x - (whole - 1)) / whole).copysign(x)


def _outside(x: Term, low: float, high: float) -> Term:
    return x.compare("ult", low) | (x > high)


def _not_normal(x: Term) -> Term:
    return _outside(x, float(np.finfo(x.dtype).tiny), float(np.finfo(x.dtype).max))


def _arcsinh(x: Term) -> Term:
    size, square = abs(x), x * x
    return _log1p(size + square / ((square + 1).sqrt() + 1)).copysign(x)


def _arccosh(x: Term) -> Term:
    excess = x - 1
    return _log1p(excess + excess.fma(excess, excess + excess).sqrt())


def _arctanh(x: Term) -> Term:
    size = abs(x)
    size = size.equals(1).select(0, size)  # What `guarded` puts in the lanes that it replaces.
    return (_log1p((size + size) / (1 - size)) * 0.5).copysign(x)


def _long_log(x: Term) -> tuple[Term, Term]:
    """A logarithm as a sum of two doubles, with about eight more bits than one has."""
    count, near_one = split_octave(x)
    rest = near_one - 1
    denominator = rest + 2
    inverse = 1 / denominator
    ratio = rest * inverse
    lost = (-ratio).fma(rest - (denominator - 2), (-ratio).fma(denominator, rest)) * inverse
    square = ratio * ratio
    tail = _FINE_LOG.at(square).fma(square * ratio, lost * square.fma(2, 2))
    coarse, fine = constants.split(constants.LN2, 40)  # Multiples of the first are exact.
    whole, double = count * coarse, ratio + ratio
    head = whole + double
    tail = count.fma(fine, whole - head + double + tail)
    high = head + tail
    return high, head - high + tail


def power(x: Term, y: Term, root_at_half: bool = False) -> Term:
    """With `root_at_half`, an exponent of 0.5 takes the special values of a square root."""
    unusual = _not_normal(abs(x)) | abs(y).compare("ugt", 64) | ((x < 0) & ~y.is_whole())
    base, exponent = unusual.select(1, abs(x)), unusual.select(1, y)
    if x.dtype == FLOAT32:
        product, correction = _log(cast(base, FLOAT64)) * cast(exponent, FLOAT64), None
    else:
        high, low = _long_log(base)
        product = high * exponent
        correction = low.fma(exponent, high.fma(exponent, -product))
    unusual |= abs(product) > (bias(x) - 2) * _LN2
    size = cast(_exp(unusual.select(0, product), correction), x.dtype)
    result = (exponent * 0.5).is_whole().select(size, size.copysign(x))
    # Unlike the C library, NumPy's code for AVX-512 has conditions for infinite exponents.
    divides = probes.power_reports(x.dtype, 0, -math.inf)
    overflows = probes.power_reports(x.dtype, float(np.finfo(x.dtype).max), math.inf)

    def patch() -> Term:
        if divides:
            raise_if(x.equals(0) & y.equals(-math.inf), DIVIDE)
        if overflows:
            is_huge = (abs(x) >= 2.0 ** ((bias(x) + 1) // 2)) & (abs(x) < math.inf)
            raise_if(is_huge & y.equals(math.inf), OVERFLOW)
        half = unusual & y.equals(0.5) & root_at_half
        return libm_where(
            unusual ^ half, half.select(half.select(x, 1).sqrt(), result), "pow", x, y
        )

    if root_at_half or divides or overflows:
        return rarely(unusual, x.dtype, patch, lambda: result)
    return libm_where(unusual, result, "pow", x, y)


def _logarithm_formula(name: str, of_two: float, of_e: float) -> Formula:
    return lambda x: guarded(name, _not_normal(x), partial(_logarithm, of_two, of_e), x)


FORMULAS: dict[str, Formula] = {
    "exp": partial(_exponential, "exp", _exp, _LN2),
    "exp2": partial(_exponential, "exp2", _exp2, 1),
    "expm1": lambda x: guarded("expm1", _too_large(x), _expm1, x).copysign(x),
    "tanh": _tanh,
    "sinh": lambda x: guarded("sinh", _too_large(x), _sinh, x),
    "cosh": lambda x: guarded("cosh", _too_large(x), _cosh, x),
    "log": _logarithm_formula("log", _LN2, 1),
    "log2": _logarithm_formula("log2", 1, 1 / _LN2),
    "log10": _logarithm_formula("log10", math.log10(2), math.log10(math.e)),
    "log1p": lambda x: guarded("log1p", x.compare("ule", -1) | (x > 1e30), _log1p, x),
    "arcsinh": lambda x: guarded("asinh", abs(x).compare("ugt", 1e15), _arcsinh, x),
    "arccosh": lambda x: guarded("acosh", _outside(x, 1, 1e15), _arccosh, x),
    "arctanh": lambda x: guarded("atanh", abs(x).compare("uge", 1), _arctanh, x),
    "power": power,
}
