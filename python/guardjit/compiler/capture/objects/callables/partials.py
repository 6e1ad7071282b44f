"""`functools.partial`."""

import functools
from collections.abc import Sequence

from guardjit.compiler import reasons
from guardjit.compiler.capture.deopt.materialisation import Materialiser
from guardjit.compiler.capture.objects import calls
from guardjit.compiler.capture.objects.containers import dicts, sequences
from guardjit.compiler.capture.objects.instances import PythonObject
from guardjit.compiler.capture.objects.protocol import VirtualObject, represents
from guardjit.compiler.capture.state.machine import Machine, Outcome
from guardjit.compiler.capture.state.symbols import (
    GuardedInput,
    Keywords,
    Symbol,
    record,
    source_of,
)
from guardjit.compiler.ir.materialisation import Make
from guardjit.compiler.reasons import Decline


@represents(functools.partial)
class PartialObject(PythonObject):
    def call(self, m: Machine, this: Symbol, args: Sequence[Symbol], kwargs: Keywords) -> Outcome:
        source, guarded = source_of(this), m.inputs.guarded
        first = tuple(sequences.items(m, guarded(source.attr("args"))))
        keywords = dicts.entries(m, guarded(source.attr("keywords")))
        return calls.call(
            m, VirtualPartial(guarded(source.attr("func")), first, keywords), args, kwargs
        )


@record
class VirtualPartial(PartialObject, VirtualObject):
    function: Symbol
    args: tuple[Symbol, ...]
    keywords: dict[str, Symbol]
    python_type = functools.partial

    def call(self, m: Machine, this: Symbol, args: Sequence[Symbol], kwargs: Keywords) -> Outcome:
        inputs = [item for item in self.args if type(item) is GuardedInput]
        if any(m.type_of(item).__name__ == "_PlaceholderType" for item in inputs):
            raise Decline(reasons.UNKNOWN_CALL, "a partial with a placeholder")
        return calls.call(m, self.function, (*self.args, *args), self.keywords | kwargs)

    def materialise(self, out: Materialiser, this: Symbol) -> Make:
        return Make(
            functools.partial,
            out.tree(self.function),
            *out.trees(self.args),
            **out.entries(self.keywords),
        )
