"""The ufuncs on floats whose every bit is fixed by IEEE 754 arithmetic."""

import math
import operator
from collections.abc import Callable
from functools import partial

import numpy as np

from guardjit.compiler.elementwise import precise, probes
from guardjit.compiler.elementwise.casts import cast
from guardjit.compiler.elementwise.status import beyond
from guardjit.compiler.elementwise.terms import (
    BIT,
    FLOAT32,
    FLOAT64,
    Formula,
    Term,
    branchless,
    libm,
    libm_where,
    rarely,
)
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.op import takes_scalar

_HYPOT_MARGIN = 16  # In last digits of a double.

# Tests of the bits, which are quiet even for a signalling NaN.


def _magnitude(term: Term) -> tuple[Term, int]:
    """The bits without the sign, and those of infinity."""
    infinity = term.dtype.type(math.inf).view(f"i{term.dtype.itemsize}")
    return abs(term).bits(), int(infinity)


def isnan(term: Term) -> Term:
    return Term.__gt__(*_magnitude(term))


def isinf(term: Term) -> Term:
    return Term.equals(*_magnitude(term))


def isfinite(term: Term) -> Term:
    return Term.__lt__(*_magnitude(term))


# Extremes.


def _is_number(term: Term) -> bool:
    return term.constant is not None and not math.isnan(term.constant)


def _second_on_ties(relation: str, first: Term, second: Term) -> Term:
    """The first operand if it is a NaN or stands in that relation to the second."""
    if _is_number(first):
        return first.compare("o" + relation, second).select(first, second)
    if _is_number(second):
        return first.compare("u" + relation, second).select(first, second)
    wins = first.compare("o" + relation, second) | first.compare("uno", first)
    return wins.select(first, second)


def _extreme(relation: str, signs: tuple[bool, ...], left: Term, right: Term) -> Term:
    """`signs` says which of two zeros wins, as `probes.tie_signs` does."""
    if signs[0] != signs[1]:
        return _second_on_ties(relation, *((left, right) if signs[0] else (right, left)))
    tied = left.bits() | right.bits() if signs[0] else left.bits() & right.bits()
    return left.equals(right).select(tied.view(left.dtype), _second_on_ties(relation, left, right))


def maximum(left: Term, right: Term) -> Term:
    signs = probes.tie_signs(np.maximum, left.dtype)
    return branchless(partial(_extreme, "gt", signs), left, right)


def minimum(left: Term, right: Term) -> Term:
    signs = probes.tie_signs(np.minimum, left.dtype)
    return branchless(partial(_extreme, "lt", signs), left, right)


def _choose_clip(node: Value) -> Formula:
    signs = probes.clip_signs(node.dtype, takes_scalar(node, 1) and takes_scalar(node, 2))

    def clip(term: Term, low: Term, high: Term) -> Term:
        return _extreme("lt", signs[2:], _extreme("gt", signs[:2], term, low), high)

    return partial(branchless, clip)


def _choose_ignoring_nan(relation: str, node: Value) -> Formula | None:
    """Which zero `fmax` gives varies along an array, so it is native only where none can tie."""
    if not any(operand.constant for operand in node.args):
        return None

    def extreme(left: Term, right: Term) -> Term:
        return (left.compare(relation, right) | right.compare("uno", right)).select(left, right)

    return partial(branchless, extreme)


# Division.


def _divide(left: Term, right: Term) -> Term:
    if right.constant is not None:
        fraction, exponent = math.frexp(right.constant)
        if abs(fraction) == 0.5 and abs(exponent) < 100:
            return left * (1 / float(right.constant))
    return left / right


def fmod(left: Term, right: Term) -> Term:
    """The exact remainder of truncated division.

    While the quotient is a small integer, the rounded one is right or one too large, and in both
    cases a fused multiply-add gives the rest exactly.
    """
    info = np.finfo(left.dtype)
    limit = 2.0 ** (info.maxexp // 2 - info.nmant)
    size, step = abs(left), abs(right)
    unusual = size.bits() - step.bits() > (info.nmant - 2) << info.nmant
    for outside in beyond(left, 1 / limit, limit):
        unusual |= outside & left.truth()
    for outside in beyond(right, 1 / limit, limit):
        unusual |= outside

    def usual() -> Term:
        rest = (-(size / step).rounded("trunc")).fma(step, size)
        return (rest + (rest < 0).select(step, 0)).copysign(left)

    return rarely(unusual, left.dtype, lambda: libm("fmod", left, right), usual)


def _wrong_side(rest: Term, divisor: Term) -> Term:
    return rest.truth() & ((rest < 0) ^ (divisor < 0))


def remainder(left: Term, right: Term) -> Term:
    def adjust(rest: Term, divisor: Term) -> Term:
        return (rest + _wrong_side(rest, divisor).select(divisor, 0)).copysign(divisor)

    return branchless(adjust, fmod(left, right), right)


def floor_divide(left: Term, right: Term) -> Term:
    # Each operation gets harmless operands in the lanes whose result it does not give.
    by_zero = right.equals(0)
    dividend, divisor = by_zero.select(0, left), by_zero.select(1, right)
    rest = fmod(dividend, divisor)
    quotient = (dividend - rest) / divisor - _wrong_side(rest, divisor).select(1, rest.like(0))
    floor = quotient.rounded("floor")
    nearest = floor + (quotient - floor > 0.5).select(1, floor.like(0))
    vanishes = quotient.equals(0)
    plain = vanishes.select(left, 0) / vanishes.select(right, 1)
    return by_zero.select(plain, vanishes.select(left.like(0).copysign(plain), nearest))


# The rest.

_EXACT_POWERS: dict[float, Formula] = {
    0: lambda x, _: x.like(1),
    1: lambda x, _: x,
    2: lambda x, _: x * x,
}
_SHORTCUT_POWERS: dict[float, Formula] = {-1: lambda x, _: 1 / x, 0.5: lambda x, _: x.sqrt()}


def _choose_power(node: Value) -> Formula | None:
    exponent = node.args[1].constant
    if exponent in _SHORTCUT_POWERS and probes.power_has_shortcuts(node.dtype):
        return _SHORTCUT_POWERS[exponent]
    return _EXACT_POWERS.get(exponent)


def _sign(term: Term) -> Term:
    signed = term.compare("one", 0).select(term.like(1).copysign(term), term)
    return term.equals(0).select(0, signed)


def _heaviside(term: Term, at_zero: Term) -> Term:
    return term.equals(0).select(at_zero, (term > 0).select(1, (term < 0).select(0, term)))


def _scale(top: float, bottom: float, term: Term) -> Term:
    return term * float(term.dtype.type(top) / term.dtype.type(bottom))


def _single_hypot(x: Term, y: Term) -> Term:
    """glibc works in doubles, so it gives the nearest float unless that is a very close call."""
    unusual = x.like(False, BIT)
    for term in (x, y):
        for outside in beyond(term, 2.0**-100, 2.0**100):
            unusual |= outside & (term.bits() << 1).truth()
    first, second = (cast(unusual.select(0, term), FLOAT64) for term in (x, y))
    root = (first * first + second * second).sqrt()
    past_midpoint = (root.bits("u") - (2**28 - _HYPOT_MARGIN)) & (2**29 - 1)
    doubtful = unusual | (past_midpoint < 2 * _HYPOT_MARGIN)
    return libm_where(doubtful, cast(root, FLOAT32), "hypot", x, y)


def _choose_hypot(node: Value) -> Formula | None:
    return _single_hypot if node.dtype == FLOAT32 and probes.single_hypot_is_nearest() else None


FORMULAS: dict[str, Formula] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": _divide,
    "negative": operator.neg,
    "square": lambda x: x * x,
    "reciprocal": lambda x: 1 / x,
    "sqrt": Term.sqrt,
    "copysign": Term.copysign,
    "floor": lambda x: x.rounded("floor"),
    "ceil": lambda x: x.rounded("ceil"),
    "trunc": lambda x: x.rounded("trunc"),
    "rint": lambda x: x.rounded("nearbyint"),
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "equal": Term.equals,
    "not_equal": Term.differs,
    "isnan": isnan,
    "isinf": isinf,
    "isfinite": isfinite,
    "signbit": lambda x: x.bits() < 0,
    "sign": partial(branchless, _sign),
    "heaviside": partial(branchless, _heaviside),
    "maximum": maximum,
    "minimum": minimum,
    "fmod": fmod,
    "remainder": remainder,
    "floor_divide": floor_divide,
    **dict.fromkeys(("absolute", "fabs"), abs),
    **dict.fromkeys(("positive", "conjugate"), lambda x: x),
    **dict.fromkeys(("radians", "deg2rad"), partial(_scale, math.pi, 180)),
    **dict.fromkeys(("degrees", "rad2deg"), partial(_scale, 180, math.pi)),
}

# Operations whose formula, if there is one, depends on the node.
CHOICES: dict[str, Callable[[Value], Formula | None]] = {
    **precise.CHOICES,
    "clip": _choose_clip,
    "hypot": _choose_hypot,
    "power": _choose_power,
    "fmax": partial(_choose_ignoring_nan, "ogt"),
    "fmin": partial(_choose_ignoring_nan, "olt"),
}
