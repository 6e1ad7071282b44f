"""For when a floating-point condition may raise: looks at the flags before it is too late."""

from guardjit.compiler import reasons
from guardjit.compiler.analysis.snapshots import States, state_after
from guardjit.compiler.ir import ops
from guardjit.compiler.ir.flow import Flow
from guardjit.compiler.ir.graph import Graph, Value
from guardjit.compiler.ir.types import NOTHING
from guardjit.compiler.passes.properties import Property, graph_pass


@graph_pass(needs=Property.REACHABLE, precedes=Property.FUSED)
def check_flags(graph: Graph) -> None:
    """Exit on a raised flag while Python can still redo the operation that raised it."""
    states = States(Flow(graph))
    for block in graph.blocks:
        state, suspect, nodes = states.at_start[block], None, []
        for node in block.nodes:
            commits = node.op is ops.SNAPSHOT or node.op.runs_code or node.op.terminator
            if suspect and (commits or ops.ends_snapshot(node)):
                assert state, "an operation that may raise has no snapshot before it"
                attrs = {"reason": reasons.FLOATING_POINT}
                nodes.append(Value(ops.NO_FLAGS, (), NOTHING, attrs, suspect.origin, state))
                suspect = None
            nodes.append(node)
            state = state_after(node, state)
            if node.op.raises_flags(node):
                suspect = node
        block.nodes = nodes
