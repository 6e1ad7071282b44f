"""Takes out of a loop the scalar work that does not change, and checks that can be made once."""

from guardjit.compiler.analysis.induction_variables import (
    InductionVariable,
    find_induction_variable,
    only_entry,
    values_in,
)
from guardjit.compiler.analysis.snapshots import States
from guardjit.compiler.ir import integers, ops
from guardjit.compiler.ir.building.editing import appending_to
from guardjit.compiler.ir.flow import Flow, Loop
from guardjit.compiler.ir.graph import Block, Graph, Value
from guardjit.compiler.ir.integers import Truth
from guardjit.compiler.passes.properties import Property, graph_pass
from guardjit.compiler.passes.scalar.hoisting import can_move


@graph_pass(
    needs=Property.REACHABLE | Property.VIEWS_BOXED,
    precedes=Property.FUSED,
    invalidates=Property.NO_DEAD_CODE,
)
def hoist_from_loops(graph: Graph) -> None:
    flow = Flow(graph)
    states = States(flow)
    for loop in flow.loops:
        _Hoister(flow, loop, states).run()


class _Hoister:
    """Moves nodes to the block before a loop. Checks move only if that has a snapshot."""

    def __init__(self, flow: Flow, loop: Loop, states: States) -> None:
        self._flow, self._loop, self._before = flow, loop, flow.dominator[loop.header]
        self._state = states.at_end[self._before] if only_entry(flow, loop) else None
        self._inside = values_in(loop)
        self._moved: list[Value] = []
        self._builder = appending_to(self._moved)
        self._builder.state = self._state
        self._ints = self._builder.ints
        self._counter: InductionVariable | None = None

    def run(self) -> None:
        loop = self._loop
        leaving = [block for block in loop.blocks if not loop.blocks.issuperset(block.successors)]
        ends = [*loop.latches, *[block for block in leaving if block is not loop.header]]
        for block in sorted(loop.blocks, key=self._flow.rank.__getitem__):
            may_exit = bool(self._state) and all(self._flow.dominates(block, end) for end in ends)
            block.nodes = [node for node in block.nodes if not self._move(node, block, may_exit)]
            if block is loop.header:
                self._counter = find_induction_variable(self._flow, loop, self._inside)
        self._before.nodes[-1:-1] = self._moved

    def _move(self, node: Value, block: Block, may_exit: bool) -> bool:
        if not can_move(node) or (node.exit and not may_exit):
            return False
        if node.op is ops.CHECK:
            return self._move_check(node, block)
        # An operation that Python raises for is often kept from that by a loop that makes no trip.
        if node.op.raises and block is not self._loop.header:
            return False
        if not self._inside.isdisjoint(node.args + node.sizes()):
            return False
        if node.exit:
            node.exit = self._state
        self._inside.remove(node)
        self._moved.append(node)
        return True

    def _move_check(self, node: Value, block: Block) -> bool:
        if (holds := self._on_all_trips(node.args[0])) is None:
            return False
        if block is not self._loop.header:
            if not self._counter:
                return False
            # A loop that makes no trip must not fail a check on behalf of its body.
            holds = self._ints.either(self._ints.negate(self._counter.entered(self._ints)), holds)
        if self._builder.recall(holds) is False:
            return False
        self._builder.origin = node.origin
        self._builder.check(holds, node.attrs["reason"])
        return True

    def _on_all_trips(self, condition: Value) -> Truth | None:
        """A condition from before the loop that implies this one on every trip."""
        ints, counter = self._ints, self._counter
        if condition not in self._inside:
            return condition
        if condition.op in (integers.AND, integers.OR):
            if condition.op is integers.OR and self._inside.issuperset(condition.args):
                return None
            left, right = map(self._on_all_trips, condition.args)
            combine = ints.both if condition.op is integers.AND else ints.either
            return None if left is None or right is None else combine(left, right)
        if not counter or not counter.counts_by_one or condition.op is not integers.WITHIN:
            return None
        index, size = counter.affine(condition.args[0]), condition.args[1]
        if size in self._inside or index is None:
            return None
        ends = counter.first, ints.subtract(counter.stop, counter.direction)
        return ints.both(*[ints.within(index.at(ints, end, checked=True), size) for end in ends])
