"""Reading by subscript: elements, views, and selections by masks and integer arrays."""

import operator

import numpy as np

from guardjit.compiler import reasons
from guardjit.compiler.ir import ops
from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.integers import LARGEST_SIZE
from guardjit.compiler.ir.materialisation import Make
from guardjit.compiler.ir.types import BOOL, INT, Array, Size
from guardjit.compiler.lowering import scalars
from guardjit.compiler.lowering.core import (
    axes,
    calls,
    layout,
    maps,
    masks,
    operands,
    options,
    result_types,
    slices,
)
from guardjit.compiler.lowering.core.maps import Domain
from guardjit.compiler.lowering.core.options import is_array
from guardjit.compiler.lowering.core.table import Tree, handles, unhandled
from guardjit.compiler.lowering.indexing import selection, subscripts


@handles("operator.getitem")
def get_item(builder: Builder, base: Tree, index: Tree, /) -> Value:
    if not is_array(base):
        raise unhandled("a subscript of something that is no array")
    if type(index) is slice and base.array.ndim == 1 and _varies(builder, index.step):
        return _every_nth(builder, base, index)
    found = subscripts.parse(builder, base, index)
    if found.is_element:
        return builder.arrays.load(base, found.starts)
    return select(builder, base, found) if found.arrays else found.view(builder, base)


def select(builder: Builder, base: Value, found: subscripts.Subscript) -> Value:
    """The new array that a subscript with masks or integer arrays gives."""
    view = found.view(builder, base)
    (first, index), *others = found.arrays.items()
    if index.dtype == BOOL.dtype and not first and not others and _can_compress(view, index):
        selection.require_mask_fits(builder, view, 0, index)
        return masks.compress(builder, view, index)
    chosen = selection.select(builder, view, found.arrays, found.place, in_c=False)
    return selection.gather(builder, view, chosen)


def _varies(builder: Builder, step: Tree) -> bool:
    return isinstance(step, Value) and builder.oracle.settle(step) is None


def _every_nth(builder: Builder, vector: Value, index: slice) -> Value:
    """A slice whose step is computed: NumPy makes the view, and its stride may be anything."""
    if layout.repeated_axes(vector.array):
        raise unhandled("a step through a broadcast")
    calls.require_plain([index], {})
    call = Make(operator.getitem, vector, index)
    boxed = builder.call(call, result_types.infer(builder, call, "the slice"))
    size, stride = [builder.scalar(op, (boxed,), INT, axis=0) for op in (ops.SIZE, ops.STRIDE)]
    builder.ints.assume(size, 0, LARGEST_SIZE)
    kind = Array(vector.dtype, (size,), (stride,), (0,), False, vector.array.readonly)
    return builder.scalar(ops.UNBOX, (boxed,), kind)


def _can_compress(base: Value, mask: Value) -> bool:
    """Rows with gaps are gathered instead, which copies only those that are selected."""
    return layout.is_c_dense(base.array) or 1 < mask.array.ndim == base.array.ndim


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
        arrays = {along: maps.contiguous(builder, chosen, INT.dtype)}
        return selection.gather(builder, base, selection.select(builder, base, arrays, along, True))
    part = axes.pick(
        builder, base, along, slices.position(builder, chosen, base.array.shape[along])
    )
    return maps.copy(builder, part, order=range(part.array.ndim)) if part.is_array else part


@handles("take_along_axis")
def take_along_axis(builder: Builder, arr: Tree, indices: Tree, axis: Tree) -> Value:
    if not is_array(arr) or not is_array(indices) or indices.dtype.kind not in "iu":
        raise unhandled("anything but an array and integers")
    shape = arr.array.shape
    along = options.axis(builder, axis, len(shape))
    if indices.array.ndim != len(shape):
        raise unhandled("indices of another rank")
    arrays = {along: indices}
    for at in set(range(len(shape))) - {along}:
        line = Domain(
            [size if other == at else 1 for other, size in enumerate(shape)], range(len(shape))
        )
        arrays[at] = maps.positions(builder, line, at)
    return selection.gather(builder, arr, selection.select(builder, arr, arrays, 0, in_c=False))


@handles("ravel_multi_index")
def ravel_index(builder: Builder, multi_index: Tree, dims: Tree, mode: Tree = "raise") -> Tree:
    ints, sizes = builder.ints, options.shape(builder, dims, 1)
    if is_array(multi_index) and multi_index.array.shape == (len(sizes),):
        multi_index = [builder.arrays.load(multi_index, [at]) for at in range(len(sizes))]
    if not sizes or not options.is_sequence(multi_index) or len(multi_index) != len(sizes):
        raise unhandled("anything but one index")
    if type(mode) is not str or mode not in ("raise", "wrap", "clip"):
        raise unhandled("this mode")
    flat: Size = 0
    for item, size in zip(multi_index, sizes, strict=True):
        options.require_wide(item)
        index, last = options.integer(builder, item), ints.maximum(ints.subtract(size, 1), 0)
        builder.check(ints.within(index if mode == "raise" else 0, size), reasons.OUT_OF_RANGE)
        if mode == "wrap":
            index = scalars.call(builder, operator.mod, [index, ints.add(last, 1)])
        index = ints.minimum(ints.maximum(index, 0), last)
        flat = ints.add(ints.multiply(flat, size), index)
    return scalars.cast(builder, flat, np.dtype(np.intp))


@handles("unravel_index", folds=True)
def unravel_index(builder: Builder, indices: Tree, shape: Tree) -> tuple[Tree, ...]:
    ints, sizes = builder.ints, options.shape(builder, shape, 1)
    if not sizes or is_array(indices):
        raise unhandled("anything but one index")
    rest = options.integer(builder, indices)
    builder.check(ints.within(rest, ints.product(sizes)), reasons.OUT_OF_RANGE)
    rest, found = ints.maximum(rest, 0), []  # The check has made this idle, but it gives bounds.
    for size in reversed(sizes):
        outer = ints.quotient(rest, size)
        found.append(ints.subtract(rest, ints.multiply(outer, size)))
        rest = outer
    return tuple([scalars.cast(builder, index, np.dtype(np.intp)) for index in reversed(found)])
