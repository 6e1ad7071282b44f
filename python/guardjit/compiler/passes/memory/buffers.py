"""Gives memory to the results that are used outside their kernel. The rest stay in registers."""

from guardjit.compiler import elementwise
from guardjit.compiler.analysis import kernel_groups
from guardjit.compiler.ir import ops
from guardjit.compiler.ir.building.editing import substitute
from guardjit.compiler.ir.effects import Result
from guardjit.compiler.ir.graph import Graph, Value
from guardjit.compiler.ir.library_routines import LibraryRoutine
from guardjit.compiler.ir.types import NOTHING
from guardjit.compiler.passes.properties import Property, graph_pass

_SMALL = 64  # Elements. Smaller arrays of zeros are filled in line.


@graph_pass(
    needs=Property.DEPENDENCES | Property.NO_DEAD_CODE,
    precedes=Property.BUFFERS,
    gives=Property.BUFFERS,
)
def add_buffers(graph: Graph) -> None:
    """Afterwards `empty` makes every new array, and a kernel's arguments are all it touches."""
    wanted: set[Value] = set()
    for block in graph.blocks:
        for node in block.nodes:
            wanted.update(_outside_operands(node), node.exit.values if node.exit else ())
    buffers: dict[Value, Value] = {}
    for block in graph.blocks:
        nodes: list[Value] = []
        for node in block.nodes:
            nodes += _with_buffers(node, wanted, buffers)
        block.nodes = nodes
    for block in graph.blocks:
        for node in block.nodes:
            body = node.attrs.get("body", ())
            for member in body:
                member.args = [a if a in body else buffers.get(a, a) for a in member.args]
            if body:
                node.args = list(dict.fromkeys(_outside_operands(node)))
        substitute(block.nodes, buffers)


def _outside_operands(node: Value) -> list[Value]:
    if node.op is not ops.KERNEL:
        return node.operands()
    members = set(node.attrs["body"])
    operands = [arg for member in node.attrs["body"] for arg in member.operands()]
    return [value for value in operands if value not in members and value.constant is None]


def _is_zeros(node: Value) -> bool:
    if node.op is not elementwise.CAST or node.args[0].constant is None:
        return False
    fill, size = node.args[0], kernel_groups.static_size(node.array.shape)
    return not any(fill.dtype.type(fill.constant).tobytes()) and (size is None or size > _SMALL)


def _with_buffers(node: Value, wanted: set[Value], buffers: dict[Value, Value]) -> list[Value]:
    def allocate(result: Value, **attrs: bool) -> Value:
        buffers[result] = Value(ops.EMPTY, (), result.type, attrs, result.origin, node.exit)
        return buffers[result]

    if node.is_array and node.op.result is Result.BUFFERED:
        adds_to_zeros = isinstance(node.op, LibraryRoutine) and node.op.adds_to_zeros
        node.args.append(allocate(node, zeroed=True) if adds_to_zeros else allocate(node))
        node.exit = node.exit if ops.can_leave(node) else None
        return [node.args[-1], node]
    if node.op is not ops.KERNEL:
        return [node]
    body = node.attrs["body"]
    used = {operand for member in body for operand in member.args}
    zeros = [member for member in body if member not in used and _is_zeros(member)]
    cleared = [allocate(member, zeroed=True) for member in zeros]
    body[:] = [member for member in body if member not in zeros]
    if not body:
        return cleared
    results = [m for m in body if m.is_array and (m in wanted or m.op is ops.REDUCE)]
    made = [allocate(result) for result in results]
    for buffer, result in zip(made, results, strict=True):
        body.append(Value(ops.WRITE, (buffer, result), NOTHING, {"private": True}, result.origin))
    return [*cleared, *made, node]
