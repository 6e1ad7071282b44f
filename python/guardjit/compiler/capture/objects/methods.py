"""Bound methods, which reading an attribute makes."""

import types
from collections.abc import Callable, Sequence

from guardjit.compiler.capture.deopt.materialisation import Materialiser
from guardjit.compiler.capture.objects import calls
from guardjit.compiler.capture.objects.protocol import VirtualObject, kind_of
from guardjit.compiler.capture.state.machine import Machine, Outcome
from guardjit.compiler.capture.state.symbols import Keywords, Symbol, record
from guardjit.compiler.ir.integers import Truth
from guardjit.compiler.ir.materialisation import Make


@record
class BoundMethod(VirtualObject):
    """A method written in Python, or a slot wrapper that `super` found."""

    function: Symbol
    owner: Symbol
    python_type = types.MethodType

    def describe(self, describe: Callable[[Symbol], str]) -> str:
        return describe(self.function)

    def truth(self, m: Machine, this: Symbol) -> Truth:
        return True

    def call(self, m: Machine, this: Symbol, args: Sequence[Symbol], kwargs: Keywords) -> Outcome:
        return calls.call(m, self.function, (self.owner, *args), kwargs)

    def materialise(self, out: Materialiser, this: Symbol) -> Make:
        return Make(types.MethodType, out.tree(self.function), out.tree(self.owner))


@record
class BuiltinMethod(VirtualObject):
    """A method written in C."""

    owner: Symbol
    name: str
    fixed = ("name",)
    python_type = types.BuiltinMethodType

    def describe(self, describe: Callable[[Symbol], str]) -> str:
        return f"{describe(self.owner)}.{self.name}"

    def truth(self, m: Machine, this: Symbol) -> Truth:
        return True

    def call(self, m: Machine, this: Symbol, args: Sequence[Symbol], kwargs: Keywords) -> Outcome:
        python = m.type_of(self.owner)
        handler = calls.method_handler(python, self.name) if type(python) is type else None
        if handler is not None:
            return calls.invoke(m, handler, self.name, (self.owner, *args), kwargs)
        return kind_of(m, self.owner).call_method(m, self.owner, self.name, args, kwargs)

    def materialise(self, out: Materialiser, this: Symbol) -> Make:
        return Make(getattr, out.tree(self.owner), self.name)
