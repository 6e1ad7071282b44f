"""Products of matrices and vectors, by NumPy's own routines."""

import numpy as np

from guardjit import _runtime
from guardjit.compiler.codegen.context import Context, Pointer, address
from guardjit.compiler.codegen.kernels.inner_loops import binary_loop
from guardjit.compiler.elementwise import reducing
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.llvm.lanes import Lane, part_count, part_type
from guardjit.compiler.llvm.words import Word


def _as_matrix(layout: list[Word], place: int) -> list[Word]:
    """The layout with an axis of size one put in at `place`."""
    data, item_size, rank, *extents = layout
    assert isinstance(rank, int)
    extents.insert(rank + place, 0)
    extents.insert(place, 1)
    return [data, item_size, rank + 1, *extents]


def write_matmul(context: Context, node: Value) -> None:
    left, right = context.layout(node.args[0]), context.layout(node.args[1])
    result = "" if node.is_array else context.writer.stack(node.dtype.itemsize)
    out: list[int | str] = (
        [Pointer(result), node.dtype.itemsize, 0] if result else context.layout(node.args[2])
    )
    if node.args[0].array.ndim == 1:
        left, out = _as_matrix(left, 0), _as_matrix(out, 0)
    if node.args[1].array.ndim == 1:
        right, out = _as_matrix(right, 1), _as_matrix(out, 1)
    loop = binary_loop(np.matmul, node.dtype)
    layouts, polls = context.spill(left + right + out), int(context.can_poll(node))
    context.exit_if(context.is_zero(context.runtime("i64", "matmul", *loop, layouts, polls)), node)
    if result:
        context.numbers[node] = context.lanes.load(node.dtype, result)
    for operand in node.args[:2]:
        context.charge(context.words.product(context.all_words(operand.array.shape)))


def write_dot(context: Context, node: Value) -> None:
    writer, lanes, dtype = context.writer, context.lanes, node.dtype
    length = context.word(node.args[0].array.shape[0])

    def by_numpy() -> tuple[str, ...]:
        result, arguments = writer.stack(dtype.itemsize), []
        for vector in node.args:
            stride = context.word(vector.array.strides[0])
            arguments += [("ptr", str(context.arrays[vector].data)), ("i64", str(stride))]
        arguments += [("ptr", result), ("i64", str(length)), ("ptr", "null")]
        writer.call_pointer("void", address(_runtime.dot_function(dtype)), *arguments)
        return lanes.load(dtype, result).parts

    def one_product() -> tuple[str, ...]:
        factors = [lanes.load(dtype, context.arrays[vector].data) for vector in node.args]
        return reducing.multiply(lanes, *factors).parts

    if node.attrs["single"]:
        is_single = writer.let(f"icmp eq i64 {length}, 1")
        kinds = [part_type(dtype)] * part_count(dtype)
        parts = tuple(writer.choose(is_single, kinds, one_product, by_numpy, rare=True))
    else:
        parts = by_numpy()
    context.numbers[node] = Lane(dtype, parts)
    context.charge(length)
