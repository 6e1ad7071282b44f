"""Resolves an integer index or a slice against the size of its axis."""

from __future__ import annotations

from typing import NamedTuple

from guardjit.compiler import reasons
from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.integers import LARGEST_SIZE
from guardjit.compiler.ir.types import Size
from guardjit.compiler.lowering.core import options
from guardjit.compiler.lowering.core.assumptions import hint
from guardjit.compiler.lowering.core.table import Tree, unhandled

_LONGEST_STEP = 2**31
_LONGEST_FIXED = 16


class Range(NamedTuple):
    """The positions that a slice selects. If there are none, `start` may be out of range."""

    start: Size
    length: Size
    step: int


def position(builder: Builder, tree: Tree, size: Size) -> Size:
    """An index counted from the front, checked to be in range."""
    ints, index = builder.ints, options.integer(builder, tree)
    negative = ints.less(index, 0)
    if negative is not False:
        index = ints.select(negative, ints.add(index, size), index)
    builder.check(ints.within(index, size), reasons.OUT_OF_RANGE)
    return index


def _bound(builder: Builder, tree: Tree) -> Size:
    if type(tree) is int:
        return max(-2 * LARGEST_SIZE, min(tree, 2 * LARGEST_SIZE))
    return options.integer(builder, tree)


def _clamp(builder: Builder, bound: Size, size: Size, low: int | None, high: Size | None) -> Size:
    """A bound counted from the front. Only the limit that can lengthen the slice is applied."""
    ints = builder.ints
    negative = ints.less(bound, 0)
    from_end = from_front = bound
    if negative is not False:
        from_end = ints.add(bound, size)
        from_end = from_end if low is None else ints.maximum(from_end, low)
    if negative is not True and high is not None:
        from_front = ints.minimum(bound, high)
    return ints.select(negative, from_end, from_front)


def _guard_reach(builder: Builder, start: Size | None, stop: Size | None, size: Size) -> None:
    """Make the length of `[:3]`, `[2:5]` or `[-3:]` a constant if the axis is long enough."""
    if isinstance(stop, int) and 0 < stop <= _LONGEST_FIXED and not isinstance(start, Value):
        reach = stop
    elif isinstance(start, int) and -_LONGEST_FIXED <= start < 0 and stop is None:
        reach = -start
    else:
        return
    if hint(builder, size, 0) >= reach:
        ints = builder.ints
        builder.guard(ints.less(reach, size) if stop else ints.less(ints.subtract(size, reach), 0))


def resolve(builder: Builder, item: slice, size: Size) -> Range:
    """Equal slices of one axis get one length, as do `[2:]`, `[1:-1]` and `[:-2]`."""
    ints = builder.ints
    step = 1 if item.step is None else options.fixed_integer(builder, item.step)
    if not 0 < abs(step) < _LONGEST_STEP:
        raise unhandled(f"a step of {step}")
    start, stop = [None if b is None else _bound(builder, b) for b in (item.start, item.stop)]
    if step > 0:
        _guard_reach(builder, start, stop, size)
        first = 0 if start is None else _clamp(builder, start, size, 0, None)
        end = size if stop is None else _clamp(builder, stop, size, None, size)
        span = ints.subtract(end, first, checked=True)
    else:
        last = ints.subtract(size, 1)
        first = last if start is None else _clamp(builder, start, size, None, last)
        end = -1 if stop is None else _clamp(builder, stop, size, -1, None)
        span = ints.subtract(first, end, checked=True)
    # A whole axis keeps its size as it is, even where the bounds of that are unknown.
    span = size if span == size else ints.maximum(span, 0)
    if step > 0 and isinstance(start, Value) and isinstance(stop, Value):
        width = ints.subtract(stop, start)
        if isinstance(width, int) and width >= 0:
            span = ints.minimum(span, width)  # Changes nothing, but tells how short it is.
    return Range(first, ints.quotient(ints.add(span, abs(step) - 1), abs(step)), step)
