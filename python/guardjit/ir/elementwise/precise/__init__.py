"""The C library's own results for `exp`, `log`, `sin`, `cos` and `pow`, mostly without calling it.

These functions of glibc are off by little more than half the last digit. So unless the true result
lies near the midpoint of two doubles, they must give the nearer one. Vector code finds the true
result to some extra bits, and calls the library only for the few lanes that are near a midpoint,
or that might raise a flag.
"""

from collections.abc import Callable
from functools import partial

from guardjit.ir.elementwise import probes
from guardjit.ir.elementwise.precise import pairs
from guardjit.ir.elementwise.precise.pairs import Pair
from guardjit.ir.elementwise.terms import FLOAT64, Formula, Term, libm, libm_where
from guardjit.ir.graph import Value

# Distances from a midpoint, in last digits, that exceed the library's excess error plus ours.
_MARGINS = {"exp": 0.025, "log": 0.035, "pow": 0.04, "sin": 0.065, "cos": 0.065}
_LARGEST_POWER_BITS = 128  # The error of `pow` grows with the logarithm of its result.
_LARGEST_SMALL_EXPONENT = 8
_NEGLIGIBLE = 2.0**-100  # Smaller operands would make our polynomials underflow.

_LIBRARY_NAMES = {
    **{name: name for name in "exp exp2 expm1 log log2 log10 log1p cbrt".split()},
    **{name: name for name in "sin cos tan sinh cosh tanh".split()},
    **{f"arc{name}": f"a{name}" for name in "sin cos tan tan2 sinh cosh tanh".split()},
}


def near_midpoint(name: str, result: Pair) -> Term:
    return result.low.fma(1 / (1 - 2 * _MARGINS[name]), result.high).differs(result.high)


def _outside(size: Term, least: float, most: float) -> Term:
    return size.compare("ult", least) | (size > most)


def _exp(x: Term) -> Term:
    size = abs(x)
    unusual = size.compare("ugt", 700)
    result, scale = pairs.exp((unusual | (size < _NEGLIGIBLE)).select(0, x))
    return libm_where(unusual | near_midpoint("exp", result), result.high * scale, "exp", x)


def _log(x: Term) -> Term:
    unusual = _outside(x, 1e-300, 1e300)
    result = pairs.log(unusual.select(1, x))
    return libm_where(unusual | near_midpoint("log", result), result.high, "log", x)


def _circular(name: str, x: Term) -> Term:
    size = abs(x)
    unusual = _outside(size, _NEGLIGIBLE, 2.0**24)
    size = unusual.select(0, size)
    result = pairs.sin(size, int(name == "cos"))
    doubtful = near_midpoint(name, result) | (abs(result.high) * 2.0**40 < size)
    value = result.high
    if name == "sin":
        value = (value.bits() ^ (x.bits() & (1 << 63))).view(FLOAT64)
    return libm_where((unusual & x.truth()) | doubtful, value, name, x)


def is_small_exponent(exponent: float | None) -> bool:
    return exponent == 0.5 or exponent in range(2, _LARGEST_SMALL_EXPONENT + 1)


def unfit_for_small_power(base: Term, exponent: float) -> Term:
    limit = 2.0 ** (_LARGEST_POWER_BITS // max(exponent, 1))
    return _outside(base if exponent == 0.5 else abs(base), 1 / limit, limit)


def _small_power(x: Term, y: Term) -> Term:
    exponent = float(y.constant)
    unusual = unfit_for_small_power(x, exponent) & x.truth()
    result = pairs.small_power(unusual.select(0, x), exponent)
    value = result.high.copysign(x) if exponent % 2 else result.high
    return libm_where(unusual | near_midpoint("pow", result), value, "pow", x, y)


def _power(x: Term, y: Term) -> Term:
    """The exponent is a constant of moderate size, or an array."""
    is_even = y.constant is not None and y.constant % 2 == 0
    base = abs(x) if is_even else x
    unusual = _outside(base, 1e-300, 1e300) | _outside(abs(y), _NEGLIGIBLE, 64)
    exponent = unusual.select(1, y) if y.constant is None else y
    high, low = pairs.log(unusual.select(1, base))
    product = high * exponent
    correction = low.fma(exponent, high.fma(exponent, -product))
    far = abs(product) > _LARGEST_POWER_BITS * 0.69
    result, scale = pairs.exp(far.select(0, product), correction)
    return libm_where(
        unusual | far | near_midpoint("pow", result), result.high * scale, "pow", x, y
    )


_FORMULAS: dict[str, Formula] = {
    "exp": _exp,
    "log": _log,
    "sin": partial(_circular, "sin"),
    "cos": partial(_circular, "cos"),
}


def _on_vectors(formula: Formula, name: str, *operands: Term) -> Term:
    return formula(*operands) if operands[0].lanes.width > 1 else libm(name, *operands)


def _choose_unary(name: str, node: Value) -> Formula | None:
    symbol = _LIBRARY_NAMES[name]
    vectors = name in _FORMULAS and probes.library_is_nearly_exact()
    if node.dtype != FLOAT64 or (node.is_array and not vectors):
        return None
    if not probes.calls_library(name, symbol):
        return None
    return partial(_on_vectors, _FORMULAS[name], symbol) if vectors else partial(libm, symbol)


def choose_power(node: Value) -> Formula | None:
    """For any exponent but those that NumPy's loop may treat specially."""
    exponent = node.args[1].constant
    varies = node.args[1].is_array and (node.args[1].array.strides or (0,)).count(0) == 0
    usable = varies or (exponent is not None and 1e-9 < abs(exponent) <= 64)
    if not usable or exponent in (-1, 0.5) or node.dtype != FLOAT64:
        return None
    if not (probes.library_is_nearly_exact() and probes.calls_library("power", "pow")):
        return None
    return partial(_on_vectors, _small_power if is_small_exponent(exponent) else _power, "pow")


CHOICES: dict[str, Callable[[Value], Formula | None]] = {
    name: partial(_choose_unary, name) for name in _LIBRARY_NAMES
}
