"""The operations that are not elementwise: memory, calls and control flow.

Each `evaluate` takes the node, then its operands as Python objects, and defines the meaning.
Those that give arrays also get `shape`, with every size resolved.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from guardjit.compiler.ir.effects import Fusion, Heap, May, Result
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.materialisation import Materialisation
from guardjit.compiler.ir.op import Failed, Op
from guardjit.compiler.ir.types import OBJECT, Number, number_type

NDArray = np.ndarray[Any, Any]
Shape = Sequence[int]


class Call(Op):
    """Runs its `materialisation` on its operands, boxed. If that raises, Python calls again.

    So a call that writes must change nothing if it fails. The result is an object, which may alias
    any operand. A `light` call is short, and meets no floating-point condition.
    """

    def __init__(
        self,
        name: str,
        *,
        reads: Heap = Heap.NONE,
        writes: Heap = Heap.NONE,
        keeps: bool = False,
        light: bool = False,
        **required: type,
    ) -> None:
        may = May.RAISE | May.RUN_CODE | May.NEED_GIL | May.BOX_OPERANDS
        super().__init__(
            name,
            _call,
            required={"materialisation": Materialisation, **required},
            optional={"memo": int},  # The place of an operand that is a `MEMO`.
            reads=reads,
            writes=writes,
            may=may | May.KEEP_OPERANDS if keeps or writes else may,
            result=Result.OWNED,
        )
        self.light = light


def _adds_or_multiplies_floats(node: Value) -> bool:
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
    corner = np.asarray(base) if 0 in shape else np.asarray(base)[index]
    view = as_strided(corner, shape, strides, writeable=not node.array.readonly)
    return _derived(node, view, base)


def _field(node: Value, base: NDArray, shape: Shape) -> NDArray:
    dtype = np.dtype((node.dtype, node.array.shape[base.ndim :]))
    view = np.asarray(base).getfield(dtype, node.attrs["offset"])
    index: tuple[Any, ...] = (*map(slice, shape), ...)
    return _derived(node, view[index], base)


def _derived(node: Value, view: NDArray, base: NDArray) -> NDArray:
    """A plain view as one of the node's class, with the attributes of its base."""
    if node.array.box is not np.ndarray:
        view = view.view(node.array.box)
        view.__array_finalize__(base)
    return view


def _reshape(node: Value, base: NDArray, shape: Shape) -> NDArray:
    order = node.array.order
    flat = base.transpose(node.args[0].array.order).reshape([shape[axis] for axis in order])
    return flat.transpose(np.argsort(order) if order else ())


def _write(node: Value, target: NDArray, value: Any, *masks: Any) -> None:
    if masks:
        chosen = np.logical_or.reduce(np.broadcast_arrays(*masks))
        np.copyto(target, np.copy(value), "unsafe", chosen)
    else:
        target[...] = np.copy(value)


def _store(node: Value, target: NDArray, value: Any, *index: int) -> None:
    target[index] = value


def _reduce(node: Value, operand: NDArray, shape: Shape = ()) -> Any:
    how, axes = node.attrs["how"], node.attrs["axes"]
    if how in ("argmax", "argmin"):
        return getattr(np, how)(operand, axis=axes[0] if len(axes) == 1 else None)
    return getattr(np, how).reduce(operand, axis=axes, dtype=node.dtype)


def _check(node: Value, condition: bool, *subject: object) -> None:
    if not condition:
        raise Failed


def _call(node: Value, *values: object) -> Any:
    try:
        return node.attrs["materialisation"].run(values)
    except Exception as error:
        raise Failed from error


_DATA = Heap.ARRAY_DATA

# Where values come from. A constant is in no block. An input is an argument, as an object.
CONSTANT = Op("constant", lambda node: node.constant, required={"constant": object})
PARAMETER = Op("parameter", result=Result.OWNED)
INPUT = Op("input", required={"index": int}, result=Result.BORROWED)

# From objects to numbers and arrays. A kind is a `Number`, or (dtype, rank, "C" | "F" | "A").
IS_INSTANCE = Op("is_instance", _is_instance, required={"kind": tuple})
SIZE = Op(
    "size",
    lambda node, array: array.shape[node.attrs["axis"]],
    required={"axis": int},
    may=May.TRAP,
)
STRIDE = Op(
    "stride",
    lambda node, array: array.strides[node.attrs["axis"]],
    required={"axis": int},
    may=May.TRAP,
)
UNBOX = Op("unbox", lambda node, found, shape=(): found, may=May.TRAP, result=Result.BORROWED)
IS_WRITEABLE = Op("is_writeable", lambda node, array: array.flags.writeable)
# Machine code also answers no for arrays that may be two mappings of one file, and may do so for
# two that only interleave.
DISJOINT = Op("disjoint", lambda node, a, b: not np.shares_memory(a, b))

# Exact strings and bytes that are inputs. An index that is out of range gives zero.
LENGTH = Op("length", lambda node, string: len(string))
CHARACTER = Op("character", _character)

# Arrays and their elements.
EMPTY = Op(
    "empty",
    allocate,
    optional={
        "zeroed": bool,
        "managed": bool,  # It cannot outlive the call, so it needs no reference count.
        "stack": bool,
        "slot": int,  # Of the arena.
        "in_place": bool,  # It takes over the slot of an operand of the kernel that fills it.
    },
    may=May.RUN_OUT_OF_MEMORY,
    result=Result.ALLOCATED,
)
VIEW = Op("view", _view, required={"axes": tuple, "whole": bool}, result=Result.VIEW)
RESHAPE = Op("reshape", _reshape, result=Result.VIEW)
# Some bytes of each element as another dtype: a field of records, or a part of complex numbers.
FIELD = Op("field", _field, required={"offset": int}, result=Result.VIEW)
LOAD = Op("load", lambda node, array, *index: array[index], reads=_DATA)
# `fresh` says that the Python operation which writes the target also made it.
STORE = Op("store", _store, optional={"fresh": bool}, writes=_DATA, has_target=True)
# Masks may follow the value, which then equals the target wherever they are all false. Those
# elements are not stored, as another thread may be writing to them.
WRITE = Op(
    "write",
    _write,
    optional={
        "fresh": bool,
        "private": bool,  # The target is the buffer for a result of the same kernel.
        "direction": int,  # Elements must go in turn: upwards (1) or downwards (-1).
        "sweep": bool,  # The kernel runs on each index of its first axis in turn.
        "hazards": tuple,  # The places, among the kernel's reads, of those it may overlap.
    },
    reads=_DATA,
    writes=_DATA,
    has_target=True,
    fusion=Fusion(over_operand=True, in_memory=1),
)

# Operations on whole arrays.
ROLL = Op(
    "roll",
    lambda node, base, *shifts, shape: np.roll(base, shifts, range(base.ndim)),
    reads=_DATA,
    fusion=Fusion(in_memory=1),
)
GATHER = Op(
    "take",
    lambda node, base, *indices, shape: base[indices],
    reads=_DATA,
    fusion=Fusion(in_memory=1),
)
IOTA = Op(
    "indices",
    lambda node, shape: np.indices(shape)[node.attrs["axis"]],
    required={"axis": int},
    fusion=Fusion(uses_index=True),
)
REDUCE = Op(
    "reduce",
    _reduce,
    required={"how": str, "axes": tuple, "pairwise": int},
    optional={
        "signed_zeros": bool,  # An extreme that is zero must be NumPy's own.
        "buffer": int,  # NumPy finds an extreme of so many elements at a time.
    },
    reads=_DATA,
    flags=_adds_or_multiplies_floats,
    fusion=Fusion(over_operand=True),
)
MATMUL = Op(
    "matmul",
    lambda node, left, right, shape=(): np.matmul(left, right),
    reads=_DATA,
    may=May.RUN_OUT_OF_MEMORY,
    flags=_adds_or_multiplies_floats,
    result=Result.BUFFERED,
)
DOT = Op(
    "dot",
    lambda node, a, b: np.dot(a, b) if node.attrs["single"] else a @ b,
    required={"single": bool},
    reads=_DATA,
    flags=_adds_or_multiplies_floats,
)

# Calls of NumPy and of built-in functions.
_ARGUMENTS = _DATA | Heap.LIST_ITEMS | Heap.ERROR_STATE
CALL = Call("call", reads=_ARGUMENTS)
CALL_IN_PLACE = Call("call_in_place", reads=_ARGUMENTS, writes=_DATA)
CALL_GENERATOR = Call(
    "call_generator", reads=_ARGUMENTS | Heap.RANDOM_STATE, writes=Heap.RANDOM_STATE
)
# Enters or leaves an `np.errstate`, under which a condition may raise if it is `strict`.
ERRSTATE = Call("errstate", reads=Heap.ERROR_STATE, writes=Heap.ERROR_STATE, strict=bool)
BOX = Call("box", keeps=True, light=True)  # The one object that stands for a view.

# Control.
CHECK = Op("check", _check, may=May.EXIT)  # A second operand is shown to feedback if it fails.
# At a `boundary`, the `try` and `with` blocks that would see an exception change.
SNAPSHOT = Op("snapshot", lambda node: None, optional={"boundary": bool}, pinned=True)
POLL = Op("poll", lambda node, *recheck: None, may=May.EXIT | May.RUN_CODE)
JUMP = Op("jump", required={"targets": tuple}, may=May.KEEP_OPERANDS, terminator=True)
BRANCH = Op("branch", required={"targets": tuple}, terminator=True)
LEAVE = Op(
    "leave",
    required={"materialisation": Materialisation},
    may=May.BOX_OPERANDS | May.KEEP_OPERANDS | May.RUN_OUT_OF_MEMORY,
    terminator=True,
)

# Made by passes.
KERNEL = Op(  # Runs the nodes of `body` in one nest of loops.
    "kernel",
    required={"body": list},
    optional={
        "apart": bool,  # Tests have ruled out every overlap between its arrays.
    },
    reads=_DATA,
    writes=_DATA,
    may=May.RUN_OUT_OF_MEMORY,
)
NO_FLAGS = Op("check_flags", reads=Heap.FLOAT_FLAGS, may=May.EXIT)
MEMO = Op(  # Holds the last result of one pure call, with a copy of its operands.
    "memo", lambda node: None, may=May.NEED_GIL | May.RUN_OUT_OF_MEMORY, result=Result.OWNED
)
RETAIN = Op("retain", may=May.NEED_GIL, pinned=True)
RELEASE = Op("release", pinned=True)


def constant(number: Any) -> Value:
    kind = number_type(number)
    assert kind is not None, f"{number!r} cannot be unboxed"
    return Value(CONSTANT, (), kind, {"constant": number})


def root(array: Value) -> Value:
    """The array that `array` is a view of, or itself."""
    while array.op.is_view:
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
    return value.op.is_counted and is_reference(value) and "borrowed" not in value.attrs


def is_effect(node: Value) -> bool:
    """Whether the node changes anything, other than by filling a fresh array at one stroke."""
    return bool(node.op.writes) and not (node.op.fusion and node.attrs.get("fresh"))


def ends_snapshot(node: Value) -> bool:
    """Whether Python must not redo the node, so that the snapshot before it lapses."""
    return bool(node.op.writes) and not node.attrs.get("fresh")


def can_leave(node: Value) -> bool:
    """Whether the call can end at the node: by an exit, a return, or for want of memory."""
    return node.op.exits or node.op.may_lack_memory


def may_free(node: Value) -> bool:
    """Whether an object that only the heap holds could die at the node, or change in place."""
    op = node.op
    if op in (LOAD, STORE, UNBOX, EMPTY) or op.is_view:
        return False
    may_drop_gil = op is KERNEL or any(value.is_array for value in (node, *node.args))
    is_known = op.pure or op.needs_gil or op in (RELEASE, INPUT, SNAPSHOT)
    return op.runs_code or bool(op.writes) or may_drop_gil or not is_known


def frees_before_reading(node: Value) -> bool:
    """Whether the node may let other code run before it is done with its operands."""
    op = node.op
    is_primitive = op.needs_gil and not op.boxes_operands and not op.runs_code
    return op.terminator or op is RETAIN or (may_free(node) and not is_primitive)
