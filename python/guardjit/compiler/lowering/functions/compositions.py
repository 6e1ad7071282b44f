"""Elementwise functions that are not ufuncs, built from ufuncs with the same bits."""

import math
import operator
from functools import partial
from typing import Any

import numpy as np

from guardjit.compiler import elementwise, reasons
from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.types import FLOAT, INT
from guardjit.compiler.lowering import scalars
from guardjit.compiler.lowering.core import layout, maps, operands, options, ufuncs
from guardjit.compiler.lowering.core.options import is_array
from guardjit.compiler.lowering.core.table import Tree, handles, unhandled
from guardjit.compiler.lowering.functions import creation
from guardjit.compiler.lowering.reductions import reducing

_MOST_DECIMALS = 22  # Larger powers of ten are not exact.
_MOST_COEFFICIENTS = 16


def _bound(builder: Builder, bound: Tree, beyond: Any, limit: int, other: Tree) -> Tree:
    """A bound of `clip` on integers, or None if NumPy drops it."""
    if type(bound) is int:
        return None if beyond(bound, limit) else bound
    # Unless the other bound widens the dtype, one that does not fit fails to convert.
    widens = other is not None and options.kind_of_number(other) != INT
    if widens and options.kind_of_number(bound) == INT:
        dropped = scalars.call(builder, beyond, [bound, limit])
        builder.check(builder.ints.negate(dropped), reasons.SPECULATION)
    return bound


@handles("ndarray.clip")
def clip_method(
    builder: Builder, a: Tree, /, min: Tree = None, max: Tree = None, out: Tree = None
) -> Tree:
    source = operands.strong(builder, a)
    dtype = maps.dtype_of(source)
    if dtype.kind in "iu":  # A Python integer beyond the dtype's range is no bound at all.
        min, max = (
            _bound(builder, min, operator.le, np.iinfo(dtype).min, max),
            _bound(builder, max, operator.ge, np.iinfo(dtype).max, min),
        )
    ufunc: Any
    if min is None:
        ufunc, bounds = (np.positive, []) if max is None else (np.minimum, [max])
    else:
        ufunc, bounds = (np.maximum, [min]) if max is None else (elementwise.CLIP.ufunc, [min, max])
    return ufuncs.call(builder, ufunc, source, *bounds, out)


@handles("clip", folds=True)
def clip(
    builder: Builder, a: Tree, a_min: Tree = ..., a_max: Tree = ..., out: Tree = None, **named: Tree
) -> Tree:
    if a_min is ... and a_max is ...:
        a_min, a_max = named.pop("min", None), named.pop("max", None)
    if named:
        raise unhandled("these options of clip")
    return clip_method(builder, a, a_min, a_max, out)


@handles("round", "around", "ndarray.round", folds=True)
def round_to(builder: Builder, a: Tree, decimals: Tree = 0) -> Tree:
    source, places = operands.strong(builder, a), options.fixed_integer(builder, decimals)
    if maps.dtype_of(source).kind != "f" or abs(places) > _MOST_DECIMALS:
        raise unhandled("this rounding")
    if is_array(source) and not layout.is_c_ordered(source.array):
        raise unhandled("rounding an array that is not in C order")
    if not places:
        return ufuncs.apply(builder, np.rint, source)
    there, back = (np.multiply, np.true_divide) if places > 0 else (np.true_divide, np.multiply)
    scale = float(10 ** abs(places))
    whole = ufuncs.apply(builder, np.rint, ufuncs.apply(builder, there, source, scale))
    return ufuncs.apply(builder, back, whole, scale)


@handles("isclose", folds=True)
def is_close(builder: Builder, a: Tree, b: Tree, rtol: Tree = 1e-5, atol: Tree = 1e-8) -> Tree:
    apply = partial(ufuncs.apply, builder)
    left, right = operands.operand(builder, a), operands.operand(builder, b)
    for tolerance in (rtol, atol):
        if options.kind_of_number(tolerance) not in (INT, FLOAT):
            raise unhandled("tolerances that are not plain numbers")
        builder.check(scalars.call(builder, math.isfinite, [tolerance]), reasons.SPECULATION)
    if "c" in (maps.dtype_of(left).kind, maps.dtype_of(right).kind):
        raise unhandled("isclose on complex numbers")
    if maps.is_weak(right):
        builder.check(scalars.call(builder, math.isfinite, [right]), reasons.SPECULATION)
        right = finite = scalars.call(builder, float, [right])
        size = scalars.call(builder, operator.mul, [rtol, scalars.call(builder, abs, [right])])
        allowed, is_finite = scalars.call(builder, operator.add, [atol, size]), True
    else:
        right = maps.convert(builder, right, np.result_type(maps.dtype_of(right), 1.0))
        for tolerance in (rtol, atol):  # It must stay finite in that dtype.
            largest = float(np.finfo(maps.dtype_of(right)).max)
            fits = scalars.call(
                builder, operator.le, [scalars.call(builder, abs, [tolerance]), largest]
            )
            builder.check(fits, reasons.SPECULATION)
        # NumPy ignores the invalid operations that infinities cause, so they must not happen.
        is_finite = apply(np.isfinite, right)
        domain = maps.align(builder, [right])[1]
        finite = maps.choose(builder, is_finite, right, maps.dtype_of(right).type(0), domain)
        allowed = apply(np.add, atol, apply(np.multiply, rtol, apply(np.absolute, finite)))
    near = apply(np.less_equal, apply(np.absolute, apply(np.subtract, left, finite)), allowed)
    return apply(
        np.bitwise_or, apply(np.bitwise_and, near, is_finite), apply(np.equal, left, right)
    )


@handles("allclose", folds=True)
def all_close(builder: Builder, a: Tree, b: Tree, rtol: Tree = 1e-5, atol: Tree = 1e-8) -> Tree:
    close = is_close(builder, a, b, rtol, atol)
    if is_array(close):
        close = reducing.reduce(builder, np.logical_and, close, None, None, False)
    return scalars.truth(builder, close)


@handles("array_equal")
def array_equal(builder: Builder, a1: Tree, a2: Tree) -> Tree:
    left, right = operands.array(builder, a1), operands.array(builder, a2)
    if left.array.ndim != right.array.ndim:
        return False
    for pair in zip(left.array.shape, right.array.shape, strict=True):
        if (is_same := builder.guard(builder.ints.equal(*pair))) is None:
            raise unhandled("sizes that are computed from data")
        if not is_same:
            return False
    same = ufuncs.apply(builder, np.equal, left, right)
    if is_array(same):
        same = reducing.reduce(builder, np.logical_and, same, None, None, False)
    return scalars.truth(builder, same)


@handles("nan_to_num")
def nan_to_num(
    builder: Builder, x: Tree, *, nan: Tree = 0.0, posinf: Tree = None, neginf: Tree = None
) -> Tree:
    source = operands.strong(builder, x)
    dtype = maps.dtype_of(source)
    if dtype.kind != "f":
        raise unhandled("nan_to_num on anything but floats")
    domain = maps.domain_of(source) if is_array(source) else maps.Domain((), ())
    limits = np.finfo(dtype)
    replacements = [
        (ufuncs.apply(builder, np.isnan, source), nan),
        (ufuncs.apply(builder, np.equal, source, np.inf), limits.max if posinf is None else posinf),
        (
            ufuncs.apply(builder, np.equal, source, -np.inf),
            limits.min if neginf is None else neginf,
        ),
    ]
    for mask, number in replacements:
        if not scalars.is_number(number) or maps.dtype_of(number).kind == "c":
            raise unhandled("a replacement that is no real number")
        source = maps.choose(builder, mask, maps.convert(builder, number, dtype), source, domain)
    return source


def _triangle(compare: np.ufunc, builder: Builder, /, m: Tree, k: Tree = 0) -> Value:
    array = operands.array(builder, m)
    if array.array.ndim < 2:
        raise unhandled("the triangle of a vector")
    rows, columns = array.array.shape[-2:]
    mask = creation.diagonal_mask(builder, compare, rows, columns, k)
    return ufuncs.where(builder, mask, array, array.dtype.type(0))


handles("tril")(partial(_triangle, np.less_equal))
handles("triu")(partial(_triangle, np.greater_equal))


@handles("angle", folds=True)
def angle(builder: Builder, z: Tree) -> Tree:
    source = operands.strong(builder, z)
    if maps.dtype_of(source).kind != "c":
        raise unhandled("the angle of real numbers")
    part = builder.arrays.part if is_array(source) else partial(scalars.attribute, builder)
    return ufuncs.apply(builder, np.arctan2, part(source, "imag"), part(source, "real"))


@handles("polyval")
def polynomial(builder: Builder, p: Tree, x: Tree) -> Tree:
    coefficients, point = operands.array(builder, p), operands.strong(builder, x)
    shape = [builder.fix(size) for size in coefficients.array.shape]
    if len(shape) != 1 or not 0 < shape[0] <= _MOST_COEFFICIENTS or not is_array(point):
        raise unhandled("this polynomial")
    if not layout.is_c_ordered(point.array):
        raise unhandled("points that are not in C order")
    total = point.dtype.type(0)
    for index in range(shape[0]):
        scaled = ufuncs.apply(builder, np.multiply, total, point)
        total = ufuncs.apply(builder, np.add, scaled, builder.arrays.load(coefficients, [index]))
    return total
