"""The bridge to `guardjit.compiler.lowering`, which does all that is done to numbers and arrays."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np

from guardjit.compiler import lowering, reasons
from guardjit.compiler.capture.objects import (
    boxing,
    classes,
    constants,
    enums,
    heap_calls,
    references,
)
from guardjit.compiler.capture.objects.containers import dicts, lists, sequences
from guardjit.compiler.capture.objects.containers.named_tuples import VirtualNamedTuple
from guardjit.compiler.capture.objects.containers.ranges import VirtualRange
from guardjit.compiler.capture.objects.numeric import list_arguments, unions
from guardjit.compiler.capture.state import saved_work
from guardjit.compiler.capture.state.machine import Machine
from guardjit.compiler.capture.state.profiles import ITEM, VARIES, Kind
from guardjit.compiler.capture.state.symbols import MISSING, GuardedInput, Record, Symbol, Unknown
from guardjit.compiler.ir import ops
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.integers import known
from guardjit.compiler.ir.library_routines import LibraryRoutine
from guardjit.compiler.ir.materialisation import Make
from guardjit.compiler.ir.op import Elementwise
from guardjit.compiler.lowering import scalars
from guardjit.compiler.lowering.core import calls as numpy_calls
from guardjit.compiler.lowering.core.quiet import quietly
from guardjit.compiler.lowering.functions import storage
from guardjit.compiler.reasons import Decline
from guardjit.guards.values import is_scalar

_ARRAY_HOOKS = [
    f"__array{name}__" for name in ("", "_ufunc", "_function", "_priority", "_interface", "_wrap")
]
_DEEPEST = 8
_FEW_ITEMS = 4  # A list that always has so few is read item by item.
_MOST_LISTED = 16


def _is_long(m: Machine, item: Symbol) -> bool:
    """Whether this is a list that NumPy must convert at run time."""
    return type(item) is not Value and m.type_of(item) is list and sequences.is_long(m, item)


def _gather(m: Machine, function: Any, items: Symbol, *args: Any, **kwargs: Any) -> Value:
    """Call a function that makes an array from a list that exists only at run time."""
    numpy_calls.require_plain(args, kwargs)
    if any(type(leaf) is Value for leaf in numpy_calls.leaves([*args, *kwargs.values()])):
        raise Decline(reasons.NOT_CONSTANT, f"an option of {function.__name__}")
    found = heap_calls.require_plain(m, items)
    example = heap_calls.example_of(m, references.contents(m, items))
    try:
        with quietly():
            result = function(example, *args, **kwargs)
    except (TypeError, ValueError, OverflowError):
        raise Decline(reasons.NO_EXAMPLE) from None
    made = m.builder.call(Make(function, found, *args, **kwargs), result)
    return cast(Value, numpy_calls.adopt(m.builder, made, result))


def operand(m: Machine, item: Symbol, converted: bool = False, depth: int = 0) -> Any:
    """A symbol as a tree of values and constants. A heap list must be one that is `converted`."""
    viewed: Any = m.view(item)
    kind = type(viewed)
    if kind is Value or not (kind in (tuple, slice, GuardedInput) or isinstance(viewed, Record)):
        return viewed
    if depth > _DEEPEST:
        m.refuse("deep nesting", item)
    if kind is slice:
        bounds = viewed.start, viewed.stop, viewed.step
        return slice(*[operand(m, bound, depth=depth + 1) for bound in bounds])
    if kind is VirtualRange:
        return range(*map(m.builder.fix, (viewed.start, viewed.stop, viewed.step)))
    if converted and _is_long(m, item):
        if (parts := sequences.usual_items(m, item, _FEW_ITEMS)) is None:
            return _gather(m, np.asarray, item)
        return m.type_of(item)([operand(m, part, converted, depth + 1) for part in parts])
    python = m.type_of(item)
    if python is dict:
        entries = dicts.entries(m, item)
        return {key: operand(m, value, depth=depth + 1) for key, value in entries.items()}
    if python in (list, tuple) or (classes.is_tuple(m, item) and not _has_array_hook(m, item)):
        parts = [operand(m, part, converted, depth + 1) for part in sequences.items(m, item)]
        return parts if python is list else tuple(parts)
    if kind is GuardedInput and is_scalar(viewed.source.peek()):
        return (
            constants.value_of(m, viewed) if python in (str, bytes) else viewed.source.guard_value()
        )
    reason = reasons.NOT_CONSTANT if python in (str, Unknown) else reasons.UNKNOWN_OPERATION
    raise Decline(reason, f"a {python.__name__} is passed to NumPy or used as a number")


def _has_array_hook(m: Machine, item: Symbol) -> bool:
    kind = classes.class_of(m, item)
    return any(classes.lookup(m, kind, name) is not MISSING for name in _ARRAY_HOOKS)


def _operands(
    m: Machine, args: Sequence[Symbol], kwargs: dict[str, Symbol], converted: Sequence[int | str]
) -> tuple[list[Any], dict[str, Any]]:
    if "axis" in kwargs:
        kwargs = kwargs | {"axis": enums.as_index(m, kwargs["axis"])}
    keywords = {name: operand(m, item, name in converted) for name, item in kwargs.items()}
    return [operand(m, item, place in converted) for place, item in enumerate(args)], keywords


def _stored_list(m: Machine, target: Value, index: Any, items: Symbol) -> Any:
    """A heap list as the value of an assignment, which converts it to the target's dtype."""
    value = _gather(m, np.asarray, items, target.dtype)
    parts = index if type(index) is tuple else (index,)
    picked = sum(map(scalars.is_number, parts))
    if value.array.ndim > target.array.ndim - picked:  # NumPy allows this of an array alone.
        m.refuse("assignment", items)
    return value


def absorb(m: Machine, tree: Any) -> Symbol:
    """A result of `lowering` as a symbol."""
    kind = type(tree)
    if kind is Value:
        return cast(Symbol, known(tree))
    if kind is list:
        return lists.new(m, [absorb(m, item) for item in tree])
    if kind is dict:
        return dicts.new(m, {key: absorb(m, value) for key, value in tree.items()})
    if issubclass(kind, tuple):
        parts = tuple([absorb(m, item) for item in tree])
        return parts if kind is tuple else VirtualNamedTuple(kind, parts)
    return cast(Symbol, tree)


def _count(m: Machine, operands: Sequence[Any], result: Any, element: bool, start: int) -> None:
    """`start` is where the nodes of the operation begin in the block."""
    values = [item for item in (*operands, result) if type(item) is Value]
    made = [node.op for node in m.builder.block.nodes[start:]]
    if any(isinstance(op, LibraryRoutine) for op in made):
        m.count(saved_work.WRAPPER)
    if not any(value.is_array for value in values) or element:
        if values:
            m.count(saved_work.SCALAR_OPERATION)
    elif ops.CALL in made and not any(op.fusion for op in made):
        m.count(saved_work.KEPT_CALL)
    else:
        m.count(saved_work.ARRAY_OPERATION)


def _as_new_object(m: Machine, result: Any, rightful: Sequence[Any]) -> Any:
    """A float that was computed before is computed again, as a NaN is known by its identity."""
    if type(result) is not Value or not isinstance(result.op, Elementwise) or result.is_array:
        return result
    if result.dtype.kind not in "fc" or any(result is value for value in rightful):
        return result
    return m.builder.emit(result.op, result.args, result.type, **result.attrs)


def call(
    m: Machine, function: Any, args: Sequence[Symbol], kwargs: dict[str, Symbol] | None = None
) -> Symbol:
    args = args if kwargs else unions.as_arguments(m, function, args)
    args, kwargs = enums.as_arguments(m, function, args), kwargs or {}
    if function in list_arguments.GATHERERS and args and _is_long(m, args[0]):
        options, keywords = _operands(m, args[1:], kwargs, ())
        m.count(saved_work.ARRAY_OPERATION)
        return _gather(m, function, args[0], *options, **keywords)
    converted = list_arguments.converted(m, function, args, kwargs)
    if function is operator.setitem and converted and _is_long(m, args[-1]):
        operands, keywords = _operands(m, args[:2], kwargs, converted)
        operands.append(_stored_list(m, operands[0], operands[1], args[-1]))
    else:
        operands, keywords = _operands(m, args, kwargs, converted)
    start = len(m.builder.block.nodes)
    result = lowering.call(m.builder, function, operands, keywords)
    result = _as_new_object(m, result, [*operands, *m.builder.block.nodes[start:]])
    if function is not len:
        moved = operands[-1] if function is operator.setitem else result
        indexes = function is operator.setitem or function is operator.getitem
        element = indexes and not (type(moved) is Value and moved.is_array)
        _count(m, operands, result, element and not _has_slice(operands[1]), start)
    return absorb(m, result)


def field(m: Machine, records: Value, name: str) -> Value:
    """One field of an array of records, as a plain array."""
    return storage.field(m.builder, records, name)


def grid(m: Machine, subscript: Callable[..., Any], name: str, key: Symbol) -> Symbol:
    """A subscript of `np.mgrid`, `np.r_` or the like."""
    index = operand(m, key, converted=True)
    if any(type(leaf) is str for leaf in numpy_calls.leaves([index])):
        raise Decline(reasons.UNKNOWN_OPERATION, "a string in np.r_ or np.c_")
    start = len(m.builder.block.nodes)
    result = subscript(m.builder, name, index)
    _count(m, [], result, False, start)
    return absorb(m, result)


def _has_slice(index: Any) -> bool:
    parts = index if type(index) is tuple else (index,)
    return any(type(p) is slice or p is ... or (type(p) is Value and p.is_array) for p in parts)


def method(
    m: Machine, owner: Symbol, name: str, args: Sequence[Symbol], kwargs: dict[str, Symbol]
) -> Symbol:
    value = operand(m, owner)
    if name == "tolist" and not (args or kwargs) and type(value) is Value and value.is_array:
        shape = value.array.shape
        if any(type(size) is not int for size in shape) or math.prod(shape) > _MOST_LISTED:  # type: ignore[arg-type]
            return _as_list(m, value)
    operands, keywords = _operands(m, args, kwargs, list_arguments.converted_by_method(name))
    start = len(m.builder.block.nodes)
    result = lowering.method(m.builder, value, name, operands, keywords)
    _count(m, [value], result, False, start)
    return absorb(m, result)


def _as_list(m: Machine, array: Value) -> Symbol:
    m.count(saved_work.ARRAY_OPERATION)
    made = boxing.derive(m, list, Make(np.ndarray.tolist, array))
    known = references.slot(m, made)
    for _ in array.array.shape[1:]:
        m.profiles.add_length(rows := m.profiles.add_kind(known, Kind(list)), VARIES)
        known = m.profiles.slot(rows, ITEM)
    m.profiles.add_objects(known, [np.ones((), array.dtype).item()])
    return made
