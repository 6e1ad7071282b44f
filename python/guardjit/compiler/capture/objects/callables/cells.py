"""The cells that hold the variables of closures."""

import types
from typing import Any, Self

from guardjit.compiler import reasons
from guardjit.compiler.capture.deopt import escapes
from guardjit.compiler.capture.deopt.materialisation import Materialiser
from guardjit.compiler.capture.objects import boxing, references
from guardjit.compiler.capture.objects.protocol import VirtualObject
from guardjit.compiler.capture.state import stores
from guardjit.compiler.capture.state.machine import Machine
from guardjit.compiler.capture.state.paths import Place, Space
from guardjit.compiler.capture.state.profiles import Slot
from guardjit.compiler.capture.state.symbols import (
    MISSING,
    GuardedInput,
    Keywords,
    Ref,
    Symbol,
    record,
    ref_of,
)
from guardjit.compiler.ir import primitives
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.materialisation import Make

_FIELD = "cell_contents"


@record
class Cell(VirtualObject):
    contents: Symbol  # MISSING if it is empty.
    python_type = types.CellType

    def materialise(self, out: Materialiser, this: Symbol) -> Make:
        return self.fill(out, ref_of(this), Make(types.CellType))

    def shared_parts(self, this: Ref) -> list[Ref]:
        return []  # Only a closure can assign it, and that is asked as well.

    def changes_since(self, old: Self) -> list[tuple[Any, ...]] | None:
        return None if self.contents is MISSING else [(setattr, _FIELD, self.contents)]

    def fill(self, out: Materialiser, this: Ref, made: Make) -> Make:
        contents: Keywords = {} if self.contents is MISSING else {_FIELD: self.contents}
        return out.fill(this, made, setattr, contents)


def new(m: Machine, name: str, contents: Symbol) -> Symbol:
    """A cell is virtual, unless a function that is called assigns it."""
    if m.state.location not in m.hints.on_heap:
        return m.new(Cell(contents))
    given = [] if contents is MISSING else [boxing.as_item(m, contents, _slot(m, name))]
    return references.adopt(m, boxing.build(m, Make(types.CellType, *given)), types.CellType)


def _slot(m: Machine, name: str) -> Slot:
    return m.profiles.field(types.CellType, name)


def _operate(m: Machine, op: primitives.Primitive, cell: Symbol, *item: Value) -> Value:
    field, path = references.literal(m, _FIELD), references.field_path(types.CellType, _FIELD)
    return references.operate(m, op, cell, field, *item, reason=reasons.STORE_DECLINED, **path)


def read(m: Machine, cell: Symbol, name: str) -> Symbol:
    """The contents of the cell of a variable, or MISSING."""
    if type(cell) is GuardedInput:
        return stores.read(m, Place(Space.CELL, cell, _FIELD))
    if references.heap_object(m, cell):
        return references.refine(m, _operate(m, primitives.LOAD_FIELD, cell), _slot(m, name), name)
    return m.record(cell, Cell).contents


def write(m: Machine, cell: Symbol, name: str, value: Symbol) -> None:
    if type(cell) is GuardedInput:
        escapes.store(m, Place(Space.CELL, cell, _FIELD), value)
    elif references.heap_object(m, cell):
        _operate(m, primitives.SET_FIELD, cell, boxing.as_item(m, value, _slot(m, name)))
    else:
        m.record(cell, Cell)  # This declines if the cell has escaped.
        m.put(ref_of(cell), Cell(value))
