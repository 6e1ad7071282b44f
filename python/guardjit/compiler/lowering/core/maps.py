"""Applies one elementwise operation to arrays and numbers: casts, copies, fills and choices."""

from collections.abc import Sequence
from typing import NamedTuple

from guardjit.compiler import elementwise
from guardjit.compiler.elementwise import probes, storage
from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.op import Elementwise
from guardjit.compiler.ir.types import INT, Array, DType, Number, Size, is_native
from guardjit.compiler.lowering import scalars
from guardjit.compiler.lowering.core import broadcasting, layout
from guardjit.compiler.lowering.core.options import is_array, kind_of_number, require_room
from guardjit.compiler.lowering.core.table import Tree, unhandled
from guardjit.compiler.lowering.scalars.conversions import is_doubtful_cast
from guardjit.compiler.lowering.scalars.storage import require_cast


class Domain(NamedTuple):
    """The shape and order that the operands of one operation share. No axes means numbers."""

    shape: Sequence[Size]
    order: Sequence[int]


def domain_of(array: Value) -> Domain:
    return Domain(array.array.shape, layout.kept_order(array.array))


def dtype_of(operand: Tree) -> DType:
    """The dtype of an array, or that of the array which a number would become."""
    kind = operand.type if is_array(operand) else kind_of_number(operand)
    if kind is None:
        raise unhandled(f"an operand of type {type(operand).__name__}")
    return kind.dtype


def is_weak(operand: Tree) -> bool:
    """Whether it is a Python int, float or complex, which takes on the others' precision."""
    kind = kind_of_number(operand)
    return kind is not None and kind.python and kind.dtype.kind != "b"


def align(builder: Builder, operands: Sequence[Tree]) -> tuple[list[Tree], Domain]:
    """Broadcast operands against each other, and find the layout of a ufunc's result."""
    shapes = [item.array.shape for item in operands if is_array(item)]
    if not shapes:
        return list(operands), Domain((), ())
    shape = broadcasting.common_shape(builder, shapes)
    aligned = broadcasting.stretch_all(builder, operands, shape)
    kinds = [item.array._replace(shape=tuple(shape)) for item in aligned if is_array(item)]
    return aligned, Domain(shape, layout.elementwise_order(builder, kinds))


def compute(
    builder: Builder, op: Elementwise, operands: Sequence[Tree], dtype: DType, domain: Domain
) -> Value:
    """A new array over `domain`, or a number if that has no axes."""
    if not domain.shape:
        return builder.scalar(op, operands, Number(dtype))
    arrays = [item.array for item in operands if is_array(item)]
    if len(arrays) > 1 and builder.state and all(map(layout.repeated_axes, arrays)):
        require_room(builder, domain.shape, dtype.itemsize)  # It may dwarf all its operands.
    return builder.arrays.map(op, operands, builder.arrays.dense(dtype, *domain))


def convert(builder: Builder, operand: Tree, dtype: DType, domain: Domain | None = None) -> Tree:
    """An operand as a loop of `dtype` takes it. An array of that dtype is not copied."""
    if not is_array(operand):
        return scalars.convert(builder, operand, dtype)
    if operand.dtype.char == dtype.char and operand.dtype == dtype:
        return operand
    return copy(builder, operand, dtype, domain and domain.order)


def copy(
    builder: Builder, array: Value, dtype: DType | None = None, order: Sequence[int] | None = None
) -> Value:
    """A new array with the same or cast elements, by default in "K" order."""
    dtype = array.dtype if dtype is None else dtype
    if array.dtype.kind == "c" and dtype.kind not in "cb":
        raise unhandled("a cast that drops the imaginary part")
    if not (is_native(array.dtype) and is_native(dtype)):
        if not array.array.ndim:
            raise unhandled(f"a cast of one element from {array.dtype} to {dtype}")
        require_cast(builder, array, dtype)
    if probes.negative_cast_varies(array.dtype, dtype):
        raise unhandled("a cast that NumPy varies with the length of the array")
    if is_doubtful_cast(builder, array.dtype, dtype):
        raise unhandled(f"a cast from {array.dtype} to {dtype}")
    order = layout.kept_order(array.array) if order is None else order
    kind = builder.arrays.dense(dtype, array.array.shape, order)
    if not kind.ndim:
        return filled(builder, scalars.cast(builder, builder.arrays.load(array, ()), dtype), kind)
    return builder.arrays.map(elementwise.CAST, [array], kind)


def contiguous(builder: Builder, array: Value, dtype: DType | None = None) -> Value:
    """The array itself if it is dense in C order and of that dtype, or else such a copy."""
    if layout.is_c_dense(array.array) and (dtype is None or dtype == array.dtype):
        return array
    return copy(builder, array, dtype, range(array.array.ndim))


def flattened(builder: Builder, array: Value) -> Value:
    """The elements in C order as a contiguous vector, which may or may not be a copy."""
    array = contiguous(builder, array)
    if array.array.ndim == 1:
        return array
    return builder.arrays.reshape(array, [builder.ints.product(array.array.shape)])


def filled(builder: Builder, number: Tree, kind: Array) -> Value:
    """A new array that holds one number, which has its dtype already, throughout."""
    if kind.ndim:
        return builder.arrays.map(elementwise.CAST, [number], kind)
    array = builder.arrays.empty(kind)
    builder.arrays.store(array, (), number, fresh=True)
    return array


def choose(builder: Builder, mask: Tree, chosen: Tree, other: Tree, domain: Domain) -> Value:
    """`where`, for aligned operands of which the last two have one dtype."""
    return compute(builder, elementwise.WHERE, [mask, chosen, other], dtype_of(other), domain)


def positions(builder: Builder, domain: Domain, axis: int) -> Value:
    """Each element's own index along `axis`."""
    return builder.arrays.iota(builder.arrays.dense(INT.dtype, *domain), axis)


def overwrite(
    builder: Builder, target: Value, source: Tree, fresh: bool = False, where: Tree = True
) -> None:
    """Write a number, or an array of the target's shape, casting an array as NumPy does.

    A mask needs a target with axes, and a source of its dtype.
    """
    if layout.repeated_axes(target.array) and not target.array.readonly:
        raise unhandled("a target whose elements overlap")
    if storage.computed_dtype(target.dtype) is None:
        raise unhandled(f"a target of dtype {target.dtype}")
    source = (
        convert(builder, source, target.dtype, domain_of(target)) if is_array(source) else source
    )
    if where is not True:
        chosen = choose(builder, where, source, target, domain_of(target))
        builder.arrays.write(target, chosen, where, fresh=fresh)
    elif target.array.ndim:
        builder.arrays.write(target, source, fresh=fresh)
    else:
        number = builder.arrays.load(source, ()) if is_array(source) else source
        builder.arrays.store(target, (), number, fresh=fresh)
