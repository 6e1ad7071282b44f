"""Reading by subscript: elements, views, and gathers by integer arrays."""

from collections.abc import Mapping, Sequence

import numpy as np

from guardjit import reasons
from guardjit.ir.builder import Builder
from guardjit.ir.graph import Value
from guardjit.ir.types import BOOL, INT, Number, Size
from guardjit.numeric import (
    axes,
    broadcasting,
    layout,
    maps,
    operands,
    options,
    scalars,
    slices,
    subscripts,
    ufuncs,
)
from guardjit.numeric.maps import Domain
from guardjit.numeric.options import is_array
from guardjit.numeric.table import Tree, handles, unhandled


@handles("operator.getitem")
def get_item(builder: Builder, base: Tree, index: Tree, /) -> Value:
    if not is_array(base):
        raise unhandled("a subscript of something that is no array")
    found = subscripts.parse(builder, base, index)
    if found.is_element:
        return builder.arrays.load(base, found.starts)
    view = found.view(builder, base)
    if not found.arrays:
        return view
    return _gather(builder, view, found.arrays, min(found.arrays) if found.adjacent else 0)


def _in_range(builder: Builder, indices: Value, size: Size) -> Tree:
    """An index array as int64, checked against the size of its axis."""
    if indices.dtype.kind not in "iu":
        raise unhandled("an index array that holds no integers")
    indices = maps.convert(builder, indices, INT.dtype)
    above = ufuncs.apply(builder, np.greater_equal, indices, builder.ints.subtract(0, size))
    valid = ufuncs.apply(
        builder, np.logical_and, above, ufuncs.apply(builder, np.less, indices, size)
    )
    everywhere = builder.arrays.reduce(
        "logical_and", valid, range(valid.array.ndim), Number(BOOL.dtype)
    )
    builder.check(scalars.truth(builder, everywhere), reasons.OUT_OF_RANGE)
    return indices


def _gather(
    builder: Builder, base: Value, arrays: Mapping[int, Value], place: int, c_order: bool = False
) -> Value:
    """Index some axes by arrays, whose common axes come at `place` in the result.

    In memory NumPy puts those axes outermost, and the rest in the order that they had.
    """
    kind = base.array
    checked = [_in_range(builder, indices, kind.shape[axis]) for axis, indices in arrays.items()]
    aligned, inner = maps.align(builder, checked)
    if not c_order and list(inner.order) != sorted(inner.order):
        raise unhandled("index arrays that are not in C order")
    rest = [axis for axis in range(kind.ndim) if axis not in arrays]
    moved = {axis: at if at < place else at + len(inner.shape) for at, axis in enumerate(rest)}
    shape = [kind.shape[axis] for axis in rest]
    shape[place:place] = inner.shape
    order: Sequence[int] = range(len(shape))
    if not c_order:
        order = [
            *order[place:][: len(inner.shape)],
            *[moved[a] for a in layout.kept_order(kind) if a in moved],
        ]
    domain = Domain(shape, layout.complete([a for a in order if shape[a] != 1], len(shape)))
    per_axis = {axis: maps.positions(builder, domain, at) for axis, at in moved.items()}
    for axis, indices in zip(arrays, aligned, strict=True):
        spread = axes.insert(builder, indices, list(moved.values())) if moved else indices
        per_axis[axis] = broadcasting.stretch(builder, spread, shape)
    result = builder.arrays.dense(kind.dtype, *domain)
    return builder.arrays.gather(base, [per_axis[axis] for axis in range(kind.ndim)], result)


@handles("take", "ndarray.take")
def take(builder: Builder, a: Tree, indices: Tree, axis: Tree = None) -> Value:
    base = operands.array(builder, a)
    if axis is None and base.array.ndim != 1:
        base = maps.flattened(builder, base)
    along = 0 if axis is None else options.axis(builder, axis, base.array.ndim)
    chosen = operands.operand(builder, indices)
    if not np.can_cast(maps.dtype_of(chosen), INT.dtype):
        raise unhandled("these indices")
    if is_array(chosen):
        return _gather(builder, base, {along: chosen}, along, c_order=True)
    part = axes.pick(
        builder, base, along, slices.position(builder, chosen, base.array.shape[along])
    )
    return maps.copy(builder, part, order=range(part.array.ndim)) if part.is_array else part


@handles("unravel_index", folds=True)
def unravel_index(builder: Builder, indices: Tree, shape: Tree) -> tuple[Tree, ...]:
    ints, sizes = builder.ints, options.shape(builder, shape, 1)
    if not sizes or is_array(indices):
        raise unhandled("anything but one index")
    rest = options.integer(builder, indices)
    builder.check(ints.within(rest, ints.product(sizes)), reasons.OUT_OF_RANGE)
    # The check has made both extremes idle, but they keep the division safe wherever it is moved.
    rest, found = ints.maximum(rest, 0), []
    for size in reversed(sizes):
        outer = ints.quotient(rest, ints.maximum(size, 1))
        found.append(ints.subtract(rest, ints.multiply(outer, size)))
        rest = outer
    return tuple([scalars.cast(builder, index, np.dtype(np.intp)) for index in reversed(found)])
