"""Assignments in which NumPy reads what it has just written, as it makes no temporary.

A compiled write always reads first, so these are left to NumPy if their operands meet.
"""

from guardjit.compiler import reasons
from guardjit.compiler.ir import ops
from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.types import BOOL


def rule_out(builder: Builder, source: Value, target: Value) -> bool:
    """Check that two arrays are apart. False, with no check, if they are views of one array."""
    roots = ops.root(source), ops.root(target)
    if roots[0] is roots[1]:
        return False
    is_new = [root.op.is_new for root in roots]
    is_given = [root.op is ops.UNBOX and root.args[0].op is ops.INPUT for root in roots]
    if not (all(is_new) or (any(is_new) and any(is_given))):
        builder.check(builder.emit(ops.DISJOINT, (target, source), BOOL), reasons.INTERLEAVED)
    return True


def masks_safely(builder: Builder, mask: Value, target: Value) -> bool:
    """Check that writing to an element cannot change another element of the mask."""
    if mask is target:
        return True
    made, written = ops.root(mask), ops.root(target)
    if made is not written and made.op.is_new:
        latest = next((n for n in reversed(builder.block.nodes) if n is made or n is written), None)
        if latest is made:  # It is newer than the target, and a check would keep it from fusing.
            return True
    return rule_out(builder, mask, target)


def copies_safely(builder: Builder, source: Value, target: Value) -> bool:
    """NumPy's copy between arrays of one shape does, unless they are vectors with unlike steps."""
    if target.array.ndim != 1 or target.array.shape[0] == 1:
        return True
    ints, (ours,), (theirs,) = builder.ints, target.array.strides, source.array.strides
    if theirs == 0 or ints.alike(ours, theirs) or ints.bounds(ints.multiply(ours, theirs))[1] < 0:
        return True
    return _cross_in_step(builder, source, target) or rule_out(builder, source, target)


def _cross_in_step(builder: Builder, source: Value, target: Value) -> bool:
    """Whether a row and a column could share only an element that has one index in both."""
    if source.op is not ops.VIEW or target.op is not ops.VIEW:
        return False
    walks = (*source.attrs["axes"][0], *target.attrs["axes"][0])
    if source.args[0] is not target.args[0] or [step for _, step in walks] != [1, 1]:
        return False
    ints, across, down = builder.ints, walks[0][0] + 1, walks[1][0] + 1
    in_source = ints.subtract(target.args[across], source.args[across])
    in_target = ints.subtract(source.args[down], target.args[down])
    return across != down and ints.alike(in_source, in_target)
