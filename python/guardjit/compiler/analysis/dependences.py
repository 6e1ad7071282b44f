"""Which reads of a kernel may depend on its write, and a direction that is safe for them."""

from typing import NamedTuple

from guardjit.compiler.analysis import kernel_groups
from guardjit.compiler.analysis.aliasing import Aliasing
from guardjit.compiler.ir import ops
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.op import Elementwise


class Dependences(NamedTuple):
    direction: int  # Elements must go in turn, upwards (1) or downwards (-1), or need not (0).
    hazards: tuple[int, ...]  # The places, among the reads, of those that it does not make safe.


def find_dependences(write: Value, body: list[Value], aliasing: Aliasing) -> Dependences:
    target, reads = write.args[0], list(kernel_groups.reads(body))
    leads = {
        index: _lead(array, target) if in_step else None
        for index, (array, in_step) in enumerate(reads)
        if not (array is target and in_step) and aliasing.may_alias(target, array)
    }
    directions = {lead for lead in leads.values() if lead}
    in_one_stage = all(
        node is write or (isinstance(node.op, Elementwise) and node.op.lower(node)) for node in body
    )
    direction = directions.pop() if len(directions) == 1 and in_one_stage else 0
    hazards = [index for index, lead in leads.items() if lead not in (0, direction)]
    return Dependences(direction, tuple(hazards))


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
