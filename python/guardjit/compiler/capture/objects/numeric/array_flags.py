"""The `flags` of an input array. Each flag that is read is guarded on its value."""

import numpy as np

from guardjit.compiler.capture.objects import constants
from guardjit.compiler.capture.objects.instances import PythonObject
from guardjit.compiler.capture.objects.protocol import represents
from guardjit.compiler.capture.state.machine import Machine, Outcome
from guardjit.compiler.capture.state.symbols import Symbol, source_of

_FLAG_NAMES = "aligned c_contiguous contiguous f_contiguous fnc forc owndata writeable".split()
_FLAG_KEYS = "A ALIGNED C CONTIGUOUS C_CONTIGUOUS F F_CONTIGUOUS O OWNDATA W WRITEABLE".split()


@represents(type(np.empty(0).flags))
class ArrayFlags(PythonObject):
    def attribute(self, m: Machine, this: Symbol, name: str) -> Outcome:
        if name not in _FLAG_NAMES:
            return super().attribute(m, this, name)
        return bool(source_of(this).attr(name).guard_value())

    def item(self, m: Machine, this: Symbol, key: Symbol) -> Outcome:
        if (name := constants.value_of(m, key)) not in _FLAG_KEYS:
            return super().item(m, this, key)
        return bool(source_of(this).item(name).guard_value())
