"""The cells that hold the variables of closures."""

import types
from typing import Any, Self

from guardjit.compiler.capture.deopt import escapes
from guardjit.compiler.capture.deopt.materialisation import Materialiser
from guardjit.compiler.capture.objects.protocol import VirtualObject
from guardjit.compiler.capture.state import stores
from guardjit.compiler.capture.state.machine import Machine
from guardjit.compiler.capture.state.paths import Place, Space
from guardjit.compiler.capture.state.symbols import (
    MISSING,
    GuardedInput,
    Keywords,
    Ref,
    Symbol,
    record,
    ref_of,
)
from guardjit.compiler.ir.materialisation import Make


@record
class Cell(VirtualObject):
    contents: Symbol  # MISSING if it is empty.
    python_type = types.CellType

    def materialise(self, out: Materialiser, this: Symbol) -> Make:
        return self.fill(out, ref_of(this), Make(types.CellType))

    def may_be_duplicated(self) -> bool:
        return True  # Only a closure can assign it, and that is asked as well.

    def changes_since(self, old: Self) -> list[tuple[Any, ...]] | None:
        return None if self.contents is MISSING else [(setattr, "cell_contents", self.contents)]

    def fill(self, out: Materialiser, this: Ref, made: Make) -> Make:
        contents: Keywords = {} if self.contents is MISSING else {"cell_contents": self.contents}
        return out.fill(this, made, setattr, contents)


def read(m: Machine, cell: Symbol) -> Symbol:
    """The contents of a cell, or MISSING."""
    if type(cell) is GuardedInput:
        return stores.read(m, Place(Space.CELL, cell, "cell_contents"))
    return m.record(cell, Cell).contents


def write(m: Machine, cell: Symbol, value: Symbol) -> None:
    if type(cell) is GuardedInput:
        escapes.store(m, Place(Space.CELL, cell, "cell_contents"), value)
    else:
        m.record(cell, Cell)  # This declines if the cell has escaped.
        m.put(ref_of(cell), Cell(value))
