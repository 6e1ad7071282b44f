"""Removes what nothing needs. Work that may warn is needed even if its result is not."""

from guardjit.ir import ops
from guardjit.ir.flow import Flow
from guardjit.ir.graph import Graph, Value
from guardjit.passes.control import keep_parameters


def remove_dead(graph: Graph) -> None:
    predecessors = Flow(graph).predecessors
    incoming = {
        parameter: [source.nodes[-1].args[index] for source in predecessors[block]]
        for block in graph.blocks
        for index, parameter in enumerate(block.parameters)
    }
    pending = [node for node in graph.nodes() if node.op.needed or node.op.raises_flags(node)]
    live: set[Value] = set()
    while pending:
        if (value := pending.pop()) not in live:
            live.add(value)
            if value.op is not ops.JUMP:  # Its arguments live only if their parameters do.
                pending += value.operands() + incoming.get(value, [])
    for block in graph.blocks:
        if block.parameters:
            keep_parameters(block, predecessors[block], [p in live for p in block.parameters])
        for node in block.nodes:
            if node.op is ops.KERNEL:
                node.attrs["body"] = [member for member in node.attrs["body"] if member in live]
        block.nodes = [node for node in block.nodes if node in live and node.attrs.get("body", 1)]
