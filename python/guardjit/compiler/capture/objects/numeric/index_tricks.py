"""NumPy's objects that exist to be subscripted, such as `np.s_`, `np.mgrid` and `np.r_`."""

import numpy as np

from guardjit.compiler.capture.objects.instances import PythonObject
from guardjit.compiler.capture.objects.numeric import arithmetic
from guardjit.compiler.capture.objects.protocol import represents
from guardjit.compiler.capture.state.machine import Machine
from guardjit.compiler.capture.state.symbols import Symbol, source_of
from guardjit.compiler.lowering.functions.index_tricks import subscript

_GRIDS = {type(getattr(np, name)): name for name in ("mgrid", "ogrid", "r_", "c_")}


@represents(type(np.s_))
class IndexExpression(PythonObject):
    def item(self, m: Machine, this: Symbol, key: Symbol) -> Symbol:
        if source_of(this).own_attr("maketuple").guard_value() and m.type_of(key) is not tuple:
            return (key,)
        return key


@represents(*_GRIDS)
class GridMaker(PythonObject):
    def item(self, m: Machine, this: Symbol, key: Symbol) -> Symbol:
        return arithmetic.grid(m, subscript, _GRIDS[m.type_of(this)], key)
