"""What `operator.itemgetter` and `operator.attrgetter` make, for one key or plain name."""

import operator
from collections.abc import Sequence

from guardjit.compiler.capture.deopt.materialisation import Materialiser
from guardjit.compiler.capture.objects import constants
from guardjit.compiler.capture.objects.calls import stands_for
from guardjit.compiler.capture.objects.protocol import VirtualObject, kind_of
from guardjit.compiler.capture.state.machine import Machine, Outcome, will_raise
from guardjit.compiler.capture.state.symbols import MISSING, Keywords, Symbol, record
from guardjit.compiler.ir.materialisation import Make


@record
class Getter(VirtualObject):
    maker: type
    key: Symbol
    fixed = ("maker",)

    def class_symbol(self) -> Symbol:
        return self.maker

    def call(self, m: Machine, this: Symbol, args: Sequence[Symbol], kwargs: Keywords) -> Outcome:
        if kwargs or len(args) != 1:
            raise will_raise(TypeError)
        (owner,) = args
        if self.maker is operator.itemgetter:
            return kind_of(m, owner).item(m, owner, self.key)
        if (found := kind_of(m, owner).attribute(m, owner, str(self.key))) is MISSING:
            raise will_raise(AttributeError)
        return found

    def materialise(self, out: Materialiser, this: Symbol) -> Make:
        return Make(self.maker, out.tree(self.key))


@stands_for(operator.itemgetter)
def new_item_getter(m: Machine, key: Symbol, /) -> Symbol:
    return Getter(operator.itemgetter, key)


@stands_for(operator.attrgetter)
def new_attribute_getter(m: Machine, name: Symbol, /) -> Symbol:
    found = constants.value_of(m, name)
    if type(found) is not str or not found.isidentifier() or found.startswith("__"):
        m.refuse("attrgetter", name)
    return Getter(operator.attrgetter, found)
