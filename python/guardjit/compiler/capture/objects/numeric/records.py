"""One element of an array of records, which is a view of that array."""

import operator
from typing import ClassVar

import numpy as np

from guardjit.compiler.capture.deopt.materialisation import Materialiser
from guardjit.compiler.capture.objects import constants
from guardjit.compiler.capture.objects.numeric import arithmetic
from guardjit.compiler.capture.objects.protocol import VirtualObject
from guardjit.compiler.capture.state.machine import Machine, Outcome, will_raise
from guardjit.compiler.capture.state.symbols import Symbol, record
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.materialisation import Make
from guardjit.compiler.ir.types import Size
from guardjit.compiler.lowering.core import options, slices


@record
class RecordElement(VirtualObject):
    array: Value
    position: tuple[Size, ...]  # In range, and not negative.
    python_type: ClassVar[type] = np.void

    def _names(self) -> tuple[str, ...]:
        return self.array.dtype.names or ()

    def _field(self, m: Machine, key: Symbol) -> Symbol:
        """The array of one field of all the records."""
        name, names = constants.value_of(m, key), self._names()
        if type(name) is int:
            if not -len(names) <= name < len(names):
                raise will_raise(IndexError)
            name = names[name]
        if type(name) is not str:
            m.refuse("a subscript", self, key)
        return arithmetic.field(m, self.array, name)

    def item(self, m: Machine, this: Symbol, key: Symbol) -> Outcome:
        return element_or_item(m, self._field(m, key), self.position)

    def set_item(self, m: Machine, this: Symbol, key: Symbol, value: Symbol) -> None:
        arithmetic.call(m, operator.setitem, (self._field(m, key), self.position, value))

    def length(self, m: Machine, this: Symbol) -> Symbol:
        return len(self._names())

    def known_items(self, m: Machine, this: Symbol) -> list[Symbol]:
        return [element_or_item(m, self._field(m, name), self.position) for name in self._names()]

    def materialise(self, out: Materialiser, this: Symbol) -> Make:
        return Make(operator.getitem, self.array, self.position)


def element_or_item(m: Machine, array: Symbol, key: Symbol) -> Symbol:
    """A subscript of an array, which may select one record."""
    base = m.array(array)
    if base.dtype.names is not None and base.dtype.type is np.void:
        index = arithmetic.operand(m, key, converted=True)
        items = index if type(index) is tuple else (index,)
        if len(items) == base.array.ndim and all(map(options.is_integer, items)):
            pairs = zip(items, base.array.shape, strict=True)
            return RecordElement(base, tuple([slices.position(m.builder, *pair) for pair in pairs]))
    return arithmetic.call(m, operator.getitem, (array, key))
