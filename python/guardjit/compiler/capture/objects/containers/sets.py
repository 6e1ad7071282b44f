"""Frozen sets of scalars, which can be searched."""

import numpy as np

from guardjit.compiler.capture.objects import classes, constants
from guardjit.compiler.capture.objects.containers import equality, strings
from guardjit.compiler.capture.objects.instances import PythonObject
from guardjit.compiler.capture.objects.protocol import kind_of, represents
from guardjit.compiler.capture.state.machine import Control, Machine
from guardjit.compiler.capture.state.symbols import GuardedInput, Symbol
from guardjit.compiler.ir.integers import Truth
from guardjit.guards.values import is_scalar


@represents(frozenset)
class FrozenSetObject(PythonObject):
    def contains(self, m: Machine, this: Symbol, item: Symbol) -> Truth:
        members = m.peek(this)
        if type(this) is GuardedInput:
            if not all(map(is_scalar, members)):
                return super().contains(m, this, item)
            members = this.source.guard_value()
        code = strings.code_point(item)
        if code is not None and all(type(member) is str for member in members):
            return strings.is_among(m, code, sorted(members))
        if not classes.is_number(m.type_of(item)):
            return constants.value_of(m, item) in members
        candidates, item = [_exact(m, member) for member in members], _exact(m, item)
        return any(equality.same_or_equal(m, candidate, item) for candidate in candidates)


def _exact(m: Machine, item: Symbol) -> Symbol:
    """A NumPy scalar as Python's. A set goes by hashes, so it matches nothing that `==` rounds."""
    if not issubclass(m.type_of(item), np.number | np.bool_):
        return item
    number = kind_of(m, item).call_method(m, item, "item", (), {})
    assert not isinstance(number, Control)
    return number
