"""`itertools.combinations`."""

import itertools
from dataclasses import replace

from guardjit.compiler.capture.deopt.materialisation import Materialiser
from guardjit.compiler.capture.objects import references
from guardjit.compiler.capture.objects.iteration import IteratorObject
from guardjit.compiler.capture.state.machine import Machine
from guardjit.compiler.capture.state.symbols import Symbol, record
from guardjit.compiler.ir.integers import Truth
from guardjit.compiler.ir.materialisation import Make
from guardjit.compiler.ir.types import Size


@record
class CombinationsIterator(IteratorObject):
    pool: Symbol  # A tuple on the heap.
    spare: Size  # How many of its items each combination leaves out.
    indices: tuple[Size, ...]  # Those of the next combination.
    taken: Size

    def has_more(self, m: Machine) -> Truth:
        return m.ints.at_most(self.indices[0], self.spare)

    def take(self, m: Machine) -> tuple[Symbol, IteratorObject]:
        ints = m.ints
        item = tuple([references.load_item(m, self.pool, index)[1] for index in self.indices])
        # The last index that can rise does so, and those after it follow on from it.
        at_end: list[Truth] = [
            ints.equal(index, ints.add(self.spare, place))
            for place, index in enumerate(self.indices)
        ]
        following: list[Size] = []
        for index, is_last, rises in zip(self.indices, at_end, [*at_end[1:], True], strict=True):
            moved = ints.select(rises, ints.add(index, 1), index)
            if following:
                moved = ints.select(is_last, ints.add(following[-1], 1), moved)
            following.append(moved)
        return item, replace(self, indices=tuple(following), taken=ints.add(self.taken, 1))

    def position_fields(self) -> tuple[str, ...]:
        return "indices", "taken"

    def can_roll(self, m: Machine) -> bool:
        return True

    def materialise(self, out: Materialiser, this: Symbol) -> Make:
        made = Make(itertools.combinations, out.tree(self.pool), len(self.indices))
        return out.advanced(made, self.taken)
