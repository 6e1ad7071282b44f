"""How containers compare their items: by identity first, and then by `==`."""

import operator

import numpy as np

from guardjit.compiler import reasons
from guardjit.compiler.capture.objects import calls, classes, protocol
from guardjit.compiler.capture.state.machine import Control, Machine
from guardjit.compiler.capture.state.symbols import Symbol, is_constant
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.integers import Truth


def _rule_out_nan(m: Machine, number: Symbol) -> None:
    m.builder.check(_is_equal(m, number, number), reasons.SPECULATION)


def _is_equal(m: Machine, left: Symbol, right: Symbol) -> Truth:
    depth = len(m.state.frames)
    result = calls.call(m, operator.eq, (left, right), {})
    if isinstance(result, Control):
        del m.state.frames[depth:]
        m.refuse("a search", left)
    return protocol.truth(m, result)


def same_or_equal(m: Machine, left: Symbol, right: Symbol) -> bool:
    """Whether a container would find two items the same, with a branch if need be."""
    kind = m.type_of(left)
    if left is right:
        if type(left) is Value and (issubclass(kind, np.inexact) or classes.is_time(kind)):
            # A cast to a scalar's own type gives a new object, but no new value.
            _rule_out_nan(m, left)
        return True
    has_nan = issubclass(kind, float | complex | np.inexact | np.ndarray) or classes.is_time(kind)
    if kind is m.type_of(right) and has_nan:
        if not any(is_constant(item) and item == item for item in (left, right)):
            # A NaN is found by its identity, which is not known.
            if not classes.is_number(kind):
                m.refuse("a search", left)
            _rule_out_nan(m, left)
    return m.choose(_is_equal(m, left, right))
