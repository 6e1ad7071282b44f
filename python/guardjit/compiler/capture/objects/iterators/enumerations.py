"""`enumerate`."""

from __future__ import annotations

import operator
from dataclasses import replace

from guardjit import _cache
from guardjit.compiler.capture.deopt import portable_iterators
from guardjit.compiler.capture.deopt.materialisation import Materialiser
from guardjit.compiler.capture.objects import iteration
from guardjit.compiler.capture.objects.containers.sequence_iterators import SequenceIterator
from guardjit.compiler.capture.objects.iteration import IteratorObject
from guardjit.compiler.capture.state.machine import Machine
from guardjit.compiler.capture.state.paths import State
from guardjit.compiler.capture.state.symbols import Ref, Symbol, record
from guardjit.compiler.ir.integers import LARGEST, Truth
from guardjit.compiler.ir.materialisation import Make
from guardjit.compiler.ir.types import Size


@record
class EnumerateIterator(IteratorObject):
    inner: Ref
    count: Size
    # Whether `count` is an offset from the index of `inner`, which saves a loop one variable.
    shares_index: bool
    fixed = ("shares_index",)

    def has_more(self, m: Machine) -> Truth:
        return iteration.has_more(m, self.inner)

    def take(self, m: Machine) -> tuple[Symbol, IteratorObject]:
        item = iteration.take(m, self.inner)
        if not self.shares_index:
            return (self.count, item), replace(self, count=m.ints.add(self.count, 1, checked=True))
        index = m.ints.subtract(self._inner_index(m.state), 1)
        return (m.ints.add(index, self.count, checked=True), item), self

    def exhaust(self, m: Machine, this: Ref) -> None:
        iteration.exhaust(m, self.inner)

    def draws_from(self) -> tuple[Ref, ...]:
        return (self.inner,)

    def position_fields(self) -> tuple[str, ...]:
        return () if self.shares_index else ("count",)

    def can_roll(self, m: Machine) -> bool:
        return True

    def materialise(self, out: Materialiser, this: Symbol) -> Make:
        return Make(enumerate, out.tree(self.inner), self._next_count(out.state))

    def portable_members(self, m: Machine, state: State, this: Ref) -> list[Ref] | None:
        inner = portable_iterators.members(m, state, self.inner)
        return None if inner is None else [this, *inner]

    def materialise_portable(self, out: Materialiser) -> Make:
        counts = Make(_cache.RangeIterator, self._next_count(out.state), LARGEST, 1)
        return Make(_cache.ZipIterator, False, counts, portable_iterators.build(out, self.inner))

    def _inner_index(self, state: State) -> Size:
        inner = state.heap[self.inner]
        assert type(inner) is SequenceIterator
        return inner.next_index

    def _next_count(self, state: State) -> Make | Size:
        if not self.shares_index:
            return self.count
        return Make(operator.add, self.count, self._inner_index(state))
