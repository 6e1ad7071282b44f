"""Lays out what the side exits of one function spill, so that they can share the stores.

Successive snapshots hold mostly the same values. Each value has one offset for all exits, and the
stores of an exit end with the commonest. So the exits form a tree, whose root calls the executor.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from guardjit.compiler.codegen.sites import SpillSite, box_of, words_of
from guardjit.compiler.ir.graph import Exit, Value
from guardjit.compiler.llvm.writer import Phi

Store = tuple[int, Value]  # An offset in words, and what goes there.


class SideExit(NamedTuple):
    label: str
    check: Phi
    state: Exit
    owned: tuple[Value, ...]


class Stores:
    """A list of stores. Lists that end alike share their tails."""

    first: Store

    def __init__(self, rest: Stores | None) -> None:
        self.rest = rest
        self.longer: dict[Store, Stores] = {}
        self.exits = 0  # Those that have just these stores to make.

    @property
    def is_junction(self) -> bool:
        return self.exits + len(self.longer) > 1

    def after(self, store: Store) -> Stores:
        if store not in self.longer:
            self.longer[store] = Stores(self)
            self.longer[store].first = store
        return self.longer[store]


class SharedLayout:
    """First the handles to release, then the numbers of the site and the check, then values."""

    def __init__(self, exits: Sequence[SideExit]) -> None:
        self.numbers_at = max([len(each.owned) for each in exits], default=0)
        self._offsets: dict[Value, int] = {}
        end = self.numbers_at + 2
        for value in dict.fromkeys(value for each in exits for value in each.state.values):
            self._offsets[value], end = end, end + words_of(value)
        needs = [
            {*enumerate(each.owned), *[(self._offsets[v], v) for v in each.state.values]}
            for each in exits
        ]
        uses, root = Counter(store for stores in needs for store in stores), Stores(None)
        self._stores: dict[str, Stores] = {}
        for each, stores in zip(exits, needs, strict=True):
            tail = root
            for store in sorted(stores, key=lambda store: (-uses[store], store[0])):
                tail = tail.after(store)
            tail.exits += 1
            self._stores[each.label] = tail

    def stores(self, side_exit: SideExit) -> Stores:
        return self._stores[side_exit.label]

    def site(self, side_exit: SideExit) -> SpillSite:
        made = side_exit.state.materialisation
        boxes = [(*box_of(value), self._offsets[value]) for value in side_exit.state.values]
        return SpillSite(boxes, made.steps, made.result, len(side_exit.owned))
