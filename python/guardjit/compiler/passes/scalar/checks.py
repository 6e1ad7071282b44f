"""Removes the checks in loops that cannot fail, and makes those of indices cheap."""

from guardjit.compiler.analysis.induction_variables import unwrapped
from guardjit.compiler.analysis.ranges import Ranges
from guardjit.compiler.elementwise import numbers
from guardjit.compiler.ir import integers, ops
from guardjit.compiler.ir.building.editing import replace
from guardjit.compiler.ir.flow import Flow
from guardjit.compiler.ir.graph import Graph, Value
from guardjit.compiler.ir.types import INT
from guardjit.compiler.passes.properties import Property, graph_pass
from guardjit.compiler.passes.scalar.control_flow import simplify_control

_NEAR = 4  # How far from an index its neighbours lie.


def _repeats(graph: Graph) -> bool:
    """Every loop polls, and so does every function that is called."""
    return any(node.op is ops.POLL for node in graph.nodes())


@graph_pass(needs=Property.REACHABLE, precedes=Property.FUSED, invalidates=Property.NO_DEAD_CODE)
def remove_checks(graph: Graph) -> None:
    """What is proved of a node holds where its result is used, so it may still be moved."""
    if not _repeats(graph):
        return
    flow = Flow(graph)
    ranges, replacements, folds = Ranges(flow), dict[Value, Value](), False
    # Capture gives a loop's header a test of its own, by which passes know the counter.
    tests_of_loops = {loop.header.nodes[-1] for loop in flow.loops}
    for node, outcome in ranges.outcomes.items():
        if node.op is integers.SELECT:
            replacements[node] = node.args[2 - outcome]
        elif node not in tests_of_loops:
            node.args, folds = [ops.constant(outcome)], True
    replacements |= {node: ops.constant(number) for node, number in ranges.constants().items()}
    for node in ranges.on_naturals:
        node.op = numbers.NATURAL_REMAINDER
    for node in ranges.cannot_exit:
        if node.op in integers.UNCHECKED:
            node.op, node.attrs, node.exit = integers.UNCHECKED[node.op], {}, None
    passed = {node for node in ranges.cannot_exit if node.op is ops.CHECK}
    for block in graph.blocks:
        block.nodes = [node for node in block.nodes if node not in passed]
    replace(graph, replacements)
    if folds:
        simplify_control(graph)


@graph_pass(needs=Property.FUSED, precedes=Property.DEPENDENCES, invalidates=Property.NO_DEAD_CODE)
def expect_natural_indices(graph: Graph) -> None:
    """Branch for an index that wraps around, so that no load waits for a select or a division."""
    if not _repeats(graph):
        return
    for block in graph.blocks:
        positions: dict[Value, Value] = {}
        for node in block.nodes:
            if positions and node.op in (ops.LOAD, ops.STORE):
                node.args = [positions.get(arg, arg) for arg in node.args]
            if node.op is ops.CHECK and (test := node.args[0]).op is integers.WITHIN:
                wrapped, size = test.args
                if index := unwrapped(wrapped, size):
                    node.op, node.args, node.type = integers.POSITION, [index, size], INT
                    positions[wrapped] = node
            elif node.op in (numbers.REMAINDER, numbers.NATURAL_REMAINDER):
                if node.args[1].constant is None and _is_neighbour(node.args[0]):
                    node.op = numbers.CYCLIC_REMAINDER


def _is_neighbour(value: Value) -> bool:
    if integers.UNCHECKED.get(value.op, value.op) not in (integers.ADD, integers.SUBTRACT):
        return False
    base, step = value.args[:2]
    is_index = base.op in (integers.CONFINE, ops.PARAMETER)
    return is_index and step.constant is not None and abs(step.constant) <= _NEAR
