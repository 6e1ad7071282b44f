"""Conversions between dtypes, with the results and flags of NumPy's casts."""

import numpy as np

from guardjit.compiler.elementwise.status import INVALID, ON_X86, raise_if
from guardjit.compiler.elementwise.terms import (
    FLOAT64,
    IGNORE,
    INT32,
    INT64,
    NEAREST,
    STRICT,
    UINT64,
    Term,
    part_dtype,
)
from guardjit.compiler.ir.types import DType


def _convert(term: Term, name: str, dtype: DType, *more: tuple[str, str]) -> Term:
    """`more` is what the constrained form takes: any rounding mode, then what to do about flags."""
    lanes = term.lanes
    if not lanes.flags_matter:
        return term.convert(name, dtype)
    name = f"llvm.experimental.constrained.{name}.{lanes.suffix(dtype)}.{lanes.suffix(term.dtype)}"
    text = lanes.writer.call(lanes.type(dtype), name, term.argument, *more)
    return term.named(text, dtype)


def _saturated(term: Term, dtype: DType) -> Term:
    """ARM64's conversion of one number, which stops at the limits of 32 or 64 bits."""
    name = "fptoui" if dtype.kind == "u" else "fptosi"
    register = np.dtype(f"{dtype.kind}{max(dtype.itemsize, 4)}")
    if term.lanes.width == 1 or term.dtype.itemsize <= register.itemsize:
        return _convert(term, name, register, STRICT).resize(dtype)
    # No vector instruction narrows as it converts, and LLVM would let the result wrap.
    wide, limits = _convert(term, "fptosi", INT64, STRICT), np.iinfo(register)
    below, above = wide < limits.min, wide > limits.max
    raise_if(below | above, INVALID)
    return below.select(limits.min, above.select(limits.max, wide)).resize(dtype)


def _float_to_integer(term: Term, dtype: DType) -> Term:
    """Out of range, C leaves the result to the instruction, so use the one that NumPy's C does.

    The plain instruction lets LLVM assume the range. But a cast that may be out of range raises a
    flag, so its plan reads the flags, and the conversion is constrained.
    """
    if not ON_X86:
        return _saturated(term, dtype)
    if dtype.itemsize < 4 or dtype == INT32:
        return _convert(term, "fptosi", INT32, STRICT).resize(dtype)
    if dtype != UINT64:
        return _convert(term, "fptosi", INT64, STRICT).resize(dtype)
    large = term >= 2.0**63
    reduced = _convert(term - large.select(2.0**63, term.like(0)), "fptosi", INT64, STRICT)
    return (reduced ^ (large.resize(INT64) << 63)).view(dtype)


def _integer_to_float(term: Term, dtype: DType) -> Term:
    if term.dtype.itemsize < 4:
        term = term.resize(INT32)
    is_avx2 = ON_X86 and term.lanes.width > 1 and not term.lanes.target.has_masks
    if term.dtype.itemsize == 8 and dtype == FLOAT64 and is_avx2:
        # AVX2 has no such instruction. Each half is planted in a double; only the sum rounds.
        unsigned, bias = term.view(UINT64), 2**63 if term.dtype == INT64 else 0
        high = ((unsigned >> 32) ^ (0x4530000000000000 | bias >> 32)).view(dtype)
        low = ((unsigned & 0xFFFFFFFF) | 0x4330000000000000).view(dtype)
        return high - (2.0**84 + bias + 2.0**52) + low
    return _convert(term, "sitofp" if term.dtype.kind == "i" else "uitofp", dtype, NEAREST, IGNORE)


def _float_to_float(term: Term, dtype: DType) -> Term:
    if dtype.itemsize > term.dtype.itemsize:
        return _convert(term, "fpext", dtype, STRICT)
    return _convert(term, "fptrunc", dtype, NEAREST, STRICT)


def cast(term: Term, dtype: DType) -> Term:
    source, target = term.dtype.kind, dtype.kind
    if term.dtype == dtype:
        return term
    if target == "b":
        return term.truth()
    if target == "c" and source == "c":
        return cast(term.real, part_dtype(dtype)).with_imag(cast(term.imag, part_dtype(dtype)))
    if target == "c":
        return cast(term, part_dtype(dtype)).with_imag(0)
    if source == "c":
        return cast(term.real, dtype)
    if source == "f":
        return _float_to_float(term, dtype) if target == "f" else _float_to_integer(term, dtype)
    if target != "f":
        return term.resize(dtype)
    return term.select(term.like(1, dtype), 0) if source == "b" else _integer_to_float(term, dtype)
