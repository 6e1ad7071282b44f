"""Leaves uncounted the items that are read and used while nothing can take them from the heap."""

from guardjit import _runtime
from guardjit.compiler.ir import ops
from guardjit.compiler.ir.graph import Block, Graph, Value
from guardjit.compiler.ir.primitives import DICT_GET, LOAD_ENTRY, LOAD_FIELD, LOAD_ITEM
from guardjit.compiler.passes.properties import Property, graph_pass

_LOADS = (LOAD_ITEM, LOAD_FIELD, DICT_GET, LOAD_ENTRY)


@graph_pass(needs=Property.OWNERSHIP, precedes=Property.STORAGE)
def borrow_loads(graph: Graph) -> None:
    """Without a GIL another thread could take any item at any time, so all stay counted."""
    for block in graph.blocks if _runtime.LAYOUT["inline"] else ():
        if borrowed := _borrowable(block):
            for load in borrowed:
                load.attrs["borrowed"] = True
            block.nodes = [
                n for n in block.nodes if n.op is not ops.RELEASE or n.args[0] not in borrowed
            ]
            for node in block.nodes:
                if "unwind" in node.attrs:
                    node.attrs["unwind"] = [v for v in node.attrs["unwind"] if v not in borrowed]


def _borrowable(block: Block) -> set[Value]:
    """The loads that are released in their own block, and used only before any hazard.

    An exit runs Python before it takes its values, and a release may free the container.
    """
    needs: dict[Value, set[Value]] = {}  # For each load, the releases that must go with its own.
    pending: dict[Value, set[Value]] = {}  # The releases that each open load has passed.
    exposed: set[Value] = set()
    for node in block.nodes:
        if node.op is ops.RELEASE:
            if (passed := pending.pop(node.args[0], None)) is not None:
                needs.setdefault(node.args[0], set())
            for passed in pending.values():
                passed.add(node.args[0])
            continue
        shown = {ops.owner(value) for value in node.exit.values} if node.exit else set()
        for load in pending.keys() & set(map(ops.owner, node.operands())):
            needs[load] = set(pending[load])
            if load in exposed or load in shown or ops.frees_before_reading(node):
                del pending[load], needs[load]
        if ops.may_free(node):
            exposed.update(pending)
        if node.op in _LOADS:
            pending[node] = set()
    found = needs.keys() - pending.keys()
    while spoiled := {load for load in found if not needs[load] <= found}:
        found -= spoiled
    return found
