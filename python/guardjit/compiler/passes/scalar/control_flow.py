"""Tidies control flow, so that later passes see long blocks and few parameters."""

from guardjit.compiler.ir import ops
from guardjit.compiler.ir.building.editing import replace
from guardjit.compiler.ir.flow import Flow, reverse_postorder
from guardjit.compiler.ir.graph import Block, Graph, Value
from guardjit.compiler.passes.properties import Property, graph_pass


@graph_pass(precedes=Property.OWNERSHIP, gives=Property.REACHABLE)
def simplify_control(graph: Graph) -> None:
    """Drop branches on constants and parameters with one value, and join straight-line blocks."""
    for block in graph.blocks:
        if block.nodes and (last := block.nodes[-1]).op is ops.BRANCH:
            if (outcome := last.args[0].constant) is not None:
                last.op, last.args, last.attrs = (
                    ops.JUMP,
                    [],
                    {"targets": (block.successors[not outcome],)},
                )
    graph.blocks = reverse_postorder(graph.blocks[0])
    predecessors = Flow(graph).predecessors
    replacements: dict[Value, Value] = {}
    while sum(_drop_parameters(b, predecessors[b], replacements) for b in graph.blocks):
        pass
    joined: set[Block] = set()
    for block in graph.blocks:
        while block not in joined and block.nodes[-1].op is ops.JUMP:
            (successor,) = block.successors
            if len(predecessors[successor]) > 1:
                break
            block.nodes[-1:] = successor.nodes
            joined.add(successor)
    graph.blocks = [block for block in graph.blocks if block not in joined]
    replace(graph, replacements)


def keep_parameters(block: Block, predecessors: list[Block], keep: list[bool]) -> None:
    for values in [block.parameters, *[source.nodes[-1].args for source in predecessors]]:
        values[:] = [value for value, kept in zip(values, keep, strict=True) if kept]


def _drop_parameters(
    block: Block, predecessors: list[Block], replacements: dict[Value, Value]
) -> bool:
    for index, parameter in enumerate(block.parameters):
        incoming = set()
        for source in predecessors:
            value = source.nodes[-1].args[index]
            while value in replacements:
                value = replacements[value]
            incoming.add(value)
        if len(incoming := incoming - {parameter}) == 1:
            replacements[parameter] = incoming.pop()
    keep = [parameter not in replacements for parameter in block.parameters]
    if not all(keep):
        keep_parameters(block, predecessors, keep)
    return not all(keep)
