"""Means and variances, taken in the steps that give NumPy's bits."""

import operator
from collections.abc import Sequence

import numpy as np

from guardjit.compiler import reasons
from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.types import FLOAT, INT, DType, Size
from guardjit.compiler.lowering import scalars
from guardjit.compiler.lowering.core import maps, operands, options, ufuncs
from guardjit.compiler.lowering.core.assumptions import require
from guardjit.compiler.lowering.core.table import Tree, handles, unhandled
from guardjit.compiler.lowering.reductions import reducing


def _working_dtype(array: Value, dtype: Tree) -> DType:
    found = options.dtype(dtype, array.dtype if array.dtype.kind in "fc" else FLOAT.dtype)
    if found.kind not in "fc":
        raise unhandled("a mean in an integer dtype")
    return found


def _count(builder: Builder, array: Value, along: Sequence[int], lost: Size = 0) -> Tree:
    """The divisor, as a NumPy integer. NumPy warns unless it is positive."""
    ints = builder.ints
    count = ints.subtract(
        ints.product(array.array.shape[axis] for axis in along), lost, checked=True
    )
    require(builder, ints.less(0, count), raises=False)
    return scalars.cast(builder, count, INT.dtype)


def divide(builder: Builder, total: Value, count: Tree) -> Tree:
    """A quotient in the dtype of `total`."""
    if total.is_array:
        return maps.convert(
            builder, ufuncs.apply(builder, np.true_divide, total, count), total.dtype
        )
    return scalars.cast(
        builder, scalars.call(builder, operator.truediv, [total, count]), total.dtype
    )


def _average(
    builder: Builder, array: Value, along: Sequence[int], dtype: DType, count: Tree, keep: bool
) -> Tree:
    total = reducing.fold(builder, np.add, array, along, dtype)
    if keep and not total.is_array:  # The division is then one of arrays.
        return divide(builder, reducing.restore_axes(builder, total, along), count)
    return reducing.restore_axes(builder, divide(builder, total, count), along if keep else ())


@handles("mean", "ndarray.mean", folds=True)
def mean(
    builder: Builder, a: Tree, axis: Tree = None, dtype: Tree = None, *, keepdims: Tree = False
) -> Tree:
    array = operands.array(builder, a)
    along, keep = options.axes(builder, axis, array.array.ndim), options.flag(builder, keepdims)
    return _average(
        builder, array, along, _working_dtype(array, dtype), _count(builder, array, along), keep
    )


def _squared_deviations(builder: Builder, array: Value, along: Sequence[int], dtype: DType) -> Tree:
    count = _count(builder, array, along)
    if len(along) == array.array.ndim:
        total = reducing.fold(builder, np.add, array, along, dtype)
        centre = scalars.cast(builder, ufuncs.apply(builder, np.true_divide, total, count), dtype)
    else:
        centre = _average(builder, array, along, dtype, count, keep=True)
    deviations = ufuncs.apply(builder, np.subtract, array, centre)
    if deviations.dtype.kind != "c":
        return ufuncs.apply(builder, np.square, deviations)
    parts = [builder.arrays.part(deviations, which) for which in ("real", "imag")]
    return ufuncs.apply(builder, np.add, *[ufuncs.apply(builder, np.square, p) for p in parts])


@handles("var", "ndarray.var", folds=True)
def variance(
    builder: Builder,
    a: Tree,
    axis: Tree = None,
    dtype: Tree = None,
    *,
    ddof: Tree = 0,
    keepdims: Tree = False,
) -> Tree:
    array = operands.array(builder, a)
    if array.dtype.kind == "c" and dtype is not None:
        raise unhandled("a complex variance in another dtype")
    along, keep = options.axes(builder, axis, array.array.ndim), options.flag(builder, keepdims)
    if options.kind_of_number(ddof) != INT:
        raise unhandled("degrees of freedom that are no int")
    count = _count(builder, array, along, options.integer(builder, ddof))
    squares = _squared_deviations(builder, array, along, _working_dtype(array, dtype))
    return _average(builder, squares, along, _working_dtype(squares, dtype), count, keep)


@handles("std", "ndarray.std", folds=True)
def deviation(
    builder: Builder,
    a: Tree,
    axis: Tree = None,
    dtype: Tree = None,
    *,
    ddof: Tree = 0,
    keepdims: Tree = False,
) -> Tree:
    return ufuncs.apply(
        builder, np.sqrt, variance(builder, a, axis, dtype, ddof=ddof, keepdims=keepdims)
    )


@handles("average")
def average(builder: Builder, a: Tree, axis: Tree = None, weights: Tree = None) -> Tree:
    array = operands.array(builder, a)
    if weights is None:
        require(builder, builder.ints.less(0, builder.ints.product(array.array.shape)))
        return mean(builder, array, axis)
    factors = operands.array(builder, weights)
    floor = [FLOAT.dtype] * (array.dtype.kind in "biu")
    dtype = np.result_type(array.dtype, factors.dtype, *floor)
    if dtype.kind != "f" or array.array.ndim != 1 or axis is not None:
        raise unhandled("weights for anything but the whole of a real vector")
    operands.require_same_shape(builder, array.array.shape, factors.array.shape)
    scale = reducing.fold(builder, np.add, factors, [0], dtype)
    builder.check(scalars.truth(builder, scale), reasons.WILL_RAISE)
    products = ufuncs.apply(builder, np.multiply, array, factors, dtype=dtype)
    return divide(builder, reducing.fold(builder, np.add, products, [0]), scale)
