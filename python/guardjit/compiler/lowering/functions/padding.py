"""`np.pad` in the modes that only copy elements."""

from __future__ import annotations

from collections.abc import Sequence

from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.types import Size
from guardjit.compiler.lowering import scalars
from guardjit.compiler.lowering.core import (
    axes,
    broadcasting,
    layout,
    maps,
    operands,
    options,
    views,
)
from guardjit.compiler.lowering.core.assumptions import require
from guardjit.compiler.lowering.core.table import Tree, handles, unhandled

_MODES = ("constant", "edge", "wrap", "reflect", "symmetric")


def _margins(builder: Builder, widths: Tree, ndim: int) -> list[list[Size]]:
    """The widths before and after each axis."""
    if not options.is_sequence(widths):
        pairs = [(widths, widths)] * ndim
    elif len(widths) == 2 and not any(map(options.is_sequence, widths)):
        pairs = [widths] * ndim
    else:
        pairs = list(widths) * (ndim if len(widths) == 1 else 1)
    if len(pairs) != ndim or not all(options.is_sequence(p) and len(p) == 2 for p in pairs):
        raise unhandled("these widths")
    if any(maps.dtype_of(width).kind != "i" for pair in pairs for width in pair):
        raise unhandled("these widths")
    return [[options.shape(builder, width, 1)[0] for width in pair] for pair in pairs]


def _border(
    builder: Builder, inside: Value, axis: int, mode: str, width: Size, last: bool
) -> Value:
    """What goes before or, if `last`, after the elements of `inside` along one axis."""
    ints, size = builder.ints, inside.array.shape[axis]
    if mode == "edge":
        require(builder, ints.less(0, size), raises=False)
        return axes.section(builder, inside, axis, ints.subtract(size, 1) if last else 0, 1)
    reach = ints.add(width, int(mode == "reflect"))
    if not builder.decide(ints.at_most(reach, size)):
        raise unhandled("padding that repeats the array")
    from_end = last != (mode == "wrap")
    start = ints.subtract(size, reach) if from_end else int(mode == "reflect")
    strip = axes.section(builder, inside, axis, start, width)
    return strip if mode == "wrap" else views.flip(builder, strip, axis)


def _extend(
    builder: Builder, result: Value, shape: Sequence[Size], margins: list[list[Size]], mode: str
) -> None:
    """Fill the margins axis by axis, so that corners come from the margins before them."""
    starts, sizes = [before for before, _ in margins], list(shape)
    for axis, (before, after) in enumerate(margins):
        inside = axes.block(builder, result, starts, sizes)
        for last, width in enumerate((before, after)):
            if width != 0:
                starts[axis] = builder.ints.add(before, shape[axis]) if last else 0
                sizes[axis] = width
                border = _border(builder, inside, axis, mode, width, bool(last))
                target = axes.block(builder, result, starts, sizes)
                maps.overwrite(builder, target, broadcasting.stretch(builder, border, sizes), True)
        starts[axis], sizes[axis] = 0, result.array.shape[axis]


@handles("pad")
def pad(
    builder: Builder, array: Tree, pad_width: Tree, mode: Tree = "constant", **constants: Tree
) -> Value:
    source, ints = operands.array(builder, array), builder.ints
    kind = source.array
    content = constants.pop("constant_values", 0) if mode == "constant" else 0
    if constants or type(mode) is not str or mode not in _MODES or not scalars.is_number(content):
        raise unhandled("this padding")
    if not kind.ndim or not layout.is_c_ordered(kind):
        raise unhandled("padding an array that is not in C order")
    margins = _margins(builder, pad_width, kind.ndim)
    sizes = [
        ints.add(ints.add(pair[0], pair[1]), size)
        for size, pair in zip(kind.shape, margins, strict=True)
    ]
    padded = builder.arrays.dense(kind.dtype, options.shape(builder, sizes, kind.dtype.itemsize))
    if mode == "constant":
        number = scalars.assign(builder, operands.strong(builder, content), kind.dtype)
        result = maps.filled(builder, number, padded)
    else:
        result = builder.arrays.empty(padded)
    middle = axes.block(builder, result, [before for before, _ in margins], kind.shape)
    maps.overwrite(builder, middle, source, fresh=True)
    if mode != "constant":
        _extend(builder, result, kind.shape, margins, mode)
    return result
