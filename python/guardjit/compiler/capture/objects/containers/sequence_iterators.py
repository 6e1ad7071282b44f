"""The iterator over anything that is read by index: tuples, lists, strings and arrays."""

from __future__ import annotations

import array
import itertools
import operator
from dataclasses import replace

from guardjit import _cache
from guardjit.compiler.capture.deopt.materialisation import Materialiser
from guardjit.compiler.capture.objects import iteration
from guardjit.compiler.capture.objects.instances import PythonObject
from guardjit.compiler.capture.objects.iteration import IteratorObject
from guardjit.compiler.capture.objects.protocol import kind_of
from guardjit.compiler.capture.state.hints import Unresumable
from guardjit.compiler.capture.state.machine import Machine
from guardjit.compiler.capture.state.paths import State
from guardjit.compiler.capture.state.symbols import (
    GuardedInput,
    Location,
    Record,
    Ref,
    Symbol,
    record,
    ref_of,
)
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.integers import LARGEST, Truth
from guardjit.compiler.ir.materialisation import Make
from guardjit.compiler.ir.types import Size, is_array_class

_RESIZABLE = (list, array.array, bytearray)


class Indexable(PythonObject):
    """What `SequenceIterator` needs from a kind."""

    def size(self, m: Machine, this: Symbol) -> Size:
        """The length, as a loop over the sequence should take it."""
        raise NotImplementedError

    def item_at(self, m: Machine, this: Symbol, index: Size) -> Symbol:
        """The item at an index that is in range and not negative."""
        raise NotImplementedError

    def is_read_at_run_time(self, m: Machine, this: Symbol) -> bool:
        """Whether the same code can read any item."""
        raise NotImplementedError

    def iterate(self, m: Machine, this: Symbol, forwards: bool) -> Ref:
        first = 0 if forwards else m.ints.subtract(self.size(m, this), 1)
        return m.new(SequenceIterator(this, first, forwards))


def as_array(m: Machine, item: Symbol) -> Value | None:
    """The value of a symbol that is an array. This adds no guard for anything but a number."""
    if type(item) is GuardedInput and m.inputs.is_numeric(item):
        item = m.resolve(item)
    return item if type(item) is Value and item.is_array else None


@record
class SequenceIterator(IteratorObject):
    sequence: Symbol
    next_index: Size
    forwards: bool
    drained_at: Location | None = None  # If it holds a generator's items, what asked for them.
    fixed = ("forwards", "drained_at")

    def _kind(self, m: Machine) -> Indexable:
        kind = kind_of(m, self.sequence)
        assert isinstance(kind, Indexable)
        return kind

    def has_more(self, m: Machine) -> Truth:
        kind, sequence, index = self._kind(m), self.sequence, self.next_index
        if self.forwards:
            return m.ints.less(index, kind.size(m, sequence))
        if m.type_of(sequence) in _RESIZABLE:  # It may have shrunk.
            return m.ints.within(index, kind.size(m, sequence))
        return m.ints.at_most(0, index)

    def take(self, m: Machine) -> tuple[Symbol, IteratorObject]:
        kind, sequence = self._kind(m), self.sequence
        limit = kind.size(m, sequence) if is_array_class(m.type_of(sequence)) else LARGEST
        index = m.ints.confine(self.next_index, (0, 0), (limit, -1))
        item = kind.item_at(m, sequence, index)
        return item, replace(self, next_index=m.ints.add(index, 1 if self.forwards else -1))

    def exhaust(self, m: Machine, this: Ref) -> None:
        if m.type_of(self.sequence) in _RESIZABLE:  # It must not see items that are added later.
            m.put(this, SequenceIterator((), 0, True, drained_at=self.drained_at))

    def position_fields(self) -> tuple[str, ...]:
        return ("next_index",)

    def can_roll(self, m: Machine) -> bool:
        return self._kind(m).is_read_at_run_time(m, self.sequence)

    def is_over_container(self, m: Machine) -> bool:
        return m.type_of(self.sequence) is list

    def remaining(self, m: Machine) -> int | None:
        if not is_array_class(m.type_of(self.sequence)):
            return None
        stop, step = (self._kind(m).size(m, self.sequence), 1) if self.forwards else (-1, -1)
        return iteration.count_of(self.next_index, stop, step)

    def materialise(self, out: Materialiser, this: Symbol) -> Make:
        if self.drained_at is not None:
            # Only the instruction that uses a generator up cannot tell it from its items.
            if not out.for_operands or self.drained_at != out.state.location:
                raise Unresumable(ref_of(this).location)
        sequence, index = out.tree(self.sequence), self.next_index
        made = Make(iter if self.forwards else reversed, sequence)
        placing = [Make(Make(getattr, made, "__setstate__"), index)]
        if self._may_be_past_the_end(out):
            # `__setstate__` clamps an index to the list, so the list is long enough meanwhile.
            size, needed = Make(len, sequence), Make(operator.add, index, int(not self.forwards))
            padding = Make(itertools.repeat, None, Make(operator.sub, needed, size))
            placing.insert(0, Make(list.extend, sequence, padding))
            placing.append(Make(operator.delitem, sequence, slice(size, None)))
        out.effects += placing
        return made

    def _may_be_past_the_end(self, out: Materialiser) -> bool:
        """Whether this is in a list that may have lost the items before its position."""
        found = out.state.heap[self.sequence] if type(self.sequence) is Ref else self.sequence
        if type(found) is GuardedInput:
            return type(found.source.peek()) is list and bool(
                out.m.hints.long_inputs.get(found, True)
            )
        if not isinstance(found, Record) or found.class_symbol() is not list:
            return False
        items = found.stored_items()
        if items is None or type(self.next_index) is not int:
            return True
        return self.next_index + (not self.forwards) > len(items)

    def portable_members(self, m: Machine, state: State, this: Ref) -> list[Ref] | None:
        return [this] if as_array(m, self.sequence) else None

    def materialise_portable(self, out: Materialiser) -> Make:
        sequence = out.tree(self.sequence)
        return Make(_cache.SequenceIterator, sequence, self.next_index, self.forwards)
