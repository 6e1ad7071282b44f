"""The "numpy" back end: runs the captured graph one NumPy call at a time."""

from collections.abc import Callable
from typing import Any

from guardjit.compiler.ir import ops
from guardjit.compiler.ir.evaluation import evaluate
from guardjit.compiler.ir.graph import Graph, Value
from guardjit.compiler.ir.op import Failed
from guardjit.compiler.ir.printer import show

_TRIPS_BETWEEN_POLLS = 1000


class Interpreter:
    """A slow callable with the meaning of a graph, to tell a capture bug from a codegen bug."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    def dump(self, stage: str) -> str:
        if stage != "graph":
            raise ValueError(f'backend="numpy" has only the "graph" stage, not {stage!r}')
        return show(self._graph)

    def __call__(self, *arguments: object) -> Any:
        values: dict[Value, Any] = {}

        def lookup(value: Value) -> Any:
            return value.constant if value.op is ops.CONSTANT else values[value]

        block, state, trips = self._graph.blocks[0], None, 0
        while True:
            for node in block.nodes[:-1]:
                state = node.exit or state
                if node.op is ops.POLL:
                    trips += 1
                try:
                    values[node] = _run(node, arguments, lookup, trips)
                except (Failed, FloatingPointError, RuntimeWarning):
                    assert state is not None
                    return state.materialisation.run([lookup(value) for value in state.values])
            last = block.nodes[-1]
            operands = [lookup(arg) for arg in last.args]
            if last.op is ops.LEAVE:
                return last.attrs["materialisation"].run(operands)
            block = block.successors[last.op is ops.BRANCH and not operands[0]]
            values.update(zip(block.parameters, operands, strict=False))


def _run(
    node: Value, arguments: tuple[object, ...], lookup: Callable[[Value], Any], trips: int
) -> Any:
    if node.op is ops.INPUT:
        return arguments[node.attrs["index"]]
    due = node.op is ops.POLL and trips % _TRIPS_BETWEEN_POLLS == 0
    if due and not (node.args and lookup(node.args[0])()):
        raise Failed
    return evaluate(node, lookup)
