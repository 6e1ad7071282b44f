"""The "numpy" back end: runs the captured graph one NumPy call at a time."""

from collections.abc import Callable
from typing import Any

from guardjit.compiler.ir import calls, ops
from guardjit.compiler.ir.evaluation import evaluate
from guardjit.compiler.ir.graph import Graph, Value
from guardjit.compiler.ir.op import Failed
from guardjit.compiler.ir.text.printer import show

_TRIPS_BETWEEN_POLLS = 1000
_DEEPEST = 100  # Calls. Python makes those below.


class Interpreter:
    """A slow callable with the meaning of a graph, to tell a capture bug from a codegen bug."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    def dump(self, stage: str) -> str:
        if stage != "graph":
            raise ValueError(f'backend="numpy" has only the "graph" stage, not {stage!r}')
        return show(self._graph)

    def __call__(self, *arguments: object) -> Any:
        return self._run(self._graph, arguments, [], 0)[1][0]

    def _run(
        self, function: Graph, arguments: tuple[object, ...], passed: list[Any], depth: int
    ) -> tuple[int, list[Any]]:
        """Give the outcome of one function, and its results."""
        values: dict[Value, Any] = {}
        results: list[Any] = []

        def lookup(value: Value) -> Any:
            return value.constant if value.op is ops.CONSTANT else values[value]

        block, state, trips = function.blocks[0], None, 0
        while True:
            for node in block.nodes[:-1]:
                state = node.exit or state
                if node.op is ops.POLL:
                    trips += 1
                try:
                    if node.op is calls.INVOKE:
                        callee = self._graph.functions[node.attrs["callee"]]
                        given = list(map(lookup, node.args))
                        values[node], results = self._run(callee, arguments, given, depth + 1)
                    elif node.op in (calls.ARGUMENT, calls.RESULT):
                        held = results if node.op is calls.RESULT else passed
                        values[node] = held[node.attrs["index"]]
                    elif node.op is not calls.CHECK_DEPTH:
                        values[node] = _run(node, arguments, lookup, trips)
                    elif depth > _DEEPEST:
                        raise Failed
                except (Failed, FloatingPointError, RuntimeWarning):
                    assert state is not None
                    return calls.LEFT, [state.materialisation.run(list(map(lookup, state.values)))]
            last = block.nodes[-1]
            operands = [lookup(arg) for arg in last.args]
            if last.op is ops.LEAVE:
                return calls.LEFT, [last.attrs["materialisation"].run(operands)]
            if last.op is calls.RETURN:
                return last.attrs["outcome"], operands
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
