"""Keeps a `revalidate` only where other code may have run, and adds those that calls need.

A poll, a store and a call that writes nothing all revalidate by themselves. That leaves two ways
for other code to run unchecked: a call that writes, and work done without the GIL.
"""

from collections.abc import Iterable
from enum import Flag, auto

from guardjit.compiler import reasons
from guardjit.compiler.analysis import kernel_groups
from guardjit.compiler.ir import calls, heap, ops
from guardjit.compiler.ir.flow import Flow
from guardjit.compiler.ir.graph import Block, Graph, Value
from guardjit.compiler.ir.types import NOTHING
from guardjit.compiler.passes.properties import Property, graph_pass


class _Since(Flag):
    """What may have happened since the last revalidation."""

    NOTHING = 0
    WRITING_CALL = auto()
    LONG_WORK = auto()
    POLL = auto()  # After which a loop goes on without the GIL, if it can.


@graph_pass(needs=Property.REACHABLE, precedes=Property.FUSED)
def place_revalidations(graph: Graph) -> None:
    flow = Flow(graph)
    written = dict.fromkeys(flow.order, _written_keys(flow.order))
    for loop in sorted(flow.loops, key=lambda loop: -len(loop.blocks)):
        written |= dict.fromkeys(loop.blocks, _written_keys(loop.blocks))
    at_start = dict.fromkeys(flow.order, _Since.NOTHING)
    placed: dict[Block, list[Value]] = {}
    pending = list(reversed(flow.order))
    while pending:
        block = pending.pop()
        placed[block], since = _place(block, at_start[block], written[block], block in flow.looping)
        for successor in block.successors:
            if since & ~at_start[successor]:
                at_start[successor] |= since
                pending += [successor] * (successor not in pending)
    for block, nodes in placed.items():
        block.nodes = nodes


def _written_keys(blocks: Iterable[Block]) -> set[int | None]:
    """Their hashes, and None for a key that is an operand, which could equal any other."""
    stores = [node for block in blocks for node in block.nodes if isinstance(node.op, heap.Store)]
    return {hash(store.attrs["key"]) if "key" in store.attrs else None for store in stores}


def _place(
    block: Block, since: _Since, written: set[int | None], in_loop: bool
) -> tuple[list[Value], _Since]:
    nodes = []
    work = [node for node in block.nodes if kernel_groups.may_be_long(node)]
    for node in block.nodes:
        if node.op is heap.REVALIDATE:
            # A load that feeds no store may as well have come before the work, or before a loop's
            # last poll, so it is not worth keeping kernels apart or taking back the GIL.
            key = node.attrs.get("key", node)  # With none, it comes before a call.
            is_written = key is node or not written.isdisjoint([None, hash(key)])
            if not (since if is_written else _Since.LONG_WORK in since and not (work or in_loop)):
                continue
            since = _Since.NOTHING
        nodes.append(node)
        if node.op is ops.SNAPSHOT and _Since.WRITING_CALL in since:
            attrs = {"reason": reasons.INTERRUPTED}
            nodes.append(Value(heap.REVALIDATE, (), NOTHING, attrs, node.origin, node.exit))
            since = _Since.NOTHING
        elif isinstance(node.op, ops.Call) and node.op.writes:
            since = _Since.WRITING_CALL
        elif isinstance(node.op, heap.Store | ops.Call) or node.op is heap.CALL_OUT:
            since = _Since.NOTHING
        elif node.op is calls.INVOKE and not node.attrs.get("quiet"):
            since = _Since.WRITING_CALL
        elif node.op is ops.POLL:
            since |= _Since.POLL
        elif work and node is work[0]:
            since |= _Since.LONG_WORK
            del work[0]
    return nodes, since
