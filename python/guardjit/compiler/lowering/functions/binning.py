"""`bincount`, and `histogram` with bins of equal width."""

import operator
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.library_routines import BINCOUNT, HISTOGRAM
from guardjit.compiler.ir.types import FLOAT, INT, DType
from guardjit.compiler.lowering import scalars
from guardjit.compiler.lowering.core import axes, library, maps, operands, options, ufuncs
from guardjit.compiler.lowering.core.assumptions import require
from guardjit.compiler.lowering.core.table import Tree, handles, unhandled
from guardjit.compiler.lowering.functions import creation
from guardjit.compiler.lowering.reductions import reducing

_EXACT = 2.0**53  # Integers are compared as floats, which is exact below this.


def _weights(builder: Builder, weights: Tree, values: Value) -> list[Value]:
    if weights is None:
        return []
    array = operands.array(builder, weights)
    if array.dtype.char not in "?bBhHiIlLfd":
        raise unhandled(f"weights of dtype {array.dtype}")
    operands.require_same_shape(builder, array.array.shape, values.array.shape)
    return [maps.flattened(builder, maps.contiguous(builder, array, FLOAT.dtype))]


@handles("bincount")
def bincount(builder: Builder, x: Tree, /, weights: Tree = None, minlength: Tree = 0) -> Value:
    bins, ints = operands.array(builder, x), builder.ints
    if bins.array.ndim != 1 or bins.dtype.char not in "?bBhHiIl":
        raise unhandled("bins that are no vector of integers")
    given, fewest = _weights(builder, weights, bins), options.integer(builder, minlength)
    require(builder, ints.at_most(0, fewest))
    bins = maps.contiguous(builder, bins, INT.dtype)
    require(builder, ints.less(0, bins.array.shape[0]), raises=False)
    # Taken as unsigned, a negative bin is the largest, and does not fit an index.
    unsigned = maps.convert(builder, bins, np.dtype(np.uint64))
    most = options.integer(builder, reducing.fold(builder, np.maximum, unsigned, [0]))
    [length] = options.shape(builder, [ints.maximum(ints.add(most, 1, checked=True), fewest)], 8)
    dtype = (FLOAT if given else INT).dtype
    return library.emit(builder, BINCOUNT, "", [bins, length, *given], dtype, [length])


def _samples(dtype: DType) -> Iterator[list[Any]]:
    edges = np.linspace(-15.3, 17.1, 24)
    near = [edges, np.nextafter(edges, -np.inf), np.nextafter(edges, np.inf), [np.nan]]
    yield [np.concatenate([*near, library.scattered(100, dtype)]), edges]


def _weighted_samples(dtype: DType) -> Iterator[list[Any]]:
    count = 2**16 + 300  # More than one of NumPy's blocks.
    values, weights = np.resize(library.scattered(997, dtype), count), np.sqrt(np.arange(count))
    yield [values, np.linspace(-15.3, 17.1, 24), weights]


def _outer_edges(builder: Builder, values: Value, given: Tree) -> list[Tree]:
    """As floats. NumPy widens a range without width, and refuses one that is not finite."""
    apply = partial(ufuncs.apply, builder)
    if given is None:
        require(builder, builder.ints.less(0, values.array.shape[0]), raises=False)
        ends = [reducing.fold(builder, end, values, [0]) for end in (np.minimum, np.maximum)]
    elif options.is_sequence(given) and len(given) == 2:
        ends = list(given)
        kinds = [options.kind_of_number(end) for end in ends]
        if any(kind is None or kind.dtype not in (INT.dtype, FLOAT.dtype) for kind in kinds):
            raise unhandled("a range that is not of plain numbers")
    else:
        raise unhandled("this range")
    has_integers = any(maps.dtype_of(item).kind != "f" for item in (values, *ends))
    first, last = [scalars.cast(builder, end, FLOAT.dtype) for end in ends]
    limit = _EXACT if has_integers else 1e300
    usual = [apply(np.less, *pair) for pair in ((-limit, first), (first, last), (last, limit))]
    if given is None and not has_integers:  # Releases find different zeros.
        usual.append(apply(np.not_equal, last, 0))
    for condition in usual:
        require(builder, scalars.truth(builder, condition), raises=False)
    return [first, last]


@handles("histogram")
def histogram(
    builder: Builder,
    a: Tree,
    bins: Tree = 10,
    range: Tree = None,
    density: Tree = None,
    weights: Tree = None,
) -> tuple[Value, Value]:
    array, apply = operands.array(builder, a), partial(ufuncs.apply, builder)
    if array.dtype.char not in "bBhHiIlLd" or not array.array.ndim or not options.is_integer(bins):
        raise unhandled("anything but equal bins in double precision")
    if weights is not None and not (options.is_array(weights) and weights.dtype == FLOAT.dtype):
        raise unhandled("weights that are not float64")
    count, given = options.integer(builder, bins), _weights(builder, weights, array)
    require(builder, builder.ints.less(0, count))
    [count], values = options.shape(builder, [count], 16), maps.flattened(builder, array)
    first, last = _outer_edges(builder, values, range)
    step = scalars.call(builder, operator.truediv, [apply(np.subtract, last, first), count])
    require(builder, scalars.truth(builder, apply(np.greater, step, 0)), raises=False)
    edges = creation.progression(builder, first, step, builder.ints.add(count, 1), last)
    inputs = [maps.convert(builder, values, FLOAT.dtype), edges, *given]
    dtype, probes = (FLOAT.dtype, _weighted_samples) if given else (INT.dtype, _samples)
    totals = library.emit(builder, HISTOGRAM, "", inputs, dtype, [count], probes)
    if density is None or not options.flag(builder, density):
        return totals, edges
    widths = apply(np.subtract, *[axes.section(builder, edges, 0, at, count) for at in (1, 0)])
    heights = apply(np.true_divide, totals, widths)
    return apply(np.true_divide, heights, reducing.fold(builder, np.add, totals, [0])), edges
