"""A list that the function made, and whose items are known. `lists` has its operations."""

from typing import Any

from guardjit.compiler.capture.deopt.materialisation import Materialisable, Materialiser
from guardjit.compiler.capture.state.symbols import Symbol, record


@record
class VirtualList(Materialisable):
    items: tuple[Symbol, ...]
    python_type = list

    def stored_items(self) -> tuple[Symbol, ...]:
        return self.items

    def materialise(self, out: Materialiser, this: Symbol) -> list[Any]:
        return list(out.trees(self.items))
