"""Removes what nothing needs. Work that may warn is needed even if its result is not."""

from guardjit.compiler.ir import ops
from guardjit.compiler.ir.flow import Flow
from guardjit.compiler.ir.graph import Exit, Graph, Value
from guardjit.compiler.passes.properties import Property, graph_pass
from guardjit.compiler.passes.scalar.control_flow import keep_parameters


@graph_pass(needs=Property.REACHABLE, precedes=Property.DEPENDENCES, gives=Property.NO_DEAD_CODE)
def remove_dead(graph: Graph) -> None:
    predecessors = Flow(graph).predecessors
    incoming = {
        parameter: [source.nodes[-1].args[index] for source in predecessors[block]]
        for block in graph.blocks
        for index, parameter in enumerate(block.parameters)
    }
    live: set[Value] = set()
    exits: set[Exit] = set()  # Many nodes share each.

    def keep(pending: list[Value]) -> None:
        while pending:
            if (value := pending.pop()) not in live:
                live.add(value)
                if value.op is not ops.JUMP:  # Its arguments live only if their parameters do.
                    pending += value.args + value.sizes() + incoming.get(value, [])
                    if value.exit is not None and value.exit not in exits:
                        exits.add(value.exit)
                        pending += value.exit.values

    nodes = list(graph.nodes())
    keep([node for node in nodes if node.op.needed])
    for node in reversed(nodes):  # Proving a node quiet is costly, so only the unused are asked.
        if node not in live and node.op.raises_flags(node):
            keep([node])
    for block in graph.blocks:
        if block.parameters:
            keep_parameters(block, predecessors[block], [p in live for p in block.parameters])
        for node in block.nodes:
            if node.op is ops.KERNEL:
                node.attrs["body"] = [member for member in node.attrs["body"] if member in live]
        block.nodes = [node for node in block.nodes if node in live and node.attrs.get("body", 1)]
