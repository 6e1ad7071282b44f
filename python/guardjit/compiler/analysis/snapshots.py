"""Finds the snapshot in force at each place, for passes that move or add exits."""

from guardjit.compiler.ir import ops
from guardjit.compiler.ir.flow import Flow
from guardjit.compiler.ir.graph import Block, Exit, Value


def state_after(node: Value, before: Exit | None) -> Exit | None:
    if node.op is ops.SNAPSHOT:
        return node.exit
    return None if ops.ends_snapshot(node) else before


class States:
    """The snapshots in force as blocks begin and end. A merge begins with none."""

    def __init__(self, flow: Flow) -> None:
        self.at_start: dict[Block, Exit | None] = {}
        self.at_end: dict[Block, Exit | None] = {}
        for block in flow.order:
            sources = flow.predecessors[block]
            state = self.at_start[block] = self.at_end[sources[0]] if len(sources) == 1 else None
            for node in block.nodes:
                state = state_after(node, state)
            self.at_end[block] = state
