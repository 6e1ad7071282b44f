"""Named tuples, and the other subclasses of `tuple`."""

from guardjit.compiler.capture.deopt.materialisation import Materialiser
from guardjit.compiler.capture.objects import calls, classes
from guardjit.compiler.capture.objects.containers import sequences
from guardjit.compiler.capture.objects.containers.sequences import ItemSequence
from guardjit.compiler.capture.objects.instances import PythonObject
from guardjit.compiler.capture.objects.protocol import VirtualObject, represents
from guardjit.compiler.capture.state.machine import Machine, Outcome
from guardjit.compiler.capture.state.symbols import MISSING, Ref, Symbol, record
from guardjit.compiler.ir.integers import Truth
from guardjit.compiler.ir.materialisation import Make


@represents(when=lambda python: issubclass(python, tuple))
class TupleSubclass(ItemSequence):
    """It reads as a tuple unless its class overrides that, and is then an ordinary instance."""

    def known_items(self, m: Machine, this: Symbol) -> list[Symbol] | None:
        return super().known_items(m, this) if classes.is_tuple(m, this) else None

    def item(self, m: Machine, this: Symbol, key: Symbol) -> Outcome:
        base = ItemSequence if classes.is_tuple(m, this) else PythonObject
        return base.item(self, m, this, key)

    def length(self, m: Machine, this: Symbol) -> Outcome:
        base = ItemSequence if classes.is_tuple(m, this) else PythonObject
        return base.length(self, m, this)

    def iterate(self, m: Machine, this: Symbol, forwards: bool) -> Ref:
        base = ItemSequence if classes.is_tuple(m, this) else PythonObject
        return base.iterate(self, m, this, forwards)

    def truth(self, m: Machine, this: Symbol) -> Truth:
        if classes.is_tuple(m, this) and calls.special(m, this, "__bool__") is MISSING:
            return m.ints.less(0, sequences.length(m, this))
        return PythonObject.truth(self, m, this)

    def contains(self, m: Machine, this: Symbol, item: Symbol) -> Truth:
        if classes.is_tuple(m, this) and calls.special(m, this, "__contains__") is MISSING:
            return super().contains(m, this, item)
        return PythonObject.contains(self, m, this, item)


@record
class VirtualNamedTuple(TupleSubclass, VirtualObject):
    cls: Symbol
    items: tuple[Symbol, ...]

    def class_symbol(self) -> Symbol:
        return self.cls

    def stored_items(self) -> tuple[Symbol, ...]:
        return self.items

    def materialise(self, out: Materialiser, this: Symbol) -> Make:
        return Make(tuple.__new__, out.tree(self.cls), out.trees(self.items))
