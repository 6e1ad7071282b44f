"""The ufuncs on integers and booleans. None traps or is undefined, whatever its operands."""

import operator
from collections.abc import Callable

import numpy as np

from guardjit.compiler.elementwise import status
from guardjit.compiler.elementwise.casts import cast
from guardjit.compiler.elementwise.terms import BIT, FLOAT64, INT32, Formula, Term, rarely, repeat

_SMALL = 2**51
# The last bits of this double are an integer of that size, so adding converts either way.
_PLANTED, _PLANTED_BITS = 1.5 * 2**52, 0x4338000000000000


def _width(term: Term) -> int:
    return 8 * term.dtype.itemsize


def _positive(divisor: Term) -> int | None:
    """The divisor, if it is a positive constant."""
    return int(divisor.constant) if divisor.constant is not None and divisor.constant > 0 else None


def _truncated(left: Term, right: Term) -> Term:
    if left.lanes.width > 1 and right.constant is None and np.can_cast(left.dtype, INT32):
        # Doubles divide 32-bit integers exactly enough, and they do it in vectors.
        return cast(cast(left, FLOAT64) / cast(right, FLOAT64), left.dtype)
    return left.binary("sdiv" if left.dtype.kind == "i" else "udiv", right)


def _harmless(left: Term, right: Term) -> tuple[Term, Term, Term]:
    """A divisor that cannot trap, and the masks of division by zero and of overflow."""
    zero, overflow = right.equals(0), left.like(False, BIT)
    if left.dtype.kind == "i":
        overflow = left.equals(1 << (_width(left) - 1)) & right.equals(-1)
    return (zero | overflow).select(1, right), zero, overflow


def _wrong_side(rest: Term, divisor: Term) -> Term:
    return rest.differs(0) & ((rest ^ divisor) < 0)


def floor_divide(left: Term, right: Term, report: bool = True) -> Term:
    if divisor := _positive(right):
        if divisor.bit_count() == 1:
            return left >> (divisor.bit_length() - 1)
        if left.dtype.kind == "u":
            return left.binary("udiv", right)
        sign = left >> (_width(left) - 1)
        return (left ^ sign).binary("udiv", right) ^ sign
    return _if_small(left, right, _small_quotient, lambda: _any_quotient(left, right, report))


def _if_small(left: Term, right: Term, quick: Formula, general: Callable[[], Term]) -> Term:
    """Nearly every division has a positive divisor and operands well within 64 bits."""
    if _width(left) < 64:
        return general()
    if left.lanes.width == 1:
        is_odd = (left.bits() < 0) | (right.bits() < 1)
    else:
        shifted = left + _SMALL // 2 if left.dtype.kind == "i" else left
        is_odd = (shifted | right | right - 1).bits("u") >= _SMALL
    return rarely(is_odd, left.dtype, general, lambda: quick(left, right))


def _small_quotient(left: Term, right: Term) -> Term:
    if left.lanes.width == 1:
        return left.binary("udiv", right)
    # Rounding cannot take a quotient of such numbers to the next integer.
    dividend, divisor = [(x + _PLANTED_BITS).view(FLOAT64) - _PLANTED for x in (left, right)]
    return ((dividend / divisor).rounded("floor") + _PLANTED).view(left.dtype) - _PLANTED_BITS


def _small_remainder(left: Term, right: Term) -> Term:
    if left.lanes.width == 1:
        return left.binary("urem", right)
    return left - _small_quotient(left, right) * right


def _any_quotient(left: Term, right: Term, report: bool) -> Term:
    safe, zero, overflow = _harmless(left, right)
    quotient = _truncated(left, safe)
    if left.dtype.kind == "i":
        quotient -= _wrong_side(left - quotient * safe, safe).resize(left.dtype)
    result = zero.select(0, quotient)
    if report:
        status.raise_if(zero, status.DIVIDE)
        status.raise_if(overflow, status.OVERFLOW)
    return result


def fmod(left: Term, right: Term, report: bool = True) -> Term:
    if _positive(right):
        return left - _truncated(left, right) * right
    safe, zero, _ = _harmless(left, right)
    result = left - _truncated(left, safe) * safe
    if report:
        status.raise_if(zero, status.DIVIDE)
    return result


def remainder(left: Term, right: Term, report: bool = True) -> Term:
    if divisor := _positive(right):
        if divisor.bit_count() == 1:
            return left & (divisor - 1)
        return left - floor_divide(left, right) * right
    return _if_small(left, right, _small_remainder, lambda: _any_remainder(left, right, report))


def _any_remainder(left: Term, right: Term, report: bool) -> Term:
    rest = fmod(left, right, report)
    return rest if left.dtype.kind == "u" else _wrong_side(rest, right).select(rest + right, rest)


def left_shift(value: Term, count: Term) -> Term:
    return (count.bits("u") < _width(value)).select(value << (count & (_width(value) - 1)), 0)


def right_shift(value: Term, count: Term) -> Term:
    last = _width(value) - 1
    if value.dtype.kind == "i":
        return value >> count.intrinsic("umin", last)
    return (count <= last).select(value >> (count & last), 0)


def power_by_squaring(base: Term, exponent: int, multiply: Formula = operator.mul) -> Term:
    result = base if exponent else base.like(1)
    for digit in bin(exponent)[3:]:
        result = multiply(result, result)
        if digit == "1":
            result = multiply(result, base)
    return result


def _power(base: Term, exponent: Term) -> Term:
    if exponent.constant is not None and exponent.constant >= 0:
        return power_by_squaring(base, int(exponent.constant))

    def step(result: Term, factor: Term, rest: Term) -> list[Term]:
        return [(rest & 1).truth().select(result * factor, result), factor * factor, rest >> 1]

    state = [base.like(1), base, exponent.bits("u")]
    return repeat(state, lambda result, factor, rest: rest.truth(), step)[0]


def _gcd(left: Term, right: Term) -> Term:
    def step(larger: Term, smaller: Term) -> list[Term]:
        going = smaller.truth()
        return [going.select(smaller, larger), larger.binary("urem", going.select(smaller, 1))]

    state = [abs(left).bits("u"), abs(right).bits("u")]
    return repeat(state, lambda larger, smaller: smaller.truth(), step)[0].view(left.dtype)


def maximum(left: Term, right: Term) -> Term:
    return left.intrinsic("smax" if left.dtype.kind == "i" else "umax", right)


def minimum(left: Term, right: Term) -> Term:
    return left.intrinsic("smin" if left.dtype.kind == "i" else "umin", right)


def _comparison(formula: Formula, meaning: Callable[[int, int], bool]) -> Formula:
    """A comparison that is also exact between signed and unsigned integers."""

    def compare(left: Term, right: Term) -> Term:
        if left.dtype.kind == right.dtype.kind:
            return formula(left, right)
        signed, outcome = (
            (left, meaning(-1, 0)) if left.dtype.kind == "i" else (right, meaning(0, -1))
        )
        unsigned = formula(left.bits("u"), right.bits("u"))
        return unsigned | (signed < 0) if outcome else unsigned & (signed >= 0)

    return compare


_SHARED: dict[str, Formula] = {
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "invert": operator.invert,
    "absolute": abs,
    "less": _comparison(operator.lt, operator.lt),
    "less_equal": _comparison(operator.le, operator.le),
    "greater": _comparison(operator.gt, operator.gt),
    "greater_equal": _comparison(operator.ge, operator.ge),
    "equal": _comparison(Term.equals, operator.eq),
    "not_equal": _comparison(Term.differs, operator.ne),
    "isfinite": lambda x: x.like(True, BIT),
    **dict.fromkeys(("isnan", "isinf"), lambda x: x.like(False, BIT)),
    **dict.fromkeys(("floor", "ceil", "trunc", "positive", "conjugate"), lambda x: x),
}

BOOLEANS: dict[str, Formula] = {
    **_SHARED,
    **dict.fromkeys(("add", "maximum", "fmax"), _SHARED["bitwise_or"]),
    **dict.fromkeys(("multiply", "minimum", "fmin"), _SHARED["bitwise_and"]),
    "clip": lambda x, low, high: (x | low) & high,
}

INTEGERS: dict[str, Formula] = {
    **_SHARED,
    **dict.fromkeys(("maximum", "fmax"), maximum),
    **dict.fromkeys(("minimum", "fmin"), minimum),
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "negative": operator.neg,
    "square": lambda x: x * x,
    "sign": lambda x: minimum(maximum(x, x.like(-1)) if x.dtype.kind == "i" else x, x.like(1)),
    "clip": lambda x, low, high: minimum(maximum(x, low), high),
    "floor_divide": floor_divide,
    "remainder": remainder,
    "fmod": fmod,
    "left_shift": left_shift,
    "right_shift": right_shift,
    "power": _power,
    "gcd": _gcd,
    "bitwise_count": lambda x: abs(x).intrinsic("ctpop").resize(np.dtype(np.uint8)),
}
