"""`zip`."""

from guardjit import _cache
from guardjit.compiler import reasons
from guardjit.compiler.capture.deopt import portable_iterators
from guardjit.compiler.capture.deopt.materialisation import Materialiser
from guardjit.compiler.capture.objects import iteration
from guardjit.compiler.capture.objects.iteration import IteratorObject, SpentIterator
from guardjit.compiler.capture.state.machine import Machine
from guardjit.compiler.capture.state.paths import State
from guardjit.compiler.capture.state.symbols import Ref, Symbol, record
from guardjit.compiler.ir.integers import Truth
from guardjit.compiler.ir.materialisation import Make


@record
class ZipIterator(IteratorObject):
    iterators: tuple[Ref, ...]
    strict: bool
    fixed = ("strict",)

    def has_more(self, m: Machine) -> Truth:
        more: Truth = bool(self.iterators)
        for inner in self.iterators:
            more = m.ints.both(more, iteration.has_more(m, inner))
        return more

    def take(self, m: Machine) -> tuple[Symbol, IteratorObject]:
        return tuple([iteration.take(m, inner) for inner in self.iterators]), self

    def exhaust(self, m: Machine, this: Ref) -> None:
        for inner in self.iterators if self.strict else ():
            m.builder.check(m.ints.negate(iteration.has_more(m, inner)), reasons.WILL_RAISE)
        # Python has taken one more item from some of them.
        for ref in [ref for inner in self.iterators for ref, _ in iteration.beneath(m, inner)]:
            m.put(ref, SpentIterator(ref.location))

    def draws_from(self) -> tuple[Ref, ...]:
        return self.iterators

    def can_roll(self, m: Machine) -> bool:
        return True

    def materialise(self, out: Materialiser, this: Symbol) -> Make:
        return Make(zip, *out.trees(self.iterators), strict=self.strict)

    def portable_members(self, m: Machine, state: State, this: Ref) -> list[Ref] | None:
        found = [this]
        for inner in self.iterators:
            if (members := portable_iterators.members(m, state, inner)) is None:
                return None
            found += members
        return found

    def materialise_portable(self, out: Materialiser) -> Make:
        inner = [portable_iterators.build(out, ref) for ref in self.iterators]
        return Make(_cache.ZipIterator, self.strict, *inner)
