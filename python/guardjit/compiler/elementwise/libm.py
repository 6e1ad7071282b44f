"""The C library's functions on single floats, as `math` and the scalar operators call them."""

import math
from collections.abc import Callable
from functools import partial, reduce
from operator import and_, or_
from typing import Any

from guardjit.compiler.elementwise import probes, reals
from guardjit.compiler.elementwise.precise import formulas, pairs
from guardjit.compiler.elementwise.status import beyond, shielded
from guardjit.compiler.elementwise.terms import (
    FLOAT64,
    Formula,
    Term,
    emitter,
    libm,
    libm_where,
    rarely,
)
from guardjit.compiler.ir.effects import May
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.op import Elementwise, Failed

_HUGE, _TINY = 1e300, 1e-300


def _checked(risks: list[Term], compute: Formula, *operands: Term) -> Term:
    """Outside `risks` there is no error and no flag. Inside, exit where Python would raise."""

    def careful() -> Term:
        result = shielded(lanes, lambda: compute(*operands))
        numbers = reduce(and_, [~reals.isnan(term) for term in operands])
        finite = reduce(and_, [reals.isfinite(term) for term in operands])
        lanes.exit_if(((reals.isnan(result) & numbers) | (reals.isinf(result) & finite)).text)
        return result

    lanes = operands[0].lanes
    if not risks:
        return compute(*operands)
    return rarely(reduce(or_, risks), FLOAT64, careful, lambda: compute(*operands))


def _record(name: str, meaning: Callable[..., Any], formula: Formula, cost: int) -> Elementwise:
    def evaluate(node: Value, *operands: float) -> float:
        try:
            result = meaning(*operands)
        except (ArithmeticError, ValueError):
            raise Failed from None
        if not isinstance(result, float):
            raise Failed
        return result

    emit = emitter(formula)
    return Elementwise(name, evaluate, lambda node: emit, cost=cost, may=May.RAISE)


# Powers.

_pow = partial(libm, "pow")


def _library_keeps_margin(exponent: float) -> bool:
    """Whether `pow` is as accurate as the formula needs. Another library may be preloaded."""
    allowed = 0.5 + formulas.MARGINS["small_power"]
    return probes.library_is_nearly_exact() and probes.power_error(exponent) < allowed


def power(base: Term, exponent: Term, general: Formula = _pow) -> Term:
    """`pow`, with its flags. A small power needs the call only near a midpoint of two doubles."""
    is_small = base.dtype == FLOAT64 and formulas.is_small_exponent(exponent.constant)
    if not (is_small and _library_keeps_margin(float(exponent.constant))):
        return general(base, exponent)

    def usual() -> Term:
        result = pairs.small_power(base, float(exponent.constant))
        return libm_where(
            formulas.near_midpoint("small_power", result), result.high, "pow", base, exponent
        )

    unusual = formulas.unfit_for_small_power(base, float(exponent.constant))
    return rarely(unusual, FLOAT64, lambda: general(base, exponent), usual)


def _checked_power(base: Term, exponent: Term) -> Term:
    risks = beyond(base, 2.0**-60, 2.0**60) + beyond(exponent, 0, 16)
    if exponent.constant is None or not float(exponent.constant).is_integer():
        risks.append(base.bits() < 0)
    return _checked(risks, _pow, base, exponent)


# The functions of one float, each with an interval on which it raises no flag but underflow.
_DOMAINS = {
    **dict.fromkeys(("sin", "cos", "tan", "atan", "tanh", "asinh"), (-_HUGE, _HUGE)),
    **dict.fromkeys(("cbrt", "erf", "erfc"), (-_HUGE, _HUGE)),
    **dict.fromkeys(("exp", "exp2", "expm1"), (-_HUGE, 700.0)),
    **dict.fromkeys(("log", "log2", "log10"), (_TINY, _HUGE)),
    **dict.fromkeys(("asin", "acos"), (-1.0, 1.0)),
    **dict.fromkeys(("sinh", "cosh"), (-700.0, 700.0)),
    "acosh": (1.0, _HUGE),
    "atanh": (-0.999, 0.999),
    "log1p": (-0.999, _HUGE),
}


def _unary(name: str, term: Term) -> Term:
    low, high = _DOMAINS[name]
    if low == -high:
        risks = beyond(term, 0, high)
    else:
        risks = [term.compare("ult", low), term > high]
    return _checked(risks, partial(libm, name), term)


def _sqrt(term: Term) -> Term:
    term.lanes.exit_if((term < 0).text)
    return term.sqrt()


def _atan2(y: Term, x: Term) -> Term:
    return _checked(beyond(y, 0, _HUGE) + beyond(x, _TINY, _HUGE), partial(libm, "atan2"), y, x)


def _fmod(x: Term, y: Term) -> Term:
    return _checked(beyond(x, 0, _HUGE) + beyond(y, _TINY, _HUGE), reals.fmod, x, y)


def _modulus(z: Term) -> Term:
    risks = beyond(z.real, 0, _HUGE) + beyond(z.imag, 0, _HUGE)
    return _checked(risks, partial(libm, "hypot"), z.real, z.imag)


def _hypot(x: Term, y: Term) -> Term:
    """CPython has its own, which works to twice the precision and so all but always rounds right.

    The side exit is for extreme operands, and for the one result in billions that is too close.
    """
    for term in (x, y):
        for outside in beyond(term, 2.0**-200, 2.0**200):
            x.lanes.exit_if((outside & term.truth()).text)
    first, second = pairs.small_power(x, 2), pairs.small_power(y, 2)
    total = first.high + second.high
    taken = total - first.high
    lost = (first.high - (total - taken)) + (second.high - taken) + (first.low + second.low)
    root = total.sqrt()
    result = pairs.Pair(root, ((-root).fma(root, total) + lost) / root.fma(2, _TINY)).normalised()
    x.lanes.exit_if(result.low.fma(1 + 2.0**-36, result.high).differs(result.high).text)
    return result.high


_FORMULAS: dict[str, Formula] = {
    **{name: partial(_unary, name) for name in _DOMAINS},
    "sqrt": _sqrt,
    "atan2": _atan2,
    "fmod": _fmod,
}

# Each leaves by its side exit where Python raises an error, or gives a result that is no float.
MATH = {
    name: _record(f"math.{name}", getattr(math, name), formula, 6 if name == "sqrt" else 20)
    for name, formula in _FORMULAS.items()
}
POWER = _record("float.power", pow, partial(power, general=_checked_power), 20)
HYPOT = _record("math.hypot", math.hypot, _hypot, 12)
MODULUS = _record("complex.absolute", abs, _modulus, 20)
