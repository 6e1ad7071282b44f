"""Which arrays may share memory."""

from collections import defaultdict

from guardjit.compiler.ir import calls, ops
from guardjit.compiler.ir.graph import Graph, Value

_OUTSIDE = "memory that the caller can see"
_CALLED = "memory that a call has seen"


class Aliasing:
    """Follows each array back to the allocations that it may come from.

    Arrays made after this analysis count as new allocations.
    """

    def __init__(self, graph: Graph) -> None:
        defined = [
            value
            for block in graph.blocks
            for node in block.parameters + block.nodes
            for value in node.attrs.get("body", [node])
        ]
        self._position = {value: position for position, value in enumerate(defined)}
        self._sources: dict[Value, set[object]] = {}
        edges: dict[Value, set[Value]] = defaultdict(set)
        for node in graph.nodes():
            if node.op is ops.JUMP:
                for parameter, arg in zip(
                    node.attrs["targets"][0].parameters, node.args, strict=True
                ):
                    if arg.is_array:
                        edges[parameter].add(ops.root(arg))
        self._close(edges)
        called: set[object] = set()
        for node in graph.nodes():
            if (node.op.boxes_operands and not node.op.terminator) or node.op is calls.INVOKE:
                called.update(*[self._of(ops.root(arg)) for arg in node.args if arg.is_array])
        self._called = called - {_OUTSIDE} | {_CALLED}

    def _close(self, edges: dict[Value, set[Value]]) -> None:
        self._sources.update({parameter: set() for parameter in edges})
        changed = True
        while changed:
            changed = False
            for parameter, roots in edges.items():
                merged = self._sources[parameter].union(*map(self._of, roots))
                changed |= merged != self._sources[parameter]
                self._sources[parameter] = merged

    def _of(self, root: Value) -> set[object]:
        if root.op is ops.UNBOX:
            return {_OUTSIDE} if root.args[0].op is ops.INPUT else {_OUTSIDE, _CALLED}
        if root.op in (calls.ARGUMENT, calls.RESULT):
            return {_OUTSIDE, _CALLED}
        return self._sources.get(root, {root})

    def is_visible(self, array: Value) -> bool:
        """Whether a write to the array could be seen by the caller."""
        return _OUTSIDE in self._of(ops.root(array))

    def is_private(self, array: Value) -> bool:
        """Whether no other code has been able to get hold of the array."""
        return self._of(ops.root(array)).isdisjoint({_OUTSIDE, *self._called})

    def may_write(self, node: Value, array: Value) -> bool:
        """Whether the elements of `array` may change at the node."""
        op = node.op
        if op.runs_code or not op.writes_arrays:
            return op.runs_code
        return not op.has_target or self.may_alias(node.args[0], array)

    def may_alias(self, first: Value, second: Value) -> bool:
        first, second = ops.root(first), ops.root(second)
        if first is second:
            return True
        if self._is_newer(first, second) or self._is_newer(second, first):
            return False
        left, right = self._of(first), self._of(second)
        through_call = (_CALLED in left and right & self._called) or (
            _CALLED in right and left & self._called
        )
        return bool(left & right or through_call)

    def _is_newer(self, array: Value, other: Value) -> bool:
        """Whether `array` was allocated after `other` came to be. Both are in scope together."""
        if not array.op.is_new:
            return False
        return self._position.get(array, -1) > self._position.get(other, len(self._position))
