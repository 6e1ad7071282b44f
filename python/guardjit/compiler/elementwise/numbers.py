"""Operations on single numbers that differ from the ufuncs of the same name.

Python's floats never report a floating-point condition, so their operations leave the flags of
overflow, invalid operations and division by zero alone. NumPy's scalars report integer overflow.
"""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from guardjit.compiler.elementwise import complexes, integral, libm, probes, reals, status, terms
from guardjit.compiler.elementwise.casts import cast
from guardjit.compiler.elementwise.status import beyond, shielded, silently
from guardjit.compiler.elementwise.terms import BIT, FLOAT32, FLOAT64, INT64, Formula, Term, emitter
from guardjit.compiler.elementwise.ufuncs import boxed, typed
from guardjit.compiler.ir.effects import May
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.op import Elementwise, Failed
from guardjit.compiler.ir.types import Number

_ROOT_OF_LARGEST = 2.0**510
_BELOW_LAST_DIGIT = 2.0**969  # Adding this to the largest float changes nothing.


def _python(name: str, meaning: Callable[..., Any], formula: Formula, **traits: Any) -> Elementwise:
    emit = emitter(formula)
    return Elementwise(name, lambda node, *args: meaning(*args), lambda node: emit, **traits)


def _silent(formula: Formula, risks: Callable[..., list[Term]]) -> Formula:
    def silent(*operands: Term) -> Term:
        lanes, dtype = operands[0].lanes, operands[0].dtype
        return silently(lanes, dtype, lambda: risks(*operands), lambda: formula(*operands))

    return silent


def _or_zero(divide: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """A check comes before each division, so what it gives for a zero divisor is never used."""
    return lambda left, right: divide(left, right) if right else right


# Python's floats and complex numbers.


def _parts(term: Term) -> list[Term]:
    return [term.real, term.imag] if term.dtype.kind == "c" else [term]


def _sum_risks(left: Term, right: Term) -> list[Term]:
    tested = left if left.constant is not None else right
    return [mask for part in _parts(tested) for mask in beyond(part, 0, _BELOW_LAST_DIGIT)]


def _product_risks(left: Term, right: Term) -> list[Term]:
    factors = {part.text: part for part in _parts(left) + _parts(right)}.values()
    constants = [part.constant for part in factors if part.constant is not None]
    if left.dtype.kind == "f" and any(0 < abs(number) <= 1 for number in constants):
        return []
    return [mask for part in factors for mask in beyond(part, 0, _ROOT_OF_LARGEST)]


def _quotient_risks(left: Term, right: Term) -> list[Term]:
    if right.constant is not None and 1 <= abs(right.constant) < math.inf:
        return []
    return _division_risks(left, right)


def _division_risks(left: Term, right: Term) -> list[Term]:
    return beyond(left, 0, _ROOT_OF_LARGEST) + beyond(right, 1 / _ROOT_OF_LARGEST, math.inf)


def _complex_divide(left: Term, right: Term) -> Term:
    def compute() -> Term:
        real, imag, denominator = complexes.smith(left, right, abs(right.real) >= abs(right.imag))
        return (real / denominator).with_imag(imag / denominator)

    return shielded(left.lanes, compute)


def _float_op(name: str, meaning: Callable[..., Any], risks: Any, cost: int = 1) -> Elementwise:
    return _python(f"float.{name}", meaning, _silent(reals.FORMULAS[name], risks), cost=cost)


FLOAT_ARITHMETIC = {
    operator.add: _float_op("add", operator.add, _sum_risks),
    operator.sub: _float_op("subtract", operator.sub, _sum_risks),
    operator.mul: _float_op("multiply", operator.mul, _product_risks),
    operator.truediv: _float_op("divide", _or_zero(operator.truediv), _quotient_risks, 4),
    operator.floordiv: _float_op("floor_divide", _or_zero(operator.floordiv), _division_risks, 12),
    operator.mod: _float_op("remainder", _or_zero(operator.mod), _division_risks, 12),
}


def _tagged_op(name: str, meaning: Callable[..., Any], risks: Any, cost: int = 1) -> Elementwise:
    """The third operand says whether the rules are those of `np.float64`, or of Python's float."""

    def evaluate(left: float, right: float, is_numpy: bool) -> float:
        if is_numpy:
            return float(meaning(np.float64(left), right))
        return float((_or_zero(meaning) if meaning is operator.truediv else meaning)(left, right))

    def formula(left: Term, right: Term, is_numpy: Term) -> Term:
        def masks(*pair: Term) -> list[Term]:
            return [mask & ~is_numpy for mask in risks(*pair)]

        return _silent(reals.FORMULAS[name], masks)(left, right)

    return _python(f"tagged.{name}", evaluate, formula, flags=lambda node: True, cost=cost)


TAGGED_ARITHMETIC = {
    operator.add: _tagged_op("add", operator.add, _sum_risks),
    operator.sub: _tagged_op("subtract", operator.sub, _sum_risks),
    operator.mul: _tagged_op("multiply", operator.mul, _product_risks),
    operator.truediv: _tagged_op("divide", operator.truediv, _quotient_risks, 4),
}
# Products and quotients are right only if they are not NaN in both parts.
COMPLEX_ARITHMETIC = {
    operator.add: _python("complex.add", operator.add, _silent(complexes.add, _sum_risks)),
    operator.sub: _python(
        "complex.subtract", operator.sub, _silent(complexes.subtract, _sum_risks)
    ),
    operator.mul: _python(
        "complex.multiply", operator.mul, _silent(complexes.multiply, _product_risks), cost=4
    ),
    operator.truediv: _python(
        "complex.divide", _or_zero(operator.truediv), _complex_divide, cost=16
    ),
}


def _truncate(number: float) -> int:
    if not abs(number) < 2.0**63:
        raise Failed
    return int(number)


def _emit_truncate(term: Term) -> Term:
    term.lanes.exit_if(abs(term).compare("uge", 2.0**63).text)
    return cast(term, INT64)


def _narrow(term: Term) -> Term:
    def risks() -> list[Term]:
        return [(abs(term) < float(np.finfo(FLOAT32).tiny)) & term.truth()]

    return silently(term.lanes, FLOAT32, risks, lambda: cast(term, FLOAT32))


TRUNCATE = _python("float.to_int", _truncate, _emit_truncate, may=May.RAISE)
# A Python float going into NumPy's single precision reports overflow, but not underflow.
NARROW = _python("float.to_float32", np.float32, _narrow, flags=lambda node: True)


# Python's integers.


def _with_overflow(name: str, left: Term, right: Term) -> tuple[Term, Term]:
    writer, pair = left.lanes.writer, f"{{{left.type}, i1}}"
    intrinsic = f"llvm.{'s' if left.dtype.kind == 'i' else 'u'}{name}.with.overflow.{left.type}"
    both = writer.call(pair, intrinsic, left.argument, right.argument)
    return left.let(f"extractvalue {pair} {both}, 0"), left.let(
        f"extractvalue {pair} {both}, 1", BIT
    )


def _power(base: int, exponent: int) -> int:
    if exponent < 0 or (abs(base) > 1 and exponent > 63):
        raise Failed
    result: int = base**exponent
    if not -(2**63) <= result < 2**63:
        raise Failed
    return result


def _emit_power(base: Term, exponent: Term) -> Term:
    def step(result: Term, factor: Term, rest: Term) -> list[Term]:
        product, too_large = _with_overflow("mul", result, (rest & 1).truth().select(factor, 1))
        square, unusable = _with_overflow("mul", factor, factor)
        base.lanes.exit_if((too_large | (unusable & (rest > 1))).text)
        return [product, square, rest >> 1]

    base.lanes.exit_if((exponent < 0).text)
    state = [base.like(1), base, exponent]
    return terms.repeat(state, lambda result, factor, rest: rest.truth(), step)[0]


def _rounding_error(term: Term) -> Term:
    high, low = cast(term & -(2**32), FLOAT64), cast(term & (2**32 - 1), FLOAT64)
    return high - cast(term, FLOAT64) + low


def _bit_length(term: Term) -> Term:
    return 64 - abs(term).intrinsic("ctlz", more=[("i1", "false")])


def _divide_integers(left: Term, right: Term) -> Term:
    if right.constant is None and left.lanes.flags_matter:
        right = terms.branchless(lambda divisor: divisor.truth().select(divisor, 1), right)
    return reals.FORMULAS["divide"](left, right)


def _natural_remainder(left: Term, right: Term) -> Term:
    return left.binary("urem", right if right.constant else right.intrinsic("umax", 1))


def _cyclic_remainder(left: Term, right: Term) -> Term:
    is_far = left.bits("u") >= right.intrinsic("smax", 0).bits("u")
    general = partial(integral.remainder, left, right, report=False)
    return terms.rarely(is_far, left.dtype, general, lambda: left)


FLOOR_DIVIDE = _python(
    "int.floor_divide",
    _or_zero(operator.floordiv),
    partial(integral.floor_divide, report=False),
    cost=12,
)
REMAINDER = _python(
    "int.remainder", _or_zero(operator.mod), partial(integral.remainder, report=False), cost=12
)
# For operands that are known not to be negative.
NATURAL_REMAINDER = _python(
    "int.natural_remainder", _or_zero(operator.mod), _natural_remainder, cost=10
)
# For a dividend that is nearly always its own remainder, as in `(i + 1) % n`.
CYCLIC_REMAINDER = _python(
    "int.cyclic_remainder", _or_zero(operator.mod), _cyclic_remainder, cost=10
)
POWER = _python("int.power", _power, _emit_power, cost=12, may=May.EXIT)
# Of two ints as floats. It can meet no condition unless the divisor is zero.
INT_DIVIDE = _python("int.divide", _or_zero(operator.truediv), _divide_integers, cost=4)
BIT_LENGTH = _python("int.bit_length", int.bit_length, _bit_length)
ROUNDING_ERROR = _python("int.rounding_error", lambda n: float(n - int(float(n))), _rounding_error)


# NumPy's scalars.


def _numpy(
    name: str, meaning: Callable[..., Any], lower: Callable[[Value], Formula], **traits: Any
) -> Elementwise:
    def evaluate(node: Value, *operands: Any) -> Any:
        return boxed(node, meaning(*typed(node, operands)))

    return Elementwise(name, evaluate, lambda node: emitter(lower(node)), **traits)


def _noisy(name: str, meaning: Callable[..., Any], formula: Formula, cost: int = 1) -> Elementwise:
    return _numpy(
        f"scalar.{name}", meaning, lambda node: formula, flags=lambda node: True, cost=cost
    )


def _wrapping(name: str, left: Term, right: Term) -> Term:
    if not left.lanes.flags_matter:
        return left.binary(name, right)
    result, overflow = _with_overflow(name, left, right)
    status.raise_if(overflow, status.OVERFLOW)
    return result


def _wrapping_absolute(term: Term) -> Term:
    result = abs(term)
    status.raise_if(result < 0, status.OVERFLOW)
    return result


def _modulus(term: Term) -> Term:
    """NumPy reports nothing here, not even underflow."""
    info = np.finfo(term.dtype)

    def risks() -> list[Term]:
        least, most = float(info.tiny), float(info.max) / 2
        return [m & part.truth() for part in _parts(term) for m in beyond(part, least, most)]

    return silently(term.lanes, info.dtype, risks, lambda: terms.libm("hypot", *_parts(term)))


def scalar_fusion(kind: Number) -> probes.Fusion:
    return probes.fusion(operator.mul, kind, False) or probes.UNFUSED


WRAPPING = {
    operator.add: _noisy("add", operator.add, partial(_wrapping, "add")),
    operator.sub: _noisy("subtract", operator.sub, partial(_wrapping, "sub")),
    operator.mul: _noisy("multiply", operator.mul, partial(_wrapping, "mul")),
    operator.neg: _noisy("negative", operator.neg, lambda x: _wrapping("sub", x.like(0), x)),
    operator.abs: _noisy("absolute", operator.abs, _wrapping_absolute),
}
SCALAR_POWER = _noisy("power", operator.pow, libm.power, 20)
SCALAR_MODULUS = _numpy("scalar.modulus", abs, lambda node: _modulus, cost=20)
SCALAR_PRODUCT = _numpy(
    "scalar.complex_multiply",
    operator.mul,
    lambda node: partial(complexes.multiply, fusion=scalar_fusion(Number(node.dtype))),
    flags=lambda node: True,
    cost=4,
)


# Numbers of either family.


def _pick(beats: Formula, best: Term, other: Term) -> Term:
    def pick(best: Term, other: Term) -> Term:
        return beats(other, best).select(other, best)

    if best.dtype.kind != "f" or not best.lanes.flags_matter:
        return pick(best, other)
    if not status.ON_X86:
        return terms.branchless(pick, best, other)

    def by_one_instruction() -> Term:  # It reports a NaN as invalid, so none may reach it.
        pair = (other, best) if beats is operator.lt else (best, other)
        return pair[0].compare("olt", pair[1], signalling=True).select(other, best)

    return terms.rarely(best.compare("uno", other), best.dtype, lambda: best, by_one_instruction)


def _join(real: Any, imag: Any) -> Any:
    return np.array([real, imag]).view(real.dtype.char.upper())[0]


MIN = _python("min", min, partial(_pick, operator.lt))
MAX = _python("max", max, partial(_pick, operator.gt))
REAL = _numpy("real", np.real, lambda node: lambda z: z.real, cost=0)
IMAG = _numpy("imag", np.imag, lambda node: lambda z: z.imag, cost=0)
JOIN = _numpy("complex", _join, lambda node: Term.with_imag, cost=0)
