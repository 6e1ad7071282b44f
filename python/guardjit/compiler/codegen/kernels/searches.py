"""`argmax` and `argmin` of long rows that are in memory anyway, by NumPy's own tuned functions."""

from collections.abc import Callable

from guardjit import _runtime
from guardjit.compiler.codegen.context import Pointer, address, call_runtime
from guardjit.compiler.codegen.kernels.elements import Row
from guardjit.compiler.codegen.kernels.nest import Nest
from guardjit.compiler.ir import ops
from guardjit.compiler.llvm.lanes import Lane, Lanes
from guardjit.compiler.llvm.words import Word, Words

_LONG = 128


def suits(nest: Nest, row: Row, count: Word) -> bool:
    node, *others = [node for node in nest.body if node.op is not ops.WRITE]
    if others or nest.writes or not node.attrs.get("how", "").startswith("arg"):
        return False
    is_contiguous = row.strips[node.args[0]].step == node.args[0].dtype.itemsize
    return is_contiguous and not (isinstance(count, int) and count < _LONG)


def write(lanes: Lanes, nest: Nest, row: Row, count: Word, in_line: Callable[[], None]) -> None:
    """`in_line` writes the search of a short row."""
    (node,) = nest.reductions

    def short() -> list[str]:
        in_line()
        return []

    def long() -> list[str]:
        search = _runtime.search_function(node.args[0].dtype, node.attrs["how"] == "argmax")
        strip = Pointer(row.strips[node.args[0]].data)
        position = call_runtime(lanes.writer, "i64", "search", address(search), strip, count)
        lanes.store(Lane(node.dtype, (position,)), row.strips[node].data)
        return []

    lanes.writer.choose(Words(lanes.writer).less(count, _LONG), [], short, long)
