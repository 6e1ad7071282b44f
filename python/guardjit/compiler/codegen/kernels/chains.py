"""Finds the kernels that may wait for the next, so that the executor can interleave them.

Nothing between two kernels of a chain may touch an array's elements, read the flags or free memory.
An exit, or a poll that lets other code run, first has the executor finish the chain.
"""

from collections.abc import Callable, Container, Sequence

from guardjit.compiler.ir import ops
from guardjit.compiler.ir.flow import Flow
from guardjit.compiler.ir.graph import Block, Value


def _is_transparent(node: Value) -> bool:
    if node.op is ops.EMPTY:
        return not node.attrs.get("stack")
    if node.op is ops.RELEASE:
        return bool(node.args[0].attrs.get("managed"))
    if node.op is ops.POLL:
        return len(node.args) <= 1  # More are elements to read again.
    return node.op.pure or node.op in (ops.CHECK, ops.JUMP, ops.BRANCH)


class Chains:
    def __init__(self) -> None:
        self.members: set[Value] = set()  # Kernels.
        self.waiting: set[Value] = set()  # Members and allocations that another member follows.
        self.after_loops: set[Block] = set()  # They must begin by finishing the chain.

    def find(
        self, flow: Flow, can_join: Callable[[Value, bool], bool], shared: Container[Block]
    ) -> None:
        """`can_join` takes a kernel, and whether it is in a loop. Threads share some loops."""
        headers = {
            loop.latches[0]: loop.header
            for loop in flow.loops
            if len(loop.blocks) == 2 and loop.header not in shared
        }
        for block in flow.order:
            kernels = [node for node in block.nodes if node.op is ops.KERNEL]
            header = headers.get(block)
            wraps = header is not None and block.successors == (header,)
            if len(kernels) < 2 - wraps:
                continue
            able = {kernel for kernel in kernels if can_join(kernel, block in flow.looping)}
            following = None
            if header and wraps and all(map(_is_transparent, header.nodes)):
                following = next((n for n in block.nodes if not _is_transparent(n)), None)
                if following in able:
                    self.after_loops.update(set(header.successors) - {block})
            self._link(block.nodes, able, following if following in able else None)

    def _link(self, nodes: Sequence[Value], able: set[Value], following: Value | None) -> None:
        for node in reversed(nodes):
            if following and (node in able or (node.attrs.get("zeroed") and "slot" in node.attrs)):
                self.waiting.add(node)
                self.members.update([following, node] if node in able else [following])
            if not _is_transparent(node):
                following = node if node in able else None
