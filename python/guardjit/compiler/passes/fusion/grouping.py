"""Gathers array operations into kernels.

An operation waits in an open group until something needs its result in memory. Groups that meet
in one operation become one. A write closes them all, so no open group can see memory change.
"""

from guardjit.compiler.analysis import kernel_groups
from guardjit.compiler.analysis.aliasing import Aliasing
from guardjit.compiler.analysis.snapshots import States
from guardjit.compiler.ir import heap, ops
from guardjit.compiler.ir.building.editing import clone
from guardjit.compiler.ir.effects import Heap, Result
from guardjit.compiler.ir.flow import Flow
from guardjit.compiler.ir.graph import Block, Exit, Graph, Value
from guardjit.compiler.ir.op import Elementwise
from guardjit.compiler.ir.types import NOTHING
from guardjit.compiler.passes.fusion.kernel_merging import KernelMerger
from guardjit.compiler.passes.properties import Property, graph_pass

_CHEAP = 3  # Work up to this is redone where it is needed again, rather than stored and loaded.
_SMALL = 4096  # Elements. Arrays known to be this small are stored anyway.


@graph_pass(
    needs=Property.REACHABLE | Property.SIGNED_ZEROS | Property.ISOLATED,
    precedes=Property.FUSED,
    gives=Property.FUSED,
    invalidates=Property.NO_DEAD_CODE,
)
def fuse(graph: Graph, separate_writes: bool = False) -> None:
    """With `separate_writes`, no kernel rests on a test that two arrays do not overlap."""
    aliasing, states = Aliasing(graph), States(Flow(graph))
    used = {node.exit for node in graph.nodes() if node.op.exits or "boundary" in node.attrs}
    for block in graph.blocks:
        if any(kernel_groups.is_fusible(node) or _allocates(node) for node in block.nodes):
            merger = KernelMerger(aliasing, used, separate_writes)
            _Grouper(merger, used, states.at_start[block]).run(block)
        block.nodes = [node for node in block.nodes if node.op is not ops.SNAPSHOT]


def _observes_order(node: Value) -> bool:
    """Whether the node could tell that array operations before it have not run yet."""
    return node.op.runs_code or Heap.FLOAT_FLAGS in node.op.reads or node.op is heap.REVALIDATE


def _allocates(node: Value) -> bool:
    return node.op in (ops.EMPTY, ops.MATMUL) or (
        node.is_array and node.op.result is Result.BUFFERED
    )


class _Group:
    def __init__(self, state: Exit | None) -> None:
        self.body: list[Value] = []
        self.views: list[Value] = []  # Of its results: they follow the kernel.
        self.state = state  # A snapshot from before all of its members.


class _Grouper:
    def __init__(self, merger: KernelMerger, used: set[Exit | None], state: Exit | None) -> None:
        self._merger, self._used, self._state = merger, used, state
        self._open: list[_Group] = []
        self._group_of: dict[Value, _Group] = {}
        self._repeatable: set[Value] = set()  # Members whose operands have not been written since.
        self._repeats: dict[Value, Value] = {}  # For each member that redoes work, the original.

    def run(self, block: Block) -> None:
        for node in block.nodes:
            if kernel_groups.is_fusible(node):
                self._add(node)
            elif node.op.is_view and node.args[0] in self._group_of:
                self._close(*node.args[1:], *node.sizes())
                self._defer_view(node)
            else:
                self._pass(node, node is block.nodes[-1])
        block.nodes = self._merger.nodes

    def _defer_view(self, view: Value) -> None:
        if group := self._group_of.get(view.args[0]):
            self._group_of[view] = group
            group.views.append(view)
        else:
            self._merger.append(view)

    def _pass(self, node: Value, is_last: bool) -> None:
        """Emit a node that does not fuse, after all that it depends on."""
        if node.op is ops.SNAPSHOT:
            if node.exit in self._used:
                self._close_all()
            if not self._open:
                self._state = node.exit
        elif is_last or ops.is_effect(node) or _observes_order(node):
            self._close_all()
        else:
            self._close(*node.operands())
        self._merger.append(node)
        if _allocates(node):
            node.exit = self._state
        if ops.is_effect(node):
            self._after_write(node)

    def _after_write(self, node: Value) -> None:
        self._repeatable.clear()
        if ops.ends_snapshot(node):
            self._state = None

    def _add(self, node: Value) -> None:
        lanes = [] if kernel_groups.needs_memory(node) else kernel_groups.lane_operands(node)
        inline = {arg for arg in lanes if arg.op is not ops.REDUCE and not arg.op.is_view}
        inline.difference_update(kernel_groups.memory_operands(node))
        self._close(*[operand for operand in node.operands() if operand not in inline])
        self._merger.sizes.learn_from(node)
        joined = [
            group for group in self._open if any(self._group_of.get(a) is group for a in inline)
        ]
        if not kernel_groups.can_run_as_one([*[m for group in joined for m in group.body], node]):
            self._close(*inline)
            joined = []
        group = _Group(joined[0].state if joined else self._state)
        for old in joined:
            self._open.remove(old)
            group.body += old.body
            group.views += old.views
        self._repeat_cheap_operands(node, inline, group)
        group.body.append(node)
        self._group_of.update(dict.fromkeys(group.body + group.views, group))
        self._open.append(group)
        if isinstance(node.op, Elementwise):
            self._repeatable.add(node)
        if node.op is ops.WRITE:
            self._close_all()
            self._after_write(node)

    def _repeat_cheap_operands(self, node: Value, inline: set[Value], group: _Group) -> None:
        for index, arg in enumerate(node.args):
            if arg in inline and arg not in self._group_of and self._is_cheap(arg):
                twin = next((m for m in group.body if self._repeats.get(m) is arg), None)
                if twin is None and kernel_groups.can_run_as_one(
                    [*group.body, made := clone(arg), node]
                ):
                    twin = made
                    self._repeats[twin] = arg
                    group.body.append(twin)
                if twin in group.body:
                    node.args[index] = twin

    def _is_cheap(self, value: Value) -> bool:
        if value not in self._repeatable or not isinstance(value.op, Elementwise):
            return False
        whole = [arg for arg in value.args if arg.is_array and 0 not in arg.array.strides]
        stored = not any(arg.op.fusion for arg in whole)
        size = kernel_groups.static_size(value.array.shape)
        is_large = size is None or size > _SMALL
        return value.op.cost <= _CHEAP and len(set(whole)) <= 1 and stored and is_large

    def _close(self, *values: Value) -> None:
        for value in values:
            if group := self._group_of.get(value):
                self._emit(group)

    def _close_all(self) -> None:
        while self._open:
            self._emit(self._open[0])

    def _emit(self, group: _Group) -> None:
        self._open.remove(group)
        for value in group.body + group.views:
            del self._group_of[value]
        kernel = Value(ops.KERNEL, (), NOTHING, {"body": group.body}, group.body[-1].origin)
        self._merger.append_kernel(kernel, group.state)
        for view in group.views:
            self._merger.append(view)
