"""A list that the function made, and whose items are known. `lists` has its operations."""

import operator
from typing import Any, Self

from guardjit.compiler.capture.deopt.materialisation import (
    Materialisable,
    Materialiser,
    entry_changes,
)
from guardjit.compiler.capture.state.profiles import ITEM
from guardjit.compiler.capture.state.symbols import Symbol, record


@record
class VirtualList(Materialisable):
    items: tuple[Symbol, ...]
    python_type = list

    def stored_items(self) -> tuple[Symbol, ...]:
        return self.items

    def slots(self) -> list[tuple[str, Symbol]]:
        return [(ITEM, item) for item in self.items]

    def changes_since(self, old: Self) -> list[tuple[Any, ...]]:
        if len(self.items) == len(old.items):
            before, after = dict(enumerate(old.items)), dict(enumerate(self.items))
            return entry_changes(before, after, operator.setitem, operator.delitem)
        same = list(map(operator.is_, old.items, self.items))
        kept = same.index(False) if False in same else len(same)
        return [(operator.setitem, slice(kept, len(old.items)), self.items[kept:])]

    def materialise(self, out: Materialiser, this: Symbol) -> list[Any]:
        return list(out.trees(self.items))
