"""Marks nodes with what their records need to know of the whole graph."""

from guardjit.compiler.ir import ops
from guardjit.compiler.ir.graph import Graph, Value
from guardjit.compiler.ir.op import Elementwise


def mark_fast(graph: Graph) -> None:
    """Allow operations to trade bits for speed."""
    for node in graph.nodes():
        if isinstance(node.op, Elementwise) and (node.is_array or node.op.ufunc):
            node.attrs["fast"] = True


def mark_unwritten(graph: Graph) -> None:
    """Mark the new arrays that keep their first contents, so that these can be reasoned about."""
    exposed: set[Value] = set()
    for node in graph.nodes():
        if (node.op.boxes_operands or node.op.keeps_operands) and node.op is not ops.LEAVE:
            exposed.update(map(ops.root, node.args))
        elif node.op.has_target:
            exposed.add(ops.root(node.args[0]))
    for node in graph.nodes():
        if isinstance(node.op, Elementwise) and node.is_array and node not in exposed:
            node.attrs["unwritten"] = True
