"""Changes of shape, which give a view or a copy as NumPy's would."""

from collections.abc import Sequence
from itertools import pairwise, product
from typing import TypeAlias

from guardjit.compiler import reasons
from guardjit.compiler.ir.building.arrays import Walk
from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.types import Array, Size
from guardjit.compiler.lowering.core import axes, layout, maps, operands, options
from guardjit.compiler.lowering.core.assumptions import is_special, require
from guardjit.compiler.lowering.core.table import Tree, handles, unhandled
from guardjit.compiler.reasons import Decline

_Group: TypeAlias = tuple[list[int], list[int]]  # Old axes, and the new ones that they become.


def _missing_size(builder: Builder, old: Sequence[Size], given: Sequence[Size]) -> Size:
    """What -1 stands for. Sizes on both sides cancel, so that the result is often an old one."""
    ints, remaining = builder.ints, list(old)
    options.require_addressable(builder, [size for size in given if size not in old], 1)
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


def _groups(builder: Builder, old: Sequence[Size], new: Sequence[Size]) -> list[_Group]:
    """Pair the shortest runs of old and new axes that provably have as many elements."""
    ints, groups = builder.ints, []
    sources, targets = [[a for a, size in enumerate(shape) if size != 1] for shape in (old, new)]
    while sources and targets:
        for i, j in sorted(
            product(range(1, len(sources) + 1), range(1, len(targets) + 1)), key=sum
        ):
            counts = (
                ints.product(old[a] for a in sources[:i]),
                ints.product(new[a] for a in targets[:j]),
            )
            if counts[0] == counts[1]:
                break
        groups.append((sources[:i], targets[:j]))
        sources, targets = sources[i:], targets[j:]
    if sources or targets:
        raise unhandled("sizes that are one only at run time")
    return groups


def _has_gap(builder: Builder, kind: Array, merged: Sequence[int]) -> bool:
    """Commit to whether these axes lack a single stride that reaches their elements in C order."""
    ints = builder.ints
    long = [axis for axis in merged if not is_special(builder, ints.equal(kind.shape[axis], 1))]
    return not all(
        is_special(
            builder, ints.equal(kind.strides[a], ints.multiply(kind.strides[b], kind.shape[b]))
        )
        for a, b in pairwise(long)
    )


def _split_axes(
    builder: Builder, array: Value, groups: Sequence[_Group], shape: Sequence[Size]
) -> Value:
    walks: list[Walk] = [()] * len(shape)
    for [source], targets in groups:
        for index, target in enumerate(targets):
            step = builder.ints.product(shape[axis] for axis in targets[index + 1 :])
            walks[target] = ((source, builder.fix(step)),)
    return builder.arrays.view(array, [0] * array.array.ndim, walks, shape, whole=True)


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
    if any(is_special(builder, builder.ints.equal(size, 0)) for size in kind.shape):
        raise unhandled("an empty array with gaps")
    groups = _groups(builder, kind.shape, sizes)
    if all(len(sources) == 1 for sources, _ in groups):
        return _split_axes(builder, array, groups, sizes)
    # Several old and several new axes may pair off further once their sizes are known.
    if any(len(new) == 1 and _has_gap(builder, kind, old) for old, new in groups if len(old) > 1):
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
