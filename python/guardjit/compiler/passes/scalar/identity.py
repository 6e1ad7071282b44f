"""Gives one object to a view that Python gets to see under several names.

Any other view is only an address and strides, and becomes a new object each time it is boxed.
"""

from collections import defaultdict

from guardjit.compiler import reasons
from guardjit.compiler.analysis.snapshots import States, state_after
from guardjit.compiler.ir import calls, ops
from guardjit.compiler.ir.effects import Heap
from guardjit.compiler.ir.flow import Flow
from guardjit.compiler.ir.graph import Block, Graph, Value
from guardjit.compiler.ir.materialisation import flatten
from guardjit.compiler.ir.types import OBJECT
from guardjit.compiler.passes.properties import Property, graph_pass


@graph_pass(needs=Property.REACHABLE, precedes=Property.FUSED, gives=Property.VIEWS_BOXED)
def box_shared_views(graph: Graph) -> None:
    sightings = _Sightings(graph)
    if not sightings.views:
        return
    flow = Flow(graph)
    states, boxes = States(flow), dict[Value, tuple[Value, Value]]()
    for block in flow.order:
        state, nodes = states.at_start[block], []
        for node in block.nodes:
            nodes.append(node)
            state = state_after(node, state)
            if state and node in sightings.views and sightings.is_shared(node, block, flow):
                attrs = {"materialisation": flatten(node)[0], "reason": reasons.WILL_RAISE}
                box = Value(ops.BOX, (node,), OBJECT, attrs, node.origin, state)
                boxes[node] = box, Value(ops.UNBOX, (box,), node.type, origin=node.origin)
                nodes += boxes[node]
        block.nodes = nodes
    made = {box for box, _ in boxes.values()}
    for node in graph.nodes() if made else ():
        if node not in made:
            _use_boxes(node, boxes)


def _use_boxes(node: Value, boxes: dict[Value, tuple[Value, Value]]) -> None:
    """Materialisations take the object, and jumps pass it as an array. All else uses the view."""
    passes = node.op in calls.HAND_OVER or node.op is calls.INVOKE
    if node.op.boxes_operands or passes:
        node.args = [boxes[a][passes] if a in boxes else a for a in node.args]
    if node.exit:
        node.exit.values = [boxes[v][0] if v in boxes else v for v in node.exit.values]


class _Sightings:
    """Where values are handed to Python for good: as the plan leaves, or into an object."""

    def __init__(self, graph: Graph) -> None:
        self._becomes: dict[Value, list[Value]] = defaultdict(list)
        self._ways_out: list[list[Value]] = []
        self._stored: dict[Value, list[Block]] = defaultdict(list)
        for block in graph.blocks:
            for node in block.nodes:
                self._note(node, block)
        self.views = {value for value in (*self._becomes, *self._stored) if value.op.is_view}

    def _note(self, node: Value, block: Block) -> None:
        if node.op.exits and node.exit:
            self._ways_out.append(node.exit.values)
        if node.op in (ops.LEAVE, calls.RETURN):
            self._ways_out.append(node.args)
        elif node.op is calls.INVOKE:  # The callee's frames and results are other names for them.
            for arg in node.args:
                self._stored[arg].append(block)
        elif node.op is ops.JUMP:
            for arg, parameter in zip(node.args, block.successors[0].parameters, strict=True):
                self._becomes[arg].append(parameter)
        elif node.op.writes and node.op.writes & Heap.OBJECTS:
            for arg in node.args:
                self._stored[arg].append(block)
        elif not node.op.is_new and not node.op.is_view:  # It may give its operand, or an item.
            for arg in node.args:
                self._becomes[arg].append(node)

    def is_shared(self, view: Value, home: Block, flow: Flow) -> bool:
        names, pending = set[Value](), [view]
        while pending:
            if (name := pending.pop()) not in names:
                names.add(name)
                pending += self._becomes.get(name, ())
        count = max((len(names.intersection(values)) for values in self._ways_out), default=0)
        for name in names:
            for block in self._stored.get(name, ()):
                loops = [loop for loop in flow.loops if block in loop.blocks]
                repeats = any(name is not view or home not in loop.blocks for loop in loops)
                count += 1 + repeats
        return count > 1
