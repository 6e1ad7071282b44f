"""Turns arguments into arrays as NumPy would, nested lists of numbers and arrays included."""

from collections.abc import Iterator, Sequence
from functools import reduce

import numpy as np

from guardjit.compiler import reasons
from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.types import FLOAT, DType, Size
from guardjit.compiler.lowering import scalars
from guardjit.compiler.lowering.core import maps, options
from guardjit.compiler.lowering.core.assumptions import require
from guardjit.compiler.lowering.core.options import is_array, is_sequence
from guardjit.compiler.lowering.core.table import Tree, unhandled
from guardjit.compiler.reasons import Decline

MOST_ITEMS = 128  # Of a list that is stored item by item; a longer one is left to a call.


def array(builder: Builder, tree: Tree) -> Value:
    """An array, or a new one made from a list. Functions often treat numbers differently."""
    if is_array(tree):
        assert isinstance(tree, Value)
        return tree
    if not is_sequence(tree):
        raise unhandled("an array is needed")
    return assemble(builder, tree)


def operand(builder: Builder, tree: Tree) -> Tree:
    """A number, or an array with at least one axis."""
    if options.kind_of_number(tree) is not None:
        return tree
    found = array(builder, tree)
    return found if found.array.ndim else scalars.load(builder, builder.arrays.load(found, ()))


def strong(builder: Builder, tree: Tree) -> Tree:
    """An operand, for functions that begin by turning a Python number into an array."""
    found = operand(builder, tree)
    return found if is_array(found) else scalars.cast(builder, found, maps.dtype_of(found))


def _leaves(tree: Tree, index: tuple[int, ...] = ()) -> Iterator[tuple[tuple[int, ...], Tree]]:
    if len(index) > options.MOST_AXES or (is_sequence(tree) and len(tree) > MOST_ITEMS):
        raise unhandled("a long list")
    if is_sequence(tree):
        for position, item in enumerate(tree):
            yield from _leaves(item, (*index, position))
    else:
        yield index, tree


def _shape(builder: Builder, tree: Tree) -> list[Size]:
    if not is_sequence(tree):
        return list(tree.array.shape) if is_array(tree) else []
    first, *others = [_shape(builder, item) for item in tree] or [[]]
    for other in others:
        require_same_shape(builder, first, other)
    return [len(tree), *first]


def require_same_shape(builder: Builder, left: Sequence[Size], right: Sequence[Size]) -> None:
    if len(left) != len(right):
        raise Decline(reasons.WILL_RAISE, "the shapes differ")
    for pair in zip(left, right, strict=True):
        require(builder, builder.ints.equal(*pair))


def assemble(builder: Builder, tree: Tree, dtype: DType | None = None) -> Value:
    """A new array in C order from a number or nested sequences."""
    leaves = []
    for leaf in _leaves(tree):
        leaves.append(leaf)
        if len(leaves) > MOST_ITEMS:
            raise unhandled("a long list")
    dtypes = [maps.dtype_of(item) for _, item in leaves]
    if dtype is None:
        dtype = reduce(np.promote_types, dtypes or [FLOAT.dtype])
    result = builder.arrays.empty(builder.arrays.dense(dtype, _shape(builder, tree)))
    shape = result.array.shape
    for index, item in leaves:
        if is_array(item):
            rest = range(len(index), len(shape))
            starts, walks = [*index, *[0] * len(rest)], [((axis, 1),) for axis in rest]
            part = builder.arrays.view(result, starts, walks, shape[len(index) :])
            if not rest and item.dtype != dtype:
                item = scalars.assign(builder, builder.arrays.load(item, ()), dtype)
            maps.overwrite(builder, part, item, fresh=True)
        else:
            builder.arrays.store(result, index, scalars.assign(builder, item, dtype), fresh=True)
    return result
