"""Keeps an operation in the graph as a call of NumPy itself, and types the result."""

import operator
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from guardjit._runtime import errors_are_lenient
from guardjit.compiler import reasons
from guardjit.compiler.ir import ops
from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.building.examples import MOST_ELEMENTS, elements_of
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.materialisation import Make
from guardjit.compiler.ir.types import (
    BOOL,
    Array,
    Number,
    is_array_class,
    is_native,
    is_supported,
    number_type,
    scalar_type,
)
from guardjit.compiler.lowering import scalars
from guardjit.compiler.lowering.core import options, result_types
from guardjit.compiler.lowering.core.quiet import quietly
from guardjit.compiler.lowering.core.table import Tree, unhandled
from guardjit.guards.values import carries_objects

_PLAIN = (type(None), type(...), bool, int, float, complex, str, bytes, range)
_CLOCK = re.compile("now|today", re.IGNORECASE)  # As a date, these are no constants.


def leaves(trees: Iterable[Tree]) -> Iterable[Tree]:
    pending = list(trees)
    while pending:
        tree = pending.pop()
        if options.is_sequence(tree):
            pending += tree
        elif type(tree) is slice:
            pending += (tree.start, tree.stop, tree.step)
        else:
            yield tree


def _is_plain(leaf: Tree) -> bool:
    """Whether NumPy can take it without running the user's code, and a plan may pin it."""
    if type(leaf) is Value:
        return isinstance(leaf.type, Array | Number)
    if issubclass(type(leaf), np.dtype):
        return is_supported(leaf) and not carries_objects(leaf)
    if type(leaf) is type:
        return options.names_dtype(leaf) and leaf is not np.object_
    if issubclass(type(leaf), np.generic):
        return options.names_dtype(type(leaf)) and leaf.dtype.kind in "biufcmMSU"
    return type(leaf) in _PLAIN


def require_plain(args: Sequence[Tree], kwargs: Mapping[str, Tree]) -> None:
    for leaf in leaves([*args, *kwargs.values()]):
        if not _is_plain(leaf):
            raise unhandled(f"an argument of type {type(leaf).__name__}")


def _is_immutable(result: object) -> bool:
    if type(result) is tuple:
        return all(map(_is_immutable, result))
    return _is_plain(result)


def fold(builder: Builder, function: Any, args: Sequence[Tree], kwargs: Mapping[str, Tree]) -> Tree:
    """The result of a call on constants, or None if it is mutable or comes with a warning.

    No integer argument may set the amount of work that the function does.
    """
    found = list(leaves([*args, *kwargs.values()]))
    if any(type(leaf) is Value for leaf in found):
        return None
    require_plain(args, kwargs)
    if any(type(leaf) in (str, bytes) and _CLOCK.search(str(leaf)) for leaf in found):
        return None
    if any(type(leaf) is range and leaf[MOST_ELEMENTS:] for leaf in found):
        return None
    if type(function) is np.ufunc and not all(
        scalars.rely_on(builder, function, np.dtype(char))
        for char in {signature[0] for signature in function.types} & {*"?ldfD"}
    ):
        return None
    with quietly() as listener:
        try:
            result = function(*args, **kwargs)
        except Exception as error:
            raise result_types.refusal(function.__name__, error) from None
    return result if not listener.heard and _is_immutable(result) else None


def pure(
    builder: Builder, function: Any, args: Sequence[Tree], kwargs: Mapping[str, Tree] | None = None
) -> Tree:
    """Call a function that changes nothing."""
    require_plain(args, kwargs or {})
    call = Make(function, *args, **(kwargs or {}))
    result = result_types.infer(builder, call, function.__name__)
    # The functions that take a size all give arrays.
    if _is_immutable(result):
        if (constant := fold(builder, function, args, kwargs or {})) is not None:
            return constant
    return adopt(builder, builder.call(call, result), result)


def writing(builder: Builder, function: Any, target: Value, *args: Tree, **kwargs: Tree) -> None:
    """Call a function that changes its first argument, unless it raises."""
    require_plain(args, kwargs)
    builder.arrays.require_writeable(target)
    builder.call(Make(function, target, *args, **kwargs), op=ops.CALL_IN_PLACE)


def into(builder: Builder, ufunc: np.ufunc, inputs: Sequence[Tree], out: Value) -> None:
    """Call a ufunc with a target."""
    require_plain(inputs, {})
    builder.arrays.require_writeable(out)
    require_lenient_errors(builder)  # A condition is reported only after the writes.
    builder.call(Make(ufunc, *inputs, out), op=ops.CALL_IN_PLACE)


def require_true(builder: Builder, call: Make, reason: reasons.Reason) -> None:
    """Check the outcome of a call that gives a Python bool."""
    builder.check(builder.unbox(builder.call(call, True), BOOL), reason)


def require_lenient_errors(builder: Builder) -> None:
    """Check that no floating-point condition would become an exception."""
    require_true(builder, Make(errors_are_lenient, None), reasons.FLOATING_POINT)


def adopt(builder: Builder, boxed: Value, example: Any) -> Tree:
    """Check at run time that a result is of the kind of the example, and unbox it."""
    example = elements_of(example)
    kind = number_type(example)
    if kind is not None:
        builder.expect(boxed, kind)
        return builder.unbox(boxed, kind)
    if (kind := scalar_type(example)) is not None:
        _expect_alike(builder, boxed, example, [])
        return builder.unbox(boxed, kind)
    if is_array_class(type(example)):
        if not is_supported(example.dtype) or carries_objects(example.dtype):
            raise unhandled(f"a result of dtype {example.dtype}")
        flags = example.flags
        contiguity = "C" if flags.c_contiguous else "F" if flags.f_contiguous else "A"
        if type(example) is np.ndarray and is_native(example.dtype) and flags.aligned:
            builder.expect(boxed, (example.dtype, example.ndim, contiguity))
        else:
            names = ["ndim"] + ["flags.aligned"] * flags.aligned
            names += [f"flags.{contiguity.lower()}_contiguous"] * (contiguity != "A")
            names += ["_mmap.__class__"] * (type(example) is np.memmap)
            _expect_alike(builder, boxed, example, names)
        return builder.arrays.adopt(boxed, example, ())
    if isinstance(example, tuple | list) and len(example) <= result_types.MOST_RESULTS:
        return _adopt_items(builder, boxed, example)
    raise unhandled(f"a result of type {type(example).__name__}")


def _expect_alike(builder: Builder, boxed: Value, example: Any, names: list[str]) -> None:
    """Check that a result has the class, the dtype and some more attributes of the example."""
    read = operator.attrgetter("__class__", "dtype", "dtype.char", *names)
    require_true(builder, Make(operator.eq, Make(read, boxed), read(example)), reasons.SPECULATION)


def _adopt_items(builder: Builder, boxed: Value, example: Sequence[Any]) -> Tree:
    container: Any = type(example)
    outline = (Make(type, boxed), Make(len, boxed))
    same = Make(operator.eq, outline, (container, len(example)))
    require_true(builder, same, reasons.SPECULATION)
    items = [
        adopt(builder, builder.call(Make(operator.getitem, boxed, index), item), item)
        for index, item in enumerate(example)
    ]
    return container(items) if container in (tuple, list) else container(*items)
