"""Asks the installed NumPy, once, about results that depend on its version or on the processor."""

import math
import os
from collections.abc import Callable
from functools import cache
from typing import Any, TypeAlias

import numpy as np
import numpy._core as _core

from guardjit.compiler.elementwise.status import ON_X86
from guardjit.compiler.elementwise.terms import part_dtype
from guardjit.compiler.ir.types import DType, Number

# For the real and the imaginary part of a complex product: which of its two products is fused into
# the sum. 1 is the first, -1 the second, and 0 neither.
Fusion: TypeAlias = tuple[int, int]
UNFUSED: Fusion = (0, 0)

CPU_FEATURES = vars(_core)["_multiarray_umath"].__cpu_features__
HAS_FMA = not ON_X86 or CPU_FEATURES.get("FMA3", False)

_SAMPLES = 4096  # Two good implementations of a function differ in some of so many results.
_POWER_SAMPLES = 256
_LENGTH = 67  # Covers the vector body of a loop and its remainder.


@cache
def tie_signs(ufunc: np.ufunc, dtype: DType) -> tuple[bool, bool]:
    """Whether the extreme of (0.0, -0.0), and that of (-0.0, 0.0), is negative."""
    zeros = np.zeros(_LENGTH, dtype)
    return bool(np.signbit(ufunc(zeros, -zeros)[0])), bool(np.signbit(ufunc(-zeros, zeros)[0]))


@cache
def clip_signs(dtype: DType, scalar_bounds: bool) -> tuple[bool, ...]:
    """Whether a zero is negative after clipping at the other zero: from below, then from above."""
    zeros = np.zeros(_LENGTH, dtype)
    zero = zeros[0] if scalar_bounds else zeros
    cases = (
        (zeros, -zero, zero + 1),
        (-zeros, zero, zero + 1),
        (zeros, zero - 1, -zero),
        (-zeros, zero - 1, zero),
    )
    return tuple(bool(np.signbit(np.clip(*case)[0])) for case in cases)


@cache
def negative_cast_varies(source: DType, target: DType) -> bool:
    """Whether a negative float casts to one unsigned integer alone, and to another in a vector."""
    if source.kind != "f" or target.kind != "u":
        return False
    negatives = np.full(_LENGTH, -2.5, source)
    with np.errstate(all="ignore"):
        return bool((negatives.astype(target) != negatives[:1].astype(target)).any())


@cache
def power_has_shortcuts(dtype: DType) -> bool:
    """Whether the loop of `power` turns scalar exponents of 0.5 and -1 into other operations."""
    return bool(np.signbit(np.power(np.full(_LENGTH, -0.0, dtype), dtype.type(0.5))).all())


@cache
def power_reports(dtype: DType, base: float, exponent: float) -> bool:
    """Whether the loop of `power` meets a floating-point condition on these operands."""
    heard: list[str] = []
    with np.errstate(all="call", call=lambda condition, _: heard.append(condition)):
        np.power(np.full(_LENGTH, base, dtype), np.full(_LENGTH, exponent, dtype))
    return bool(heard)


def _operands(ufunc: np.ufunc, dtype: DType) -> list[Any]:
    """Irregular numbers, below one and above, in enough of which any two algorithms differ."""
    numbers = np.sqrt(np.arange(1, 8 * _SAMPLES) / (2 * _SAMPLES + 0.7))
    if dtype.kind == "c":
        numbers = numbers + 1j * np.roll(numbers, _SAMPLES)
    return [np.roll(numbers, _LENGTH * place).astype(dtype) for place in range(ufunc.nin)]


@cache
def minds_direction(ufunc: np.ufunc, dtype: DType) -> bool:
    """Whether the loop gives other bits on a run that goes backwards."""
    operands = _operands(ufunc, dtype)
    with np.errstate(all="ignore"):
        backwards = ufunc(*[operand[::-1] for operand in operands])[::-1]
        return not np.array_equal(backwards, ufunc(*operands), equal_nan=True)


@cache
def minds_overlap(ufunc: np.ufunc, dtype: DType) -> bool:
    """Whether the loop gives other bits if its target lies between the elements of an operand."""
    operands = _operands(ufunc, dtype)
    with np.errstate(all="ignore"):
        usual = ufunc(*operands)
        if usual.dtype != dtype:
            return False
        table = np.stack([usual, *operands], axis=1)
        return not np.array_equal(ufunc(*table.T[1:], out=table[:, 0]), usual, equal_nan=True)


@cache
def fusion(multiply: Callable[[Any, Any], Any], kind: Number, arrays: bool) -> Fusion | None:
    """How `multiply` rounds complex products, or None if that varies along an array."""
    box = kind.box
    inexact = 1 + 2.0 ** -(np.finfo(kind.dtype).nmant // 2 + 2)  # Its square is rounded down.

    def residues(real: float, part: str) -> set[int]:
        operands = [box(complex(inexact, inexact)), box(complex(real, inexact))]
        if arrays:
            operands = [np.full(_LENGTH, operand) for operand in operands]
        return set(np.sign(np.ravel(getattr(multiply(*operands), part))).astype(int).tolist())

    reals, imaginaries = residues(inexact, "real"), residues(-inexact, "imag")
    return (reals.pop(), imaginaries.pop()) if len(reals) == len(imaginaries) == 1 else None


def square_by_first(left: Any, right: Any) -> Any:
    """`square` in the form that `fusion` takes. Only its real part tells anything."""
    return np.square(left)


def _samples(dtype: DType, seed: int) -> Any:
    """Complex numbers with irregular digits, of which the real part is the larger."""
    steps = np.arange(seed, seed + _LENGTH)
    return (np.sqrt(steps + 0.3) + 1j / np.sqrt(steps / 97 + 1)).astype(dtype)


@cache
def divides_unfused(dtype: DType) -> bool:
    """Whether complex division is Smith's method, with a reciprocal and nothing fused."""
    left, right = _samples(dtype, 2), _samples(dtype, 7)[::-1].copy()
    ratio = right.imag / right.real
    scale = 1 / (right.real + right.imag * ratio)
    found = left / right
    real, imag = (left.real + left.imag * ratio) * scale, (left.imag - left.real * ratio) * scale
    return bool((found.real == real).all() and (found.imag == imag).all())


@cache
def absolute_is_fused(dtype: DType) -> bool:
    """Whether the modulus is the larger part times the root of a fused `ratio * ratio + 1`."""
    samples = _samples(dtype, 1)
    samples.real = samples.imag * (1 + samples.real / 16)
    sums = []
    for ratio in (samples.imag / samples.real).tolist():
        top, bottom = ratio.as_integer_ratio()
        sums.append((top * top + bottom * bottom) / (bottom * bottom))
    expected = np.sqrt(np.array(sums, part_dtype(dtype))) * samples.real
    return bool((np.absolute(samples) == expected).all())


@cache
def library_is_nearly_exact() -> bool:
    """Whether the C library is one whose error bounds are known here: glibc, from 2.28 on."""
    try:
        name, version = (os.confstr("CS_GNU_LIBC_VERSION") or "").split()
        return HAS_FMA and name == "glibc" and tuple(map(int, version.split(".")[:2])) >= (2, 28)
    except (ValueError, OSError):
        return False


def irregular(count: int) -> Any:
    """Doubles between zero and one whose last digits follow no pattern."""
    return np.sqrt(np.arange(1, count + 1) / (count + 1))


@cache
def single_hypot_is_nearest() -> bool:
    """Whether `hypot` of two floats is worked out in doubles, and rounded once more."""
    fractions = irregular(_SAMPLES)
    x, y = (side.astype(np.float32).astype(float) for side in (fractions, 3 * fractions[::-1]))
    found = np.hypot(x.astype(np.float32), y.astype(np.float32))
    is_nearest = (found == np.sqrt(x * x + y * y).astype(np.float32)).all()
    return library_is_nearly_exact() and bool(is_nearest)


@cache
def power_error(exponent: float) -> float:
    """The largest error seen in the C library's `pow`, in last digits, for 0.5 or a whole power."""
    worst = 0.0
    for base in (1 + irregular(_POWER_SAMPLES)).tolist():
        # In fixed point, with 64 bits below the last digit of the base.
        fixed, found = int(math.ldexp(base, 116)), math.pow(base, exponent)
        if exponent == 0.5:
            exact = math.isqrt(fixed << 116)
        else:
            exact = fixed ** int(exponent) >> 116 * (int(exponent) - 1)
        error = abs(int(math.ldexp(found, 116)) - exact)
        worst = max(worst, error / math.ldexp(math.ulp(found), 116))
    return worst


@cache
def calls_library(name: str, symbol: str) -> bool:
    """Whether a ufunc on doubles gives the results of a function of the C library."""
    ufunc = getattr(np, name)
    fractions = irregular(_SAMPLES)
    first = fractions if symbol in ("asin", "acos", "atanh") else 1 + 7 * fractions**3
    operands = [first, 3 * fractions[::-1]][: ufunc.nin]
    expected = map(getattr(math, symbol), *[operand.tolist() for operand in operands])
    return bool(ufunc(*operands).tolist() == list(expected))
