"""Lets fusion see through views and in-place updates that change nothing."""

from collections.abc import Hashable

from guardjit.compiler import elementwise
from guardjit.compiler.ir import ops
from guardjit.compiler.ir.building.editing import substitute
from guardjit.compiler.ir.graph import Block, Exit, Graph, Value
from guardjit.compiler.passes.properties import Property, graph_pass


def is_identity(view: Value) -> bool:
    base = view.args[0].array
    if view.op is not ops.VIEW or view.array.shape != base.shape:
        return False
    in_place = all(walk == ((axis, 1),) for axis, walk in enumerate(view.attrs["axes"]))
    return in_place and all(start.constant == 0 for start in view.args[1:])


@graph_pass(precedes=Property.FUSED, invalidates=Property.NO_DEAD_CODE)
def unify_views(graph: Graph) -> None:
    """Where only elements matter, name the same elements by the same value."""
    for block in graph.blocks:
        first: dict[Hashable, Value] = {}
        same: dict[Value, Value] = {}
        nodes = []
        for node in block.nodes:
            if node.op.is_view:
                args = [same.get(arg, arg) for arg in node.args]
                starts = [arg if arg.constant is None else arg.constant for arg in args]
                key = (node.op, *starts, node.type, *node.attrs.items())
                same[node] = args[0] if is_identity(node) else first.setdefault(key, node)
            elif node.op.uses_elements:
                node.args = [same.get(arg, arg) for arg in node.args]
            # `a[i:j] += x` ends by assigning a view to itself.
            if node.op is not ops.WRITE or node.args[0] is not node.args[1]:
                nodes.append(node)
        block.nodes = nodes


@graph_pass(precedes=Property.FUSED, invalidates=Property.NO_DEAD_CODE)
def overwrites_to_values(graph: Graph) -> None:
    """Make a write over the whole of a new array, of which there is no view, a new array."""
    used = {operand for node in graph.nodes() for operand in node.operands()}
    for block in graph.blocks:
        if renamed := _rename_in_block(block, used):
            _rename([node for b in graph.blocks if b is not block for node in b.nodes], renamed)


def _rename(nodes: list[Value], renamed: dict[Value, Value]) -> None:
    # An exit may be shared with nodes that come before the write.
    exits: dict[Exit, Exit] = {}
    for node in nodes:
        if node.exit and not renamed.keys().isdisjoint(node.exit.values):
            node.exit = exits.setdefault(
                node.exit, Exit(node.exit.materialisation, node.exit.values)
            )
    substitute(nodes, renamed)


def _rename_in_block(block: Block, used: set[Value]) -> dict[Value, Value]:
    private: set[Value] = set()
    renamed: dict[Value, Value] = {}
    for index, node in enumerate(block.nodes):
        if node.op is ops.WRITE and (target := node.args[0]) in private:
            node = Value(elementwise.CAST, node.args[1:2], target.type, origin=node.origin)
            block.nodes[index] = renamed[target] = node
            _rename(block.nodes[index + 1 :], {target: node})
        elif not node.op.uses_elements and (node in used or not node.op.is_view):
            private.difference_update(node.args)
        if node.is_array and node.op.is_new:
            private.add(node)
    return renamed
