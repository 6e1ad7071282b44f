"""Functions that make an array of something else, copying only if they must."""

from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.types import is_supported
from guardjit.compiler.lowering import scalars
from guardjit.compiler.lowering.core import axes, layout, maps, operands, options
from guardjit.compiler.lowering.core.options import is_array
from guardjit.compiler.lowering.core.table import Tree, handles, unhandled


def _convert(builder: Builder, tree: Tree, dtype: Tree, order: Tree, copy: bool) -> Value:
    if not is_array(tree):
        result = operands.assemble(builder, tree, None if dtype is None else options.dtype(dtype))
        if order not in ("K", "C") and not (order == "F" and result.array.ndim < 2):
            raise unhandled("a list in this memory order")
        return result
    assert isinstance(tree, Value)
    kind, wanted = tree.array, options.dtype(dtype, tree.dtype, is_supported)
    arrangement = layout.named_order(order, kind.ndim, kind)
    if not copy and wanted == kind.dtype:
        if wanted.char != kind.dtype.char:
            raise unhandled("another name for the same dtype")
        if order == "K" or layout.is_contiguous(builder, kind, arrangement):
            return tree
    return maps.copy(builder, tree, wanted, arrangement)


def _must_copy(builder: Builder, copy: Tree) -> bool:
    if copy is not None and not options.flag(builder, copy):
        raise unhandled("copy=False")
    return copy is not None


@handles("array")
def array(
    builder: Builder, object: Tree, dtype: Tree = None, *, copy: Tree = True, order: Tree = "K"
) -> Value:
    return _convert(builder, object, dtype, order, _must_copy(builder, copy))


@handles("asarray", "asanyarray")
def as_array(
    builder: Builder, a: Tree, dtype: Tree = None, order: Tree = None, *, copy: Tree = None
) -> Value:
    return _convert(builder, a, dtype, "K" if order is None else order, _must_copy(builder, copy))


def _contiguous(builder: Builder, tree: Tree, dtype: Tree, order: str) -> Value:
    result = _convert(builder, tree, dtype, order, copy=False)
    return result if result.array.ndim else axes.insert(builder, result, [0])


@handles("ascontiguousarray")
def as_contiguous_array(builder: Builder, a: Tree, dtype: Tree = None) -> Value:
    return _contiguous(builder, a, dtype, "C")


@handles("asfortranarray")
def as_fortran_array(builder: Builder, a: Tree, dtype: Tree = None) -> Value:
    return _contiguous(builder, a, dtype, "F")


@handles("copy")
def copy(builder: Builder, a: Tree, order: Tree = "K") -> Value:
    return _convert(builder, a, None, order, copy=True)


@handles("ndarray.copy")
def copy_method(builder: Builder, array: Value, /, order: Tree = "C") -> Value:
    return _convert(builder, array, None, order, copy=True)


@handles("ndarray.astype")
def as_type(
    builder: Builder, array: Value, /, dtype: Tree, order: Tree = "K", *, copy: Tree = True
) -> Value:
    return _convert(
        builder, array, float if dtype is None else dtype, order, options.flag(builder, copy)
    )


@handles("astype")
def as_type_function(builder: Builder, x: Tree, dtype: Tree, /, *, copy: Tree = True) -> Value:
    if not is_array(x):
        raise unhandled("an array is needed")
    return as_type(builder, x, dtype, copy=copy)


@handles("generic.astype")
def scalar_as_type(builder: Builder, number: Tree, /, dtype: Tree) -> Tree:
    wanted = options.dtype(dtype, float)
    if maps.dtype_of(number).kind == "c" and wanted.kind != "c":
        raise unhandled("a cast that drops the imaginary part")
    return scalars.cast(builder, number, wanted)
