"""Formulas for the dtypes that are stored in one form and computed in another.

A register holds the stored bits of such an element, as an integer. `float16` is computed in
`float32` and rounded after each operation, the other byte order in the native one, and dates and
durations in `int64`, whose lowest value is "not a time".
"""

import math
import operator
from collections.abc import Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from guardjit.compiler.elementwise import casts, probes, reals
from guardjit.compiler.elementwise.status import ON_X86, UNDERFLOW, raise_if, silently
from guardjit.compiler.elementwise.terms import (
    FLOAT32,
    FLOAT64,
    INT64,
    NEAREST,
    STRICT,
    Formula,
    Term,
    emitter,
    integer_dtype,
)
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.op import Elementwise
from guardjit.compiler.ir.types import DType, is_native
from guardjit.compiler.llvm.lanes import Lane, Lanes

HALF = np.dtype(np.float16)
NOT_A_TIME = -(2**63)

_LEAST_NORMAL_HALF = 2.0**-14
_BEYOND_SINGLE = 2**29 - 1  # The bits of a double's fraction that a single has no room for.
_HAS_HALF_CONVERSIONS = not ON_X86 or probes.CPU_FEATURES.get("F16C", False)
# LLVM aborts on a constrained conversion to half precision that does not fit one register.
_MOST_NARROWED = 8

# Each unit of time as a multiple of the next. Years and months have no fixed length.
_STEPS = {"W": 7, "D": 24, "h": 60, "m": 60, "s": 1000, "ms": 1000, "us": 1000, "ns": 1}


def is_time(dtype: DType) -> bool:
    return dtype.kind in "mM"


def computed_dtype(dtype: DType) -> DType | None:
    """The dtype in which machine code works on such elements, if it can."""
    if dtype.char == "e":
        return FLOAT32 if dtype.isnative and _HAS_HALF_CONVERSIONS else None
    if is_time(dtype):
        return INT64 if dtype.isnative and np.datetime_data(dtype)[0] != "generic" else None
    if dtype.kind in "iuf" and not dtype.isnative:
        dtype = np.dtype(dtype.char)
    return dtype if is_native(dtype) else None


def _nanoseconds(dtype: DType) -> int | None:
    unit, length = np.datetime_data(dtype)
    if unit not in _STEPS:
        return None
    for step in list(_STEPS.values())[list(_STEPS).index(unit) :]:
        length *= step
    return length


class Ratio(NamedTuple):
    """In lowest terms. `fractions` takes long to import."""

    numerator: int
    denominator: int


def unit_ratio(source: DType, target: DType) -> Ratio | None:
    """How many of the target's unit of time make one of the source's, if that is fixed."""
    if source == target:
        return Ratio(1, 1)
    lengths = _nanoseconds(source), _nanoseconds(target)
    if lengths[0] is None or lengths[1] is None:
        return None
    common = math.gcd(lengths[0], lengths[1])
    ratio = Ratio(lengths[0] // common, lengths[1] // common)
    return ratio if max(ratio) < 2**56 else None


def can_cast(source: DType, target: DType) -> bool:
    """Whether `cast` gives NumPy's result for these."""
    if computed_dtype(source) is None or computed_dtype(target) is None:
        return False
    if is_time(source) and is_time(target):
        return source.kind == target.kind and unit_ratio(source, target) is not None
    if is_time(source) or is_time(target):
        return INT64 in (source, target)
    return (source != HALF or target.kind == "f") and (target != HALF or source.kind != "c")


def _between_floats(term: Term, name: str, source: str, target: str) -> str:
    lanes, suffixes = term.lanes, {"half": "f16", "float": "f32"}
    given, wanted, width = lanes.vector(source), lanes.vector(target), lanes.width
    if not lanes.flags_matter:
        return lanes.writer.let(f"{name} {given} {term.text} to {wanted}")
    if name == "fptrunc" and width > _MOST_NARROWED:
        narrower, halves = Lanes(lanes.writer, width // 2), []
        for start in (0, width // 2):
            text = lanes.shuffle(given, term.text, "poison", [*range(start, start + width // 2)])
            piece = Term(narrower, Lane(term.dtype, (text,)))
            halves.append(_between_floats(piece, name, source, target))
        return lanes.shuffle(narrower.vector(target), halves[0], halves[1], [*range(width)])
    count = f"v{width}" if width > 1 else ""
    types = f"{count}{suffixes[target]}.{count}{suffixes[source]}"
    modes = (NEAREST, STRICT) if name == "fptrunc" else (STRICT,)
    full = f"llvm.experimental.constrained.{name}.{types}"
    return lanes.writer.call(wanted, full, (given, term.text), *modes)


def _from_half(term: Term) -> Term:
    half = term.let(f"bitcast {term.type} {term.text} to {term.lanes.vector('half')}")
    return term.named(_between_floats(half, "fpext", "half", "float"), FLOAT32)


def _to_half(term: Term) -> Term:
    if term.dtype == FLOAT64:
        # Rounding to odd on the way keeps the second rounding from seeing a false tie.
        bits = term.bits()
        odd = (bits | ((bits & _BEYOND_SINGLE) + _BEYOND_SINGLE)) & ~_BEYOND_SINGLE
        term = odd.view(FLOAT64)
    single, lanes = casts.cast(term, FLOAT32), term.lanes
    if ON_X86 and lanes.flags_matter:
        # NumPy finds a number tiny before rounding it, and the processor afterwards.
        limit = int(np.float32(_LEAST_NORMAL_HALF).view(np.uint32))
        raise_if((single.bits("u") & 0x7FFFF000).equals(limit - 0x1000), UNDERFLOW)
    half = _between_floats(single, "fptrunc", "float", "half")
    return term.let(f"bitcast {lanes.vector('half')} {half} to {lanes.type(HALF)}", HALF)


def _swapped(term: Term, dtype: DType) -> Term:
    return term.view(integer_dtype("u", dtype)).intrinsic("bswap").view(dtype)


def _decoded(term: Term) -> Term:
    if term.dtype == HALF:
        return _from_half(term)
    if is_time(term.dtype):
        return term.view(INT64)
    return term if term.dtype.isnative else _swapped(term, np.dtype(term.dtype.char))


def _rescaled(count: Term, ratio: Ratio) -> Term:
    scaled = count * ratio.numerator
    if ratio.denominator > 1:
        scaled = (count < 0).select(scaled - (ratio.denominator - 1), scaled)
        scaled = scaled.binary("sdiv", ratio.denominator)
    return _is_missing(count).select(count, scaled)


def cast(term: Term, dtype: DType) -> Term:
    """A conversion between any two dtypes that are native, or that `can_cast` allows."""
    if term.dtype == dtype:
        return term
    number = _decoded(term)
    if is_time(dtype):
        ratio = unit_ratio(term.dtype, dtype) if is_time(term.dtype) else None
        return (number if ratio is None else _rescaled(number, ratio)).view(dtype)
    if dtype == HALF:
        return _to_half(number)
    if dtype.isnative:
        return casts.cast(number, dtype)
    return _swapped(casts.cast(number, np.dtype(dtype.char)), dtype)


# Ufuncs.


def _is_missing(count: Term) -> Term:
    return count.equals(NOT_A_TIME)


def _either_missing(left: Term, right: Term) -> Term:
    return _is_missing(left) | _is_missing(right)


def _on_times(function: Any, left: Term, right: Term) -> Term:
    return _either_missing(left, right).select(left.like(NOT_A_TIME), function(left, right))


def _compare_times(function: Any, left: Term, right: Term) -> Term:
    holds: Term = function(left, right)
    return holds & ~_either_missing(left, right)


def _divide_times(left: Term, right: Term) -> Term:
    missing = _either_missing(left, right)
    divisor = missing.select(right.like(1), right)  # It raises no flag for a missing time.
    quotient = casts.cast(left, FLOAT64) / casts.cast(divisor, FLOAT64)
    return missing.select(quotient.like(np.nan), quotient)


_ORDERS = {
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "equal": Term.equals,
}
# For operands that are all times of one unit. Negating "not a time" wraps round to itself.
_TIME_FORMULAS: dict[str, Formula] = {
    **{name: partial(_compare_times, function) for name, function in _ORDERS.items()},
    "not_equal": lambda x, y: x.differs(y) | _is_missing(x),
    "add": partial(_on_times, operator.add),
    "subtract": partial(_on_times, operator.sub),
    "maximum": partial(_on_times, lambda x, y: (x > y).select(x, y)),
    "minimum": partial(_on_times, lambda x, y: (x < y).select(x, y)),
    "divide": _divide_times,
    "negative": operator.neg,
    "absolute": abs,
    "isnat": _is_missing,
}
_ROUNDED = frozenset("add subtract multiply divide sqrt square reciprocal".split())
_HALF_UFUNCS = _ROUNDED.union(
    _ORDERS, "not_equal negative absolute isnan isinf isfinite floor ceil rint trunc".split()
)
HALF_FORMULAS = {name: reals.FORMULAS[name] for name in _HALF_UFUNCS & reals.FORMULAS.keys()}


def has_own_formulas(dtype: DType) -> bool:
    """Whether ufuncs on such elements go through `apply`."""
    return dtype == HALF or is_time(dtype)


def has_formula(name: str, dtypes: Sequence[DType]) -> bool:
    """Whether the ufunc's loop for these input and output dtypes has machine code here."""
    if any(computed_dtype(dtype) is None for dtype in dtypes):
        return False
    if all(map(is_time, dtypes[:-1])):
        return name in _TIME_FORMULAS
    return name in HALF_FORMULAS and all(dtype == HALF for dtype in dtypes[:-1])


def apply(name: str, dtype: DType, *operands: Term) -> Term:
    formulas = HALF_FORMULAS if operands[0].dtype == HALF else _TIME_FORMULAS
    return cast(formulas[name](*map(_decoded, operands)), dtype)


def may_raise(name: str, dtype: DType) -> bool:
    return name in _ROUNDED if dtype == HALF else name == "divide"


@cache
def refuses_time_overflow() -> bool:
    """Whether the installed NumPy raises for a time that is out of range, instead of wrapping."""
    late = np.array([2**62 + 1]).astype("m8[s]")
    for overflow in (lambda: late + late, lambda: late.astype("m8[ms]")):
        try:
            overflow()
        except OverflowError:
            return True
    return False


def _exceeds(node: Value, time: Any, limit: int) -> Any:
    return np.abs(np.asarray(time).astype(INT64)) > limit


def _narrow(term: Term) -> Term:
    def risks() -> list[Term]:
        return [(abs(term) < _LEAST_NORMAL_HALF) & term.truth()]

    return silently(term.lanes, HALF, risks, lambda: _to_half(term))


def _word(node: Value, string: Any, place: int) -> np.uint64:
    stored = np.array(string, node.args[0].dtype).tobytes()
    return np.uint64(int.from_bytes(stored[8 * place : 8 * place + 8], "little"))


def _emit_word(string: Term, place: Term) -> Term:
    shifted = string.let(f"lshr {string.type} {string.text}, {64 * place.constant}")
    return shifted.convert("trunc" if string.dtype.itemsize > 8 else "zext", np.dtype(np.uint64))


# Whether a time's count is further from zero than a limit. "Not a time" is not.
EXCEEDS = Elementwise(
    "time.exceeds", _exceeds, lambda node: emitter(lambda time, limit: abs(_decoded(time)) > limit)
)
# A Python float going into half precision reports overflow, but not underflow.
NARROW = Elementwise(
    "float.to_float16",
    lambda node, number: np.float16(number),
    lambda node: emitter(_narrow),
    flags=lambda node: True,
)
# Eight of the stored bytes of one fixed-width string, at a constant place.
WORD = Elementwise("string.word", _word, lambda node: emitter(_emit_word))
