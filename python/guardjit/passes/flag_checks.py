"""For when a floating-point condition may raise: looks at the flags before it is too late."""

from guardjit import reasons
from guardjit.ir import ops
from guardjit.ir.flow import Flow
from guardjit.ir.graph import Graph, Value
from guardjit.ir.types import NOTHING
from guardjit.passes.checkpoints import States, state_after


def check_flags(graph: Graph) -> None:
    """Exit on a raised flag while Python can still redo the operation that raised it."""
    states = States(Flow(graph))
    for block in graph.blocks:
        state, suspect, nodes = states.at_start[block], None, []
        for node in block.nodes:
            commits = node.op in (ops.CHECKPOINT, ops.CALL) or node is block.nodes[-1]
            if suspect and (commits or ops.ends_checkpoint(node)):
                assert state, "an operation that may raise has no checkpoint before it"
                attrs = {"reason": reasons.FLOATING_POINT}
                nodes.append(Value(ops.NO_FLAGS, (), NOTHING, attrs, suspect.origin, state))
                suspect = None
            nodes.append(node)
            state = state_after(node, state)
            if node.op.raises_flags(node):
                suspect = node
        block.nodes = nodes
