"""Computes only the slices of an array that are used, so that they fuse with their users."""

from collections import defaultdict

from guardjit.compiler.ir import ops
from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.building.editing import appending_to
from guardjit.compiler.ir.graph import Block, Graph, Value
from guardjit.compiler.ir.op import Elementwise
from guardjit.compiler.passes.properties import Property, graph_pass

_CHEAP = 12  # The most work that is repeated for each view.


@graph_pass(
    needs=Property.NO_DEAD_CODE,
    precedes=Property.FUSED,
    invalidates=Property.NO_DEAD_CODE | Property.ISOLATED,
)
def push_views(graph: Graph) -> None:
    """Rewrite `f(a, b)[s]` as `f(a[s], b[s])`. Exact because `f` cannot warn on what is skipped."""
    users: dict[Value, list[Value]] = defaultdict(list)
    for node in graph.nodes():
        for operand in node.args if node.op is ops.SNAPSHOT else node.operands():
            users[operand].append(node)
    for block in graph.blocks:
        _push_in_block(block, users)


def _is_slice(view: Value, users: dict[Value, list[Value]]) -> bool:
    if view.op is not ops.VIEW or not all(isinstance(u.op, Elementwise) for u in users[view]):
        return False
    return all(w or size == 1 for w, size in zip(view.attrs["axes"], view.array.shape, strict=True))


def _push_in_block(block: Block, users: dict[Value, list[Value]]) -> None:
    if not any(
        node.op is ops.VIEW and isinstance(node.args[0].op, Elementwise) for node in block.nodes
    ):
        return
    replacements: dict[Value, Value] = {}
    nodes: list[Value] = []
    builder: Builder | None = None
    cost: dict[Value, int] = {}  # Of the quiet arrays whose operands no write has touched since.
    last_write = max((i for i, node in enumerate(block.nodes) if node.op.writes), default=-1)
    position = {node: index for index, node in enumerate(block.nodes)}
    for index, node in enumerate(block.nodes):
        nodes.append(node)
        node.args = [replacements.get(arg, arg) for arg in node.args]
        if node.op.writes:
            cost.clear()
        elif isinstance(node.op, Elementwise) and node.is_array and not node.op.raises_flags(node):
            cost[node] = node.op.cost + sum(cost.get(arg, 0) for arg in node.args)
        elif node.op is ops.VIEW and cost.get(base := node.args[0], _CHEAP + 1) <= _CHEAP:
            if not all(_is_slice(user, users) for user in users[base]):
                continue
            # A write could go through another name for the base before the slice is read.
            last_read = max((position.get(u, len(position)) for u in users[node]), default=index)
            if last_read < len(position) and not (
                index < last_write and any(n.op.writes for n in block.nodes[index:last_read])
            ):
                builder = builder or appending_to(nodes)
                builder.origin = node.origin
                replacements[node] = _sliced(builder, base, node, cost)
    block.nodes = nodes


def _sliced(builder: Builder, value: Value, view: Value, cheap: dict[Value, int]) -> Value:
    if not value.is_array:
        return value
    shape = view.array.shape
    if value not in cheap:
        return builder.arrays.view(value, view.args[1:], view.attrs["axes"], shape)
    operands = [_sliced(builder, arg, view, cheap) for arg in value.args]
    kind = builder.arrays.dense(value.dtype, shape, view.array.order)
    return builder.emit(value.op, operands, kind, **value.attrs)
