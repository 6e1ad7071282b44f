"""The reductions that pass over NaNs, as those of an array in which the NaNs are replaced."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from guardjit.compiler import reasons
from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.types import BOOL, INT
from guardjit.compiler.lowering import scalars
from guardjit.compiler.lowering.core import (
    broadcasting,
    layout,
    library,
    maps,
    operands,
    options,
    ufuncs,
)
from guardjit.compiler.lowering.core.options import is_array
from guardjit.compiler.lowering.core.table import HANDLERS, Tree, bind, handles, unhandled
from guardjit.compiler.lowering.reductions import moments, reducing
from guardjit.compiler.reasons import Reason

_MOST_COMPARED = 4096  # Beyond this NumPy's one pass of `fmax` is faster.


def require_all(builder: Builder, marks: Tree, reason: Reason = reasons.SPECULATION) -> None:
    if is_array(marks):
        marks = reducing.reduce(builder, np.logical_and, marks, None, BOOL.dtype, False)
    builder.check(scalars.truth(builder, marks), reason)


def require_no_negative_zero(builder: Builder, array: Value) -> None:
    """For a result that could be either of two equal zeros, depending on NumPy's algorithm."""
    apply = partial(ufuncs.apply, builder)
    is_negative_zero = apply(np.logical_and, apply(np.equal, array, 0), apply(np.signbit, array))
    require_all(builder, apply(np.logical_not, is_negative_zero))


def count_present(builder: Builder, array: Value, axis: Tree, keepdims: Tree) -> Value:
    """How many elements are not NaN. NumPy warns or raises where none are."""
    present = ufuncs.apply(builder, np.equal, array, array)
    count = reducing.reduce(builder, np.add, present, axis, INT.dtype, keepdims)
    require_all(builder, ufuncs.apply(builder, np.greater, count, 0))
    return count


def _replaced(builder: Builder, array: Value, filler: float, marked: Value | None = None) -> Value:
    """A copy with the filler wherever `marked`, by default the array itself, has a NaN."""
    missing = ufuncs.apply(builder, np.isnan, array if marked is None else marked)
    domain = maps.domain_of(array if marked is None else marked)
    return maps.choose(builder, missing, array.dtype.type(filler), array, domain)


def _filled(
    name: str, filler: float, builder: Builder, array: Value, /, *args: Tree, **kwargs: Tree
) -> Tree:
    return bind(
        HANDLERS[name].build, name, builder, _replaced(builder, array, filler), *args, **kwargs
    )


def _extreme(
    name: str, builder: Builder, array: Value, /, axis: Tree = None, *, keepdims: Tree = False
) -> Tree:
    count_present(builder, array, axis, keepdims)
    if not name.startswith("arg"):
        library.prefer_call_above(builder, array.array.shape, _MOST_COMPARED)
        require_no_negative_zero(builder, array)
    filler = -math.inf if name.endswith("max") else math.inf
    return _filled(name, filler, builder, array, axis, keepdims=keepdims)


def _mean(builder: Builder, array: Value, /, axis: Tree = None, *, keepdims: Tree = False) -> Tree:
    count = count_present(builder, array, axis, keepdims)
    total = _filled("sum", 0, builder, array, axis, keepdims=keepdims)
    return moments.divide(builder, total, count)


def _variance(
    builder: Builder, array: Value, /, axis: Tree = None, *, ddof: Tree = 0, keepdims: Tree = False
) -> Tree:
    apply = partial(ufuncs.apply, builder)
    if options.kind_of_number(ddof) != INT:
        raise unhandled("degrees of freedom that are no int")
    freedom = apply(np.subtract, count_present(builder, array, axis, keepdims), ddof)
    require_all(builder, apply(np.greater, freedom, 0))
    centre = _mean(builder, array, axis, keepdims=axis is not None)
    [centre] = broadcasting.stretch_all(builder, [centre], array.array.shape)
    deviations = _replaced(
        builder, apply(np.subtract, _replaced(builder, array, 0), centre), 0, array
    )
    squares = apply(np.multiply, deviations, deviations)
    total = reducing.reduce(builder, np.add, squares, axis, None, keepdims)
    return moments.divide(builder, total, freedom)


def _deviation(
    builder: Builder, array: Value, /, axis: Tree = None, *, ddof: Tree = 0, keepdims: Tree = False
) -> Tree:
    variance = _variance(builder, array, axis, ddof=ddof, keepdims=keepdims)
    return ufuncs.apply(builder, np.sqrt, variance)


def _dispatch(
    name: str,
    on_floats: Callable[..., Tree],
    builder: Builder,
    /,
    a: Tree,
    *args: Tree,
    **kwargs: Tree,
) -> Tree:
    array = operands.array(builder, a)
    if array.dtype.char not in "?bBhHiIlLfd" or not array.array.ndim:
        raise unhandled(f"nan{name} of this array")
    if layout.repeated_axes(array.array):
        raise unhandled("a broadcast")  # NumPy's copy of it has another order than its mask.
    build = on_floats if array.dtype.kind == "f" else HANDLERS[name].build
    return bind(build, f"nan{name}", builder, array, *args, **kwargs)


for _name, _handler in {
    "sum": partial(_filled, "sum", 0),
    "prod": partial(_filled, "prod", 1),
    "cumsum": partial(_filled, "cumsum", 0),
    "cumprod": partial(_filled, "cumprod", 1),
    **{name: partial(_extreme, name) for name in ("max", "min", "argmax", "argmin")},
    "mean": _mean,
    "var": _variance,
    "std": _deviation,
}.items():
    handles(f"nan{_name}")(partial(_dispatch, _name, _handler))  # type: ignore[arg-type]
