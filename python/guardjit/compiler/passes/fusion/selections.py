"""Fuses selections by a mask into the update or the reduction that uses them.

`a[m] = f(a[m], b[m])` packs its operands, computes, and spreads the result. If the mask selects
many elements, one pass over all of them is quicker, so a test of its count chooses between the two.
In that pass an element that is not selected takes the operands of the first one that is. It can
therefore meet no floating-point condition that NumPy does not.
"""

from collections import defaultdict
from typing import Any

from guardjit.compiler import elementwise
from guardjit.compiler.analysis.snapshots import States, state_after
from guardjit.compiler.ir import ops, routines
from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.building.editing import appending_to, clone, replace
from guardjit.compiler.ir.effects import Heap
from guardjit.compiler.ir.flow import Flow
from guardjit.compiler.ir.graph import Block, Exit, Graph, Value
from guardjit.compiler.ir.op import Elementwise
from guardjit.compiler.ir.types import INT, NOTHING
from guardjit.compiler.passes.fusion.forwarding import is_identity
from guardjit.compiler.passes.properties import Property, graph_pass

_SPARSEST = 16  # One pass wins if more than one element in so many is selected.
_MOST_COST = 16  # Of the work on one element. Dearer work is best done on the selected ones alone.


@graph_pass(
    needs=Property.REACHABLE | Property.NO_DEAD_CODE,
    precedes=Property.SIGNED_ZEROS | Property.FUSED,
    invalidates=Property.ISOLATED,
)
def fuse_selections(graph: Graph) -> None:
    if not any(node.op is routines.COMPRESS for node in graph.nodes()):
        return
    users: dict[Value, list[Value]] = defaultdict(list)
    for node in graph.nodes():
        for operand in node.operands():
            users[operand].append(node)
    pending = list(graph.blocks)
    while pending:
        for node in (block := pending.pop()).nodes:
            is_consumer = node.op is routines.EXPAND or _takes_any_order(node)
            selection = _Selection.find(block, node, users) if is_consumer else None
            if selection and (state := selection.state(States(Flow(graph)).at_start[block])):
                pending.append(selection.split(graph, state))
                break


def _takes_any_order(node: Value) -> bool:
    """Whether it is a reduction that minds neither the order of its operand nor where each lies."""
    if node.op is not ops.REDUCE or node.is_array or node.attrs["how"].startswith("arg"):
        return False
    if node.attrs["how"] in ("maximum", "minimum") and node.dtype.kind == "f":
        return elementwise.never_negative_zero(node.args[0])
    return node.dtype.kind in "biu"


def _whole(array: Value) -> Value:
    while array.op.is_view and is_identity(array):
        array = array.args[0]
    return array


class _Selection:
    """The work on selected elements that leads to one consumer, and that nothing else needs."""

    def __init__(self, block: Block, consumer: Value, members: set[Value], mask: Value) -> None:
        self._block, self._consumer, self._mask = block, consumer, mask
        self._members = [node for node in block.nodes if node in members]
        self._start, self._stop = map(block.nodes.index, (self._members[0], consumer))
        self._snapshots = {
            node
            for node in block.nodes[self._start : self._stop]
            if node.op is ops.SNAPSHOT and not members.isdisjoint(node.operands())
        }

    @classmethod
    def find(
        cls, block: Block, consumer: Value, users: dict[Value, list[Value]]
    ) -> "_Selection | None":
        is_update = consumer.op is routines.EXPAND
        members, masks = set[Value](), set(consumer.args[1:2] if is_update else ())
        pending = [consumer.args[-1]]
        while pending:
            if (node := pending.pop()) in members:
                continue
            members.add(node)
            if node.op is routines.COMPRESS and node.array.ndim == 1:
                masks.add(node.args[1])
            elif isinstance(node.op, Elementwise):
                pending += [arg for arg in node.args if arg.is_array]
            else:
                return None
        cost = sum(node.op.cost for node in members if isinstance(node.op, Elementwise))
        selects = any(node.op is routines.COMPRESS for node in members)
        if not selects or len(masks) > 1 or cost > _MOST_COST or members - set(block.nodes):
            return None
        found = cls(block, consumer, members, masks.pop())
        allowed = {consumer, *members, *found._snapshots}
        is_private = all(user in allowed for node in members for user in users[node])
        return found if is_private and found._can_wait() else None

    def _can_wait(self) -> bool:
        """Whether all the work may be put off until the consumer."""
        return not any(
            node.op.writes
            or node.op.runs_code
            or Heap.FLOAT_FLAGS in node.op.reads
            or "boundary" in node.attrs
            for node in self._block.nodes[self._start : self._stop]
        )

    def state(self, state: Exit | None) -> Exit | None:
        """The snapshot in force at the consumer, once those that hold members are gone."""
        for node in self._block.nodes[: self._stop]:
            if node not in self._snapshots:
                state = state_after(node, state)
        return state

    def split(self, graph: Graph, state: Exit) -> Block:
        """Branch to either form. Returns the block in which the two meet."""
        block, consumer = self._block, self._consumer
        dense, sparse, rest = arms = Block(), Block(), Block()
        after = graph.blocks.index(block) + 1
        graph.blocks[after:after] = arms
        moved = {*self._members, *self._snapshots}
        rest.nodes = block.nodes[self._stop + 1 :]
        block.nodes = [node for node in block.nodes[: self._stop] if node not in moved]

        builder = self._appending_to(block)
        ints, count = builder.ints, self._members[0].array.shape[0]
        size = ints.product(self._mask.array.shape)
        is_dense = ints.less(ints.quotient(size, _SPARSEST), count)
        builder.emit(ops.BRANCH, (is_dense,), targets=(dense, sparse))

        fused = self._in_one_pass(self._appending_to(dense))
        sparse.nodes = [*self._packed_once(), packed := clone(consumer)]
        for arm, results in ((dense, fused), (sparse, [packed] * len(fused))):
            self._appending_to(arm).emit(ops.JUMP, results, targets=(rest,))
        if fused:
            rest.parameters = [Value(ops.PARAMETER, (), consumer.type)]
            rest.nodes.insert(0, Value(ops.SNAPSHOT, (), NOTHING, {}, consumer.origin, state))
            replace(graph, {consumer: rest.parameters[0]})
        return rest

    def _appending_to(self, block: Block) -> Builder:
        builder = appending_to(block.nodes)
        builder.origin = self._consumer.origin
        return builder

    def _packed_once(self) -> list[Value]:
        """The members, with one selection from each array."""
        first: dict[Value, Value] = {}
        same = {
            node: first.setdefault(_whole(node.args[0]), node)
            for node in self._members
            if node.op is routines.COMPRESS
        }
        for node in self._members:
            node.args = [same.get(arg, arg) for arg in node.args]
        return [node for node in self._members if same.get(node, node) is node]

    def _in_one_pass(self, builder: Builder) -> list[Value]:
        """Emit the fused form. Returns the result of a reduction, or nothing for an update."""
        arrays, mask, consumer = builder.arrays, self._mask, self._consumer
        shape, how = mask.array.shape, consumer.attrs.get("how")

        def choose(chosen: Value, other: Any) -> Value:
            kind = arrays.dense(chosen.dtype, shape)
            return arrays.map(elementwise.WHERE, [mask, chosen, other], kind)

        is_extreme = how in ("maximum", "minimum")
        first = None
        if is_extreme or any(node.op.raises_flags(node) for node in self._members):
            position = builder.emit(routines.FLATNONZERO, [mask], arrays.dense(INT.dtype, [1]))
            first = builder.emit(elementwise.CAST, [arrays.load(position, [0])], INT)
        wide: dict[Value, Value] = {}
        for node in self._members:
            if node.op is not routines.COMPRESS:
                continue
            if (base := _whole(node.args[0])) not in wide and first is not None:
                vector = arrays.reshape(base, [builder.ints.product(shape)])
                wide[base] = choose(base, arrays.load(vector, [first]))
            wide[node] = wide.get(base, base)
        for node in self._members:
            if isinstance(node.op, Elementwise):
                builder.origin = node.origin
                operands = [wide[arg] if arg.is_array else arg for arg in node.args]
                kind = arrays.dense(node.dtype, shape)
                wide[node] = arrays.map(node.op, operands, kind, **node.attrs)
        builder.origin, found = consumer.origin, wide[consumer.args[-1]]
        if how is None:
            target = _whole(consumer.args[0])
            builder.emit(ops.WRITE, (target, choose(found, target), mask))
            return []
        if not is_extreme:
            found = choose(found, found.dtype.type(how in ("multiply", "logical_and")))
        return [arrays.reduce(how, found, range(len(shape)), consumer.type)]
