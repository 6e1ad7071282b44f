"""Changes of shape, which give a view or a copy as NumPy's would."""

from collections.abc import Sequence

from guardjit import reasons
from guardjit.ir.builder import Builder
from guardjit.ir.graph import Value
from guardjit.ir.types import Size
from guardjit.numeric import axes, layout, maps, operands, options
from guardjit.numeric.assumptions import is_special, require
from guardjit.numeric.table import Tree, handles, unhandled
from guardjit.reasons import Decline


def _missing_size(builder: Builder, old: Sequence[Size], given: Sequence[Size]) -> Size:
    """What -1 stands for. Sizes on both sides cancel, so that the result is often an old one."""
    ints, remaining = builder.ints, list(old)
    divisor: Size = 1
    for size in given:
        require(builder, ints.less(0, size))
        if size in remaining:
            remaining.remove(size)
        else:
            divisor = ints.multiply(divisor, size, checked=True)
    total = ints.product(remaining)
    missing = ints.quotient(total, divisor)
    require(builder, ints.equal(ints.multiply(missing, divisor), total))
    return missing


def _new_shape(builder: Builder, array: Value, tree: Tree) -> list[Size]:
    ints, old = builder.ints, array.array.shape
    items = tree if options.is_sequence(tree) else [tree]
    sizes = [options.integer(builder, item) for item in items]
    if sizes.count(-1) > 1 or len(sizes) > options.MOST_AXES:
        raise Decline(reasons.WILL_RAISE, "the shape is not valid")
    if -1 in sizes:
        sizes[sizes.index(-1)] = _missing_size(builder, old, [n for n in sizes if n != -1])
    else:
        options.shape(builder, sizes, array.dtype.itemsize)
        require(builder, ints.equal(ints.product(sizes), ints.product(old)))
    return sizes


def _can_merge(builder: Builder, array: Value) -> bool:
    """Commit to whether one stride reaches all elements in C order."""
    kind, ints = array.array, builder.ints
    if any(is_special(builder, ints.equal(size, 0)) for size in kind.shape):
        return True
    long = [a for a, size in enumerate(kind.shape) if not is_special(builder, ints.equal(size, 1))]
    return all(
        is_special(
            builder, ints.equal(kind.strides[a], ints.multiply(kind.strides[b], kind.shape[b]))
        )
        for a, b in zip(long, long[1:], strict=False)
    )


def _copy_as(builder: Builder, array: Value, shape: Sequence[Size]) -> Value:
    copy = maps.copy(builder, array, order=range(array.array.ndim))
    return copy if tuple(shape) == copy.array.shape else builder.arrays.reshape(copy, shape)


def _require_c(order: Tree) -> None:
    if type(order) is not str or order != "C":
        raise unhandled("this memory order")


@handles("reshape")
def reshape(builder: Builder, a: Tree, shape: Tree, /, order: Tree = "C") -> Value:
    _require_c(order)
    array = operands.array(builder, a)
    kind, sizes = array.array, _new_shape(builder, array, shape)
    old = [axis for axis, size in enumerate(kind.shape) if size != 1]
    new = [size for size in sizes if size != 1]
    if [kind.shape[axis] for axis in old] == new:
        pending = iter(old)
        return axes.arrange(builder, array, [None if n == 1 else next(pending) for n in sizes])
    if layout.is_c_dense(kind):
        return builder.arrays.reshape(array, sizes)
    if len(new) == 1 and not _can_merge(builder, array):
        return _copy_as(builder, array, sizes)
    raise unhandled("a reshape that may or may not copy")


@handles("ndarray.reshape")
def reshape_method(
    builder: Builder, array: Value, first: Tree, /, *rest: Tree, order: Tree = "C"
) -> Value:
    return reshape(builder, array, (first, *rest) if rest else first, order)


@handles("ravel", "ndarray.ravel")
def ravel(builder: Builder, a: Tree, order: Tree = "C") -> Value:
    _require_c(order)
    array = operands.array(builder, a)
    kind, size = array.array, builder.ints.product(array.array.shape)
    if layout.is_c_dense(kind):
        return (
            reshape(builder, array, [size])
            if kind.ndim == 1
            else builder.arrays.reshape(array, [size])
        )
    if layout.is_contiguous(builder, kind, range(kind.ndim)):
        raise unhandled("an array that only happens to be contiguous")
    return _copy_as(builder, array, [size])


@handles("ndarray.flatten")
def flatten(builder: Builder, array: Value, /, order: Tree = "C") -> Value:
    _require_c(order)
    return _copy_as(builder, array, [builder.ints.product(array.array.shape)])
