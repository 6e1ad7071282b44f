"""The circular functions and their inverses."""

import math

from guardjit.compiler.elementwise import constants
from guardjit.compiler.elementwise.series import Series, bias, digits, guarded, subtract_multiple
from guardjit.compiler.elementwise.terms import FLOAT32, Formula, Term

# Each is what follows the leading terms of the function, as a series in the square of its operand.
_SIN = Series(lambda n: -((-1) ** n) / math.factorial(2 * n + 3), 0, 0.63, 3, 6)
_COS = Series(lambda n: (-1) ** n / math.factorial(2 * n + 4), 0, 0.63, 3, 6)
_ARCSIN = Series(lambda n: math.comb(2 * n + 2, n + 1) / 4 ** (n + 1) / (2 * n + 3), 0, 0.25, 5, 13)
_ARCTAN = Series(lambda n: -((-1) ** n) / (2 * n + 3), 0, 0.1716, 5, 11)


def _odd(series: Series, x: Term, square: Term) -> Term:
    return series.at(square).fma(square * x, x)


def _quadrant(size: Term) -> tuple[Term, Term, Term]:
    """A count of right angles, in the last bits, and the sine and cosine of what is left."""
    shifter = 1.5 * 2 ** digits(size)
    shifted = size.fma(2 / math.pi, shifter)
    rest = subtract_multiple(size, shifted - shifter, constants.PI // 2, 3)
    square = rest * rest
    cosine = _COS.at(square).fma(square, -0.5).fma(square, 1)
    return shifted.bits(), _odd(_SIN, rest, square), cosine


def _to_sign(count: Term, bit: int) -> Term:
    return count << (8 * count.dtype.itemsize - 1 - bit)


def _flip(x: Term, signs: Term) -> Term:
    return (x.bits() ^ (signs & (1 << (8 * x.dtype.itemsize - 1)))).view(x.dtype)


def _sin(x: Term) -> Term:
    count, sine, cosine = _quadrant(abs(x))
    return _flip((_to_sign(count, 0) < 0).select(cosine, sine), _to_sign(count, 1) ^ x.bits())


def _cos(x: Term) -> Term:
    count, sine, cosine = _quadrant(abs(x))
    return _flip((_to_sign(count, 0) < 0).select(sine, cosine), _to_sign(count + 1, 1))


def _tan(x: Term) -> Term:
    count, sine, cosine = _quadrant(abs(x))
    odd = _to_sign(count, 0) < 0
    return _flip(odd.select(cosine, sine) / odd.select(sine, cosine), _to_sign(count, 0) ^ x.bits())


def _far(x: Term) -> Term:
    return abs(x) > (2.0**15 if x.dtype == FLOAT32 else 2.0**30)


def _small_arcsin(x: Term) -> tuple[Term, Term]:
    """Where the magnitude is steep, half its arccosine; elsewhere its arcsine."""
    size = abs(x)
    steep = size > 0.5
    square = steep.select(size.fma(-0.5, 0.5), size * size)
    return steep, _odd(_ARCSIN, steep.select(square.sqrt(), size), square)


def _arcsin(x: Term) -> Term:
    steep, angle = _small_arcsin(x)
    return steep.select(angle.fma(-2, math.pi / 2), angle).copysign(x)


def _arccos(x: Term) -> Term:
    steep, angle = _small_arcsin(x)
    signed = angle.copysign(x)
    return steep.select(signed.fma(2, (x < 0).select(math.pi, x.like(0))), math.pi / 2 - signed)


def _first_quadrant(rise: Term, run: Term) -> Term:
    steep = rise > run
    low, high = steep.select(run, rise), steep.select(rise, run)
    diagonal = low > high * math.tan(math.pi / 8)
    below = diagonal.select(low + high, high.equals(0).select(1, high))
    slope = diagonal.select(low - high, low) / below
    angle = _odd(_ARCTAN, slope, slope * slope) + diagonal.select(math.pi / 4, slope.like(0))
    return steep.select(math.pi / 2 - angle, angle)


def _arctan(x: Term) -> Term:
    size = abs(x)
    return _first_quadrant((size > 1e30).select(1e30, size), x.like(1)).copysign(x)


def _arctan2(y: Term, x: Term) -> Term:
    angle = _first_quadrant(abs(y), abs(x))
    return (x.bits() < 0).select(math.pi - angle, angle).copysign(y)


def _extreme_pair(x: Term, y: Term) -> Term:
    """Where the squares of two numbers would overflow, or both vanish."""
    limit = 2.0 ** (bias(x) // 2 - digits(x))
    large = abs(x).compare("ugt", limit) | abs(y).compare("ugt", limit)
    return large | ((abs(x) < 1 / limit) & (abs(y) < 1 / limit) & (x.truth() | y.truth()))


def _hypot(x: Term, y: Term) -> Term:
    return x.fma(x, y * y).sqrt()


FORMULAS: dict[str, Formula] = {
    "sin": lambda x: guarded("sin", _far(x), _sin, x),
    "cos": lambda x: guarded("cos", _far(x), _cos, x),
    "tan": lambda x: guarded("tan", _far(x), _tan, x),
    "arcsin": lambda x: guarded("asin", abs(x) > 1, _arcsin, x),
    "arccos": lambda x: guarded("acos", abs(x) > 1, _arccos, x),
    "arctan": _arctan,
    "arctan2": lambda y, x: guarded("atan2", _extreme_pair(x, y), _arctan2, y, x),
    "hypot": lambda x, y: guarded("hypot", _extreme_pair(x, y), _hypot, x, y),
}
