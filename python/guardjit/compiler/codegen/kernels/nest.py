"""Decides the loops of a kernel: their order, and which axes run together as one."""

from collections.abc import Sequence
from itertools import pairwise

from guardjit.compiler.analysis import kernel_groups
from guardjit.compiler.ir import ops
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.types import Size


class Nest:
    """`loops` holds the axes of each loop, outermost first. There is always at least one loop."""

    def __init__(self, body: Sequence[Value]) -> None:
        self.body = body
        self.reductions = [node for node in body if node.op is ops.REDUCE]
        self.folding = kernel_groups.folding_of(self.reductions[0]) if self.reductions else None
        self.rolls = [node for node in body if node.op is ops.ROLL]
        writes = [node for node in body if node.op is ops.WRITE]
        self.results = {n.args[1]: n.args[0] for n in writes if n.args[1] in self.reductions}
        self.writes = [node for node in writes if node.args[1] not in self.results]
        self.direction = next((n.attrs["direction"] for n in body if "direction" in n.attrs), 0)
        self.has_hazards = any("hazards" in node.attrs for node in self.writes)
        # The arrays whose elements go with the index of the loops.
        self.streams = [array for array, in_step in kernel_groups.reads(body) if in_step]
        self.streams += [node.args[0] for node in self.writes]
        spaces = [kernel_groups.space_of(node) for node in self.reductions or self.writes or body]
        sizes = zip(
            *[space.shape for space in spaces + [s.array for s in self.streams]], strict=True
        )
        self.shape = [min(same, key=lambda size: isinstance(size, Value)) for same in sizes]
        order = self.folding.order if self.folding else spaces[0].order
        self.is_sweep = kernel_groups.is_sweep(self.writes)
        if self.is_sweep:
            self.loops = [(0,), *self._loops([axis for axis in order if axis != 0])]
        else:
            self.loops = self._loops(order)
        self.cut = int(self.is_sweep)  # The loop that threads may share.

    def stops_early(self) -> bool:
        """Whether the kernel is only an `any` or an `all`, so that one element can settle it."""
        hows = [node.attrs["how"] for node in self.reductions]
        if hows not in (["logical_or"], ["logical_and"]) or not self.is_folded(self.loops[-1]):
            return False
        return not self.writes and not any(node.op.raises_flags(node) for node in self.body)

    def is_folded(self, loop: tuple[int, ...]) -> bool:
        return bool(self.folding and loop and loop[0] in self.folding.axes)

    def result_strides(self, result: Value) -> list[Size]:
        """The strides of a reduction's result along the axes of its operand."""
        assert self.folding
        kept = iter(result.array.strides)
        return [0 if axis in self.folding.axes else next(kept) for axis in range(len(self.shape))]

    def _loops(self, order: Sequence[int]) -> list[tuple[int, ...]]:
        by_index = any(node.attrs["how"].startswith("arg") for node in self.reductions)
        axes = [a for a in order if self.shape[a] != 1 or (by_index and a == order[-1])]
        loops = [tuple(axes[:1])]
        for outer, inner in pairwise(axes):
            if self._run_together(outer, inner):
                loops[-1] += (inner,)
            else:
                loops.append((inner,))
        return loops

    def _run_together(self, outer: int, inner: int) -> bool:
        if self.folding:
            roles = [(a in self.folding.axes, a in self.folding.run) for a in (outer, inner)]
            if roles[0] != roles[1] or roles[0][1]:
                return roles[0] == roles[1]
        if not kernel_groups.indexed_axes(self.body).isdisjoint((outer, inner)):
            return False
        if any(roll.args[1 + a].constant != 0 for roll in self.rolls for a in (outer, inner)):
            return False
        kinds = [array.array for array in self.streams + [roll.args[0] for roll in self.rolls]]
        return all(kernel_groups.runs_together(kind, outer, inner) for kind in kinds) and all(
            self._results_run_together(result, outer, inner) for result in self.results.values()
        )

    def _results_run_together(self, result: Value, outer: int, inner: int) -> bool:
        assert self.folding
        kept = [axis for axis in range(len(self.shape)) if axis not in self.folding.axes]
        return outer not in kept or kernel_groups.runs_together(
            result.array, kept.index(outer), kept.index(inner)
        )
