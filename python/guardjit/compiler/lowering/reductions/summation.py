"""The order in which NumPy adds floats, on which the bits of a sum depend.

NumPy visits the axes by stride. The innermost ones, if they are reduced, form a run that is added
pairwise; the rest is added one by one. A run that is cast or has gaps goes through a buffer, and
is cut up if it does not fit.
"""

from collections.abc import Collection, Sequence
from functools import cache
from itertools import pairwise, takewhile

import numpy as np

from guardjit.compiler import reasons
from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.types import Array, DType, Size
from guardjit.compiler.lowering.core import layout
from guardjit.compiler.lowering.core.assumptions import hint
from guardjit.compiler.lowering.core.table import unhandled

_SHORTEST_PAIRWISE = 4  # Shorter runs are added one by one, even complex ones.
_SMALLEST_BUFFER = 16  # That `np.setbufsize` accepts.
_EXACT_BITS = {"d": 53, "f": 24}


@cache
def _long_runs_stay_whole() -> bool:
    """Whether a run that needs no buffer may be longer than one."""
    half = np.getbufsize() * 3 // 2
    terms = np.zeros(2 * half)
    # Added as two halves, the ones meet before the large term can swallow each.
    terms[0], terms[half], terms[-1] = 2.0**53, 1.0, 1.0
    return bool(terms.sum() > 2.0**53)


def _is_one_stride(builder: Builder, kind: Array, run: Sequence[int]) -> bool:
    ints = builder.ints
    return all(
        ints.equal(kind.strides[outer], ints.multiply(kind.strides[inner], kind.shape[inner]))
        is True
        for outer, inner in pairwise(run)
    )


def _buffer_size(ignored: object) -> int:
    return np.getbufsize()


def longest_run(builder: Builder, count: Size) -> int:
    """The length into which NumPy cuts a run that needs no buffer, or zero if it does not."""
    if _long_runs_stay_whole() or builder.ints.at_most(count, _SMALLEST_BUFFER) is True:
        return 0
    return int(builder.hold(_buffer_size))


def _require_one_buffer(builder: Builder, count: Size) -> None:
    if builder.ints.at_most(count, _SMALLEST_BUFFER) is True:
        return
    limit = builder.hold(_buffer_size)
    fits = builder.ints.at_most(count, limit)
    outcome = builder.guard(fits)
    # A block that starts out as a single element or none is likely to be a growing one.
    if outcome is False or (outcome is None and not 1 < hint(builder, count, 0) <= limit):
        raise unhandled("a sum that NumPy makes in several buffers")
    builder.check(fits, reasons.SPECULATION)


def _is_exact(builder: Builder, kind: Array, dtype: DType, count: Size) -> bool:
    """Whether the terms are integers so small that no order of adding them rounds."""
    if kind.dtype.kind not in "biu" or dtype.char not in _EXACT_BITS:
        return False
    spare = _EXACT_BITS[dtype.char] - (1 if kind.dtype.kind == "b" else 8 * kind.dtype.itemsize)
    if spare < 20:
        return False
    fits = builder.ints.at_most(count, 2**spare)
    if spare < 32 and builder.guard(fits) is False:
        return False
    builder.check(fits, reasons.SPECULATION)
    return True


def pairwise_axes(builder: Builder, kind: Array, axes: Collection[int], dtype: DType) -> list[int]:
    """The axes of the run that is added pairwise. Declines unless the order is certain."""
    ints = builder.ints
    count = ints.product(kind.shape[axis] for axis in axes)
    if layout.repeated_axes(kind):
        raise unhandled("a sum over a broadcast")
    inward = layout.moving_axes(kind)[::-1]
    run = list(takewhile(lambda axis: axis in axes, inward))
    if _is_exact(builder, kind, dtype, count) or ints.less(count, _SHORTEST_PAIRWISE) is True:
        return run
    kept = list(takewhile(lambda axis: axis not in axes, inward[len(run) :]))
    if len(run) + len(kept) < len(inward):
        # Were these axes to have size one, the reduced axes beyond them would join the run.
        if builder.guard(ints.equal(ints.product(kind.shape[a] for a in kept), 1)) is not False:
            raise unhandled("a sum whose order depends on a size")
    is_direct = kind.dtype == dtype and _is_one_stride(builder, kind, run[::-1])
    if run and not (is_direct and _long_runs_stay_whole()):
        _require_one_buffer(builder, ints.product(kind.shape[axis] for axis in run))
    return run
