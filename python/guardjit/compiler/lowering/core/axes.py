"""The views that the handlers are made of. Callers have checked every index and size."""

from collections.abc import Collection, Sequence

from guardjit.compiler.ir.building.arrays import Walk
from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.types import Size


def arrange(builder: Builder, array: Value, axes: Sequence[int | None]) -> Value:
    """A view with the listed axes. None adds one of size one, and those left out have size one."""
    shape = array.array.shape
    walks: list[Walk] = [() if axis is None else ((axis, 1),) for axis in axes]
    sizes = [1 if axis is None else shape[axis] for axis in axes]
    return builder.arrays.view(array, [0] * len(shape), walks, sizes, whole=True)


def insert(builder: Builder, array: Value, places: Collection[int]) -> Value:
    """A view with axes of size one at these places of the result."""
    old = iter(range(array.array.ndim))
    ndim = array.array.ndim + len(places)
    return arrange(builder, array, [None if axis in places else next(old) for axis in range(ndim)])


def block(builder: Builder, array: Value, starts: Sequence[Size], shape: Sequence[Size]) -> Value:
    """A view of consecutive positions along every axis."""
    return builder.arrays.view(array, starts, [((axis, 1),) for axis in range(len(shape))], shape)


def section(builder: Builder, array: Value, axis: int, start: Size, length: Size) -> Value:
    """A view of `length` positions along one axis."""
    shape, starts = list(array.array.shape), list[Size]([0] * array.array.ndim)
    shape[axis], starts[axis] = length, start
    return block(builder, array, starts, shape)


def pick(builder: Builder, array: Value, axis: int, index: Size) -> Value:
    """One position along an axis: a view, or a number if that was the only axis."""
    kind = array.array
    starts = [index if a == axis else 0 for a in range(kind.ndim)]
    if kind.ndim == 1:
        return builder.arrays.load(array, starts)
    rest = [a for a in range(kind.ndim) if a != axis]
    return builder.arrays.view(
        array, starts, [((a, 1),) for a in rest], [kind.shape[a] for a in rest]
    )


def diagonal(
    builder: Builder, array: Value, offset: int, first: int, second: int, readonly: bool
) -> Value:
    """A view in which a last axis runs along both `first` and `second`."""
    kind, ints = array.array, builder.ints
    starts = [0] * kind.ndim
    starts[first], starts[second] = max(-offset, 0), max(offset, 0)
    left = [ints.subtract(kind.shape[axis], starts[axis]) for axis in (first, second)]
    length = ints.maximum(ints.minimum(*left), 0)
    rest = [axis for axis in range(kind.ndim) if axis not in (first, second)]
    walks: list[Walk] = [*[((axis, 1),) for axis in rest], ((first, 1), (second, 1))]
    shape = [*[kind.shape[axis] for axis in rest], length]
    return builder.arrays.view(array, starts, walks, shape, readonly=readonly)
