"""Modules."""

import types
from typing import Any

import numpy as np

from guardjit.compiler.capture.objects import classes, protocol
from guardjit.compiler.capture.objects.containers import dicts
from guardjit.compiler.capture.objects.instances import PythonObject
from guardjit.compiler.capture.objects.protocol import represents
from guardjit.compiler.capture.state import stores
from guardjit.compiler.capture.state.machine import Control, Machine
from guardjit.compiler.capture.state.paths import Place, Space
from guardjit.compiler.capture.state.symbols import MISSING, GuardedInput, Symbol, source_of

_CONSTANT_MODULES = ("math", "cmath", "numpy")
_LOADED_LAZILY = ("fft", "linalg", "polynomial", "random")  # By NumPy, when first read.


@represents(types.ModuleType)
class ModuleObject(PythonObject):
    def attribute(self, m: Machine, this: Symbol, name: str) -> Symbol:
        source = source_of(this)
        if stores.holds(m, Space.ITEM, name):
            value = stores.held(m, Place(Space.ITEM, _namespace(m, this), name))
            if value is not MISSING:
                return value
        if name in _LOADED_LAZILY and source.peek() is np and name not in vars(np):
            source.guard_identity()
            return m.inputs.guarded(source.attr(name))
        found = m.inputs.find(source.own_attr(name))
        if found is MISSING:  # The module's `__getattr__` may give it.
            raise protocol.unknown_attribute(m, this, name)
        if (
            type(m.peek(found)) is float
            and vars(source.peek()).get("__name__") in _CONSTANT_MODULES
        ):
            return float(found.source.guard_value())
        return found

    def set_attribute(
        self, m: Machine, this: Symbol, name: str, value: Symbol, setter: Any
    ) -> Control | None:
        if classes.lookup(m, types.ModuleType, name) is not MISSING:
            return super().set_attribute(m, this, name, value, setter)
        dicts.assign(m, _namespace(m, this), name, value)
        return None


def _namespace(m: Machine, module: Symbol) -> GuardedInput:
    return m.inputs.guarded(source_of(module).attr("__dict__"))
