"""A container finds a NaN by its identity, which an unboxed float does not have.

In a graph that searches for such floats, a NaN is left to Python wherever it would be boxed.
If such a float comes from several paths, so is a NaN that would be unboxed.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from guardjit.compiler import elementwise, reasons
from guardjit.compiler.capture.state.flattening import children_of
from guardjit.compiler.capture.state.machine import Machine
from guardjit.compiler.capture.state.symbols import Symbol
from guardjit.compiler.elementwise import numbers
from guardjit.compiler.ir import ops
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.types import BOOL, FLOAT, Number, is_native
from guardjit.compiler.lowering.scalars.nodes import apply

# Python would give the very object that went into one of these.
_MERGING = (ops.PARAMETER, elementwise.WHERE, numbers.MIN, numbers.MAX)


def _unboxed_floats(items: Iterable[Symbol]) -> Iterator[Value]:
    for item in items:
        if type(item) is not Value:
            yield from _unboxed_floats(children_of(item))
        elif isinstance(item.type, Number) and item.dtype.kind in "fc" and is_native(item.dtype):
            if item.op is not ops.UNBOX and item.constant is None:
                yield item


def note_searched(m: Machine, keys: Iterable[Symbol]) -> None:
    for value in _unboxed_floats(keys):
        origin = value.args[0] if value.op is elementwise.CAST else value
        m.hints.searches_floats = True
        m.hints.searches_merged_float |= origin.op in _MERGING


def note_stored(m: Machine, value: Value) -> None:
    m.hints.stores_merged_float |= value.op is ops.PARAMETER and value.type == FLOAT


def before_boxing(m: Machine, values: Iterable[Value]) -> None:
    for value in _unboxed_floats(values):
        if not m.hints.searches_floats:
            m.accesses.may_store_nan = True
            return
        _rule_out(m, value)


def after_unboxing(m: Machine, value: Value) -> Value:
    """An item would lose its object where paths meet."""
    if m.hints.searches_merged_float and value.dtype.kind == "f":
        _rule_out(m, value)
    return value


def _rule_out(m: Machine, value: Value) -> None:
    m.builder.check(apply(m.builder, np.equal, [value, value], BOOL), reasons.NAN_KEY)
