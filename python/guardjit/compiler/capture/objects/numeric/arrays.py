"""NumPy arrays, and their `flat` attribute."""

import operator
from typing import Any, cast

import numpy as np

from guardjit.compiler.capture.deopt.materialisation import Materialiser
from guardjit.compiler.capture.objects import protocol
from guardjit.compiler.capture.objects.containers.sequence_iterators import Indexable
from guardjit.compiler.capture.objects.numeric import arithmetic, records
from guardjit.compiler.capture.objects.numeric.numbers import NumberObject
from guardjit.compiler.capture.objects.numeric.shape_assignment import assign_shape
from guardjit.compiler.capture.objects.protocol import VirtualObject, represents
from guardjit.compiler.capture.state.machine import Machine, Outcome, will_raise
from guardjit.compiler.capture.state.symbols import Ref, Symbol, record
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.integers import Truth, known
from guardjit.compiler.ir.materialisation import Make
from guardjit.compiler.ir.types import Size, is_ordinary
from guardjit.compiler.lowering.core import layout


@represents(np.ndarray, np.memmap)
class ArrayObject(NumberObject, Indexable):
    def attribute(self, m: Machine, this: Symbol, name: str) -> Symbol:
        is_own = m.type_of(this) is not np.ndarray and (
            name == "__dict__" or not hasattr(np.ndarray, name)
        )
        if not is_own and name not in ("flags", "flat", "strides"):
            return super().attribute(m, this, name)
        array = m.array(this)
        if name == "flat" and is_ordinary(array.type) and layout.is_c_dense(array.array):
            return FlatView(array)
        if name == "flat" or (given := m.inputs.origin(array)) is None:
            raise protocol.unknown_attribute(m, this, name)
        if is_own and name not in ("filename", "mode", "offset"):
            raise protocol.unknown_attribute(m, this, name)
        return m.inputs.guarded(given.source.attr(name))

    def set_attribute(
        self, m: Machine, this: Symbol, name: str, value: Symbol, setter: Any
    ) -> None:
        if name != "shape":
            raise protocol.unknown_attribute(m, this, name)
        assign_shape(m, m.array(this), value)

    def item(self, m: Machine, this: Symbol, key: Symbol) -> Symbol:
        return records.element_or_item(m, this, key)

    def set_item(self, m: Machine, this: Symbol, key: Symbol, value: Symbol) -> None:
        arithmetic.call(m, operator.setitem, (this, key, value))

    def length(self, m: Machine, this: Symbol) -> Symbol:
        return arithmetic.call(m, len, (this,))

    def contains(self, m: Machine, this: Symbol, item: Symbol) -> Truth:
        return protocol.truth(m, arithmetic.call(m, operator.contains, (this, item)))

    def iterate(self, m: Machine, this: Symbol, forwards: bool) -> Ref:
        self.size(m, this)  # `iter` itself raises for an array with no axis.
        return super().iterate(m, this, forwards)

    def size(self, m: Machine, this: Symbol) -> Size:
        shape = m.array(this).array.shape
        if not shape:
            raise will_raise(TypeError, "as the array has no axis")
        return cast(Size, known(shape[0]))

    def item_at(self, m: Machine, this: Symbol, index: Size) -> Symbol:
        return self.item(m, this, index)

    def is_read_at_run_time(self, m: Machine, this: Symbol) -> bool:
        return True


@record
class FlatView(VirtualObject):
    """The `flat` of a C-contiguous array, which has not been advanced."""

    array: Value

    def item(self, m: Machine, this: Symbol, key: Symbol) -> Outcome:
        if m.type_of(key) is not int:
            return super().item(m, this, key)
        vector = arithmetic.method(m, self.array, "reshape", (-1,), {})
        return arithmetic.call(m, operator.getitem, (vector, key))

    def materialise(self, out: Materialiser, this: Symbol) -> Make:
        return Make(getattr, self.array, "flat")
