"""`array.array` and `bytearray`, whose numbers are read and written in place."""

import array
import operator
import types

import numpy as np

from guardjit import _runtime
from guardjit.compiler import reasons
from guardjit.compiler.capture.objects import boxing, calls, heap_calls, protocol, references
from guardjit.compiler.capture.objects.containers import slices
from guardjit.compiler.capture.objects.containers.built_in import CountedContainer
from guardjit.compiler.capture.objects.containers.sequence_iterators import Indexable
from guardjit.compiler.capture.objects.protocol import represents
from guardjit.compiler.capture.state import saved_work
from guardjit.compiler.capture.state.machine import Control, Machine
from guardjit.compiler.capture.state.profiles import Slot
from guardjit.compiler.capture.state.symbols import HeapObject, Ref, Symbol
from guardjit.compiler.ir import primitives
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.integers import Truth
from guardjit.compiler.ir.materialisation import Make
from guardjit.compiler.ir.op import Op
from guardjit.compiler.ir.types import BOOL, FLOAT, INT, NOTHING, Size, Type

_IN_PLACE = "bBhHiIlqd"  # The type codes whose items need no conversion that could fail or round.
_NUMBERS = {"f": (bool, int, float, np.float64), "i": (bool, int, np.int64)}


@represents(array.array, bytearray)
class TypedArray(Indexable, CountedContainer):
    native_method_types = (types.BuiltinMethodType,)

    def item(self, m: Machine, this: Symbol, key: Symbol) -> Symbol:
        if m.type_of(key) is not slice:
            return self.item_at(m, this, protocol.integer(m, key))
        held = references.hold(m, this)
        made = boxing.derive(
            m, m.type_of(this), Make(operator.getitem, held.handle, slices.bounds(m, key))
        )
        return HeapObject(made.handle, made.cls, held.type_code)

    def set_item(self, m: Machine, this: Symbol, key: Symbol, value: Symbol) -> None:
        code = _code(m, this)
        if (
            m.type_of(key) is slice
            or m.type_of(value) not in _NUMBERS["f" if code in "fd" else "i"]
        ):
            heap_calls.call(m, operator.setitem, (this, key, value))
            return
        index = references.index(protocol.integer(m, key))
        if not _is_in_place(code):
            references.operate(m, primitives.STORE_BOXED, this, index, boxing.as_item(m, value))
            return
        number = calls.call(m, float if code == "d" else int, (value,), {})
        assert not isinstance(number, Control)
        if code != "d":
            limits, stored = np.iinfo(code), protocol.integer(m, number)
            fits = m.ints.both(
                m.ints.at_most(limits.min, stored), m.ints.at_most(stored, limits.max)
            )
            m.builder.check(fits, reasons.WILL_RAISE)
        _access(m, primitives.STORE_PACKED, this, index, m.builder.constant(m.resolve(number)))
        m.builder.state = None

    def contains(self, m: Machine, this: Symbol, item: Symbol) -> Truth:
        return m.builder.unbox(heap_calls.call(m, operator.contains, (this, item)), BOOL)

    def iterate(self, m: Machine, this: Symbol, forwards: bool) -> Ref:
        return Indexable.iterate(self, m, this, forwards)

    def length(self, m: Machine, this: Symbol) -> Size:
        return references.count(m, this)

    def size(self, m: Machine, this: Symbol) -> Size:
        return references.count(m, this)

    def item_at(self, m: Machine, this: Symbol, index: Size) -> Symbol:
        code, index = _code(m, this), references.index(index)
        if not _is_in_place(code):
            known = m.profiles.root(("typed array", code), Slot)
            m.profiles.add_objects(known, [1.0 if code in "fd" else "a" if code in "uw" else 1])
            return references.refine(
                m, references.operate(m, primitives.LOAD_BOXED, this, index), known
            )
        found = _access(m, primitives.LOAD_PACKED, this, index, gives=FLOAT if code == "d" else INT)
        m.builder.examples.known[found] = 1.0 if code == "d" else 1
        return (
            found if code == "d" else m.ints.assume(found, np.iinfo(code).min, np.iinfo(code).max)
        )

    def is_read_at_run_time(self, m: Machine, this: Symbol) -> bool:
        return True


def _code(m: Machine, this: Symbol) -> str:
    return references.hold(m, this).type_code or "B"


def _is_in_place(code: str) -> bool:
    return bool(_runtime.LAYOUT["inline"]) and code in _IN_PLACE


def _access(m: Machine, op: Op, this: Symbol, *operands: Size, gives: Type = NOTHING) -> Value:
    m.count(saved_work.SCALAR_OPERATION)
    return m.builder.emit(
        op,
        (references.hold(m, this).handle, *operands),
        gives,
        layout=m.type_of(this).__name__,
        element=np.dtype(_code(m, this)),
        reason=reasons.WILL_RAISE,
    )
