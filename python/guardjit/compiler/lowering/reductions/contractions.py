"""`einsum`: a view if it only rearranges, and else a routine for small arrays of a fixed layout.

The order in which NumPy adds the terms depends on its iterator, its buffers and the processor. It
is the same for all arrays of one layout, so a probe on that very layout finds it among a few.
"""

import math
import string
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain, count, islice, permutations
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from guardjit import _runtime
from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.integers import known
from guardjit.compiler.ir.library_routines import CONTRACT, SUMMATIONS
from guardjit.compiler.ir.types import DType, Size
from guardjit.compiler.lowering.core import axes, layout, library, maps, operands
from guardjit.compiler.lowering.core.table import Tree, handles, unhandled

_MOST_TERMS = 1024  # For more, NumPy's vector loops make up for its wrapper.
_MOST_FACTORS, _MOST_SUMMED, _MOST_LABELS = 4, 2, 8
_PROBED_SUMS = 100  # Two orders of adding three terms give different sums one time in four.


class Factor(NamedTuple):
    """One operand: a label, a size and a stride for each axis."""

    labels: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class Order(NamedTuple):
    """How NumPy goes about a contraction."""

    kept: str  # The labels of the result in its memory order, outermost first.
    summed: str  # The outer and the inner label of the sum. A space stands for none.
    summation: str


def _parse(subscripts: str, ranks: Sequence[int]) -> tuple[list[str], str]:
    """The labels of each operand and of the result. Digits stand for the axes of an ellipsis."""
    left, arrow, right = subscripts.partition("->")
    terms = [term.replace("...", "*", 1).replace(" ", "") for term in [*left.split(","), right]]
    if len(terms) != len(ranks) + 1 or "*" in subscripts or max(ranks) > _MOST_LABELS:
        raise unhandled("these subscripts")
    if not {*"".join(terms)} <= {*string.ascii_letters, "*"}:
        raise unhandled("these subscripts")
    spans = [rank + 1 - len(t) if "*" in t else 0 for t, rank in zip(terms, ranks, strict=False)]
    dots = string.digits[: max(0, *spans)]
    inputs = [
        t.replace("*", dots[len(dots) - span :]) for t, span in zip(terms, spans, strict=False)
    ]
    used = "".join(inputs)
    once = sorted(label for label in used if used.count(label) == 1 and label not in dots)
    output = terms[-1].replace("*", dots) if arrow else dots + "".join(once)
    is_valid = len({*output}) == len(output) and {*dots} <= {*output} <= {*used}
    if not is_valid or [*map(len, inputs)] != [*ranks] or len({*used}) > _MOST_LABELS:
        raise unhandled("these subscripts")
    return inputs, output


def _spread(builder: Builder, array: Value, own: str, wanted: str, sizes: dict[str, Any]) -> Value:
    """A view with an axis for each of the `wanted` labels."""
    walks = [tuple((axis, 1) for axis, found in enumerate(own) if found == w) for w in wanted]
    shape = [sizes[label] for label in wanted]
    return builder.arrays.view(array, [0] * len(own), walks, shape)


def _random_operands(factors: Sequence[Factor], dtype: DType) -> Iterator[list[Any]]:
    """The first set has products that underflow, whose sign shows a fused multiply-add."""
    spans = [zip(factor.shape, factor.strides, strict=True) for factor in factors]
    sizes = [sum((n - 1) * step for n, step in span) // dtype.itemsize + 1 for span in spans]

    def laid_out(vectors: Sequence[Any]) -> list[Any]:
        pairs = zip(vectors, factors, strict=True)
        return [as_strided(vector.astype(dtype), f.shape, f.strides) for vector, f in pairs]

    tiny = np.finfo(dtype).tiny if dtype.kind == "f" else 1
    yield laid_out([np.full(size, tiny if k else -tiny) for k, size in enumerate(sizes)])
    for start in count(1, sum(sizes)):
        numbers = 99 * np.sin(np.arange(start, start + sum(sizes)) ** 2.0)
        yield laid_out(np.split(numbers, np.cumsum(sizes[:-1], dtype=int)))


def _run(
    order: Order, arrays: Sequence[Any], factors: Sequence[Factor], sizes: dict[str, int]
) -> Any:
    """The routine's result, with its axes in memory order."""
    labels, views = order.kept + order.summed, []
    for array, factor in zip(arrays, factors, strict=True):
        steps = [*zip(factor.labels, factor.strides, strict=True)]
        strides = [sum(step for own, step in steps if own == label) for label in labels]
        views.append(as_strided(array, [sizes[label] for label in labels], strides))
    found = np.zeros([sizes[label] for label in order.kept], arrays[0].dtype)
    binding = CONTRACT.bind(order.summation, found.dtype)
    return found if _runtime.run_library_routine(*binding, [*views, found]) else None


@lru_cache(256)
def _find_order(
    subscripts: str, factors: tuple[Factor, ...], output: str, dtype: DType
) -> Order | None:
    sizes = {" ": 1} | {k: n for f in factors for k, n in zip(f.labels, f.shape, strict=True)}
    summed = [label for label in sizes if label not in output and sizes[label] > 1]
    if len(summed) > _MOST_SUMMED:
        return None
    trials = _random_operands(factors, dtype)
    first = next(trials)
    try:
        strides = np.asarray(np.einsum(subscripts, *first)).strides
    except ValueError:
        return None
    moving = [axis for axis, label in enumerate(output) if sizes[label] > 1]
    places = layout.complete(sorted(moving, key=lambda axis: -strides[axis]), len(output))
    kept = "".join(output[axis] for axis in places)
    sums = ["".join(labels).rjust(2) for labels in permutations(summed)]
    orders = [Order(kept, labels, summation) for summation in SUMMATIONS for labels in sums]
    rounds = 1 + _PROBED_SUMS // math.prod(sizes[label] for label in output)
    for arrays in chain([first], islice(trials, rounds)):
        wanted = np.asarray(np.einsum(subscripts, *arrays)).transpose(places)
        results = [(order, _run(order, arrays, factors, sizes)) for order in orders]
        orders = [o for o, x in results if x is not None and x.tobytes() == wanted.tobytes()]
        if not orders:
            return None
    return orders[0]


def _fixed(sizes: Sequence[Size]) -> tuple[int, ...]:
    found = [size for size in map(known, sizes) if isinstance(size, int)]
    if len(found) < len(sizes) or min(found, default=1) < 1:
        raise unhandled("a layout that is not fixed")
    return tuple(found)


@handles("einsum")
def einsum(builder: Builder, subscripts: Tree, /, *trees: Tree, optimize: Tree = False) -> Value:
    if type(subscripts) is not str or optimize is not False or not 0 < len(trees) <= _MOST_FACTORS:
        raise unhandled("this form of einsum")
    arrays = [operands.array(builder, tree) for tree in trees]
    inputs, output = _parse(subscripts, [array.array.ndim for array in arrays])
    sizes: dict[str, Size] = {" ": 1}
    for own, array in zip(inputs, arrays, strict=True):
        for label, size in zip(own, array.array.shape, strict=True):
            if builder.ints.equal(sizes.setdefault(label, size), size) is not True:
                raise unhandled("sizes that may differ")
    if len(arrays) == 1 and {*inputs[0]} == {*output}:
        if not output:
            raise unhandled("an array without axes")
        return _spread(builder, arrays[0], inputs[0], output, sizes)
    dtype = arrays[0].dtype
    if dtype.char not in "lfd" or any(array.dtype != dtype for array in arrays):
        raise unhandled("einsum in these dtypes")
    factors = [
        Factor(own, _fixed(array.array.shape), _fixed(array.array.strides))
        for own, array in zip(inputs, arrays, strict=True)
    ]
    extents = [n * step for f in factors for n, step in zip(f.shape, f.strides, strict=True)]
    if math.prod(_fixed([*sizes.values()])) > _MOST_TERMS or max(extents, default=0) > 2**15:
        raise unhandled("so large an array")
    if (order := _find_order(subscripts, tuple(factors), output, dtype)) is None:
        raise unhandled("an order of adding that is not known")
    views = [
        _spread(builder, array, own, order.kept + order.summed, sizes)
        for own, array in zip(inputs, arrays, strict=True)
    ]
    shape = [sizes[label] for label in order.kept]
    result = library.emit(builder, CONTRACT, order.summation, views, dtype, shape)
    if order.kept == output:
        return result
    turned = axes.arrange(builder, result, [order.kept.index(label) for label in output])
    return maps.copy(builder, turned)
