"""Functions that assemble a new array out of parts or repetitions of others."""

import operator
from collections.abc import Sequence
from functools import cache

import numpy as np

from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.types import Size
from guardjit.compiler.lowering import scalars
from guardjit.compiler.lowering.core import (
    axes,
    broadcasting,
    layout,
    maps,
    operands,
    options,
    slices,
    views,
)
from guardjit.compiler.lowering.core.assumptions import require
from guardjit.compiler.lowering.core.quiet import quietly
from guardjit.compiler.lowering.core.table import Tree, handles, unhandled

_MOST_PARTS = 32


def _parts(tree: Tree) -> Sequence[Tree]:
    if not options.is_sequence(tree) or not 0 < len(tree) <= _MOST_PARTS:
        raise unhandled("this sequence of arrays")
    parts: Sequence[Tree] = tree
    return parts


def _join(builder: Builder, parts: Sequence[Value], axis: Tree) -> Value:
    if not all(layout.is_c_ordered(part.array) for part in parts):
        raise unhandled("parts that are not in C order")
    shape = list(parts[0].array.shape)
    along = options.axis(builder, axis, len(shape))
    starts: list[Size] = [0]
    for part in parts:
        shape[along : along + 1] = part.array.shape[along : along + 1]
        operands.require_same_shape(builder, part.array.shape, shape)
        starts.append(builder.ints.add(starts[-1], shape[along]))
    shape[along] = starts[-1]
    dtype = np.result_type(*[part.dtype for part in parts])
    result = builder.arrays.empty(builder.arrays.dense(dtype, shape))
    for part, start in zip(parts, starts, strict=False):
        section = axes.section(builder, result, along, start, part.array.shape[along])
        maps.overwrite(builder, section, part, fresh=True)
    return result


@handles("concatenate")
def concatenate(builder: Builder, arrays: Tree, /, axis: Tree = 0) -> Value:
    parts = [operands.array(builder, part) for part in _parts(arrays)]
    if axis is None:
        return _join(builder, [maps.flattened(builder, part) for part in parts], 0)
    if len({part.array.ndim for part in parts}) > 1:
        raise unhandled("parts of different ranks")
    return _join(builder, parts, axis)


@handles("stack")
def stack(builder: Builder, arrays: Tree, axis: Tree = 0) -> Value:
    if all(map(scalars.is_number, _parts(arrays))):
        options.axis(builder, axis, 1)
        return operands.assemble(builder, arrays)
    parts = [operands.array(builder, part) for part in arrays]
    for part in parts:
        operands.require_same_shape(builder, part.array.shape, parts[0].array.shape)
    along = options.axis(builder, axis, parts[0].array.ndim + 1)
    return _join(builder, [axes.insert(builder, part, [along]) for part in parts], along)


@handles("hstack")
def stack_horizontally(builder: Builder, tup: Tree) -> Value:
    parts = [views.at_least_1d(builder, part) for part in _parts(tup)]
    return concatenate(builder, parts, 0 if parts[0].array.ndim == 1 else 1)


@handles("vstack")
def stack_vertically(builder: Builder, tup: Tree) -> Value:
    return concatenate(builder, [views.at_least_2d(builder, part) for part in _parts(tup)], 0)


@handles("column_stack")
def stack_columns(builder: Builder, tup: Tree) -> Value:
    parts = [views.at_least_1d(builder, part) for part in _parts(tup)]
    return concatenate(
        builder, [axes.insert(builder, p, [1]) if p.array.ndim == 1 else p for p in parts], 1
    )


@handles("atleast_3d")
def at_least_3d(builder: Builder, a: Tree, /) -> Value:
    array = views.at_least_2d(builder, a)
    return array if array.array.ndim > 2 else axes.insert(builder, array, [2])


@handles("dstack")
def stack_in_depth(builder: Builder, tup: Tree) -> Value:
    return concatenate(builder, [at_least_3d(builder, part) for part in _parts(tup)], 2)


@handles("delete")
def delete(builder: Builder, arr: Tree, obj: Tree, axis: Tree = None) -> Value:
    array, ints = operands.array(builder, arr), builder.ints
    if not options.is_integer(obj):
        raise unhandled("deleting anything but one position")
    options.require_wide(obj)
    array = maps.flattened(builder, array) if axis is None else array
    along = 0 if axis is None else options.axis(builder, axis, array.array.ndim)
    size = array.array.shape[along]
    at = slices.position(builder, obj, size)
    after = ints.add(at, 1)
    parts = [(0, at), (after, ints.subtract(size, after))]
    return _join(builder, [axes.section(builder, array, along, *part) for part in parts], along)


@handles("insert")
def insert(builder: Builder, arr: Tree, obj: Tree, values: Tree, axis: Tree = None) -> Value:
    array, ints = operands.array(builder, arr), builder.ints
    if not options.is_integer(obj) or not scalars.is_number(values):
        raise unhandled("inserting anything but one number at one position")
    options.require_wide(obj)
    if not np.can_cast(maps.dtype_of(values), array.dtype):
        raise unhandled("a number that the array may not hold")
    array = maps.flattened(builder, array) if axis is None else array
    shape = list(array.array.shape)
    along = 0 if axis is None else options.axis(builder, axis, len(shape))
    size, shape[along] = shape[along], 1
    at = options.integer(builder, obj)
    require(builder, ints.both(ints.at_most(0, at), ints.at_most(at, size)), raises=False)
    number = scalars.cast(builder, values, array.dtype)
    middle = maps.filled(builder, number, builder.arrays.dense(array.dtype, shape))
    ends = [
        axes.section(builder, array, along, *s) for s in ((0, at), (at, ints.subtract(size, at)))
    ]
    return _join(builder, [ends[0], middle, ends[1]], along)


@cache
def _warns_of_widening() -> bool:
    with quietly() as listener:
        np.append(np.zeros(1, np.float32), 1.0)
    return listener.heard


@handles("append")
def append(builder: Builder, arr: Tree, values: Tree, axis: Tree = None) -> Value:
    parts = [views.at_least_1d(builder, part) if axis is None else part for part in (arr, values)]
    if axis is None and any(map(maps.is_weak, (arr, values))):
        # From NumPy 2.6 it warns if a Python number widens the result, as it may stop doing.
        strong = [part.dtype for part in parts]
        weak = [
            dtype.type(0).item() if maps.is_weak(item) else dtype
            for item, dtype in zip((arr, values), strong, strict=True)
        ]
        if np.result_type(*weak) != np.result_type(*strong) and _warns_of_widening():
            raise unhandled("a Python number that widens the array")
    return concatenate(builder, parts, axis)


def _repeated(
    builder: Builder, array: Value, counts: dict[int, Size], shape: Sequence[Size]
) -> Value:
    """Copy `array` with new axes of the given sizes at the given places, and reshape that."""
    spread = axes.insert(builder, array, counts)
    sizes = [counts.get(axis, size) for axis, size in enumerate(spread.array.shape)]
    copy = maps.copy(builder, broadcasting.stretch(builder, spread, sizes), order=range(len(sizes)))
    return builder.arrays.reshape(copy, shape)


@handles("repeat", "ndarray.repeat")
def repeat(builder: Builder, a: Tree, repeats: Tree, axis: Tree = None) -> Value:
    array = operands.array(builder, a)
    array = maps.flattened(builder, array) if axis is None else array
    shape = list(array.array.shape)
    along = 0 if axis is None else options.axis(builder, axis, len(shape))
    if maps.dtype_of(repeats).kind != "i":
        raise unhandled("these counts")
    count = options.shape(builder, [repeats, *shape], array.dtype.itemsize)[0]
    shape[along] = builder.ints.multiply(shape[along], count)
    return _repeated(builder, array, {along + 1: count}, shape)


@handles("tile")
def tile(builder: Builder, A: Tree, reps: Tree) -> Value:
    array = operands.array(builder, A)
    options.require_wide(reps)
    counts = options.shape(builder, reps, 1)
    ndim = max(len(counts), array.array.ndim)
    if not ndim or 2 * ndim > options.MOST_AXES or not layout.is_c_ordered(array.array):
        raise unhandled("tiling this array")
    for size in array.array.shape:  # Of an empty array NumPy returns a view.
        require(builder, builder.ints.less(0, size), raises=False)
    array = axes.insert(builder, array, range(ndim - array.array.ndim))
    counts = [1] * (ndim - len(counts)) + counts
    options.require_addressable(builder, [*counts, *array.array.shape], array.dtype.itemsize)
    shape = [builder.ints.multiply(*pair) for pair in zip(array.array.shape, counts, strict=True)]
    return _repeated(builder, array, {2 * axis: count for axis, count in enumerate(counts)}, shape)


@handles("meshgrid")
def meshgrid(builder: Builder, /, *vectors: Tree, indexing: Tree = "xy") -> tuple[Value, ...]:
    if type(indexing) is not str or indexing not in ("xy", "ij"):
        raise unhandled("this indexing")
    flat = [maps.flattened(builder, operands.array(builder, item)) for item in _parts(vectors)]
    places = list(range(len(flat)))
    if indexing == "xy" and len(flat) > 1:
        places[:2] = 1, 0
    shape = options.shape(builder, [flat[place].array.shape[0] for place in places], 16)
    grids = []
    for vector, place in zip(flat, places, strict=True):
        spread = axes.insert(builder, vector, [axis for axis in places if axis != place])
        grids.append(
            maps.copy(builder, broadcasting.stretch(builder, spread, shape), order=sorted(places))
        )
    return tuple(grids)


def _wrapped(builder: Builder, shift: Size, size: Size) -> Size:
    """A shift as a number from zero to `size`."""
    ints = builder.ints
    if ints.at_most(0, shift) is True and ints.at_most(shift, size) is True:
        return shift
    if isinstance(shift, int) and shift < 0 and ints.at_most(-shift, size) is True:
        return ints.add(size, shift)
    wrapped: Size = scalars.call(builder, operator.mod, [shift, ints.maximum(size, 1)])
    return wrapped


@handles("roll")
def roll(builder: Builder, a: Tree, shift: Tree, axis: Tree = None) -> Value:
    array = operands.array(builder, a)
    kind = array.array
    if axis is None and kind.ndim != 1:
        return builder.arrays.reshape(
            roll(builder, maps.flattened(builder, array), shift, 0), kind.shape
        )
    amounts = list(shift) if options.is_sequence(shift) else [shift]
    along = list(axis) if options.is_sequence(axis) else [0 if axis is None else axis]
    amounts *= len(along) if len(amounts) == 1 else 1
    if not along or len(amounts) != len(along):
        raise unhandled("these shifts")
    totals: list[Size] = [0] * kind.ndim
    for amount, item in zip(amounts, along, strict=True):
        at = options.axis(builder, item, kind.ndim)
        totals[at] = builder.ints.add(totals[at], options.integer(builder, amount), checked=True)
    shifts = [
        0 if t == 0 else _wrapped(builder, t, n) for t, n in zip(totals, kind.shape, strict=True)
    ]
    return builder.arrays.roll(
        array, shifts, builder.arrays.dense(kind.dtype, *maps.domain_of(array))
    )
