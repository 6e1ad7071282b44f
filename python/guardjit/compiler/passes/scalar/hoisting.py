"""Moves scalar work and checks up: out of loops, and ahead of array operations and writes.

A check may always leave by an earlier snapshot, since Python then redoes what came after it.
Later snapshots go unused, and stop holding arrays in memory and kernels apart.
"""

from collections import defaultdict

from guardjit.compiler.analysis.snapshots import States, state_after
from guardjit.compiler.ir.flow import Flow
from guardjit.compiler.ir.graph import Block, Exit, Graph, Value
from guardjit.compiler.passes.properties import Property, graph_pass


def can_move(node: Value) -> bool:
    """Whether running the node early, or in vain, does no harm."""
    if node.is_array:
        return node.op.is_view
    return node.op.pure and not node.op.traps and not node.op.raises_flags(node)


@graph_pass(needs=Property.REACHABLE | Property.VIEWS_BOXED, precedes=Property.FUSED)
def hoist_in_blocks(graph: Graph) -> None:
    states = States(Flow(graph))
    for block in graph.blocks:
        _hoist(block, states.at_start[block])


def _hoist(block: Block, initial: Exit | None) -> None:
    # Gap `k` follows the first `k` nodes that stay.
    fixed: list[Value] = []
    states = [initial]
    gaps: dict[int, list[Value]] = defaultdict(list)
    gap_of: dict[Value, int] = {}
    for node in block.nodes:
        if not can_move(node) or (node.exit and not any(states)):
            fixed.append(node)
            states.append(state_after(node, states[-1]))
            gap_of |= dict.fromkeys([node, *node.attrs.get("body", ())], len(fixed))
            continue
        gap = max([gap_of.get(operand, 0) for operand in node.args + node.sizes()], default=0)
        if node.exit:
            gap = next((k for k in range(gap, len(states)) if states[k]), len(fixed))
            node.exit = states[gap] or node.exit
        gaps[gap].append(node)
        gap_of[node] = gap
    block.nodes = gaps[0]
    for index, node in enumerate(fixed, 1):
        block.nodes += [node, *gaps[index]]
