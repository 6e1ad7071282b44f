"""Finds the reads of a kernel that its write might spoil, and a direction that is safe for them."""

from guardjit.compiler.analysis import kernel_groups
from guardjit.compiler.analysis.aliasing import Aliasing
from guardjit.compiler.ir import ops
from guardjit.compiler.ir.graph import Graph, Value
from guardjit.compiler.ir.op import Elementwise


def mark_hazards(graph: Graph) -> None:
    """Set on a write `direction`, if its elements must go in turn, and `hazards`.

    Those are the places, among the kernel's reads, of the ones that the executor must look at.
    """
    kernels = [node for node in graph.nodes() if kernel_groups.targets(node.attrs.get("body", ()))]
    aliasing = Aliasing(graph) if kernels else None
    for kernel in kernels:
        assert aliasing
        body = kernel.attrs["body"]
        if not kernel.attrs.pop("apart", False):
            _mark(next(node for node in body if node.op is ops.WRITE), body, aliasing)


def _mark(write: Value, body: list[Value], aliasing: Aliasing) -> None:
    target, reads = write.args[0], list(kernel_groups.reads(body))
    leads = {
        index: _lead(array, target) if in_step else None
        for index, (array, in_step) in enumerate(reads)
        if not (array is target and in_step) and aliasing.may_alias(target, array)
    }
    directions = set(leads.values()) - {0, None}
    in_one_stage = all(
        node is write or (isinstance(node.op, Elementwise) and node.op.lower(node)) for node in body
    )
    settled = {0}
    if len(directions) == 1 and in_one_stage:
        (write.attrs["direction"],) = directions
        settled.add(write.attrs["direction"])
    if hazards := tuple(index for index, lead in leads.items() if lead not in settled):
        write.attrs["hazards"] = hazards


def _lead(read: Value, target: Value) -> int | None:
    """1 if the read is ahead of the write, -1 if behind, and 0 if they never meet out of step."""
    if read.op is not ops.VIEW or target.op is not ops.VIEW or read.args[0] is not target.args[0]:
        return None
    walks = target.attrs["axes"]
    if read.attrs["axes"] != walks or any(len(walk) != 1 for walk in walks):
        return None
    shifts = {}
    for axis, (theirs, ours) in enumerate(zip(read.args[1:], target.args[1:], strict=True)):
        if theirs is not ours and None in (theirs.constant, ours.constant):
            return None
        shifts[axis] = 0 if theirs is ours else theirs.constant - ours.constant
    moves = [shifts.pop(axis) * step for ((axis, step),) in [walks[a] for a in target.array.order]]
    if any(shifts.values()):  # They differ along an axis that neither moves on.
        return 0
    return next((1 if move > 0 else -1 for move in moves if move), 0)
