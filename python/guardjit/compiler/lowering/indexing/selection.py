"""Subscripts that hold arrays: which element each place of the result stands for."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from guardjit.compiler import reasons
from guardjit.compiler.ir import routines
from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.types import BOOL, INT, Number, Size
from guardjit.compiler.lowering import scalars
from guardjit.compiler.lowering.core import (
    axes,
    broadcasting,
    layout,
    maps,
    masks,
    operands,
    ufuncs,
)
from guardjit.compiler.lowering.core.maps import Domain
from guardjit.compiler.lowering.core.table import Tree, unhandled


class Selection(NamedTuple):
    """For each axis of the base, an int64 array over `domain` of indices that may be negative."""

    domain: Domain
    indices: list[Value]
    unchecked: list[tuple[Value, Size]]  # Index arrays, and the sizes that they must lie within.

    def check(self, builder: Builder) -> None:
        for indices, size in self.unchecked:
            above = ufuncs.apply(builder, np.greater_equal, indices, builder.ints.subtract(0, size))
            valid = ufuncs.apply(
                builder, np.logical_and, above, ufuncs.apply(builder, np.less, indices, size)
            )
            everywhere = builder.arrays.reduce(
                "logical_and", valid, range(valid.array.ndim), Number(BOOL.dtype)
            )
            builder.check(scalars.truth(builder, everywhere), reasons.OUT_OF_RANGE)


def require_mask_fits(builder: Builder, base: Value, first: int, mask: Value) -> None:
    covered = base.array.shape[first : first + mask.array.ndim]
    operands.require_same_shape(builder, mask.array.shape, covered)


def _as_integers(builder: Builder, base: Value, axis: int, index: Value) -> Tree:
    if index.dtype != BOOL.dtype:
        return maps.convert(builder, index, INT.dtype)
    if index.array.ndim != 1:
        raise unhandled("a mask over several axes that is not the whole subscript")
    require_mask_fits(builder, base, axis, index)
    return masks.positions(builder, index)


def select(
    builder: Builder, base: Value, arrays: dict[int, Value], place: int, in_c: bool
) -> Selection:
    """Index some axes by arrays, whose common axes come at `place` in the result.

    Unless `in_c`, those axes are outermost in memory, and the rest keep the order that they had.
    """
    kind = base.array
    integers = {axis: _as_integers(builder, base, axis, index) for axis, index in arrays.items()}
    aligned, inner = maps.align(builder, list(integers.values()))
    if list(inner.order) != sorted(inner.order):
        raise unhandled("index arrays that are not in C order")
    rest = [axis for axis in range(kind.ndim) if axis not in arrays]
    moved = {axis: at if at < place else at + len(inner.shape) for at, axis in enumerate(rest)}
    shape = [kind.shape[axis] for axis in rest]
    shape[place:place] = inner.shape
    order: Sequence[int] = range(len(shape))
    if not in_c:
        order = [
            *order[place:][: len(inner.shape)],
            *[moved[a] for a in layout.kept_order(kind) if a in moved],
        ]
    domain = Domain(shape, layout.complete([a for a in order if shape[a] != 1], len(shape)))
    per_axis = {axis: maps.positions(builder, domain, at) for axis, at in moved.items()}
    for axis, indices in zip(arrays, aligned, strict=True):
        spread = axes.insert(builder, indices, list(moved.values())) if moved else indices
        per_axis[axis] = broadcasting.stretch(builder, spread, shape)
    unchecked = [(integers[a], kind.shape[a]) for a in arrays if arrays[a].dtype != BOOL.dtype]
    return Selection(domain, [per_axis[axis] for axis in range(kind.ndim)], unchecked)


def gather(builder: Builder, base: Value, chosen: Selection) -> Value:
    chosen.check(builder)
    return builder.arrays.gather(
        base, chosen.indices, builder.arrays.dense(base.dtype, *chosen.domain)
    )


def scatter(builder: Builder, target: Value, chosen: Selection, source: Tree) -> None:
    """Store a number, or an array that broadcasts to the selection. The last store wins."""
    offsets = None
    kind, domain = target.array, chosen.domain
    for indices, size, stride in zip(chosen.indices, kind.shape, kind.strides, strict=True):
        negative = ufuncs.apply(builder, np.less, indices, 0)
        wrapped = maps.choose(
            builder, negative, ufuncs.apply(builder, np.add, indices, size), indices, domain
        )
        term = ufuncs.apply(builder, np.multiply, wrapped, stride)
        offsets = term if offsets is None else ufuncs.apply(builder, np.add, offsets, term)
    assert offsets is not None
    chosen.check(builder)  # After the offsets, so that both are worked out in one pass.
    if not scalars.is_number(source):
        source = maps.contiguous(
            builder, broadcasting.stretch(builder, source, domain.shape), target.dtype
        )
    builder.arrays.update(routines.SCATTER, target, maps.contiguous(builder, offsets), source)
