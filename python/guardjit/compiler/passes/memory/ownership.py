"""Places every retain and release.

Numbers are uncounted. Inputs, constants and views are borrowed. The results of calls, parameters
and new arrays are owned. A new array that cannot outlive the call is exclusively owned, or
*managed*: it needs no count, and its release only tells the planner that its storage is free.
"""

from guardjit.compiler.ir import calls, ops
from guardjit.compiler.ir.flow import Flow
from guardjit.compiler.ir.graph import Block, Graph, Value
from guardjit.compiler.ir.types import NOTHING
from guardjit.compiler.passes.properties import Property, graph_pass

Live = dict[Value, None]  # An ordered set, so that the result is the same on every run.


@graph_pass(needs=Property.BUFFERS, precedes=Property.OWNERSHIP, gives=Property.OWNERSHIP)
def place_ownership(graph: Graph) -> None:
    flow = Flow(graph)
    live_in = _liveness(flow)
    _find_managed(graph, live_in)
    for block in flow.order:
        _place(block, live_in)
    for block in flow.order:
        if block.nodes[-1].op is ops.BRANCH:
            live = _live_out(block, live_in)
            for arm in block.successors:
                arm.nodes[:0] = _releases([v for v in live if v not in live_in[arm]], arm.nodes[0])


def _find_managed(graph: Graph, live_in: dict[Block, Live]) -> None:
    escaping = {
        ops.owner(arg) for node in graph.nodes() if node.op.keeps_operands for arg in node.args
    }
    for block in live_in:  # All functions share one arena, so nothing in it may outlast a call.
        if any(node.op is calls.INVOKE for node in block.nodes):
            escaping.update(_live_out(block, live_in))
    for node in graph.nodes():
        if node.op is ops.EMPTY and node not in escaping:
            node.attrs["managed"] = True


def _uses(node: Value) -> Live:
    return dict.fromkeys(filter(ops.is_counted, map(ops.owner, node.operands())))


def _live_out(block: Block, live_in: dict[Block, Live]) -> Live:
    return {value: None for successor in block.successors for value in live_in[successor]}


def _liveness(flow: Flow) -> dict[Block, Live]:
    """The counted values from outside each block that it, or a later block, uses."""
    defined = {block: {*block.parameters, *block.nodes} for block in flow.order}
    live_in: dict[Block, Live] = {
        block: {v: None for node in block.nodes for v in _uses(node) if v not in defined[block]}
        for block in flow.order
    }
    changed = True
    while changed:
        changed = False
        for block in reversed(flow.order):
            before = len(live_in[block])
            live_in[block] |= {
                v: None for v in _live_out(block, live_in) if v not in defined[block]
            }
            changed |= len(live_in[block]) != before
    return live_in


def _releases(values: list[Value], beside: Value) -> list[Value]:
    return [Value(ops.RELEASE, (value,), NOTHING, origin=beside.origin) for value in values]


def _retains(jump: Value, live: Live) -> list[Value]:
    """Each argument hands over a reference: its own if this is the last use, or else a new one."""
    retains, taken = [], set(live)
    for arg in filter(ops.is_reference, jump.args):
        if (owner := ops.owner(arg)) in taken or not ops.is_counted(owner):
            retains.append(Value(ops.RETAIN, (arg,), NOTHING, origin=jump.origin))
        taken.add(owner)
    return retains


def _place(block: Block, live_in: dict[Block, Live]) -> None:
    live, last = _live_out(block, live_in), block.nodes[-1]
    backwards: list[Value] = []
    for node in reversed(block.nodes):
        uses = _uses(node)
        if node is not last:
            touched = [*uses, node] if ops.is_counted(node) else uses
            backwards += _releases([value for value in touched if value not in live], node)
        backwards.append(node)
        if node.op in calls.HAND_OVER:
            backwards += _retains(node, live)
        live.pop(node, None)
        live |= uses
        held = [value for value in live if not value.attrs.get("managed")]
        if held and ops.can_leave(node):
            node.attrs["unwind"] = held  # To release when leaving from here.
    unused = [value for value in block.parameters if ops.is_counted(value) and value not in live]
    block.nodes = _releases(unused, block.nodes[0]) + backwards[::-1]
