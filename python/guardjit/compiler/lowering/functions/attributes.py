"""Attributes of arrays, numbers and dtypes, and the functions that only ask about types."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from guardjit.compiler import reasons
from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.types import Size, is_ordinary, is_supported
from guardjit.compiler.lowering import scalars
from guardjit.compiler.lowering.core import calls, maps, operands, options, ufuncs, views
from guardjit.compiler.lowering.core.options import is_array
from guardjit.compiler.lowering.core.quiet import quietly
from guardjit.compiler.lowering.core.table import Tree, handles, unhandled
from guardjit.compiler.reasons import Decline

_DTYPE_FIELDS = frozenset(
    "alignment base byteorder char fields hasobject isnative itemsize kind name names ndim num "
    "shape str subdtype type".split()
)
_LIMIT_FIELDS = frozenset(
    "bits dtype eps epsneg iexp kind machep max maxexp min minexp negep nexp nmant precision "
    "resolution smallest_normal smallest_subnormal tiny".split()
)


def _shape(tree: Tree) -> tuple[Size, ...]:
    return tuple(tree.array.shape) if is_array(tree) else ()


def _size(builder: Builder, tree: Tree) -> Size:
    return builder.ints.product(_shape(tree))


def _part(which: str, builder: Builder, tree: Tree) -> Tree:
    if not is_array(tree):
        return scalars.attribute(builder, tree, which)
    if tree.dtype.kind == "c":
        return builder.arrays.part(tree, which)
    return tree if which == "real" else calls.pure(builder, np.imag, [tree])


# What arrays and NumPy's scalars have in common.
ATTRIBUTES: dict[str, Callable[[Builder, Tree], Tree]] = {
    "shape": lambda builder, tree: _shape(tree),
    "ndim": lambda builder, tree: len(_shape(tree)),
    "size": _size,
    "dtype": lambda builder, tree: maps.dtype_of(tree),
    "itemsize": lambda builder, tree: maps.dtype_of(tree).itemsize,
    "nbytes": lambda builder, tree: builder.ints.multiply(
        _size(builder, tree), maps.dtype_of(tree).itemsize
    ),
    "T": lambda builder, tree: views.transpose(builder, tree) if is_array(tree) else tree,
    "mT": views.matrix_transpose,
    "real": partial(_part, "real"),
    "imag": partial(_part, "imag"),
}


def is_descriptor(constant: object) -> bool:
    """Whether it is a dtype or the limits of one: a constant that `attribute` can read."""
    if issubclass(type(constant), np.dtype):
        assert isinstance(constant, np.dtype)
        return is_supported(constant)
    return type(constant) in (np.finfo, np.iinfo)


def _depends_on_storage(tree: Tree, name: str) -> bool:
    if type(tree) is not Value or is_ordinary(tree.type):
        return False
    if not tree.is_array:  # A string has its own width.
        return tree.dtype.kind in "SU" or name in (
            "real",
            "imag",
            "mT",
        )
    return name in ("real", "imag") or (name in ("T", "mT") and tree.array.box is not np.ndarray)


def attribute(builder: Builder, tree: Tree, name: str) -> Tree:
    """An attribute, other than a method, of an array, a number or a descriptor."""
    kind = options.kind_of_number(tree)
    if is_array(tree) or (kind is not None and not kind.python):
        if name in ATTRIBUTES and _depends_on_storage(tree, name):
            return calls.pure(builder, getattr, [tree, name])
        if name in ATTRIBUTES:
            return ATTRIBUTES[name](builder, tree)
    if scalars.is_number(tree):
        return scalars.attribute(builder, tree, name)
    fields = _DTYPE_FIELDS if isinstance(tree, np.dtype) else _LIMIT_FIELDS
    if is_descriptor(tree) and name in fields and hasattr(tree, name):
        if name == "fields" and tree.fields is not None:
            raise unhandled("the mapping of a dtype's fields")
        return getattr(tree, name)
    raise unhandled(f"the attribute {name}")


def _as_function(name: str, builder: Builder, tree: Tree, /) -> Tree:
    found = tree if scalars.is_number(tree) else operands.array(builder, tree)
    return ATTRIBUTES[name](builder, found)


for _name in ("shape", "ndim", "real", "imag"):
    handles(_name)(partial(_as_function, _name))


@handles("size")
def size(builder: Builder, a: Tree, axis: Tree = None) -> Size:
    shape = _as_function("shape", builder, a)
    if axis is None:
        return builder.ints.product(shape)
    found: Size = shape[options.axis(builder, axis, len(shape))]
    return found


@handles("ndarray.conj", "ndarray.conjugate")
def conjugate(builder: Builder, array: Value, /) -> Tree:
    return ufuncs.apply(builder, np.conjugate, array) if array.dtype.kind == "c" else array


def _placeholder(function: Any, tree: Tree) -> Any:
    """An object of the type, dtype and rank of a value."""
    if is_array(tree):
        return np.zeros((1,) * tree.array.ndim, tree.dtype)
    kind = options.kind_of_number(tree)
    if isinstance(tree, Value) and kind is not None:
        return kind.box(0)
    if options.is_sequence(tree):
        if function in (np.isscalar, np.iterable):
            return ()
        raise unhandled("a sequence where a dtype is expected")
    calls.require_plain([tree], {})
    return tree


def _ask(function: Any, builder: Builder, /, *args: Tree, **kwargs: Tree) -> Any:
    """Answer now a question that depends on types alone."""
    if any(isinstance(item, Value) for item in kwargs.values()):
        raise unhandled("an option that is not constant")
    calls.require_plain([], kwargs)
    placeholders = [_placeholder(function, item) for item in args]
    with quietly() as listener:
        try:
            answer = function(*placeholders, **kwargs)
        except (TypeError, ValueError, SyntaxError) as error:
            raise Decline(reasons.WILL_RAISE, str(error)) from None
    if listener.heard or not (type(answer) is bool or is_descriptor(answer)):
        raise unhandled(f"this use of {function.__name__}")
    return answer


for _name in (
    "can_cast dtype finfo iinfo iscomplexobj isdtype isrealobj isscalar issubdtype iterable "
    "promote_types result_type"
).split():
    handles(_name)(partial(_ask, getattr(np, _name)))
