"""The functions and classes of Python and NumPy, which are constants, and other C functions."""

import types
from collections.abc import Sequence

from guardjit.compiler import lowering, reasons
from guardjit.compiler.capture.objects import calls
from guardjit.compiler.capture.objects.callables import functions, input_methods
from guardjit.compiler.capture.objects.instances import PythonObject
from guardjit.compiler.capture.objects.methods import BuiltinMethod
from guardjit.compiler.capture.objects.numeric import arithmetic
from guardjit.compiler.capture.objects.protocol import represents
from guardjit.compiler.capture.state import models
from guardjit.compiler.capture.state.machine import Machine, Outcome
from guardjit.compiler.capture.state.symbols import GuardedInput, Keywords, Symbol
from guardjit.compiler.reasons import Decline


@represents(types.BuiltinFunctionType)
class BuiltinFunction(PythonObject):
    def call(self, m: Machine, this: Symbol, args: Sequence[Symbol], kwargs: Keywords) -> Outcome:
        if type(this) is GuardedInput:
            if (method := input_methods.as_native(m, this.source)) is None:
                return super().call(m, this, args, kwargs)
            return calls.call(m, method, args, kwargs)
        if not callable(this):
            m.refuse("a call", this)
        name = getattr(this, "__name__", "")
        if handler := calls.function_handler(this, name):
            return calls.invoke(m, handler, name, args, kwargs)
        if type(this) is types.FunctionType and models.is_model(this.__code__):
            return functions.enter(m, this, args, kwargs)
        if lowering.knows(this):
            return arithmetic.call(m, this, args, kwargs)
        if type(this) is types.MethodDescriptorType and args:
            if m.type_of(args[0]) is this.__objclass__:
                return calls.call(m, BuiltinMethod(args[0], name), args[1:], kwargs)
        raise Decline(reasons.UNKNOWN_CALL, name)
