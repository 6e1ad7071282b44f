"""Extremes of long rows that are in memory anyway, and their positions, by NumPy's tuned code."""

from collections.abc import Callable

import numpy as np

from guardjit import _runtime
from guardjit.compiler.codegen.context import Pointer, address, call_runtime
from guardjit.compiler.codegen.kernels import reducers
from guardjit.compiler.codegen.kernels.elements import Row, Strip
from guardjit.compiler.codegen.kernels.inner_loops import binary_loop
from guardjit.compiler.codegen.kernels.nest import Nest
from guardjit.compiler.ir import ops
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.llvm.lanes import Lane, Lanes
from guardjit.compiler.llvm.words import Word, Words

# The lengths from which NumPy's code makes up for its call.
_LONG_FOR_POSITION, _LONG_FOR_EXTREME = 128, 512


def _long(nest: Nest) -> int:
    by_position = any(node.attrs["how"].startswith("arg") for node in nest.reductions)
    return _LONG_FOR_POSITION if by_position else _LONG_FOR_EXTREME


def suits(nest: Nest, row: Row, count: Word) -> bool:
    if nest.writes or (isinstance(count, int) and count < _long(nest)):
        return False
    return all(_is_search(node, row) for node in nest.body if node.op is not ops.WRITE)


def _is_search(node: Value, row: Row) -> bool:
    how = node.attrs.get("how", "")
    if not how.startswith("arg") and not (
        how in ("maximum", "minimum") and node.dtype.char in "fd"
    ):
        return False
    return (
        node.args[0] in row.strips and row.strips[node.args[0]].step == node.args[0].dtype.itemsize
    )


def extreme(lanes: Lanes, node: Value, strip: Strip, count: Word) -> Lane:
    """The maximum or minimum of a run that is not empty, by NumPy's loop."""
    place = Pointer(lanes.writer.stack(8))
    loop = binary_loop(getattr(np, node.attrs["how"]), node.dtype)
    extent = (
        Pointer(strip.data),
        count,
        strip.step,
        node.dtype.itemsize,
        node.attrs.get("buffer", 0),
    )
    call_runtime(lanes.writer, "void", "reduce_with_loop", *loop, place, *extent)
    return lanes.load(node.dtype, place)


def _position(lanes: Lanes, node: Value, strip: Strip, count: Word) -> Lane:
    search = address(_runtime.search_function(node.args[0].dtype, node.attrs["how"] == "argmax"))
    # Reading the flags takes as long as searching a few hundred elements.
    name = "search_floats" if node.args[0].dtype.kind == "f" else "search"
    found = call_runtime(lanes.writer, "i64", name, search, Pointer(strip.data), count)
    return Lane(node.dtype, (found,))


def write(
    lanes: Lanes, nest: Nest, row: Row, span: tuple[Word, Word], in_line: Callable[[], None]
) -> None:
    """`in_line` writes the search of a short row. A search for a position covers its whole row."""
    words = Words(lanes.writer)
    count = words.subtract(span[1], span[0])

    def short() -> list[str]:
        in_line()
        return []

    def long() -> list[str]:
        for node in nest.reductions:
            whole, place = row.strips[node.args[0]], row.strips[node].data
            strip = Strip(words.step(whole.data, span[0], whole.step), whole.step)
            search = _position if node.attrs["how"].startswith("arg") else extreme
            found = search(lanes, node, strip, count)
            if reducers.accumulates(nest):
                found = reducers.fold(lanes, node, lanes.load(node.dtype, place), found)
            lanes.store(found, place)
        return []

    lanes.writer.choose(words.less(count, _long(nest)), [], short, long)
