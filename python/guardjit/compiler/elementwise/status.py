"""The processor's floating-point flags: raising them on purpose, and keeping them as they are."""

import os
import sys
from collections.abc import Callable
from functools import reduce
from operator import or_

from guardjit.compiler.elementwise.terms import FLOAT64, Term, rarely
from guardjit.compiler.ir.types import DType
from guardjit.compiler.llvm.lanes import Lanes

ON_X86 = os.uname().machine == "x86_64"

# Divisions that raise each flag.
DIVIDE = (1.0, 0.0)
INVALID = (0.0, 0.0)
OVERFLOW = (sys.float_info.max, 0.5)
UNDERFLOW = (sys.float_info.min, 3.0)

_ENVIRONMENT_BYTES = 64  # Room for any platform's `fenv_t`.


def raise_if(mask: Term, flag: tuple[float, float]) -> None:
    lanes = mask.lanes
    if lanes.flags_matter:
        with lanes.writer.when(mask.any(), rare=True):
            single = Lanes(lanes.writer, 1)
            Term(single, single.constant(FLOAT64, flag[0])) / flag[1]


def shielded(lanes: Lanes, compute: Callable[[], Term]) -> Term:
    """Compute, then put the flags back as they were."""
    if not lanes.flags_matter:
        return compute()
    writer = lanes.writer
    saved = ("ptr", writer.stack(4 if ON_X86 else _ENVIRONMENT_BYTES))
    if ON_X86:
        writer.call("void", "llvm.x86.sse.stmxcsr", saved)
        result = compute()
        writer.call("void", "llvm.x86.sse.ldmxcsr", saved)
    else:
        writer.call("i32", "fegetenv", saved)
        result = compute()
        writer.call("i32", "fesetenv", saved)
    return result


def silently(
    lanes: Lanes, dtype: DType, risks: Callable[[], list[Term]], compute: Callable[[], Term]
) -> Term:
    """Compute without raising a flag, given masks outside which the computation raises none."""
    masks = risks() if lanes.flags_matter else []
    if not masks:
        return compute()
    return rarely(reduce(or_, masks), dtype, lambda: shielded(lanes, compute), compute)


def _doubled_bits(term: Term, number: float) -> int:
    bits = term.dtype.type(number).view(f"u{term.dtype.itemsize}")
    return 2 * int(bits)


def beyond(term: Term, least: float, most: float) -> list[Term]:
    """A mask for NaNs and magnitudes outside `[least, most]`, or none if a constant is inside.

    It tests the bits, which raises nothing and keeps the floating-point units free.
    """
    if term.constant is not None and least <= abs(float(term.constant)) <= most:
        return []
    low, high = _doubled_bits(term, least), _doubled_bits(term, most)
    unsigned = term.bits("u") << 1
    return [(unsigned - low if low else unsigned) > high - low]
