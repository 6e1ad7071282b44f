"""`array.shape = ...`, which changes an object where a graph has only immutable types.

The variables that hold the array are given another value. That is the same only if the function
made the array, and nothing but variables can reach it.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from guardjit.compiler import reasons
from guardjit.compiler.capture.objects.numeric import arithmetic
from guardjit.compiler.capture.state.machine import Machine
from guardjit.compiler.capture.state.symbols import Record, Symbol
from guardjit.compiler.ir import ops
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.types import is_ordinary
from guardjit.compiler.lowering.core import layout, maps
from guardjit.compiler.lowering.functions import reshaping
from guardjit.compiler.reasons import Decline

IS_DEPRECATED = np.lib.NumpyVersion(np.__version__) >= "2.5.0.dev0"
_KEEP_NOTHING = (ops.LOAD, ops.STORE, ops.LEAVE)


def _left_to_python(why: str) -> Decline:
    return Decline(reasons.UNKNOWN_STATEMENT, f"assigning to the shape {why}")


def _holds(item: Any, is_sought: Callable[[Value], bool]) -> bool:
    if type(item) is Value:
        return is_sought(item)
    if isinstance(item, Record):
        item = vars(item)
    elif type(item) is slice:
        item = item.start, item.stop, item.step
    parts = item.values() if type(item) is dict else item if isinstance(item, tuple | list) else ()
    return any(_holds(part, is_sought) for part in parts)


def _is_private(m: Machine, array: Value) -> bool:
    """Whether only variables hold the array and, if it owns its memory, nothing holds a view."""

    def is_sought(value: Value) -> bool:
        return value is array or (value.is_array and ops.root(value) is array)

    state = m.state
    held: list[Any] = [state.heap, state.stores]
    for frame in state.frames:
        held += [item for item in (*frame.locals.values(), *frame.stack) if item is not array]
    for node in m.builder.graph.all_nodes():
        if not (node.op.uses_elements or node.op.is_view or node.op in _KEEP_NOTHING):
            held += node.args
    return not _holds(held, is_sought)


def assign_shape(m: Machine, array: Value, shape: Symbol) -> None:
    if IS_DEPRECATED:
        raise _left_to_python("of an array, of which NumPy warns")
    is_new = array.op.is_new and layout.is_c_dense(array.array)
    if not ((is_new or array.op.is_view) and is_ordinary(array.type) and _is_private(m, array)):
        raise _left_to_python("of an array that other code may hold")
    reshaped = reshaping.reshape(m.builder, array, arithmetic.operand(m, shape, converted=True))
    if ops.root(reshaped) is not ops.root(array):
        raise Decline(reasons.WILL_RAISE, "the shape needs a copy")
    if is_new:  # It must still own its memory.
        reshaped = maps.copy(m.builder, reshaped, order=range(reshaped.array.ndim))
    for frame in m.state.frames:
        frame.locals = {k: reshaped if item is array else item for k, item in frame.locals.items()}
        frame.stack = [reshaped if item is array else item for item in frame.stack]
