"""Functions that make arrays from sizes and numbers."""

import operator
from functools import partial

import numpy as np

from guardjit.compiler import reasons
from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.integers import LARGEST_SIZE
from guardjit.compiler.ir.types import FLOAT, INT, Array, Size
from guardjit.compiler.lowering import scalars
from guardjit.compiler.lowering.core import axes, layout, maps, operands, options, ufuncs
from guardjit.compiler.lowering.core.assumptions import hint, is_special, require
from guardjit.compiler.lowering.core.maps import Domain
from guardjit.compiler.lowering.core.table import Tree, handles, unhandled
from guardjit.compiler.lowering.indexing import assignment


def _kind(builder: Builder, shape: Tree, dtype: Tree, order: Tree) -> Array:
    found = options.dtype(dtype, float)
    sizes = options.shape(builder, shape, found.itemsize)
    return builder.arrays.dense(found, sizes, layout.named_order(order, len(sizes)))


def _kind_like(builder: Builder, like: Tree, dtype: Tree, order: Tree, shape: Tree) -> Array:
    model = (like if options.is_array(like) else operands.assemble(builder, like)).array
    found = options.dtype(dtype, model.dtype)
    if shape is None:
        return builder.arrays.dense(
            found, model.shape, layout.named_order(order, model.ndim, model)
        )
    if order == "K" and not layout.is_c_dense(model):
        raise unhandled("another shape for an array that is not in C order")
    return _kind(builder, shape, found, "C" if order == "K" else order)


def _holding(builder: Builder, kind: Array, content: Tree) -> Value:
    """A new array, left as it comes if `content` is None."""
    if content is None:
        return builder.arrays.empty(kind)
    source = operands.operand(builder, content)
    if options.is_array(source):
        result = builder.arrays.empty(kind)
        assignment.assign(builder, result, source, fresh=True)
        return result
    return maps.filled(builder, scalars.assign(builder, source, kind.dtype), kind)


def _new(
    content: Tree, builder: Builder, /, shape: Tree, dtype: Tree = None, order: Tree = "C"
) -> Value:
    return _holding(builder, _kind(builder, shape, dtype, order), content)


def _new_like(
    content: Tree,
    builder: Builder,
    like: Tree,
    /,
    dtype: Tree = None,
    order: Tree = "K",
    *,
    shape: Tree = None,
) -> Value:
    return _holding(builder, _kind_like(builder, like, dtype, order, shape), content)


for _name, _content in (("empty", None), ("zeros", False), ("ones", True)):
    handles(_name)(partial(_new, _content))
    handles(f"{_name}_like")(partial(_new_like, _content))


@handles("ndarray")
def construct(builder: Builder, shape: Tree, dtype: Tree = None, *, order: Tree = "C") -> Value:
    return _new(None, builder, shape, dtype, order)


@handles("full")
def full(
    builder: Builder, shape: Tree, fill_value: Tree, dtype: Tree = None, order: Tree = "C"
) -> Value:
    content = operands.operand(builder, fill_value)
    return _new(content, builder, shape, maps.dtype_of(content) if dtype is None else dtype, order)


@handles("full_like")
def full_like(
    builder: Builder,
    a: Tree,
    fill_value: Tree,
    dtype: Tree = None,
    order: Tree = "K",
    *,
    shape: Tree = None,
) -> Value:
    return _new_like(operands.operand(builder, fill_value), builder, a, dtype, order, shape=shape)


def diagonal_mask(builder: Builder, compare: np.ufunc, rows: Size, columns: Size, k: Tree) -> Value:
    """`compare(column - row, k)` for each place in a matrix."""
    row, column = [
        maps.positions(builder, Domain((rows, columns), (0, 1)), axis) for axis in (0, 1)
    ]
    options.require_wide(k)
    offset = options.integer(builder, k)
    require(builder, builder.ints.at_most(-LARGEST_SIZE, offset))  # NumPy negates it.
    distance = ufuncs.apply(builder, np.subtract, column, row)
    result: Value = ufuncs.apply(builder, compare, distance, offset)
    return result


def _banded(
    compare: np.ufunc,
    builder: Builder,
    /,
    N: Tree,
    M: Tree = None,
    k: Tree = 0,
    dtype: Tree = float,
) -> Value:
    options.require_wide((N, M))
    kind = _kind(builder, (N, N if M is None else M), dtype, "C")
    # NumPy leaves the pages of a large one untouched. A small one fuses with what uses it.
    if compare is np.equal and type(k) is int and k == 0 and hint(builder, kind.shape[1], 0) > 64:
        result = _holding(builder, kind, False)
        ones = axes.diagonal(builder, result, 0, 0, 1, False)
        maps.overwrite(builder, ones, kind.dtype.type(1), fresh=True)
        return result
    return maps.copy(
        builder, diagonal_mask(builder, compare, kind.shape[0], kind.shape[1], k), kind.dtype
    )


handles("eye")(partial(_banded, np.equal))
handles("tri")(partial(_banded, np.less_equal))


@handles("identity")
def identity(builder: Builder, n: Tree, dtype: Tree = None) -> Value:
    return _banded(np.equal, builder, n, dtype=dtype)


@handles("diag")
def diag(builder: Builder, v: Tree, k: Tree = 0) -> Value:
    options.require_wide(k)
    array, offset = operands.array(builder, v), options.fixed_integer(builder, k)
    if array.array.ndim not in (1, 2) or abs(offset) >= 2**31:
        raise unhandled("diag of this array")
    if array.array.ndim == 2:
        return axes.diagonal(builder, array, offset, 0, 1, readonly=True)
    size = builder.ints.add(array.array.shape[0], abs(offset))
    result = _new(False, builder, (size, size), array.dtype)
    maps.overwrite(builder, axes.diagonal(builder, result, offset, 0, 1, False), array, fresh=True)
    return result


@handles("indices")
def indices(builder: Builder, dimensions: Tree) -> Value:
    if not options.is_sequence(dimensions) or not dimensions:
        raise unhandled("these dimensions")
    result = _new(None, builder, [len(dimensions), *dimensions], int)
    domain = Domain(result.array.shape[1:], range(len(dimensions)))
    for axis in range(len(dimensions)):
        grid = maps.positions(builder, domain, axis)
        maps.overwrite(builder, axes.pick(builder, result, 0, axis), grid, fresh=True)
    return result


def _counting(builder: Builder, length: Size) -> Value:
    return maps.positions(builder, Domain(options.shape(builder, [length], 8), (0,)), 0)


@handles("arange")
def arange(
    builder: Builder, first: Tree, second: Tree = None, step: Tree = 1, /, dtype: Tree = None
) -> Value:
    bounds = (0, first) if second is None else (first, second)
    if any(maps.dtype_of(item).kind != "i" for item in (*bounds, step)):
        raise unhandled("a range that is not of signed integers")
    if second is not None or step != 1:
        options.require_wide((*bounds, step))
    ints, stride = builder.ints, options.fixed_integer(builder, step)
    start, stop = [options.integer(builder, item) for item in bounds]
    wanted = options.dtype(dtype, INT.dtype)
    # In other dtypes NumPy adds up rounded steps, or refuses bounds that do not fit.
    if not 0 < abs(stride) < 2**20 or not (
        wanted == INT.dtype or (wanted.kind == "f" and (start, stride) == (0, 1))
    ):
        raise unhandled("this range")
    span = ints.subtract(*((stop, start) if stride > 0 else (start, stop)), checked=True)
    if builder.guard(ints.less(span, 0)) is not False:
        span = ints.maximum(span, 0)
    if abs(stride) > 1:  # NumPy divides in floating point.
        builder.check(ints.less(span, 2**32), reasons.SPECULATION)
    result = _counting(builder, ints.quotient(ints.add(span, abs(stride) - 1), abs(stride)))
    if stride != 1:
        result = ufuncs.apply(builder, np.multiply, result, stride)
    if start != 0:
        result = ufuncs.apply(builder, np.add, result, start)
    converted: Value = maps.convert(builder, result, wanted)
    return converted


@handles("linspace")
def linspace(
    builder: Builder, start: Tree, stop: Tree, num: Tree = 50, endpoint: Tree = True
) -> Value:
    kinds = [options.kind_of_number(item) for item in (start, stop)]
    if any(kind is None or kind.dtype not in (INT.dtype, FLOAT.dtype) for kind in kinds):
        raise unhandled("bounds that are not plain numbers")
    start, stop = [scalars.cast(builder, item, FLOAT.dtype) for item in (start, stop)]
    ints, count, closed = (
        builder.ints,
        options.integer(builder, num),
        options.flag(builder, endpoint),
    )
    steps = ints.subtract(count, int(closed))
    if is_special(builder, ints.less(steps, 1)):
        raise unhandled("a range with no steps")
    # From NumPy 2.6 equal bounds are not subtracted, which shows if they are infinite.
    if is_special(
        builder, scalars.truth(builder, scalars.call(builder, operator.eq, [start, stop]))
    ):
        raise unhandled("equal bounds")
    step = scalars.call(
        builder, operator.truediv, [scalars.call(builder, operator.sub, [stop, start]), steps]
    )
    vanishes = scalars.truth(builder, scalars.call(builder, operator.eq, [step, 0.0]))
    if is_special(builder, vanishes):
        raise unhandled("a step of zero")
    return progression(builder, start, step, count, stop if closed else None)


def progression(builder: Builder, start: Tree, step: Tree, count: Size, last: Tree) -> Value:
    """What `linspace` makes of a step that is not zero. `last`, unless None, ends it."""
    index = _counting(builder, count)
    result: Value = ufuncs.apply(
        builder, np.add, ufuncs.apply(builder, np.multiply, index, step), start
    )
    if last is None:
        return result
    is_last = ufuncs.apply(builder, np.equal, index, builder.ints.subtract(count, 1))
    return maps.choose(builder, is_last, last, result, maps.domain_of(result))
