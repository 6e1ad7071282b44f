"""A set of array operations that may run in one nest of loops, and what it touches."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from guardjit.compiler import elementwise
from guardjit.compiler.ir import integers, ops
from guardjit.compiler.ir.effects import Fusion, Result
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.types import Array, Size

MOST_MEMBERS = 150
_MOST_ARRAYS = 24

_SHORT = 256  # Elements.


def is_fusible(node: Value) -> bool:
    fusion = node.op.fusion
    return fusion is not None and (fusion.over_operand or node.is_array)


def _fusion(node: Value) -> Fusion:
    assert node.op.fusion, f"{node.op} cannot be fused"
    return node.op.fusion


def space_of(node: Value) -> Array:
    """The array whose elements the node goes through."""
    return (node.args[0] if _fusion(node).over_operand else node).array


def memory_operands(node: Value) -> list[Value]:
    """The leading operands, which must be in memory: a target, or what is read at any index."""
    return node.args[: _fusion(node).in_memory]


def lane_operands(node: Value) -> list[Value]:
    """The arrays that the node reads at the index that it is working on."""
    return [arg for arg in node.args[_fusion(node).in_memory :] if arg.is_array]


def reads(body: Sequence[Value]) -> Iterator[tuple[Value, bool]]:
    """The arrays that a kernel reads from memory, each with whether only at the current index."""
    members = set(body)
    for node in body:
        if not node.op.has_target:
            for operand in memory_operands(node):
                yield operand, False
        yield from ((operand, True) for operand in lane_operands(node) if operand not in members)


def targets(body: Sequence[Value]) -> list[Value]:
    return [node.args[0] for node in body if node.op.has_target]


def is_sweep(body: Sequence[Value]) -> bool:
    """Whether each index along the first axis must see what those before it have written."""
    return any("sweep" in node.attrs for node in body)


def indexed_axes(body: Sequence[Value]) -> set[int]:
    """The axes along which some member needs to know its index."""
    return {node.attrs["axis"] for node in body if _fusion(node).uses_index}


def static_size(shape: Sequence[Size]) -> int | None:
    """On a path that the guards rule out, folding may have made a size negative."""
    total = 1
    for size in shape:
        if not isinstance(size, int) or size < 0:
            return None
        total *= size
    return total


def runs_together(kind: Array, outer: int, inner: int) -> bool:
    """Whether a step along `outer` is known to go just past the end of `inner`."""
    step, size, whole = kind.strides[inner], kind.shape[inner], kind.strides[outer]
    if kind.dense and (outer, inner) in pairwise(a for a in kind.order if kind.shape[a] != 1):
        return True
    if isinstance(whole, int):
        if isinstance(step, int) and isinstance(size, int):
            return step * size == whole
        return step == whole == 0
    factors = [integers.known(arg) for arg in whole.args]
    return whole.op is integers.MULTIPLY and factors in ([step, size], [size, step])


class Folding(NamedTuple):
    """What a reduction demands of the loops around it."""

    axes: tuple[int, ...]
    order: tuple[int, ...]
    run: tuple[int, ...]  # The axes that are added pairwise as one.
    one_by_one: bool  # Elements must be folded in turn.


def folding_of(node: Value) -> Folding:
    how, axes, order = node.attrs["how"], node.attrs["axes"], node.args[0].array.order
    if how in ("argmax", "argmin"):
        order = (*[axis for axis in order if axis not in axes], *axes)
    if not node.op.raises_flags(node):
        return Folding(axes, order, (), False)
    run = order[len(order) - node.attrs["pairwise"] :] if how == "add" else ()
    run = tuple(axis for axis in run if node.args[0].array.shape[axis] != 1)
    return Folding(axes, order, run, not run)


def depends_on_signed_zeros(node: Value) -> bool:
    """Whether a maximum or minimum may have to ask NumPy for the sign of a zero."""
    if node.op is not ops.REDUCE or node.attrs["how"] not in ("maximum", "minimum"):
        return False
    operand = node.args[0]
    moving = [axis for axis in operand.array.order if operand.array.shape[axis] != 1]
    along_rows = bool(moving) and moving[-1] in node.attrs["axes"]
    return operand.dtype.kind == "f" and along_rows and not elementwise.never_negative_zero(operand)


def needs_memory(node: Value) -> bool:
    """Whether the node cannot take its operand from registers, as NumPy may have to read it."""
    return "signed_zeros" in node.attrs


def can_run_as_one(body: Sequence[Value]) -> bool:
    """Whether one nest of loops suits all of `body`, whose members have equal shapes."""
    arrays = {array for array, _ in reads(body)}
    if len(body) > MOST_MEMBERS or len(arrays) > _MOST_ARRAYS:
        return False
    foldings = {folding_of(node) for node in body if node.op is ops.REDUCE}
    if not foldings:
        return True
    if len(foldings) > 1 or any(node.op is ops.ROLL for node in body):
        return False
    if any(needs_memory(node) for node in body) and targets(body):
        return False
    run = foldings.pop().run
    if len(run) > 1 and indexed_axes(body):
        return False
    spaces = [array.array for array, in_step in reads(body) if in_step]
    spaces += [space_of(node) for node in body]
    return all(runs_together(space, *axes) for space in spaces for axes in pairwise(run))


def may_be_long(node: Value) -> bool:
    """Whether the node makes or goes through so many elements that it may drop the GIL."""
    if "body" in node.attrs:
        return any(map(may_be_long, node.attrs["body"]))
    if node.op.fusion:
        arrays = [space_of(node)] if is_fusible(node) else []
    elif node.op is ops.EMPTY or node.op.result is Result.BUFFERED:
        arrays = [value.array for value in (node, *node.args) if value.is_array]
    else:
        return False
    sizes = [static_size(array.shape) for array in arrays]
    return any(size is None or size > _SHORT for size in sizes)
