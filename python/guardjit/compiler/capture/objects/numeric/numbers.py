"""Python's numbers and NumPy's scalars. Their operations are left to `lowering`."""

import operator
import types
from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np

from guardjit.compiler import lowering
from guardjit.compiler.capture.objects import classes
from guardjit.compiler.capture.objects.instances import PythonObject
from guardjit.compiler.capture.objects.methods import BuiltinMethod
from guardjit.compiler.capture.objects.numeric import arithmetic
from guardjit.compiler.capture.objects.protocol import CapturedObject, represents
from guardjit.compiler.capture.state.machine import Machine
from guardjit.compiler.capture.state.symbols import MISSING, Constant, Keywords, Symbol
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.integers import Truth, known
from guardjit.compiler.ir.types import BOOL, INT, Number, Size
from guardjit.guards.values import is_scalar


@represents(bool, int, float, complex, np.float64, np.int64, np.bool_, when=classes.is_number)
class NumberObject(PythonObject):
    def attribute(self, m: Machine, this: Symbol, name: str) -> Symbol:
        found = classes.lookup(m, m.type_of(this), name)
        if found is MISSING:
            return MISSING
        if type(found) is types.MethodDescriptorType:
            return BuiltinMethod(this, name)
        value = arithmetic.operand(m, this)
        if type(value) is not Value and is_scalar(folded := getattr(value, name)):
            return cast(Constant, folded)
        if lowering.has_method(value, name):
            return BuiltinMethod(this, name)
        return arithmetic.absorb(m, lowering.attribute(m.builder, value, name))

    def item(self, m: Machine, this: Symbol, key: Symbol) -> Symbol:
        return arithmetic.call(m, operator.getitem, (this, key))

    def truth(self, m: Machine, this: Symbol) -> Truth:
        return cast(Truth, _convert(m, this, operator.truth, BOOL))

    def index(self, m: Machine, this: Symbol) -> Size:
        return cast(Size, _convert(m, this, operator.index, INT))

    def call_method(
        self, m: Machine, this: Symbol, name: str, args: Sequence[Symbol], kwargs: Keywords
    ) -> Symbol:
        return arithmetic.method(m, this, name, args, kwargs)


@represents(np.str_, np.bytes_)
class StringScalar(CapturedObject):
    """An element of an array of strings. It can be compared, stored and passed to NumPy."""


def _convert(m: Machine, item: Symbol, function: Callable[[Any], Any], wanted: Number) -> Any:
    """Apply a conversion, unless the number has the type that it gives already."""
    item = m.resolve(item)
    if type(item) is Value and item.type == wanted:
        return known(item)
    if type(item) is wanted.box:
        return item
    return known(lowering.call(m.builder, function, [arithmetic.operand(m, item)], {}))
