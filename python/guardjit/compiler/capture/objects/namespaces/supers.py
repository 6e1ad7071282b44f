"""`super`."""

import types

from guardjit.compiler.capture.deopt.materialisation import Materialiser
from guardjit.compiler.capture.objects import classes, descriptors, protocol
from guardjit.compiler.capture.objects.methods import BoundMethod
from guardjit.compiler.capture.objects.protocol import VirtualObject
from guardjit.compiler.capture.state.machine import Machine, Outcome
from guardjit.compiler.capture.state.symbols import MISSING, Symbol, record
from guardjit.compiler.ir.integers import Truth
from guardjit.compiler.ir.materialisation import Make


@record
class Super(VirtualObject):
    after: Symbol  # The class after which the search begins.
    owner: Symbol
    python_type = super

    def attribute(self, m: Machine, this: Symbol, name: str) -> Outcome:
        owner = self.owner
        is_class = issubclass(m.type_of(owner), type)
        kind = owner if is_class else classes.class_of(m, owner)
        found = classes.lookup_after(m, kind, classes.specialise(m, self.after), name)
        if found is MISSING:
            raise protocol.unknown_attribute(m, owner, name)
        if type(found) is types.WrapperDescriptorType and not is_class:
            return BoundMethod(found, owner)
        if m.type_of(found).__name__ in descriptors.C_METHODS:
            raise protocol.unknown_attribute(m, owner, name)
        return descriptors.bind(m, found, MISSING if is_class else owner, kind, name)

    def truth(self, m: Machine, this: Symbol) -> Truth:
        return True

    def materialise(self, out: Materialiser, this: Symbol) -> Make:
        return Make(super, out.tree(self.after), out.tree(self.owner))
