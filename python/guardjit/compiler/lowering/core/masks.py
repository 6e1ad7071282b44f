"""Selection by boolean masks, which gives sizes that depend on data."""

from guardjit.compiler.ir import ops, routines
from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.integers import LARGEST_SIZE
from guardjit.compiler.ir.types import BOOL, INT
from guardjit.compiler.lowering.core import maps, operands
from guardjit.compiler.lowering.core.assumptions import require
from guardjit.compiler.lowering.core.table import Tree, handles, unhandled

_LOOK_BACK = 200  # How many nodes are searched for an earlier count of a mask.


def count(builder: Builder, mask: Value) -> Value:
    """How many elements of a C-dense mask are true. `a[m]` and `b[m]` get the same size."""
    for node in reversed(builder.block.nodes[-_LOOK_BACK:]):
        if node.op is routines.COUNT and node.args[0] is mask:
            return node
        if node.op is ops.WRITE and _is_selection(node.args[0], mask):
            continue  # As in `a[m] += 1`. It was made after the mask, so it cannot overlap it.
        if node.op.writes:
            break
    found = builder.emit(routines.COUNT, [mask], INT)
    builder.ints.assume(found, 0, LARGEST_SIZE)
    return found


def _is_selection(array: Value, mask: Value) -> bool:
    return array.op is routines.COMPRESS and array.args[1] is mask


def marks(builder: Builder, array: Value) -> Value:
    """Which elements are not zero, as a C-dense mask."""
    return maps.contiguous(builder, array, BOOL.dtype)


def positions(builder: Builder, array: Value) -> Value:
    """The flat indices of the elements that are not zero."""
    mask = marks(builder, array)
    kind = builder.arrays.dense(INT.dtype, [count(builder, mask)])
    return builder.emit(routines.FLATNONZERO, [mask], kind)


def compress(builder: Builder, base: Value, mask: Value) -> Value:
    """`base[mask]`, for a mask that matches the first axes."""
    base, mask = maps.contiguous(builder, base), marks(builder, mask)
    shape = [count(builder, mask), *base.array.shape[mask.array.ndim :]]
    return builder.emit(routines.COMPRESS, [base, mask], builder.arrays.dense(base.dtype, shape))


@handles("flatnonzero")
def flat_nonzero(builder: Builder, a: Tree) -> Value:
    array = operands.array(builder, a)
    if not array.array.ndim:
        raise unhandled("an array without axes")
    return positions(builder, array)


@handles("nonzero", "ndarray.nonzero")
def nonzero(builder: Builder, a: Tree) -> tuple[Value]:
    array = operands.array(builder, a)
    if array.array.ndim != 1:
        raise unhandled("nonzero on anything but a vector")
    return (positions(builder, array),)


@handles("extract")
def extract(builder: Builder, condition: Tree, arr: Tree) -> Value:
    mask, base = [maps.flattened(builder, operands.array(builder, x)) for x in (condition, arr)]
    require(builder, builder.ints.equal(*mask.array.shape, *base.array.shape), raises=False)
    return compress(builder, base, mask)
