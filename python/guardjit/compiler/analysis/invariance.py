"""Finds the pure calls in loops whose operands are likely to be the same on every trip."""

from collections import defaultdict

from guardjit.compiler.ir import ops
from guardjit.compiler.ir.flow import Flow, Loop
from guardjit.compiler.ir.graph import Block, Graph, Origin, Value
from guardjit.compiler.ir.library_routines import LibraryRoutine
from guardjit.compiler.ir.text.printer import callee_name
from guardjit.compiler.ir.types import OBJECT, Number


def invariant_calls(flow: Flow) -> dict[Value, Block]:
    """Each such call, with the block before its outermost loop.

    This is a guess, as other names for an array and other threads are not taken into account. The
    only objects among the operands are inputs that are numbers.
    """
    found: dict[Value, Block] = {}
    pending = {b for b in flow.looping if any(map(_is_pure_call, b.nodes))}
    if not pending:
        return found
    entry = flow.order[0].nodes
    numbers = {n.args[0] for n in entry if n.op is ops.UNBOX and isinstance(n.type, Number)}
    for loop in flow.loops:  # Innermost first.
        own, pending = pending & loop.blocks, pending - loop.blocks
        varying = _varying(loop) if own else set()
        for block in sorted(own, key=flow.rank.__getitem__):
            outermost = next(outer for outer in reversed(flow.loops) if block in outer.blocks)
            for node in filter(_is_pure_call, block.nodes):
                if node not in varying and all(a.type != OBJECT or a in numbers for a in node.args):
                    found[node] = flow.dominator[outermost.header]
    return found


def calls_in_loops(graph: Graph) -> list[tuple[Origin, str]]:
    """Where loops call Python or NumPy anew on each trip, and the name of the function."""
    calls = [
        (block, node)
        for block in graph.blocks
        for node in block.nodes
        if isinstance(node.op, ops.Call) and not node.op.light
        # Those that take apart the result of another belong to it.
        if not any(isinstance(operand.op, ops.Call) for operand in node.args)
    ]
    if not calls:
        return []
    flow = Flow(graph)
    once = invariant_calls(flow)
    found = [
        (node.origin._replace(key=None), callee_name(node.attrs["materialisation"]))
        for block, node in calls
        if block in flow.looping and node not in once
    ]
    return list(dict.fromkeys(found))


def _is_pure_call(node: Value) -> bool:
    return node.op is ops.CALL or isinstance(node.op, LibraryRoutine)


def _varying(loop: Loop) -> set[Value]:
    """The values that depend on a parameter, a draw, or an array that the loop updates."""
    pending: list[Value] = []
    users: dict[Value, list[Value]] = defaultdict(list)
    for block in loop.blocks:
        pending += block.parameters
        for node in block.nodes:
            result = node
            if node.op.writes_arrays and node.args:
                result = ops.root(node.args[0])
            if node.op.writes and not node.attrs.get("fresh"):
                pending.append(result)
            for operand in node.args + node.sizes():
                users[operand].append(result)
                if operand.is_array:
                    users[ops.root(operand)].append(result)
    varying: set[Value] = set()
    while pending:
        if (value := pending.pop()) not in varying:
            varying.add(value)
            pending += users[value]
    return varying
