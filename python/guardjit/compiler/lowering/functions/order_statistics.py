"""Medians and quantiles of short lanes, by a sort in place of NumPy's partition."""

from functools import partial

import numpy as np

from guardjit.compiler import elementwise, reasons
from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.library_routines import SORT
from guardjit.compiler.ir.types import FLOAT, INT, Size
from guardjit.compiler.lowering import scalars
from guardjit.compiler.lowering.core import (
    axes,
    layout,
    library,
    maps,
    operands,
    options,
    ufuncs,
    views,
)
from guardjit.compiler.lowering.core.assumptions import require
from guardjit.compiler.lowering.core.options import is_array
from guardjit.compiler.lowering.core.table import Tree, handles, unhandled
from guardjit.compiler.lowering.functions.sorting import sort_lanes
from guardjit.compiler.lowering.reductions import missing_values, moments

_LONGEST_LANE = 512


def _sorted_lanes(builder: Builder, a: Tree, axis: Tree) -> Value:
    """The array sorted along an axis that is not empty, which comes last in the result."""
    array = operands.array(builder, a)
    if axis is None:
        array, axis = maps.flattened(builder, array), 0
    if not layout.is_c_ordered(array.array):
        raise unhandled("an array that is not in C order")
    lanes = views.move_axis(builder, array, options.axis(builder, axis, array.array.ndim), -1)
    library.prefer_call_above(builder, lanes.array.shape[-1:], _LONGEST_LANE)
    require(builder, builder.ints.less(0, lanes.array.shape[-1]), raises=False)
    return sort_lanes(builder, SORT, "quicksort", lanes)


def _middle(builder: Builder, lanes: Value, count: Size) -> Tree:
    """The mean of the one or two elements in the middle of the first `count`."""
    ints = builder.ints
    first = ints.quotient(ints.subtract(count, 1), 2)
    width = ints.assume(ints.subtract(ints.add(ints.quotient(count, 2), 1), first), 1, 2)
    return moments.mean(
        builder, axes.section(builder, lanes, lanes.array.ndim - 1, first, width), -1
    )


def _nan_if_any(builder: Builder, lanes: Value, result: Tree) -> Tree:
    if lanes.dtype.kind != "f":
        return result
    last = builder.ints.subtract(lanes.array.shape[-1], 1)
    largest = axes.pick(builder, lanes, lanes.array.ndim - 1, last)
    domain = maps.domain_of(result) if is_array(result) else maps.Domain((), ())
    return maps.choose(builder, ufuncs.apply(builder, np.isnan, largest), largest, result, domain)


@handles("median")
def median(builder: Builder, a: Tree, axis: Tree = None) -> Tree:
    lanes = _sorted_lanes(builder, a, axis)
    return _nan_if_any(builder, lanes, _middle(builder, lanes, lanes.array.shape[-1]))


def _count_numbers(builder: Builder, vector: Value) -> Size:
    """How many elements of a sorted vector come before its NaNs. NumPy warns if none do."""
    if vector.dtype.kind != "f":
        return vector.array.shape[0]
    count = scalars.index(builder, missing_values.count_present(builder, vector, None, False))
    return builder.ints.assume(count, 1)


@handles("nanmedian")
def median_of_numbers(builder: Builder, a: Tree) -> Tree:
    vector = _sorted_lanes(builder, a, None)
    return _middle(builder, vector, _count_numbers(builder, vector))


def _interpolated(builder: Builder, vector: Value, count: Size, fractions: Tree) -> Tree:
    """Linear interpolation between the first `count` elements, from the nearer neighbour."""
    apply, last = partial(ufuncs.apply, builder), builder.ints.subtract(count, 1)
    place = apply(np.multiply, last, fractions)
    whole = apply(np.floor, place)
    domain = maps.domain_of(place) if is_array(place) else maps.Domain((), ())
    below = maps.compute(builder, elementwise.CAST, [whole], INT.dtype, domain)
    low, high = [
        builder.arrays.gather(vector, [index], builder.arrays.dense(FLOAT.dtype, *domain))
        if is_array(index)
        else builder.arrays.load(vector, [scalars.index(builder, index)])
        for index in (below, apply(np.minimum, apply(np.add, below, 1), last))
    ]
    part, rise = apply(np.subtract, place, whole), apply(np.subtract, high, low)
    upwards = apply(np.add, low, apply(np.multiply, rise, part))
    downwards = apply(np.subtract, high, apply(np.multiply, rise, apply(np.subtract, 1, part)))
    return maps.choose(builder, apply(np.greater_equal, part, 0.5), downwards, upwards, domain)


def _quantile(whole: int, skips_nans: bool, builder: Builder, /, a: Tree, q: Tree) -> Tree:
    apply, levels = partial(ufuncs.apply, builder), operands.strong(builder, q)
    vector = _sorted_lanes(builder, a, None)
    # A quantile that is an integer takes another path in NumPy.
    dtypes = (FLOAT.dtype,) if whole == 1 else (FLOAT.dtype, INT.dtype)
    if vector.dtype != FLOAT.dtype or maps.dtype_of(levels) not in dtypes:
        raise unhandled("quantiles in this dtype")
    if is_array(levels) and (levels.array.ndim > 1 or skips_nans):
        raise unhandled("these quantiles")
    fractions = apply(np.true_divide, levels, whole)
    is_valid = apply(
        np.logical_and, *[apply(np.less_equal, *p) for p in ((0, levels), (levels, whole))]
    )
    missing_values.require_all(builder, is_valid, reasons.WILL_RAISE)
    # Here the order of equal zeros would show, or the arm that is not chosen would warn.
    missing_values.require_no_negative_zero(builder, vector)
    missing_values.require_all(builder, apply(np.logical_not, apply(np.isinf, vector)))
    if skips_nans:
        return _interpolated(builder, vector, _count_numbers(builder, vector), fractions)
    return _nan_if_any(
        builder, vector, _interpolated(builder, vector, vector.array.shape[0], fractions)
    )


for _name, _whole in (("percentile", 100), ("quantile", 1)):
    handles(_name)(partial(_quantile, _whole, False))
    handles(f"nan{_name}")(partial(_quantile, _whole, True))
