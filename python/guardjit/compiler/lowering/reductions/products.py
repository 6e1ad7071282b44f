"""Matrix and vector products, arranged so that BLAS gets the operands that NumPy would give it."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.types import DType
from guardjit.compiler.lowering import scalars
from guardjit.compiler.lowering.core import (
    axes,
    broadcasting,
    layout,
    maps,
    operands,
    options,
    ufuncs,
)
from guardjit.compiler.lowering.core.assumptions import require
from guardjit.compiler.lowering.core.quiet import quietly
from guardjit.compiler.lowering.core.table import Tree, handles, unhandled
from guardjit.compiler.lowering.reductions import reducing


@cache
def _reports(function: Callable[..., Any]) -> bool:
    huge = np.full(2, 1e300)
    with quietly() as listener:
        function(huge, huge)
    return listener.heard


def _require_reports(function: Callable[..., Any], dtype: DType) -> None:
    """Native products report overflow, so they cannot stand for a function that keeps quiet."""
    if dtype.kind in "fc" and not _reports(function):
        raise unhandled(f"{function.__name__}, which reports no floating-point conditions")


def _factors(builder: Builder, left: Tree, right: Tree, in_c: bool) -> tuple[Value, Value, DType]:
    """Both operands in their common dtype, with the sizes that are summed over checked."""
    pair = [operands.array(builder, item) for item in (left, right)]
    first, second = [item.array for item in pair]
    if not first.ndim or not second.ndim:
        raise unhandled("a product with an array without axes")
    require(builder, builder.ints.equal(first.shape[-1], second.shape[-min(second.ndim, 2)]))
    dtype = np.promote_types(first.dtype, second.dtype)
    scalars.rely_on(builder, np.matmul, dtype)
    # Where they must cast, `matmul` copies in C order, and `dot` in the operand's own.
    left, right = [
        x
        if x.dtype == dtype
        else maps.copy(builder, x, dtype, range(x.array.ndim) if in_c else None)
        for x in pair
    ]
    return left, right, dtype


def _multiply(builder: Builder, left: Value, right: Value) -> Value:
    shape = left.array.shape[:-1] + right.array.shape[1:]
    if not shape:  # The loop of `matmul` would call the same function.
        return builder.arrays.dot(left, right)
    return builder.arrays.matmul(left, right, builder.arrays.dense(left.dtype, shape))


def _dot_vectors(builder: Builder, left: Value, right: Value) -> Value:
    lengths = [builder.ints.equal(vector.array.shape[0], 1) for vector in (left, right)]
    return builder.arrays.dot(left, right, single=not any(one is False for one in lengths))


@handles("matmul", "linalg.matmul", "operator.matmul")
def matmul(builder: Builder, x1: Tree, x2: Tree, /) -> Value:
    left, right, dtype = _factors(builder, x1, x2, in_c=True)
    ranks = left.array.ndim, right.array.ndim
    if max(ranks) <= 2:
        return _multiply(builder, left, right)
    left = axes.insert(builder, left, [0]) if ranks[0] == 1 else left
    right = axes.insert(builder, right, [1]) if ranks[1] == 1 else right
    batch = broadcasting.common_shape(builder, [item.array.shape[:-2] for item in (left, right)])
    left, right = [
        broadcasting.stretch(builder, x, [*batch, *x.array.shape[-2:]]) for x in (left, right)
    ]
    for item in (left, right):
        outer = [axis for axis in layout.moving_axes(item.array) if axis < len(batch)]
        if outer != sorted(outer):
            raise unhandled("batch axes that are not in C order")
    shape = [*batch, left.array.shape[-2], right.array.shape[-1]]
    result = builder.arrays.matmul(left, right, builder.arrays.dense(dtype, shape))
    if 1 not in ranks:
        return result
    return axes.arrange(builder, result, [*range(len(batch)), len(batch) + (ranks[0] == 1)])


@handles("operator.imatmul")
def matmul_in_place(builder: Builder, left: Tree, right: Tree, /) -> Value:
    if not options.is_array(left) or not options.is_array(right) or right.array.ndim != 2:
        raise unhandled("this in-place product")
    result = matmul(builder, left, right)
    if result.dtype != left.dtype or not layout.is_c_dense(left.array):
        raise unhandled("this in-place product")
    operands.require_same_shape(builder, result.array.shape, left.array.shape)
    maps.overwrite(builder, left, result)
    assert isinstance(left, Value)
    return left


def _for_blas(builder: Builder, array: Value) -> Value:
    """`np.dot` copies a vector that does not run forwards, and a matrix that has gaps."""
    kind, ints = array.array, builder.ints
    if kind.dense:
        return array
    if kind.ndim == 2:
        if not layout.is_c_ordered(kind) or layout.repeated_axes(kind):
            raise unhandled("a matrix that NumPy may or may not copy")
        # A single row or column would be used with its own stride.
        if any(builder.guard(ints.equal(size, 1)) is not False for size in kind.shape):
            raise unhandled("a matrix that may be a vector")
        return maps.copy(builder, array)
    [stride] = kind.strides
    if stride == 0 or builder.decide(ints.less(stride, 0)):
        return maps.copy(builder, array)
    return array


@handles("dot", "ndarray.dot", folds=True)
def dot(builder: Builder, a: Tree, b: Tree, /) -> Value:
    left, right, dtype = _factors(builder, a, b, in_c=False)
    ranks = left.array.ndim, right.array.ndim
    if max(ranks) > 2:
        raise unhandled("dot on more than two axes")
    if dtype.kind not in "fc":
        return _multiply(builder, left, right)
    _require_reports(np.dot, dtype)
    left, right = _for_blas(builder, left), _for_blas(builder, right)
    if ranks == (1, 1):
        return _dot_vectors(builder, left, right)
    # With one term to each sum, `np.dot` scales instead, which treats zeros differently.
    terms = broadcasting.steadiest([left.array.shape[-1], right.array.shape[0]])
    if builder.guard(builder.ints.equal(terms, 1)) is not False:
        raise unhandled("a product that may have a single term")
    return _multiply(builder, left, right)


@handles("inner", folds=True)
def inner(builder: Builder, a: Tree, b: Tree, /) -> Value:
    left, right = operands.array(builder, a), operands.array(builder, b)
    if (left.array.ndim, right.array.ndim) != (1, 1):
        raise unhandled("inner on anything but vectors")
    return dot(builder, left, right)


@handles("vdot", folds=True)
def vdot(builder: Builder, a: Tree, b: Tree, /) -> Value:
    left, right = operands.array(builder, a), operands.array(builder, b)
    dtype = np.promote_types(left.dtype, right.dtype)
    if (left.array.ndim, right.array.ndim) != (1, 1) or dtype.kind == "c":
        raise unhandled("vdot on anything but real vectors")
    _require_reports(np.vdot, dtype)
    return matmul(builder, left, right)


@handles("outer")
def outer(builder: Builder, a: Tree, b: Tree) -> Tree:
    pair = [operands.array(builder, item) for item in (a, b)]
    left, right = [x if x.array.ndim == 1 else maps.flattened(builder, x) for x in pair]
    return ufuncs.apply(builder, np.multiply, axes.insert(builder, left, [1]), right)


@handles("cross")
def cross(builder: Builder, a: Tree, b: Tree) -> Value:
    pair = [operands.array(builder, item) for item in (a, b)]
    for item in pair:
        if not item.array.ndim or not builder.decide(builder.ints.equal(item.array.shape[-1], 3)):
            raise unhandled("vectors that do not have three components")
    dtype = np.promote_types(pair[0].dtype, pair[1].dtype)
    pair = [maps.convert(builder, item, dtype) for item in pair]
    left, right = [[axes.pick(builder, x, x.array.ndim - 1, i) for i in range(3)] for x in pair]
    components = []
    for first, second in ((1, 2), (2, 0), (0, 1)):
        plus = ufuncs.apply(builder, np.multiply, left[first], right[second])
        minus = ufuncs.apply(builder, np.multiply, left[second], right[first])
        components.append(ufuncs.apply(builder, np.subtract, plus, minus))
    if not components[0].is_array:
        return operands.assemble(builder, components)
    shape = components[0].array.shape
    result = builder.arrays.empty(builder.arrays.dense(dtype, [*shape, 3]))
    for index, component in enumerate(components):
        maps.overwrite(
            builder, axes.pick(builder, result, len(shape), index), component, fresh=True
        )
    return result


def _length(builder: Builder, array: Value) -> Tree:
    """The Euclidean norm of all elements, taken in memory order."""
    kind = array.array
    if layout.repeated_axes(kind):
        raise unhandled("the norm of a broadcast")
    _require_reports(np.dot, kind.dtype)
    if not layout.is_c_ordered(kind):
        array = axes.arrange(builder, array, layout.kept_order(kind))
    flat = maps.flattened(builder, array)
    if kind.dtype.kind != "c":
        return ufuncs.apply(builder, np.sqrt, builder.arrays.dot(flat, flat))
    parts = [builder.arrays.part(flat, which) for which in ("real", "imag")]
    squares = [builder.arrays.dot(part, part) for part in parts]
    return ufuncs.apply(builder, np.sqrt, ufuncs.apply(builder, np.add, *squares))


@handles("linalg.norm", folds=True)
def norm(
    builder: Builder, x: Tree, ord: Tree = None, axis: Tree = None, keepdims: Tree = False
) -> Tree:
    array = operands.array(builder, x)
    if array.dtype.kind not in "fc":
        array = maps.copy(builder, array, np.dtype(float))
    ndim, keep = array.array.ndim, options.flag(builder, keepdims)
    power = builder.fix(ord)
    if not ndim or not (power is None or type(power) in (int, float, str)):
        raise unhandled("this norm")
    along = options.axes(builder, axis, ndim)
    if axis is None and (power is None or (power, ndim) in (("fro", 2), (2, 1))):
        return reducing.restore_axes(builder, _length(builder, array), along if keep else ())
    if len(along) == 1 and power in (1, np.inf):
        sizes = ufuncs.apply(builder, np.absolute, array)
        ufunc = np.add if power == 1 else np.maximum
        if (
            power != 1
            and builder.guard(builder.ints.equal(array.array.shape[along[0]], 0)) is not False
        ):
            raise unhandled("the largest of what may be no elements")
        return reducing.reduce(builder, ufunc, sizes, along[0], None, keep)
    if (len(along), power) not in ((1, None), (1, 2), (2, None), (2, "fro")):
        raise unhandled("this norm")
    if array.dtype.kind == "c":
        squares = ufuncs.apply(
            builder, np.multiply, ufuncs.apply(builder, np.conjugate, array), array
        )
        squares = builder.arrays.part(squares, "real")
    else:
        squares = ufuncs.apply(builder, np.multiply, array, array)
    total = ufuncs.apply(builder, np.sqrt, reducing.fold(builder, np.add, squares, along))
    return reducing.restore_axes(builder, total, along if keep else ())
