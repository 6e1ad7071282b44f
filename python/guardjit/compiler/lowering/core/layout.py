"""The order in which NumPy lays out the axes of a result.

Orders list axes outermost first. An axis of size one has no say in an order, and as its place
cannot be seen in the result either, it stays where C order would have it.
"""

from collections.abc import Sequence
from itertools import combinations

from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.types import Array, Size
from guardjit.compiler.lowering.core.assumptions import is_special
from guardjit.compiler.lowering.core.table import Tree, unhandled


def moving_axes(kind: Array) -> list[int]:
    """The axes along which the address changes, outermost first."""
    repeated = repeated_axes(kind)
    return [axis for axis in kind.order if kind.shape[axis] != 1 and axis not in repeated]


def repeated_axes(kind: Array) -> list[int]:
    """The axes along which one element is broadcast."""
    if 0 in kind.shape:
        return []
    return [axis for axis, size in enumerate(kind.shape) if size != 1 and kind.strides[axis] == 0]


def complete(order: Sequence[int], ndim: int) -> tuple[int, ...]:
    """Extend an order of some axes by leaving the others in place."""
    pending = iter(order)
    return tuple([next(pending) if axis in order else axis for axis in range(ndim)])


def kept_order(kind: Array) -> tuple[int, ...]:
    """The order of a copy in "K" order: by stride, so broadcast axes go innermost."""
    return complete(moving_axes(kind) + repeated_axes(kind), kind.ndim)


def is_c_ordered(kind: Array) -> bool:
    return kept_order(kind) == tuple(range(kind.ndim))


def is_c_dense(kind: Array) -> bool:
    return kind.dense and is_c_ordered(kind)


def named_order(name: Tree, ndim: int, like: Array | None = None) -> tuple[int, ...]:
    """The order that an `order` argument asks for."""
    if type(name) is str:
        if name in ("C", "F"):
            return tuple(range(ndim))[:: 1 if name == "C" else -1]
        if name == "K" and like is not None and like.ndim == ndim:
            return kept_order(like)
    raise unhandled("this memory order")


def is_contiguous(builder: Builder, kind: Array, order: Sequence[int]) -> bool:
    """Commit to what the array's contiguity flag for that order says."""
    if kind.dense and moving_axes(kind) == [axis for axis in order if kind.shape[axis] != 1]:
        return True
    ints = builder.ints
    if any(is_special(builder, ints.equal(size, 0)) for size in kind.shape):
        return True
    expected: Size = kind.dtype.itemsize
    for axis in reversed(order):
        if is_special(builder, ints.equal(kind.shape[axis], 1)):
            continue
        if not is_special(builder, ints.equal(kind.strides[axis], expected)):
            return False
        expected = ints.multiply(expected, kind.shape[axis])
    return True


def elementwise_order(builder: Builder, kinds: Sequence[Array]) -> tuple[int, ...]:
    """The order of a ufunc's result, for operands that have been broadcast to one shape."""
    shape, votes = kinds[0].shape, [moving_axes(kind) for kind in kinds]
    if all(vote == sorted(vote) for vote in votes):
        return tuple(range(len(shape)))
    axes = [axis for axis, size in enumerate(shape) if size != 1]
    fullest = max(votes, key=len)
    agreed = all(vote == [axis for axis in fullest if axis in vote] for vote in votes)
    if len(axes) > 2 and not (agreed and len(fullest) == len(axes)):
        # Here the outcome for the other axes depends on whether one of them has size one.
        axes = [axis for axis in axes if not builder.decide(builder.ints.equal(shape[axis], 1))]
    return complete(_sort(axes, votes), len(shape))


def _sort(axes: list[int], votes: Sequence[list[int]]) -> list[int]:
    """NumPy's insertion sort: an axis passes another only if no operand objects."""
    outside = {pair for vote in votes for pair in combinations(vote, 2)}
    order: list[int] = []
    for axis in reversed(axes):
        place = 0
        for index, other in enumerate(order):
            if (axis, other) in outside:
                break
            if (other, axis) in outside:
                place = index + 1
        order.insert(place, axis)
    return order
