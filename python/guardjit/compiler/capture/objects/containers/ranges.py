"""Ranges and their iterators."""

import operator
from dataclasses import replace

from guardjit import _cache
from guardjit.compiler import reasons
from guardjit.compiler.capture.deopt.materialisation import Materialiser
from guardjit.compiler.capture.objects import constants, iteration, protocol
from guardjit.compiler.capture.objects.containers import slices
from guardjit.compiler.capture.objects.instances import PythonObject
from guardjit.compiler.capture.objects.iteration import IteratorObject
from guardjit.compiler.capture.objects.protocol import VirtualObject, represents
from guardjit.compiler.capture.state.machine import Machine, Outcome
from guardjit.compiler.capture.state.paths import State
from guardjit.compiler.capture.state.symbols import Ref, Symbol, record
from guardjit.compiler.ir.integers import LARGEST, SMALLEST, Truth
from guardjit.compiler.ir.materialisation import Make
from guardjit.compiler.ir.types import Size
from guardjit.compiler.reasons import Decline


@represents(range)
class RangeObject(PythonObject):
    def attribute(self, m: Machine, this: Symbol, name: str) -> Outcome:
        if name not in ("start", "stop", "step"):
            return super().attribute(m, this, name)
        bound: Size = getattr(m.resolve(this), name)
        return bound

    def item(self, m: Machine, this: Symbol, key: Symbol) -> Symbol:
        if m.type_of(key) is slice:
            cut = slices.specialise(m, slices.bounds(m, key))
            whole = range(*map(m.builder.fix, bounds(m, this)))
            part: range = constants.fold(operator.getitem, whole, cut)
            return part
        index = protocol.integer(m, key)
        ints, (start, stop, step) = m.ints, bounds(m, this)
        size = length(m, start, stop, step)
        index = ints.select(ints.less(index, 0), ints.add(index, size), index)
        m.builder.check(ints.within(index, size), reasons.OUT_OF_RANGE)
        return ints.add(start, ints.multiply(index, step, checked=True), checked=True)

    def length(self, m: Machine, this: Symbol) -> Size:
        return length(m, *bounds(m, this))

    def truth(self, m: Machine, this: Symbol) -> Truth:
        return m.ints.less(0, self.length(m, this))

    def contains(self, m: Machine, this: Symbol, item: Symbol) -> Truth:
        if m.type_of(item) is int:
            start, stop, step = bounds(m, this)
            if step == 1:
                number = protocol.integer(m, item)
                return m.ints.both(m.ints.at_most(start, number), m.ints.less(number, stop))
        return super().contains(m, this, item)

    def iterate(self, m: Machine, this: Symbol, forwards: bool) -> Ref:
        start, stop, step = bounds(m, this)
        if not forwards:
            ints, count = m.ints, length(m, start, stop, step)
            last = ints.add(start, ints.multiply(ints.subtract(count, 1), step, True), True)
            if step in (1, -1):  # If the range is empty, so is this one.
                last = ints.subtract(stop, step, True)
            start, stop, step = last, ints.subtract(start, step, True), ints.subtract(0, step, True)
        return m.new(RangeIteratorObject(start, stop, step, start, is_rising(m, step)))


@record
class VirtualRange(RangeObject, VirtualObject):
    """A range with a bound that is known only at run time."""

    start: Size
    stop: Size
    step: Size
    python_type = range

    def materialise(self, out: Materialiser, this: Symbol) -> Make:
        return Make(range, self.start, self.stop, self.step)


@record
class RangeIteratorObject(IteratorObject):
    position: Size
    stop: Size
    step: Size
    first: Size  # With `stop`, it bounds every item, which makes checks of indices needless.
    rising: bool
    fixed = ("rising",)

    def has_more(self, m: Machine) -> Truth:
        if self.rising:
            return m.ints.less(self.position, self.stop)
        return m.ints.less(self.stop, self.position)

    def take(self, m: Machine) -> tuple[Symbol, IteratorObject]:
        first, stop = self.first, self.stop
        limits = ((first, 0), (stop, -1)) if self.rising else ((stop, 1), (first, 0))
        item = m.ints.confine(self.position, *limits)
        return item, replace(self, position=m.ints.add(item, self.step, checked=True))

    def position_fields(self) -> tuple[str, ...]:
        return ("position",)

    def can_roll(self, m: Machine) -> bool:
        return True

    def remaining(self, m: Machine) -> int | None:
        return iteration.count_of(self.position, self.stop, self.step)

    def materialise(self, out: Materialiser, this: Symbol) -> Make:
        return Make(iter, Make(range, self.position, self.stop, self.step))

    def portable_members(self, m: Machine, state: State, this: Ref) -> list[Ref]:
        return [this]

    def materialise_portable(self, out: Materialiser) -> Make:
        return Make(_cache.RangeIterator, self.position, self.stop, self.step)


def bounds(m: Machine, item: Symbol) -> tuple[Size, Size, Size]:
    """The start, stop and step of a range."""
    found = m.view(item)
    assert isinstance(found, range | VirtualRange)
    parts = found.start, found.stop, found.step
    if any(type(part) is int and not SMALLEST < part < LARGEST for part in parts):
        raise Decline(reasons.OVERFLOW)
    return parts


def is_rising(m: Machine, step: Size) -> bool:
    return m.builder.decide(m.ints.less(0, step))


def length(m: Machine, start: Size, stop: Size, step: Size) -> Size:
    ints = m.ints
    if not is_rising(m, step):
        start, stop, step = stop, start, ints.subtract(0, step, checked=True)
    span = ints.maximum(ints.subtract(stop, start, checked=True), 0)
    return ints.quotient(ints.add(span, ints.subtract(step, 1), checked=True), step)
