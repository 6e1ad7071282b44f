"""Calls between the functions of one graph, with unboxed arguments and results.

A callee borrows its arguments and hands over a reference with each result. It may have several
*outcomes*, each with results of its own types. If it leaves instead, the outcome is `LEFT`, and the
one result is its frames for Python, to which the caller adds its own as it leaves in turn.
"""

from guardjit.compiler.ir import ops
from guardjit.compiler.ir.building.editing import copy_blocks
from guardjit.compiler.ir.effects import Heap, May, Result
from guardjit.compiler.ir.flow import reverse_postorder
from guardjit.compiler.ir.graph import Block, Graph, Value
from guardjit.compiler.ir.op import Op
from guardjit.compiler.ir.types import NOTHING

LEFT = -1

_ALL = Heap.ARRAY_DATA | Heap.OBJECTS | Heap.RANDOM_STATE | Heap.ERROR_STATE

# (*arguments) -> the outcome. `callee` is an index into the graph's `functions`, and `frames` the
# number of Python frames by which the callee is deeper than the function that calls it.
INVOKE = Op(
    "invoke",
    required={"callee": int, "frames": int},
    optional={"quiet": bool},  # Only polls, which revalidate, can let other code run.
    reads=_ALL,
    writes=_ALL,
    may=May.RUN_CODE | May.NEED_GIL | May.KEEP_OPERANDS,
)
# (outcome): the results of a call are taken before anything else can leave.
RESULT = Op("result", required={"index": int}, result=Result.OWNED, pinned=True)

ARGUMENT = Op("argument", required={"index": int}, may=May.TRAP, result=Result.BORROWED)
RETURN = Op("return", required={"outcome": int}, may=May.KEEP_OPERANDS, terminator=True)
# Exits if a deeper frame would not fit in the C stack or under the recursion limit.
CHECK_DEPTH = Op("check_depth", may=May.EXIT, pinned=True)

HAND_OVER = (ops.JUMP, RETURN)  # These give up a reference for each operand.


def separate(graph: Graph, starts: list[Block]) -> None:
    """Make a function of the blocks that each start leads to.

    They were built under the graph's entry block, of which each gets a copy.
    """
    shared = graph.blocks[0].nodes[:-1]
    for start in starts:
        entry = Block()
        entry.nodes = [*shared, Value(ops.JUMP, (), NOTHING, {"targets": (start,)})]
        graph.functions.append(copy_blocks(reverse_postorder(entry)))
    graph.blocks = reverse_postorder(graph.blocks[0])
