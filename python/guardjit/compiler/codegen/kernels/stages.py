"""Cuts the body of a kernel at the operations that call NumPy's inner loops.

A block of elements goes through each stage and then through the calls that follow it. What a later
stage needs waits in a buffer that is small enough to stay in the nearest cache.
"""

from collections.abc import Sequence

from guardjit.compiler.analysis.kernel_groups import lane_operands
from guardjit.compiler.codegen.kernels.inner_loops import is_called
from guardjit.compiler.ir import ops
from guardjit.compiler.ir.graph import Value


class Stages:
    """`work[k]` runs before `calls[k]`. Writes and reductions are all in the last stage."""

    def __init__(self, body: Sequence[Value]) -> None:
        members, called = set(body), set(filter(is_called, body))
        ready: dict[Value, int] = {}  # The first stage that can read the value.
        for node in body:
            operands = [ready[arg] for arg in lane_operands(node) if arg in members]
            ready[node] = max(operands, default=0) + (node in called)
        last = max(ready.values())
        # Everything else is done as late as it can be, which keeps the fewest values waiting.
        stage = {node: ready[node] - 1 if node in called else last for node in body}
        for node in reversed(body):
            for arg in lane_operands(node):
                if arg in members and arg not in called:
                    stage[arg] = min(stage[arg], stage[node])
        self.work = [
            [n for n in body if stage[n] == k and n not in called] for k in range(last + 1)
        ]
        self.calls = [[n for n in body if stage[n] == k and n in called] for k in range(last + 1)]
        waiting = [
            arg
            for node in body
            for arg in lane_operands(node)
            if arg in members
            and arg.op is not ops.ROLL  # It is in memory already.
            and (node in called or stage[arg] < stage[node])
        ]
        self.buffered = list(dict.fromkeys([*[n for n in body if n in called], *waiting]))
        # A call whose result gets an array of its own can write straight into that.
        self.direct = {
            node.args[1]: node
            for node in body
            if node.op is ops.WRITE and node.args[1] in called and _is_untouched(node)
        }
        self.work[-1] = [node for node in self.work[-1] if node not in self.direct.values()]


def _is_untouched(write: Value) -> bool:
    return bool(write.attrs.get("private")) and not write.args[0].attrs.get("in_place")
