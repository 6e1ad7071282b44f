"""Differences between neighbouring elements."""

import operator

import numpy as np

from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.types import FLOAT, INT
from guardjit.compiler.lowering import scalars
from guardjit.compiler.lowering.core import axes, maps, operands, options, ufuncs
from guardjit.compiler.lowering.core.assumptions import require
from guardjit.compiler.lowering.core.table import Tree, handles, unhandled

_MOST_DIFFERENCES = 4


@handles("diff")
def differences(builder: Builder, a: Tree, n: Tree = 1, axis: Tree = -1) -> Value:
    array, times, ints = operands.array(builder, a), options.fixed_integer(builder, n), builder.ints
    if not 0 < times <= _MOST_DIFFERENCES:
        raise unhandled("differences of this order")
    along = options.axis(builder, axis, array.array.ndim)
    ufunc = np.not_equal if array.dtype.kind == "b" else np.subtract
    for _ in range(times):
        length = ints.maximum(ints.subtract(array.array.shape[along], 1), 0)
        array = ufuncs.apply(
            builder,
            ufunc,
            *[axes.section(builder, array, along, start, length) for start in (1, 0)],
        )
    return array


def _slopes(builder: Builder, array: Value, axis: int, spacing: Tree) -> Value:
    """Central differences inside, and one-sided ones at both ends."""
    ints, size = builder.ints, array.array.shape[axis]
    require(builder, ints.less(1, size))
    inside, last = ints.subtract(size, 2), ints.subtract(size, 1)
    result = builder.arrays.empty(builder.arrays.dense(array.dtype, *maps.domain_of(array)))
    for at, length, ends, width in (
        (1, inside, (2, 0), scalars.call(builder, operator.mul, [2.0, spacing])),
        (0, 1, (1, 0), spacing),
        (last, 1, (last, inside), spacing),
    ):
        neighbours = [axes.section(builder, array, axis, start, length) for start in ends]
        slope = ufuncs.apply(
            builder, np.true_divide, ufuncs.apply(builder, np.subtract, *neighbours), width
        )
        maps.overwrite(builder, axes.section(builder, result, axis, at, length), slope, fresh=True)
    return result


@handles("gradient")
def gradient(builder: Builder, f: Tree, /, *spacings: Tree, axis: Tree = None) -> Tree:
    array = operands.array(builder, f)
    along = options.axes(builder, axis, array.array.ndim)
    steps = list(spacings or [1.0]) * (len(along) if len(spacings) <= 1 else 1)
    kinds = [options.kind_of_number(step) for step in steps]
    is_even = all(kind is not None and kind.dtype in (INT.dtype, FLOAT.dtype) for kind in kinds)
    if array.dtype.kind != "f" or not along or len(steps) != len(along) or not is_even:
        raise unhandled("this gradient")
    slopes = [_slopes(builder, array, *pair) for pair in zip(along, steps, strict=True)]
    return slopes[0] if len(slopes) == 1 else tuple(slopes)
