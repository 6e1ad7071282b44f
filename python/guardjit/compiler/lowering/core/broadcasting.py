"""Broadcasting, where sizes may be known only at run time."""

from collections.abc import Sequence

from guardjit.compiler import reasons
from guardjit.compiler.ir import ops
from guardjit.compiler.ir.building.arrays import Walk
from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.types import Size
from guardjit.compiler.lowering.core.assumptions import hint, require
from guardjit.compiler.lowering.core.options import is_array
from guardjit.compiler.lowering.core.table import Tree
from guardjit.compiler.reasons import Decline


def steadiest(sizes: Sequence[Size]) -> Size:
    """Of sizes that are equal, the one least likely to be worked out afresh in a loop."""
    return min(
        sizes, key=lambda size: 0 if isinstance(size, int) else 1 + (size.op is not ops.SIZE)
    )


def _is_thin(builder: Builder, size: Size) -> bool:
    """Whether it is one or zero, as the length of `[k : k + 1]` is."""
    return isinstance(size, Value) and builder.ints.bounds(size)[1] <= 1


def common_shape(builder: Builder, shapes: Sequence[Sequence[Size]]) -> list[Size]:
    """The shape that these probably broadcast to. It is `stretch` that checks."""
    result: list[Size] = []
    for axis in range(-max(map(len, shapes), default=0), 0):
        found = [shape[axis] for shape in shapes if len(shape) >= -axis]
        sizes = list(dict.fromkeys(size for size in found if size != 1))
        if len(sizes) > 1:
            sizes = [size for size in sizes if not _is_thin(builder, size)] or sizes
            sizes = [size for size in sizes if hint(builder, size) != 1] or sizes
        result.append(steadiest(sizes or [1]))
    return result


def _is_stretched(builder: Builder, size: Size, target: Size) -> bool:
    ints = builder.ints
    if size == target or size == 1:
        return size != target
    if _is_thin(builder, size) and not _is_thin(builder, target):
        require(builder, ints.either(ints.equal(size, 1), ints.equal(size, target)))
        return True
    if hint(builder, size) == 1:
        if hint(builder, target) == 1 and builder.decide(ints.equal(size, target)):
            return False
        if builder.decide(ints.equal(size, 1)):
            return True
    require(builder, ints.equal(size, target))
    return False


def stretch(builder: Builder, array: Value, shape: Sequence[Size], readonly: bool = False) -> Value:
    """`array` broadcast to `shape`. A read-only result is always a new view."""
    kind = array.array
    added = len(shape) - kind.ndim
    if added < 0:
        raise Decline(reasons.WILL_RAISE, "the shapes do not broadcast")
    walks: list[Walk] = [()] * added
    for axis, size in enumerate(kind.shape):
        walks.append(() if _is_stretched(builder, size, shape[added + axis]) else ((axis, 1),))
    if all(walks) and not readonly:
        return array
    pairs = zip(shape, walks, strict=True)
    whole = all(builder.ints.bounds(size)[0] > 0 for size, walk in pairs if not walk)
    return builder.arrays.view(array, [0] * kind.ndim, walks, shape, whole=whole, readonly=readonly)


def stretch_all(builder: Builder, operands: Sequence[Tree], shape: Sequence[Size]) -> list[Tree]:
    """Broadcast the arrays among `operands`. Numbers stay as they are."""
    return [stretch(builder, item, shape) if is_array(item) else item for item in operands]
