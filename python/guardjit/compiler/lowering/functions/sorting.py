"""Sorting by a dtype's own functions, and searching in what is sorted."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.library_routines import (
    ARGSORT,
    INTERP,
    SEARCHSORTED,
    SORT,
    LibraryRoutine,
)
from guardjit.compiler.ir.types import FLOAT, INT, DType
from guardjit.compiler.lowering.core import calls, layout, library, maps, operands, options, views
from guardjit.compiler.lowering.core.assumptions import require
from guardjit.compiler.lowering.core.library import scattered
from guardjit.compiler.lowering.core.options import is_array
from guardjit.compiler.lowering.core.table import Tree, bind, handles, unhandled
from guardjit.compiler.reasons import Decline

_KINDS = {None: "quicksort", "quicksort": "quicksort", "stable": "stable", "mergesort": "stable"}
_MOST_COPIED = 256  # Elements that a sort in place may take to a copy and back.
_MOST_KEYS = 256  # For more, NumPy's searches share work between them.


def _lanes_with_ties(dtype: DType) -> Iterator[list[Any]]:
    for length in (7, 300):
        yield [scattered(length, np.dtype(np.int8)).astype(dtype)]


def sort_lanes(builder: Builder, routine: LibraryRoutine, kind: str, lanes: Value) -> Value:
    """`sort` or `argsort` along the last axis, as a new array in C order."""
    if lanes.dtype.char not in "?bBhHiIlLfd" or not lanes.array.ndim:
        raise unhandled("sorting this array")
    dtype = lanes.dtype if routine is SORT else INT.dtype
    dense = maps.contiguous(builder, lanes)
    return library.emit(builder, routine, kind, [dense], dtype, lanes.array.shape, _lanes_with_ties)


def _sort(
    routine: LibraryRoutine,
    builder: Builder,
    /,
    a: Tree,
    axis: Tree = -1,
    kind: Tree = None,
    *,
    stable: Tree = None,
) -> Value:
    array = operands.array(builder, a)
    if stable is not None and kind is None and options.flag(builder, stable):
        kind, stable = "stable", None
    if stable is not None or not (kind is None or type(kind) is str) or kind not in _KINDS:
        raise unhandled("this kind of sort")
    if axis is None:
        array, axis = maps.flattened(builder, array), 0
    along, ndim = options.axis(builder, axis, array.array.ndim), array.array.ndim
    order = layout.kept_order(array.array) if routine is SORT else tuple(range(ndim))
    if along == ndim - 1 and order == tuple(range(ndim)):
        return sort_lanes(builder, routine, _KINDS[kind], array)
    library.prefer_call_above(builder, array.array.shape, 4096)  # NumPy makes one copy less.
    lanes = sort_lanes(builder, routine, _KINDS[kind], views.move_axis(builder, array, along, -1))
    return maps.copy(builder, views.move_axis(builder, lanes, -1, along), order=order)


handles("sort")(partial(_sort, SORT))
handles("argsort", "ndarray.argsort")(partial(_sort, ARGSORT))


@handles("ndarray.sort")
def sort_in_place(builder: Builder, target: Value, /, *args: Tree, **kwargs: Tree) -> None:
    mark = builder.mark()
    try:
        if kwargs.get("axis", args[0] if args else -1) is None:
            raise unhandled("no axis")
        library.prefer_call_above(builder, target.array.shape, _MOST_COPIED)
        ordered = bind(_sort, "sort", SORT, builder, target, *args, **kwargs)
        maps.overwrite(builder, target, ordered)
    except Decline:
        builder.roll_back(mark)
        calls.writing(builder, np.ndarray.sort, target, *args, **kwargs)


def _points(builder: Builder, tree: Tree, dtype: DType) -> tuple[Tree, Any]:
    """A number or a small dense array in that dtype, and its shape."""
    if not is_array(tree):
        return maps.convert(builder, tree, dtype), ()
    library.prefer_call_above(builder, tree.array.shape, _MOST_KEYS)
    return maps.contiguous(builder, tree, dtype), tree.array.shape


def _unsorted_searches(dtype: DType) -> Iterator[list[Any]]:
    for length in (1, 2, 13, 50):
        vector = scattered(length, dtype, 1)
        yield [vector, np.concatenate([scattered(40, dtype, 7), vector, vector.repeat(2)])]


@handles("searchsorted", "ndarray.searchsorted")
def search_sorted(builder: Builder, a: Tree, /, v: Tree, side: Tree = "left") -> Value:
    vector, keys = operands.array(builder, a), operands.strong(builder, v)
    if vector.array.ndim != 1 or type(side) is not str or side not in ("left", "right"):
        raise unhandled("this search")
    dtype = np.promote_types(vector.dtype, maps.dtype_of(keys))
    if dtype.char not in "ilfd":
        raise unhandled(f"a search in dtype {dtype}")
    is_older = library.agrees_with_numpy(SEARCHSORTED, side, dtype, _unsorted_searches)
    variant = side if is_older else f"{side} halving"
    keys, shape = _points(builder, keys, dtype)
    given = [maps.convert(builder, vector, dtype), keys]
    return library.emit(builder, SEARCHSORTED, variant, given, INT.dtype, shape, _unsorted_searches)


def _curves(dtype: DType) -> Iterator[list[Any]]:
    points = scattered(60, dtype, 3)
    for length in (2, 4, 5, 40):
        knots, values = np.sort(scattered(length, dtype, 1)), scattered(length, dtype, 9)
        yield [np.concatenate([points, knots]), knots, values]
        yield [points, knots + values / 4, values]


@handles("interp")
def interpolate(builder: Builder, x: Tree, xp: Tree, fp: Tree) -> Value:
    points, curve = operands.strong(builder, x), [operands.array(builder, t) for t in (xp, fp)]
    if any(maps.dtype_of(item).kind not in "biuf" for item in (points, *curve)):
        raise unhandled("interpolating anything but real numbers")
    if curve[0].array.ndim != 1:
        raise unhandled("knots that are no vector")
    operands.require_same_shape(builder, curve[0].array.shape, curve[1].array.shape)
    require(builder, builder.ints.less(1, curve[0].array.shape[0]), raises=False)
    points, shape = _points(builder, points, FLOAT.dtype)
    given = [points, *[maps.convert(builder, vector, FLOAT.dtype) for vector in curve]]
    return library.emit(builder, INTERP, "", given, FLOAT.dtype, shape, _curves)
