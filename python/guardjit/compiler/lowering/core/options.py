"""Reads the arguments that are not data: axes, flags, dtypes, sizes."""

import os
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from guardjit.compiler import reasons
from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.integers import LARGEST_SIZE, known
from guardjit.compiler.ir.types import INT, DType, Number, Size, is_native, number_type
from guardjit.compiler.lowering import scalars
from guardjit.compiler.lowering.core.assumptions import require
from guardjit.compiler.lowering.core.table import Tree, unhandled
from guardjit.compiler.reasons import Decline

MOST_AXES = 16
# NumPy makes any larger array itself: it most likely raises, even where a kernel would need none.
_MEMORY = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
_PYTHON_TYPES = (bool, int, float, complex)


def is_array(tree: Tree) -> bool:
    return type(tree) is Value and tree.is_array


def is_sequence(tree: Tree) -> bool:
    return type(tree) in (tuple, list)


def kind_of_number(tree: Tree) -> Number | None:
    kind = tree.type if type(tree) is Value else number_type(tree)
    return kind if isinstance(kind, Number) else None


def is_integer(tree: Tree) -> bool:
    """Whether it is a Python or NumPy integer. Booleans are not."""
    kind = kind_of_number(tree)
    return type(tree) is int or (kind is not None and kind.dtype.kind in "iu")


def integer(builder: Builder, tree: Tree) -> Size:
    if is_array(tree) and tree.array.ndim == 0:
        tree = builder.arrays.load(tree, ())
    if not is_integer(tree):
        raise unhandled("an integer is needed")
    result: Size = known(scalars.index(builder, tree))
    if isinstance(result, int) and number_type(result) is None:
        raise unhandled("an integer of more than 64 bits")
    return result


def fixed_integer(builder: Builder, tree: Tree) -> int:
    if not is_integer(tree):
        raise unhandled("an integer is needed")
    return int(builder.fix(tree))


def require_wide(tree: Tree) -> None:
    """For integers that NumPy does arithmetic on in their own dtype, where small ones overflow."""
    for item in tree if is_sequence(tree) else [tree]:
        kind = item.type if is_array(item) else kind_of_number(item)
        if kind is not None and kind.dtype != INT.dtype:
            raise unhandled(f"an option of dtype {kind.dtype}")


def flag(builder: Builder, tree: Tree) -> bool:
    kind = kind_of_number(tree)
    if kind is None or not kind.python or kind.dtype.kind not in "bi":
        raise unhandled("a flag that is no bool")
    return bool(builder.fix(tree))


def axis(builder: Builder, tree: Tree, ndim: int) -> int:
    index = fixed_integer(builder, tree)
    if not -ndim <= index < ndim:
        raise Decline(reasons.WILL_RAISE, f"there is no axis {index}")
    return index % ndim


def axes(builder: Builder, tree: Tree, ndim: int) -> list[int]:
    """Distinct axes, from one integer or a tuple of them. None means all."""
    if tree is None:
        return list(range(ndim))
    found = [axis(builder, item, ndim) for item in (tree if type(tree) is tuple else [tree])]
    if len(set(found)) != len(found):
        raise Decline(reasons.WILL_RAISE, "an axis is repeated")
    return found


def names_dtype(tree: Tree) -> bool:
    """Whether `np.dtype(tree)` would run no code of the user's."""
    if type(tree) is type:
        return tree in _PYTHON_TYPES or tree.__module__ == "numpy" and issubclass(tree, np.generic)
    return type(tree) is str or issubclass(type(tree), np.dtype)


def dtype(tree: Tree, default: Any = None, allowed: Callable[[DType], bool] = is_native) -> DType:
    """The dtype that an argument names, or `default` for None. It must be `allowed`."""
    tree = default if tree is None else tree
    if not names_dtype(tree):
        raise unhandled("an unsupported dtype")
    try:
        found: DType = np.dtype(tree)
    except (TypeError, ValueError, SyntaxError, Warning):
        raise Decline(reasons.WILL_RAISE, "the dtype is not understood") from None
    if not allowed(found):
        raise unhandled(f"dtype {found}")
    return found


def shape(builder: Builder, tree: Tree, itemsize: int) -> list[Size]:
    """The sizes of a new array, checked as NumPy checks them."""
    sizes = [integer(builder, item) for item in (tree if is_sequence(tree) else [tree])]
    if len(sizes) > MOST_AXES:
        raise unhandled(f"more than {MOST_AXES} axes")
    for size in sizes:
        require(builder, builder.ints.at_most(0, size))
    require_room(builder, sizes, itemsize)
    return sizes


def require_room(builder: Builder, sizes: Iterable[Size], itemsize: int) -> None:
    """Check that a new array is no larger than the machine's memory."""
    require_addressable(builder, sizes, itemsize, _MEMORY)


def require_addressable(
    builder: Builder, sizes: Iterable[Size], itemsize: int, most: int = LARGEST_SIZE
) -> None:
    """Check that no stride or count of bytes can overflow, even in an empty array."""
    ints, total = builder.ints, itemsize
    for size in sizes:
        total = known(ints.multiply(total, ints.maximum(size, 1), checked=True))
        if isinstance(total, int) and total > most:
            break
    builder.check(ints.at_most(total, most), reasons.WILL_RAISE)
