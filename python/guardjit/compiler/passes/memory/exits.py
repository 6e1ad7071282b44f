"""Takes the exit from each allocation and kernel that can do without one.

Fusion gives them all a snapshot, by which they leave for want of memory or to raise a signal
handler's exception. But a snapshot keeps its values in memory, and costs code.
"""

from enum import Enum, auto

from guardjit.compiler.analysis import kernel_groups
from guardjit.compiler.ir.graph import Graph
from guardjit.compiler.passes.properties import Property, graph_pass


class KeptExits(Enum):
    NONE = auto()  # The plan restarts instead.
    LONG = auto()  # No handler could see that a small allocation has failed.
    ALL = auto()


@graph_pass(needs=Property.FUSED, precedes=Property.BUFFERS, invalidates=Property.NO_DEAD_CODE)
def prune_exits(graph: Graph, kept: KeptExits = KeptExits.LONG) -> None:
    for node in graph.nodes() if kept is not KeptExits.ALL else ():
        if node.exit and not node.op.exits:
            if kept is KeptExits.NONE or not kernel_groups.may_be_long(node):
                node.exit = None
