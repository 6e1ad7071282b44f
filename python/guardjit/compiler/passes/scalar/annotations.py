"""Marks nodes with what their records need to know of the whole graph."""

from guardjit.compiler.analysis import kernel_groups
from guardjit.compiler.ir import ops
from guardjit.compiler.ir.graph import Graph, Value
from guardjit.compiler.ir.op import Elementwise
from guardjit.compiler.passes.properties import Property, graph_pass


@graph_pass(precedes=Property.FUSED)
def mark_fast(graph: Graph) -> None:
    """Allow operations to trade bits for speed."""
    for node in graph.nodes():
        if isinstance(node.op, Elementwise) and (node.is_array or node.op.ufunc):
            node.attrs["fast"] = True


@graph_pass(precedes=Property.FUSED)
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


@graph_pass(precedes=Property.FUSED, gives=Property.SIGNED_ZEROS)
def mark_signed_zeros(graph: Graph) -> None:
    """Decide this once, while the operands of reductions can still be followed back."""
    for node in graph.nodes():
        if kernel_groups.depends_on_signed_zeros(node):
            node.attrs["signed_zeros"] = True
