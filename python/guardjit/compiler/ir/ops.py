"""The operations that are not elementwise: memory, calls and control flow.

Each `evaluate` takes the node, then its operands as Python objects, and defines the meaning.
Those that give arrays also get `shape`, with every size resolved.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.op import Failed, Op
from guardjit.compiler.ir.types import OBJECT, Number, number_type

NDArray = np.ndarray[Any, Any]
Shape = Sequence[int]


class _Arithmetic(Op):
    """An operation on whole arrays that adds or multiplies their elements."""

    def raises_flags(self, node: Value) -> bool:
        return node.dtype.kind in "fc" and node.attrs.get("how", "add") in ("add", "multiply")


def allocate(node: Value, shape: Shape) -> NDArray:
    """A new array in the layout that the node's type promises."""
    order, dtype = node.array.order, node.dtype
    if order == tuple(range(len(order))):
        return np.empty(shape, dtype)
    strides, stride = [0] * len(order), dtype.itemsize
    for axis in reversed(order):
        strides[axis], stride = stride, stride * max(shape[axis], 1)
    return np.ndarray(tuple(shape), dtype, strides=strides)


def _is_instance(node: Value, found: Any) -> bool:
    kind = node.attrs["kind"]
    if isinstance(kind, Number):
        return number_type(found) == kind
    dtype, ndim, layout = kind
    return (
        type(found) is np.ndarray
        and (found.dtype, found.dtype.char, found.ndim) == (dtype, dtype.char, ndim)
        and found.flags.aligned
        and (layout == "A" or found.flags[layout])
    )


def _character(node: Value, string: str | bytes, index: int) -> int:
    return ord(string[index : index + 1]) if 0 <= index < len(string) else 0


def _view(node: Value, base: NDArray, *starts: int, shape: Shape) -> NDArray:
    strides = [sum(base.strides[a] * step for a, step in walk) for walk in node.attrs["axes"]]
    index: tuple[Any, ...] = (*[slice(start, None) for start in starts], ...)
    corner = base if 0 in shape else base[index]
    return as_strided(corner, shape, strides, writeable=not node.array.readonly)


def _reshape(node: Value, base: NDArray, shape: Shape) -> NDArray:
    order = node.array.order
    flat = base.transpose(node.args[0].array.order).reshape([shape[axis] for axis in order])
    return flat.transpose(np.argsort(order) if order else ())


def _write(node: Value, target: NDArray, value: Any) -> None:
    target[...] = np.copy(value)


def _store(node: Value, target: NDArray, value: Any, *index: int) -> None:
    target[index] = value


def _reduce(node: Value, operand: NDArray, shape: Shape = ()) -> Any:
    how, axes = node.attrs["how"], node.attrs["axes"]
    if how in ("argmax", "argmin"):
        return getattr(np, how)(operand, axis=axes[0] if len(axes) == 1 else None)
    return getattr(np, how).reduce(operand, axis=axes, dtype=node.dtype)


def _check(node: Value, condition: bool) -> None:
    if not condition:
        raise Failed


def _call(node: Value, *values: object) -> Any:
    try:
        return node.attrs["materialisation"].run(values)
    except Exception as error:
        raise Failed from error


# Where values come from.
CONSTANT = Op("constant", lambda node: node.constant, pure=True)  # In no block.
PARAMETER = Op("parameter")
INPUT = Op("input", pure=True)  # The argument at `index`, as an object.

# From objects to numbers and arrays.
IS_INSTANCE = Op("is_instance", _is_instance, pure=True)
SIZE = Op("size", lambda node, array: array.shape[node.attrs["axis"]], pure=True)
STRIDE = Op("stride", lambda node, array: array.strides[node.attrs["axis"]], pure=True)
UNBOX = Op("unbox", lambda node, found, shape=(): found, pure=True)
IS_WRITEABLE = Op("is_writeable", lambda node, array: array.flags.writeable, pure=True)
# Machine code may also answer no for two arrays that only interleave.
DISJOINT = Op("disjoint", lambda node, a, b: not np.shares_memory(a, b), pure=True)

# Exact strings and bytes that are inputs. An index that is out of range gives zero.
LENGTH = Op("length", lambda node, string: len(string), pure=True)
CHARACTER = Op("character", _character, pure=True)

# Memory.
EMPTY = Op("empty", allocate)
VIEW = Op("view", _view, pure=True)
RESHAPE = Op("reshape", _reshape, pure=True)
PART = Op("part", lambda node, base, shape: getattr(base, node.attrs["which"]), pure=True)
LOAD = Op("load", lambda node, array, *index: array[index])
STORE = Op("store", _store, needed=True)
WRITE = Op("write", _write, needed=True)

# Operations on whole arrays.
ROLL = Op("roll", lambda node, base, *shifts, shape: np.roll(base, shifts, range(base.ndim)))
GATHER = Op("take", lambda node, base, *indices, shape: base[indices])
IOTA = Op("indices", lambda node, shape: np.indices(shape)[node.attrs["axis"]])
REDUCE = _Arithmetic("reduce", _reduce)
MATMUL = _Arithmetic("matmul", lambda node, left, right, shape=(): np.matmul(left, right))
DOT = _Arithmetic("dot", lambda node, a, b: np.dot(a, b) if node.attrs["single"] else a @ b)
CALL = Op("call", _call, exits=True, needed=True)

# Control.
CHECK = Op("check", _check, pure=True, exits=True, needed=True)
SNAPSHOT = Op("snapshot", lambda node: None, needed=True)
POLL = Op("poll", lambda node, *recheck: None, exits=True, needed=True)
JUMP = Op("jump", needed=True)
BRANCH = Op("branch", needed=True)
LEAVE = Op("leave", needed=True)

# Made by passes.
KERNEL = Op("kernel", needed=True)  # Runs the nodes of `body` in one nest of loops.
NO_FLAGS = Op("check_flags", exits=True, needed=True)
RETAIN = Op("retain", needed=True)
RELEASE = Op("release", needed=True)

VIEWS = (VIEW, RESHAPE, PART)


def constant(number: Any) -> Value:
    kind = number_type(number)
    assert kind is not None, f"{number!r} cannot be unboxed"
    return Value(CONSTANT, (), kind, {"constant": number})


def root(array: Value) -> Value:
    """The array that `array` is a view of, or itself."""
    while array.op in VIEWS:
        array = array.args[0]
    return array


def owner(value: Value) -> Value:
    """The value whose reference keeps `value` usable."""
    value = root(value)
    return value.args[0] if value.op is UNBOX and value.is_array else value


def is_reference(value: Value) -> bool:
    return value.is_array or value.type == OBJECT


def is_counted(value: Value) -> bool:
    """Whether a run owns the value, and must let go of it. Inputs and views are borrowed."""
    return value.op in (EMPTY, CALL, PARAMETER) and is_reference(value)


def is_effect(node: Value) -> bool:
    """Whether the node changes anything, other than by filling a fresh array at one stroke."""
    if node.op is WRITE:
        return not node.attrs.get("fresh")
    return node.op is STORE or bool(node.attrs.get("writes"))


def ends_snapshot(node: Value) -> bool:
    """Whether Python must not redo the node, so that the snapshot before it lapses."""
    return is_effect(node) and not node.attrs.get("fresh")


def can_leave(node: Value) -> bool:
    """Whether the call can end at the node: by an exit, a return, or for want of memory."""
    needs_scratch = any("hazards" in member.attrs for member in node.attrs.get("body", ()))
    return node.op.exits or node.op in (EMPTY, LEAVE) or needs_scratch
