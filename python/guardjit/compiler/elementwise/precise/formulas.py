"""Vector formulas that give the C library's result, and a mask of the lanes where they may not."""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

from guardjit.compiler.elementwise.precise import pairs
from guardjit.compiler.elementwise.precise.pairs import Pair
from guardjit.compiler.elementwise.terms import FLOAT64, Term

Attempt: TypeAlias = Callable[..., tuple[Term, Term]]  # (*operands) -> (result, doubtful lanes)

# Distances from a midpoint, in last digits, that exceed the library's excess error plus ours.
MARGINS = {"exp": 0.025, "log": 0.035, "pow": 0.04, "small_power": 0.02, "sin": 0.06, "cos": 0.06}
_LARGEST_POWER_BITS = 128  # The error of `pow` grows with the logarithm of its result.
_LARGEST_SMALL_EXPONENT = 8
_NEGLIGIBLE = 2.0**-100  # Smaller operands would make our polynomials underflow.


def near_midpoint(name: str, result: Pair) -> Term:
    return result.low.fma(1 / (1 - 2 * MARGINS[name]), result.high).differs(result.high)


def _outside(size: Term, least: float, most: float) -> Term:
    return size.compare("ult", least) | (size > most)


def _exp(x: Term) -> tuple[Term, Term]:
    size = abs(x)
    unusual = size.compare("ugt", 700)
    result, scale = pairs.exp((unusual | (size < _NEGLIGIBLE)).select(0, x))
    return result.high * scale, unusual | near_midpoint("exp", result)


def _log(x: Term) -> tuple[Term, Term]:
    unusual = _outside(x, 1e-300, 1e300)
    result = pairs.log(unusual.select(1, x))
    return result.high, unusual | near_midpoint("log", result)


def _circular(name: str, x: Term) -> tuple[Term, Term]:
    size = abs(x)
    unusual = _outside(size, _NEGLIGIBLE, 2.0**24)
    size = unusual.select(0, size)
    result = pairs.sin(size, int(name == "cos"))
    doubtful = near_midpoint(name, result) | (abs(result.high) * 2.0**40 < size)
    value = result.high
    if name == "sin":
        value = (value.bits() ^ (x.bits() & (1 << 63))).view(FLOAT64)
    return value, (unusual & x.truth()) | doubtful


def is_small_exponent(exponent: float | None) -> bool:
    return exponent == 0.5 or exponent in range(2, _LARGEST_SMALL_EXPONENT + 1)


def unfit_for_small_power(base: Term, exponent: float) -> Term:
    limit = 2.0 ** (_LARGEST_POWER_BITS // max(exponent, 1))
    return _outside(base if exponent == 0.5 else abs(base), 1 / limit, limit)


def whole_power(exponent: int, x: Term, _: Term) -> tuple[Term, Term]:
    unusual = unfit_for_small_power(x, exponent) & x.truth()
    result = pairs.small_power(unusual.select(0, x), exponent)
    value = result.high.copysign(x) if exponent % 2 else result.high
    return value, unusual | near_midpoint("small_power", result)


def _power(x: Term, y: Term) -> tuple[Term, Term]:
    unusual = _outside(abs(x), 1e-300, 1e300) | _outside(abs(y), _NEGLIGIBLE, 64)
    exponent = unusual.select(1, y)
    high, low = pairs.log(unusual.select(1, abs(x)))
    product = high * exponent
    correction = low.fma(exponent, high.fma(exponent, -product))
    far = abs(product) > _LARGEST_POWER_BITS * 0.69
    result, scale = pairs.exp(far.select(0, product), correction)
    signed = (exponent * 0.5).is_whole().select(scale, scale.copysign(x))
    unusual |= far | ((x < 0) & ~exponent.is_whole())
    return result.high * signed, unusual | near_midpoint("pow", result)


ATTEMPTS: dict[str, Attempt] = {
    "exp": _exp,
    "log": _log,
    "sin": partial(_circular, "sin"),
    "cos": partial(_circular, "cos"),
    "pow": _power,
}
