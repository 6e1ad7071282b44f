"""`itertools.product` of ranges and of tuples on the heap, and `np.ndindex`."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from guardjit.compiler.capture.deopt.materialisation import Materialiser
from guardjit.compiler.capture.objects import iteration, references
from guardjit.compiler.capture.objects.containers import ranges
from guardjit.compiler.capture.objects.iteration import IteratorObject
from guardjit.compiler.capture.state.machine import Machine
from guardjit.compiler.capture.state.symbols import Ref, Symbol, record
from guardjit.compiler.ir.integers import Truth
from guardjit.compiler.ir.materialisation import Make
from guardjit.compiler.ir.types import Size


@record
class ProductIterator(IteratorObject):
    taken: Size
    total: Size
    axes: tuple[Symbol, ...]  # A range or a tuple for each.
    is_ndindex: bool
    fixed = ("is_ndindex",)

    def has_more(self, m: Machine) -> Truth:
        return m.ints.less(self.taken, self.total)

    def take(self, m: Machine) -> tuple[Symbol, IteratorObject]:
        ints = m.ints
        rest = taken = ints.confine(self.taken, (0, 0), (self.total, -1))
        item: list[Symbol] = []
        for axis in reversed(range(len(self.axes))):
            size, place = _size(m, self.axes[axis]), rest
            if axis:
                rest = ints.quotient(rest, size)
                place = ints.subtract(place, ints.multiply(rest, size))
            place = ints.confine(place, (0, 0), (size, -1))
            item.insert(0, _item(m, self.axes[axis], place))
        return tuple(item), replace(self, taken=ints.add(taken, 1))

    def position_fields(self) -> tuple[str, ...]:
        return ("taken",)

    def can_roll(self, m: Machine) -> bool:
        return True

    def remaining(self, m: Machine) -> int | None:
        return iteration.count_of(self.taken, self.total, 1)

    def materialise(self, out: Materialiser, this: Symbol) -> Make:
        axes = out.trees(self.axes)
        if self.is_ndindex:
            return out.advanced(Make(np.ndindex, *[Make(len, axis) for axis in axes]), self.taken)
        return out.advanced(Make(itertools.product, *axes), self.taken)


def _size(m: Machine, axis: Symbol) -> Size:
    if m.type_of(axis) is range:
        return ranges.length(m, *ranges.bounds(m, axis))
    return references.count(m, axis)


def _item(m: Machine, axis: Symbol, place: Size) -> Symbol:
    if m.type_of(axis) is not range:
        return references.load_item(m, axis, place)[1]
    first, _, step = ranges.bounds(m, axis)
    return m.ints.add(first, m.ints.multiply(place, step, checked=True), checked=True)


def new(m: Machine, axes: Sequence[Symbol], is_ndindex: bool) -> Ref:
    total: Size = 1
    for axis in axes:
        total = m.ints.multiply(total, _size(m, axis), checked=True)
    return m.new(ProductIterator(0, total, tuple(map(m.resolve, axes)), is_ndindex))
