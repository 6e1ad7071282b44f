"""Calls of NumPy's own inner loops, for operations whose bits only they can give."""

from collections.abc import Sequence

import numpy as np

from guardjit import _runtime
from guardjit.compiler import elementwise
from guardjit.compiler.codegen.context import Pointer, address, call_runtime, store_words
from guardjit.compiler.codegen.kernels.precise_loops import quicker_loop
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.op import Elementwise
from guardjit.compiler.ir.types import DType
from guardjit.compiler.llvm.lanes import Lane, Lanes
from guardjit.compiler.llvm.words import Word
from guardjit.compiler.llvm.writer import Writer


def _addresses(ufunc: np.ufunc, index: int) -> tuple[Pointer, Pointer]:
    function, data = _runtime.inner_loop(ufunc, index)
    return address(function), address(data)


def binary_loop(ufunc: np.ufunc, dtype: DType) -> tuple[Pointer, Pointer]:
    """The function and the data of the loop whose operands and result all have `dtype`."""
    return _addresses(ufunc, ufunc.types.index(f"{dtype.char * 2}->{dtype.char}"))


def is_called(node: Value) -> bool:
    return isinstance(node.op, Elementwise) and node.op.lower(node) is None


def call_on_strips(
    writer: Writer, node: Value, strips: Sequence[tuple[str, Word]], count: Word
) -> None:
    """`strips` holds the address and the step of each operand, and then of the result."""
    assert isinstance(node.op, Elementwise) and node.op.ufunc
    words: list[Word] = [
        *[Pointer(start) for start, _ in strips],
        count,
        *[step for _, step in strips],
    ]
    table = store_words(writer, writer.stack(8 * len(words)), words)
    sizes, steps = (Pointer(writer.offset(table, 8 * (len(strips) + k))) for k in (0, 1))
    numpys = _runtime.inner_loop(node.op.ufunc, elementwise.inner_loop(node))
    loop = map(address, quicker_loop(node, *numpys))
    call_runtime(writer, "void", "loop", *loop, table, sizes, steps)


def in_memory(lanes: Lanes, number: Lane) -> tuple[str, Word]:
    """A strip that repeats one number."""
    place = lanes.writer.stack(number.dtype.itemsize)
    lanes.store(number, place)
    return place, 0


def call_on_numbers(lanes: Lanes, node: Value, operands: list[Lane]) -> Lane:
    result = lanes.writer.stack(node.dtype.itemsize)
    strips = [in_memory(lanes, operand) for operand in operands]
    call_on_strips(lanes.writer, node, [*strips, (result, 0)], 1)
    return lanes.load(node.dtype, result)
