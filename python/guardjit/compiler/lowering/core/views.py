"""Functions that rearrange the axes of an array without copying it."""

from itertools import pairwise

from guardjit.compiler import reasons
from guardjit.compiler.ir.building.arrays import Walk
from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.lowering.core import broadcasting, operands, options, slices
from guardjit.compiler.lowering.core.assumptions import require
from guardjit.compiler.lowering.core.axes import arrange, diagonal, insert, section
from guardjit.compiler.lowering.core.table import Tree, handles, unhandled
from guardjit.compiler.reasons import Decline

_MOST_PIECES = 32


def _as_tuple(tree: Tree) -> Tree:
    return tuple(tree) if type(tree) is list else tree


@handles("transpose")
def transpose(builder: Builder, a: Tree, axes: Tree = None) -> Value:
    array = operands.array(builder, a)
    ndim = array.array.ndim
    order = options.axes(builder, _as_tuple(axes), ndim)
    if len(order) != ndim:
        raise Decline(reasons.WILL_RAISE, "the axes do not match the array")
    return arrange(builder, array, order[::-1] if axes is None else order)


@handles("ndarray.transpose")
def transpose_method(builder: Builder, array: Value, /, *axes: Tree) -> Value:
    return transpose(builder, array, axes[0] if len(axes) == 1 else axes or None)


@handles("swapaxes", "ndarray.swapaxes")
def swap_axes(builder: Builder, a: Tree, axis1: Tree, axis2: Tree, /) -> Value:
    array = operands.array(builder, a)
    order = list(range(array.array.ndim))
    first, second = [options.axis(builder, axis, len(order)) for axis in (axis1, axis2)]
    order[first], order[second] = second, first
    return arrange(builder, array, order)


@handles("matrix_transpose", "linalg.matrix_transpose")
def matrix_transpose(builder: Builder, x: Tree, /) -> Value:
    if operands.array(builder, x).array.ndim < 2:
        raise Decline(reasons.WILL_RAISE, "the array is no matrix")
    return swap_axes(builder, x, -1, -2)


@handles("moveaxis")
def move_axis(builder: Builder, a: Tree, source: Tree, destination: Tree) -> Value:
    array = operands.array(builder, a)
    ndim = array.array.ndim
    moved, places = [options.axes(builder, _as_tuple(t), ndim) for t in (source, destination)]
    if source is None or destination is None or len(moved) != len(places):
        raise Decline(reasons.WILL_RAISE, "the axes do not match")
    arriving = dict(zip(places, moved, strict=True))
    staying = (axis for axis in range(ndim) if axis not in moved)
    return arrange(
        builder, array, [arriving[p] if p in arriving else next(staying) for p in range(ndim)]
    )


@handles("expand_dims")
def expand_dims(builder: Builder, a: Tree, axis: Tree) -> Value:
    array, places = operands.array(builder, a), axis if options.is_sequence(axis) else [axis]
    ndim = array.array.ndim + len(places)
    if ndim > options.MOST_AXES:
        raise unhandled(f"more than {options.MOST_AXES} axes")
    return insert(builder, array, options.axes(builder, tuple(places), ndim))


@handles("squeeze", "ndarray.squeeze")
def squeeze(builder: Builder, a: Tree, axis: Tree = None) -> Value:
    array = operands.array(builder, a)
    shape = array.array.shape
    dropped = options.axes(builder, axis, len(shape))
    if axis is None:
        dropped = [at for at in dropped if builder.decide(builder.ints.equal(shape[at], 1))]
    for at in dropped:
        require(builder, builder.ints.equal(shape[at], 1))
    if not dropped:
        return array
    return arrange(builder, array, [at for at in range(len(shape)) if at not in dropped])


@handles("atleast_1d")
def at_least_1d(builder: Builder, a: Tree, /) -> Value:
    array = operands.array(builder, a if options.kind_of_number(a) is None else [a])
    return array if array.array.ndim else insert(builder, array, [0])


@handles("atleast_2d")
def at_least_2d(builder: Builder, a: Tree, /) -> Value:
    array = at_least_1d(builder, a)
    return array if array.array.ndim >= 2 else insert(builder, array, [0])


@handles("flip")
def flip(builder: Builder, m: Tree, axis: Tree = None) -> Value:
    array = operands.array(builder, m)
    shape = array.array.shape
    if not shape:
        raise unhandled("an array without axes")
    flipped = options.axes(builder, _as_tuple(axis), len(shape))
    starts = [builder.ints.subtract(n, 1) if at in flipped else 0 for at, n in enumerate(shape)]
    walks = [((at, -1 if at in flipped else 1),) for at in range(len(shape))]
    return builder.arrays.view(array, starts, walks, shape, whole=True)


@handles("flipud")
def flip_rows(builder: Builder, m: Tree) -> Value:
    return flip(builder, m, 0)


@handles("fliplr")
def flip_columns(builder: Builder, m: Tree) -> Value:
    return flip(builder, m, 1)


@handles("broadcast_to")
def broadcast_to(builder: Builder, array: Tree, shape: Tree) -> Value:
    source = array if options.is_array(array) else operands.assemble(builder, array)
    sizes = options.shape(builder, shape, source.dtype.itemsize)
    return broadcasting.stretch(builder, source, sizes, readonly=True)


@handles("diagonal", "ndarray.diagonal")
def diagonal_of(
    builder: Builder, a: Tree, offset: Tree = 0, axis1: Tree = 0, axis2: Tree = 1
) -> Value:
    array, shift = operands.array(builder, a), options.fixed_integer(builder, offset)
    first, second = options.axes(builder, (axis1, axis2), array.array.ndim)
    if abs(shift) >= 2**31:
        raise unhandled("this offset")
    return diagonal(builder, array, shift, first, second, readonly=True)


@handles("lib.stride_tricks.sliding_window_view")
def sliding_window_view(builder: Builder, x: Tree, window_shape: Tree, axis: Tree = None) -> Value:
    array, ints = operands.array(builder, x), builder.ints
    shape = list(array.array.shape)
    options.require_wide(window_shape)
    widths = options.shape(builder, window_shape, 1)
    along = options.axes(builder, _as_tuple(axis), len(shape))
    if len(widths) != len(along):
        raise Decline(reasons.WILL_RAISE, "the window does not match the axes")
    walks: list[Walk] = [((at, 1),) for at in [*range(len(shape)), *along]]
    for at, width in zip(along, widths, strict=True):
        require(builder, ints.at_most(width, shape[at]))
        shape[at] = ints.add(ints.subtract(shape[at], width), 1)
    options.require_addressable(builder, shape + widths, array.dtype.itemsize)
    return builder.arrays.view(array, [0] * len(shape), walks, shape + widths, readonly=True)


@handles("split")
def split(builder: Builder, ary: Tree, cuts: Tree, /, axis: Tree = 0) -> list[Value]:
    array, ints = operands.array(builder, ary), builder.ints
    along = options.axis(builder, axis, array.array.ndim)
    size = array.array.shape[along]
    if options.is_sequence(cuts) and len(cuts) < _MOST_PIECES:
        bounds = [None, *[options.integer(builder, cut) for cut in cuts], None]
        ranges = [slices.resolve(builder, slice(*pair), size) for pair in pairwise(bounds)]
        return [section(builder, array, along, part.start, part.length) for part in ranges]
    options.require_wide(cuts)
    count = options.fixed_integer(builder, cuts)
    if not 0 < count <= _MOST_PIECES:
        raise unhandled(f"{count} pieces")
    length = ints.quotient(size, count)
    require(builder, ints.equal(ints.multiply(length, count), size))
    return [section(builder, array, along, ints.multiply(length, i), length) for i in range(count)]
