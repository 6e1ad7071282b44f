"""Reductions by one ufunc: sums, products, extremes and their positions, `any` and `all`."""

from collections.abc import Sequence
from functools import cache, partial

import numpy as np

from guardjit.compiler import elementwise, reasons
from guardjit.compiler.ir import ops, routines
from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.op import Elementwise
from guardjit.compiler.ir.types import BOOL, INT, DType, Number, Type, is_native
from guardjit.compiler.lowering import scalars
from guardjit.compiler.lowering.core import (
    axes,
    layout,
    maps,
    masks,
    operands,
    options,
    ufuncs,
    views,
)
from guardjit.compiler.lowering.core.assumptions import require
from guardjit.compiler.lowering.core.table import Tree, handles, unhandled
from guardjit.compiler.lowering.reductions import summation
from guardjit.compiler.reasons import Decline

_FEW_ROWS = 8
_UFUNCS = (np.add, np.multiply, np.maximum, np.minimum, np.logical_and, np.logical_or)
_ON_BOOLS = {
    "add": "logical_or",
    "maximum": "logical_or",
    "multiply": "logical_and",
    "minimum": "logical_and",
}


@cache
def _result_dtype(ufunc: np.ufunc, operand: DType, asked: str | None) -> DType:
    try:
        found: DType = ufunc.reduce(np.zeros(1, operand), dtype=asked).dtype
    except TypeError as error:
        raise Decline(reasons.WILL_RAISE, str(error)) from None
    if not is_native(found):
        raise unhandled(f"a reduction in dtype {found}")
    return found


def _result_type(
    builder: Builder, array: Value, gone: Sequence[int], dtype: DType, order: Sequence[int]
) -> Type:
    shape = array.array.shape
    kept = [axis for axis in range(len(shape)) if axis not in gone]
    if not kept:
        return Number(dtype)
    moving = [kept.index(axis) for axis in order if axis in kept and shape[axis] != 1]
    return builder.arrays.dense(dtype, [shape[a] for a in kept], layout.complete(moving, len(kept)))


def restore_axes(builder: Builder, result: Value, gone: Sequence[int]) -> Value:
    """Put axes of size one where the reduced ones were."""
    if not gone:
        return result
    if result.is_array:
        return axes.insert(builder, result, gone)
    return maps.filled(builder, result, builder.arrays.dense(result.dtype, [1] * len(gone)))


def _is_stored_bytes(array: Value) -> bool:
    """Whether it can be counted many bytes at a time. One that is being computed fuses instead."""
    kind = array.array
    return (
        not ops.root(array).op.is_new and kind.dtype.char in "?bB" and kind.dense and kind.ndim > 0
    )


def fold(
    builder: Builder,
    ufunc: np.ufunc,
    array: Value,
    along: Sequence[int],
    dtype: DType | None = None,
) -> Value:
    """`ufunc.reduce` over some axes, which are dropped."""
    kind, how = array.array, ufunc.__name__
    if not along or (kind.dtype.kind == "c" and dtype is not None and dtype.kind not in "cb"):
        raise unhandled("this reduction")
    dtype = _result_dtype(ufunc, kind.dtype, None if dtype is None else dtype.char)
    if dtype.kind == "c" and ufunc is not np.add:
        raise unhandled(f"{how} over complex numbers")
    scalars.rely_on(builder, ufunc, dtype)
    if ufunc.identity is None:
        for axis in along:
            require(builder, builder.ints.less(0, kind.shape[axis]))
    if (
        ufunc is np.add
        and len(along) == kind.ndim
        and kind.dtype == BOOL.dtype
        and _is_stored_bytes(array)
        and dtype == INT.dtype
    ):
        return builder.emit(elementwise.CAST, [masks.count(builder, array)], Number(dtype))
    order = layout.elementwise_order(builder, [kind])
    run: list[int] = []
    if dtype.kind in "fc" and ufunc is np.add:
        run = summation.pairwise_axes(builder, kind, along, dtype)
    elif dtype.kind == "f" and ufunc is np.multiply and layout.repeated_axes(kind):
        raise unhandled("a product over a broadcast")
    operand = maps.convert(builder, array, dtype, maps.Domain(kind.shape, order))
    # Axes of size one that lie within the run are folded with it, and then put back.
    inward = operand.array.order[::-1]
    within = inward[: inward.index(run[-1]) + 1] if run else ()
    gone = sorted({*along, *within})
    how = _ON_BOOLS.get(how, how) if dtype.kind == "b" else how
    result_type = _result_type(builder, operand, gone, dtype, order)
    result = builder.arrays.reduce(how, operand, gone, result_type, len(within))
    if dtype.kind == "f" and ufunc.identity is None:
        if buffer := summation.longest_run(
            builder, builder.ints.product(kind.shape[a] for a in along)
        ):
            result.attrs["buffer"] = buffer
    kept = [axis for axis in range(kind.ndim) if axis not in along]
    return restore_axes(builder, result, [at for at, axis in enumerate(kept) if axis in gone])


def reduce(
    builder: Builder, ufunc: np.ufunc, a: Tree, axis: Tree, dtype: Tree, keepdims: Tree
) -> Value:
    array = operands.array(builder, a)
    along, keep = options.axes(builder, axis, array.array.ndim), options.flag(builder, keepdims)
    result = fold(builder, ufunc, array, along, None if dtype is None else options.dtype(dtype))
    return restore_axes(builder, result, along if keep else ())


@handles("ufunc.reduce")
def ufunc_reduce(
    builder: Builder,
    ufunc: np.ufunc,
    /,
    array: Tree,
    axis: Tree = 0,
    dtype: Tree = None,
    *,
    keepdims: Tree = False,
) -> Value:
    if ufunc not in _UFUNCS:
        raise unhandled(f"{ufunc.__name__}.reduce")
    return reduce(builder, ufunc, array, axis, dtype, keepdims)


def _accumulated(
    ufunc: np.ufunc,
    builder: Builder,
    /,
    a: Tree,
    axis: Tree = None,
    dtype: Tree = None,
    *,
    keepdims: Tree = False,
) -> Value:
    return reduce(builder, ufunc, a, axis, dtype, keepdims)


def _selected(
    ufunc: np.ufunc, builder: Builder, /, a: Tree, axis: Tree = None, *, keepdims: Tree = False
) -> Tree:
    dtype = None if ufunc.identity is None else BOOL.dtype
    if scalars.is_number(a) and axis is None and keepdims is False:
        return scalars.cast(builder, a, maps.dtype_of(a) if dtype is None else dtype)
    return reduce(builder, ufunc, a, axis, dtype, keepdims)


def _position_among_rows(how: str, builder: Builder, array: Value, along: int, size: int) -> Value:
    """Compare whole rows in turn, which keeps the lanes of a vector on neighbouring elements."""
    kept = [axis for axis in range(array.array.ndim) if axis != along]
    shape = [array.array.shape[axis] for axis in kept]

    def row(index: int) -> Value:
        starts = [index * (axis == along) for axis in range(array.array.ndim)]
        return builder.arrays.view(array, starts, [((axis, 1),) for axis in kept], shape)

    def apply(op: Elementwise | None, dtype: DType, *given: Tree) -> Value:
        assert op is not None
        return builder.arrays.map(op, given, builder.arrays.dense(dtype, shape))

    loses = elementwise.for_ufunc(np.less_equal if how == "argmax" else np.greater_equal)
    best, position = row(0), builder.constant(np.intp(0))
    for index in range(1, size):
        stays = apply(loses, BOOL.dtype, candidate := row(index), best)
        if array.dtype.kind == "f":  # The first NaN wins.
            is_nan = apply(elementwise.for_ufunc(np.isnan), BOOL.dtype, best)
            stays = apply(elementwise.for_ufunc(np.bitwise_or), BOOL.dtype, stays, is_nan)
        best = apply(elementwise.WHERE, array.dtype, stays, best, candidate)
        position = apply(elementwise.WHERE, position.dtype, stays, position, np.intp(index))
    return position


def _position(
    how: str, builder: Builder, /, a: Tree, axis: Tree = None, *, keepdims: Tree = False
) -> Value:
    array = operands.array(builder, a)
    ndim, keep = array.array.ndim, options.flag(builder, keepdims)
    if not ndim or array.dtype.kind == "c":
        raise unhandled(f"{how} of this array")
    along = 0 if axis is None else options.axis(builder, axis, ndim)
    if axis is None and ndim > 1:
        array = maps.flattened(builder, array)
    require(builder, builder.ints.less(0, array.array.shape[along]))
    kind = _result_type(builder, array, [along], np.dtype(np.intp), range(ndim))
    size = array.array.shape[along]
    if isinstance(size, int) and 1 < size <= _FEW_ROWS and along != array.array.order[-1]:
        result = _position_among_rows(how, builder, array, along, size)
    else:
        result = builder.arrays.reduce(how, array, [along], kind)
    return restore_axes(builder, result, (range(ndim) if axis is None else [along]) if keep else ())


for _name, _handler in {
    "sum": partial(_accumulated, np.add),
    "prod": partial(_accumulated, np.multiply),
    "max": partial(_selected, np.maximum),
    "min": partial(_selected, np.minimum),
    "all": partial(_selected, np.logical_and),
    "any": partial(_selected, np.logical_or),
    "argmax": partial(_position, "argmax"),
    "argmin": partial(_position, "argmin"),
}.items():
    handles(_name, f"ndarray.{_name}", folds=True)(_handler)
handles("amax", folds=True)(partial(_selected, np.maximum))
handles("amin", folds=True)(partial(_selected, np.minimum))


@handles("count_nonzero", folds=True)
def count_nonzero(builder: Builder, a: Tree, axis: Tree = None, *, keepdims: Tree = False) -> Tree:
    array = operands.array(builder, a)
    if axis is None and keepdims is False and _is_stored_bytes(array):
        count = builder.emit(elementwise.CAST, [masks.count(builder, array)], Number(INT.dtype))
    else:
        marks = maps.convert(builder, array, BOOL.dtype)
        count = reduce(builder, np.add, marks, axis, INT.dtype, keepdims)
    # Before NumPy 2.3 the count of a whole array was a Python int.
    if axis is None and not count.is_array and not hasattr(np.count_nonzero([0]), "dtype"):
        return scalars.index(builder, count)
    return count


def _running(
    ufunc: np.ufunc, builder: Builder, /, a: Tree, axis: Tree = None, dtype: Tree = None
) -> Value:
    array, ints = operands.array(builder, a), builder.ints
    array = maps.flattened(builder, array) if axis is None else array
    shape = array.array.shape
    along = 0 if axis is None else options.axis(builder, axis, len(shape))
    wanted = _result_dtype(ufunc, array.dtype, None if dtype is None else options.dtype(dtype).char)
    if not (wanted.kind == "f" or wanted.str[1:] in ("i8", "u8")):
        raise unhandled(f"running results in dtype {wanted}")
    if not layout.is_c_ordered(array.array):
        raise unhandled("running results of an array that is not in C order")
    scalars.rely_on(builder, ufunc, wanted)
    layers = [ints.product(shape[:along]), shape[along], ints.product(shape[along + 1 :])]
    terms = builder.arrays.reshape(maps.contiguous(builder, array, wanted), layers)
    routine = routines.CUMSUM if ufunc is np.add else routines.CUMPROD
    results = builder.emit(routine, [terms], builder.arrays.dense(wanted, layers))
    return builder.arrays.reshape(results, shape)


handles("cumsum", "ndarray.cumsum")(partial(_running, np.add))
handles("cumprod", "ndarray.cumprod")(partial(_running, np.multiply))


@handles("trace", "ndarray.trace")
def trace(
    builder: Builder,
    a: Tree,
    offset: Tree = 0,
    axis1: Tree = 0,
    axis2: Tree = 1,
    dtype: Tree = None,
) -> Value:
    diagonal = views.diagonal_of(builder, a, offset, axis1, axis2)
    return reduce(builder, np.add, diagonal, -1, dtype, False)


@handles("ptp", folds=True)
def peak_to_peak(builder: Builder, a: Tree, axis: Tree = None, *, keepdims: Tree = False) -> Tree:
    array = operands.array(builder, a)
    ends = [reduce(builder, end, array, axis, None, keepdims) for end in (np.maximum, np.minimum)]
    return ufuncs.apply(builder, np.subtract, *ends)
