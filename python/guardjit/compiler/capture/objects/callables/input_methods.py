"""Bound methods that are guarded inputs."""

import types
from collections.abc import Sequence

from guardjit.compiler.capture.objects import calls
from guardjit.compiler.capture.objects.instances import PythonObject
from guardjit.compiler.capture.objects.methods import BoundMethod, BuiltinMethod
from guardjit.compiler.capture.objects.protocol import kind_for, represents
from guardjit.compiler.capture.state.machine import Machine, Outcome
from guardjit.compiler.capture.state.symbols import Keywords, Symbol, source_of
from guardjit.compiler.capture_frame import CaptureSource


@represents(types.MethodType)
class InputMethod(PythonObject):
    def call(self, m: Machine, this: Symbol, args: Sequence[Symbol], kwargs: Keywords) -> Outcome:
        source, guarded = source_of(this), m.inputs.guarded
        method = as_native(m, source) or BoundMethod(
            guarded(source.method_function()), guarded(source.method_self())
        )
        return calls.call(m, method, args, kwargs)


def as_native(m: Machine, source: CaptureSource) -> BuiltinMethod | None:
    """A method written in C as its owner and name, if the owner's kind knows such methods."""
    found = source.peek()
    owner = type(found.__self__)
    if type(owner) is not type or type(found) not in kind_for(owner).native_method_types:
        return None
    if type(found) is types.MethodType and type(found.__func__) is types.FunctionType:
        return None
    name = source.attr("__name__").guard_value()
    return BuiltinMethod(m.inputs.guarded(source.attr("__self__")), name)
