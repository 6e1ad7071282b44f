"""Finds the ufunc calls that may take NumPy's scalar paths, which round unlike its SIMD code.

It takes one for a run that goes backwards, for a target that lies among an operand's elements, and
for some runs of one element. Its iterator and buffers have a say too, so these stay calls.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from guardjit.compiler.elementwise import probes
from guardjit.compiler.ir import ops
from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.building.examples import address_of, elements_of
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.types import DType
from guardjit.compiler.lowering.core.assumptions import hint
from guardjit.compiler.lowering.core.options import is_array
from guardjit.compiler.lowering.core.table import Tree


def may_apply(
    builder: Builder,
    ufunc: np.ufunc,
    inputs: Sequence[Tree],
    loop: Sequence[DType],
    out: Value | None = None,
) -> bool:
    dtype, read = loop[0], [item for item in inputs if is_array(item)]
    arrays = [*read, out] if out else read
    if not arrays or dtype.kind not in "fc" or any(d != dtype for d in loop[:-1]):
        return False
    if any(_goes_backwards(builder, array) for array in arrays):
        if probes.minds_direction(ufunc, dtype):
            return True
    is_single = all(size == 1 for array in arrays for size in array.array.shape)
    if is_single and (out or dtype.kind == "c") and probes.minds_overlap(ufunc, dtype):
        return True
    if is_single and dtype.kind == "c":
        return False
    if is_single and ufunc is np.power and is_array(inputs[1]):
        # The loop has shortcuts for an exponent whose step is zero. Releases differ in when it is.
        return probes.power_has_shortcuts(dtype) or probes.minds_overlap(ufunc, dtype)
    others = [array for array in read if out and array is not out and _may_share(array, out)]
    if not (out and others and probes.minds_overlap(ufunc, dtype)):
        return False
    return any(_lies_among(builder, out, array) for array in others)


def _goes_backwards(builder: Builder, array: Value) -> bool:
    """The sign of a stride is fixed when an array is adopted, so a hint tells it."""
    return any(
        least < 0 and hint(builder, stride, least) < 0
        for stride in array.array.strides
        for least in builder.ints.bounds(stride)[:1]
    )


def _may_share(first: Value, second: Value) -> bool:
    roots = ops.root(first), ops.root(second)
    return roots[0] is roots[1] or all(not root.op.is_new for root in roots)


def _lies_among(builder: Builder, out: Value, operand: Value) -> bool:
    """Whether the two span common addresses in this call, other than by being the same elements."""
    ours, theirs = hint(builder, out), hint(builder, operand)
    if ours is None or theirs is None or 0 in (*ours.shape, *theirs.shape):
        return False
    (start, stop), (other_start, other_stop) = _extent(ours), _extent(theirs)
    is_same = (address_of(ours), ours.strides) == (address_of(theirs), theirs.strides)
    return start < other_stop and other_start < stop and not is_same


def _extent(example: Any) -> tuple[int, int]:
    """The addresses at which the memory of an array with elements starts and stops."""
    spans = [(size - 1) * step for size, step in zip(example.shape, example.strides, strict=True)]
    lowest = address_of(example) + sum(span for span in spans if span < 0)
    return lowest, lowest + sum(map(abs, spans)) + elements_of(example).itemsize
