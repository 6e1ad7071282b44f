"""Finds the way to do a call: on numbers alone, by a native handler, or by calling NumPy."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.integers import known
from guardjit.compiler.ir.types import scalar_type
from guardjit.compiler.lowering import scalars
from guardjit.compiler.lowering.core import (
    calls,
    emulation,
    layout,
    maps,
    operands,
    options,
    result_types,
    ufuncs,
)
from guardjit.compiler.lowering.core.options import is_array
from guardjit.compiler.lowering.core.table import Handler, Tree, bind, name_of, unhandled
from guardjit.compiler.lowering.functions import pure, storage
from guardjit.compiler.lowering.index import handler_for
from guardjit.compiler.lowering.scalars.operators import IN_PLACE
from guardjit.compiler.reasons import Decline

_UFUNC_CALL = Handler(ufuncs.call, folds=True)
_EQUALITIES = ("operator.eq", "operator.ne")
_CONVERSIONS = (bool, int, float, complex)


def _is_numeric(ufunc: np.ufunc) -> bool:
    """Those made by `frompyfunc` run the user's code, and have loops for objects only."""
    return any("O" not in loop for loop in ufunc.types)


def _name(function: Any) -> str | None:
    """The function's name in the tables, or None if it is not ours to handle."""
    if type(function) is np.ufunc:
        return None if not _is_numeric(function) else "matmul" if function is np.matmul else "ufunc"
    if type(function) is type and options.names_dtype(function):
        if function in _CONVERSIONS:
            return f"builtins.{function.__name__}"
        return "scalar type" if issubclass(function, np.number | np.bool_ | np.datetime64) else None
    name = name_of(function)
    if name is None or (name.startswith("ufunc.") and not _is_numeric(function.__self__)):
        return None
    return name if name in pure.PURE or handler_for(name) else None


def knows(function: object) -> bool:
    """Whether `call` has any way to do this function."""
    return scalars.knows(function) or _name(function) is not None


def call(builder: Builder, function: Any, args: Sequence[Tree], kwargs: Mapping[str, Tree]) -> Tree:
    """Add `function(*args, **kwargs)` to the graph, or decline and leave the graph as it was."""
    args = [known(item) for item in args]
    mark = builder.mark()
    try:
        if scalars.knows(function) and not kwargs and all(map(_is_scalar, args)):
            if any(map(storage.is_special_operand, args)):
                return _on_stored_scalars(builder, function, args)
            if all(map(scalars.is_number, args)):
                return scalars.call(builder, function, args)
        name = _name(function)
        if name is None:
            raise unhandled(f"{function.__name__} of these arguments")
        if name.startswith(("operator.", "builtins.")):
            _require_array_operation(name, args)
        return _lower(builder, name, function, args, dict(kwargs))
    except Decline:
        builder.roll_back(mark)
        raise


def _is_scalar(tree: Tree) -> bool:
    if type(tree) is Value:
        return not tree.is_array
    return scalars.is_number(tree) or type(tree) in (np.datetime64, np.timedelta64, str, bytes)


def _on_stored_scalars(builder: Builder, function: Any, args: list[Tree]) -> Tree:
    function = IN_PLACE.get(function, function)
    if (name := _name(function)) in storage.SCALAR_OPERATORS:
        assert name is not None
        return _lower(builder, name, function, args, {})
    return storage.call_on_scalars(builder, function, args)


def _require_array_operation(name: str, args: Sequence[Tree]) -> None:
    """An operator is NumPy's only if no sequence or string on its left takes it first."""
    if not any(map(is_array, args)) or (
        type(args[0]) in (str, range, dict) and name not in _EQUALITIES
    ):
        raise unhandled(f"{name} of these arguments")
    takes_sequence = name.startswith("operator.i") or name.endswith(("item", "contains"))
    if (
        not is_array(args[0])
        and (takes_sequence or len(args) == 1)
        and not (scalars.is_number(args[0]) or storage.is_special_operand(args[0]))
    ):
        raise unhandled(f"{name} of these arguments")


def _method_name(receiver: Tree, name: str) -> str | None:
    kind = options.kind_of_number(receiver) or scalar_type(receiver)
    if not is_array(receiver) and (kind is None or kind.python):
        return None
    full = f"ndarray.{name}" if kind is None else f"generic.{name}"
    return full if full in pure.PURE or handler_for(full) else None


def has_method(receiver: Tree, name: str) -> bool:
    """Whether `method` has any way to do this method of an array or a number."""
    if scalars.is_number(receiver) and scalars.has_method(receiver, name):
        return True
    return _method_name(receiver, name) is not None


def method(
    builder: Builder, receiver: Tree, name: str, args: Sequence[Tree], kwargs: Mapping[str, Tree]
) -> Tree:
    """Add `receiver.name(*args, **kwargs)` to the graph, as `call` does."""
    args = [known(item) for item in args]
    mark = builder.mark()
    try:
        if scalars.is_number(receiver) and scalars.has_method(receiver, name) and not kwargs:
            return scalars.method(builder, receiver, name, args)
        full = _method_name(receiver, name)
        if full is None:
            raise unhandled(f"the method {name}")
        owner = receiver.array.box if is_array(receiver) else receiver.dtype.type
        return _lower(builder, full, getattr(owner, name), [receiver, *args], dict(kwargs))
    except Decline:
        builder.roll_back(mark)
        raise


def _lower(
    builder: Builder, name: str, function: Any, args: list[Tree], kwargs: dict[str, Tree]
) -> Tree:
    out = _take_out(name, args, kwargs)
    result = _natively_or_by_call(builder, name, function, args, kwargs)
    if out is None:
        return result
    if not (is_array(out) and is_array(result) and out.dtype == result.dtype):
        raise unhandled("an output of another type")
    if not (layout.is_c_dense(out.array) and layout.is_c_dense(result.array)):
        raise unhandled("an output that is not contiguous")
    operands.require_same_shape(builder, result.array.shape, out.array.shape)
    maps.overwrite(builder, out, result)
    return out


def _take_out(name: str, args: list[Tree], kwargs: dict[str, Tree]) -> Tree:
    """Remove the `out` argument of a function whose result can be written there afterwards."""
    position = pure.OUT_POSITIONS.get(name.removeprefix("ndarray."))
    if position is None or len(args) > position + 1:
        return None
    if len(args) == position + 1:
        return None if "out" in kwargs else args.pop()
    return kwargs.pop("out", None)


def _natively_or_by_call(
    builder: Builder, name: str, function: Any, args: list[Tree], kwargs: dict[str, Tree]
) -> Tree:
    handler = _UFUNC_CALL if name == "ufunc" and function.signature is None else handler_for(name)
    if storage.is_involved(args, kwargs):
        handler = storage.handler_for(name, handler, args, kwargs)
    obstacle = _obstacle_to_call(name, function, args, kwargs)
    if handler is not None and handler.folds and obstacle is None:
        if (result := calls.fold(builder, function, args, kwargs)) is not None:
            return result
    if handler is not None and (objection := emulation.objection(name, function)):
        if obstacle is not None:
            raise objection
        builder.explain(objection)
    elif handler is not None:
        mark = builder.mark()
        try:
            return _natively(builder, handler, name, function, args, kwargs)
        except Decline:
            if obstacle is not None:
                raise
            builder.roll_back(mark)
    if obstacle is not None:
        raise unhandled(obstacle)
    return calls.pure(builder, function, args, kwargs)


def _natively(
    builder: Builder,
    handler: Handler,
    name: str,
    function: Any,
    args: list[Tree],
    kwargs: dict[str, Tree],
) -> Tree:
    leading = (
        [function] if name == "ufunc" else [function.__self__] if name.startswith("ufunc.") else []
    )
    start = len(builder.block.nodes)
    result = bind(handler.build, function.__name__, builder, *leading, *args, **kwargs)
    made = builder.block.nodes[start:]
    if (
        builder.state is not None
        and is_array(result)
        and any(node.attrs.get("fresh") for node in made)
    ):
        # Examples ignore writes, so say how to get this array's.
        builder.examples.filled[result] = result_types.filled_by(builder, function, args, kwargs)
    return result


def _obstacle_to_call(
    name: str, function: Any, args: Sequence[Tree], kwargs: Mapping[str, Tree]
) -> str | None:
    """Why this is no pure call, or None if it is one."""
    if name in ("ufunc", "matmul"):
        if any(item is not None for item in args[function.nin :]) or "where" in kwargs:
            return f"{function.__name__} with an output or a mask"
    elif name not in pure.PURE and name != "scalar type":
        return f"{function.__name__} with these arguments"
    given = dict(kwargs)
    # Parameters of functions written in C have no names here, but inference catches a write.
    if (code := getattr(getattr(function, "__wrapped__", function), "__code__", None)) is not None:
        given.update(zip(code.co_varnames[: code.co_argcount], args, strict=False))
    for option, harmless in (pure.HARMLESS | pure.HARMLESS_IN.get(name, {})).items():
        if given.get(option, harmless) is not harmless:
            return f"{function.__name__} with {option}"
    return None
