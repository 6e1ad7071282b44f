"""If-conversion: a branch between two cheap arms becomes a select, which cannot be mispredicted.

Both arms then run. In the one that was not chosen, nothing exits and nothing raises a flag.
"""

import operator

import numpy as np

from guardjit.compiler import elementwise
from guardjit.compiler.elementwise import numbers
from guardjit.compiler.ir import integers, ops
from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.building.editing import appending_to, substitute
from guardjit.compiler.ir.flow import Flow
from guardjit.compiler.ir.graph import Block, Graph, Value
from guardjit.compiler.ir.integers import IntegerOp
from guardjit.compiler.ir.op import Elementwise
from guardjit.compiler.ir.types import BOOL, Number
from guardjit.compiler.passes.properties import Property, graph_pass
from guardjit.compiler.passes.scalar.control_flow import simplify_control
from guardjit.compiler.passes.scalar.hoisting import can_move

_MOST_COST = 4  # Of one arm.
_MOST_SELECTS = 4
_MOST_NODES = 24  # Of one arm, with those that the other has too.

# As the right operand, this number keeps the operation from raising a flag.
_NEUTRAL: dict[object, int] = {
    op: neutral
    for ufunc, function, neutral in [
        (np.add, operator.add, 0),
        (np.subtract, operator.sub, 0),
        (np.multiply, operator.mul, 1),
    ]
    for op in (elementwise.for_ufunc(ufunc), numbers.WRAPPING[function])
}

Incoming = dict[Value, list[Value]]  # What each parameter may be given.


@graph_pass(needs=Property.REACHABLE, precedes=Property.FUSED, invalidates=Property.NO_DEAD_CODE)
def convert_ifs(graph: Graph) -> None:
    while True:
        flow = Flow(graph)
        forks = [b for b in flow.order if b in flow.looping and b.nodes[-1].op is ops.BRANCH]
        diamonds = [diamond for diamond in map(_Diamond, forks) if diamond.is_cheap()]
        if not diamonds:
            return
        incoming = {
            parameter: [source.nodes[-1].args[k] for source in flow.predecessors[block]]
            for block in flow.order
            for k, parameter in enumerate(block.parameters)
        }
        for diamond in diamonds:
            diamond.convert(incoming)
        simplify_control(graph)


def _cost(node: Value) -> int:
    """Of running the node in vain. More than any arm may cost, if that could be seen."""
    op = node.op
    if isinstance(op, Elementwise | IntegerOp) and not node.is_array:
        if op in integers.UNCHECKED or (can_move(node) and not node.exit):
            return op.cost
        if op in _NEUTRAL and node.dtype.kind != "c":
            return op.cost + 1
    return _MOST_COST + 1


def _is_quiet(value: Value, incoming: Incoming) -> bool:
    """Whether the number cannot be a signalling NaN, as no result of arithmetic is."""
    seen, pending = {value}, [value]
    while pending:
        value = pending.pop()
        if value.dtype.kind != "f" or value.op in _NEUTRAL:
            continue
        if value.constant is not None and value.constant == value.constant:
            continue
        if value.op not in (ops.PARAMETER, elementwise.CAST, elementwise.WHERE):
            return False
        pending += set(incoming.get(value, value.args)) - seen
        seen.update(pending)
    return True


class _Diamond:
    """A block that ends in a branch, and its two arms."""

    def __init__(self, block: Block) -> None:
        self._block, self._arms = block, block.successors
        self._jumps = [arm.nodes[-1] for arm in self._arms]
        self._work = [[n for n in arm.nodes[:-1] if n.op is not ops.SNAPSHOT] for arm in self._arms]
        self._twins: dict[Value, Value] = {}  # From the second arm to the first.
        self._stores: list[Value] = []

    def is_cheap(self) -> bool:
        first, second = self._arms
        if self._jumps[0].op is not ops.JUMP or first.successors != second.successors:
            return False
        if max(map(len, self._work)) > _MOST_NODES:
            return False
        self._find_twins()
        if all(work and work[-1].op is ops.STORE for work in self._work):
            ours, theirs = self._stores = [work.pop() for work in self._work]
            places = [[store.args[0], *store.args[2:]] for store in self._stores]
            if not self._are_same(*places) or ours.attrs != theirs.attrs:
                return False
        pairs = zip(self._jumps[0].args, self._jumps[1].args, strict=True)
        differing = [a for a, b in pairs if not self._are_same([a], [b])]
        if len(differing) > _MOST_SELECTS or not all(isinstance(v.type, Number) for v in differing):
            return False
        shared = {*self._twins, *self._twins.values()}
        return all(sum(_cost(n) for n in w if n not in shared) <= _MOST_COST for w in self._work)

    def _are_same(self, ours: list[Value], theirs: list[Value]) -> bool:
        return ours == [self._twins.get(value, value) for value in theirs]

    def _find_twins(self) -> None:
        """Loads, checks and integer arithmetic that both arms do are not done in vain."""
        for theirs in self._work[1]:
            if theirs.op in (ops.LOAD, ops.CHECK) or isinstance(theirs.op, IntegerOp):
                for ours in self._work[0]:
                    is_alike = ours.op is theirs.op and ours.exit is theirs.exit
                    if is_alike and self._are_same(ours.args, theirs.args):
                        self._twins[theirs] = ours
                        break

    def convert(self, incoming: Incoming) -> None:
        branch, builder = self._block.nodes.pop(), appending_to(self._block.nodes)
        (condition,), builder.origin = branch.args, branch.origin
        substitute([*self._work[1], *self._stores, self._jumps[1]], self._twins)
        shared = set(self._twins.values())
        for work, taken in zip(self._work, (True, False), strict=True):
            for node in work:
                if node not in self._twins:
                    if node not in shared:
                        _predicate(builder, node, condition, taken, incoming)
                    self._block.nodes.append(node)

        def merged(ours: Value, theirs: Value) -> Value:
            if ours is theirs:
                return ours
            return builder.emit(elementwise.WHERE, (condition, ours, theirs), ours.type)

        for ours, theirs in [self._stores] if self._stores else ():
            kind = Number(ours.args[0].dtype)
            choices = condition, ours.args[1], theirs.args[1]
            ours.args[1] = builder.emit(elementwise.WHERE, choices, kind)
            self._block.nodes.append(ours)
        self._jumps[0].args = list(map(merged, self._jumps[0].args, self._jumps[1].args))
        self._block.nodes.append(self._jumps[0])


def _predicate(
    builder: Builder, node: Value, condition: Value, taken: bool, incoming: Incoming
) -> None:
    """Make the node harmless unless the condition is as `taken` says."""
    if node.exit:
        applies = condition if taken else builder.emit(integers.NOT, (condition,), BOOL)
        for earlier in node.args[2:]:
            applies = builder.emit(integers.AND, (applies, earlier), BOOL)
        node.args[2:] = [applies]
    elif not can_move(node):
        for place in [1] if _is_quiet(node.args[0], incoming) else [0, 1]:
            arg = node.args[place]
            choices = arg, builder.constant(arg.dtype.type(_NEUTRAL[node.op]))
            operands = (condition, *(choices if taken else choices[::-1]))
            node.args[place] = builder.emit(elementwise.WHERE, operands, Number(arg.dtype))
