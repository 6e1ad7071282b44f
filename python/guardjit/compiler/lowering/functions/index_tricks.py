"""The subscripts of `np.r_`, `np.c_` and `np.mgrid`."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.types import INT, Size
from guardjit.compiler.lowering.core import axes, calls, emulation, maps, operands, options, ufuncs
from guardjit.compiler.lowering.core.assumptions import require
from guardjit.compiler.lowering.core.table import Tree, unhandled
from guardjit.compiler.lowering.functions import creation, joining
from guardjit.compiler.reasons import Decline


def _bounds(builder: Builder, item: Tree) -> tuple[Size, Size]:
    if type(item) is not slice or item.step is not None:
        raise unhandled("anything but a slice without a step")
    ends = 0 if item.start is None else item.start, item.stop
    if any(options.kind_of_number(end) != INT for end in ends):
        raise unhandled("bounds that are no ints")
    return options.integer(builder, ends[0]), options.integer(builder, ends[1])


def _part(builder: Builder, item: Tree) -> Tree:
    if type(item) is slice:
        return creation.arange(builder, *_bounds(builder, item))
    return item if options.kind_of_number(item) else operands.array(builder, item)


def _joined(join: Callable[..., Value], builder: Builder, items: Sequence[Tree]) -> Value:
    parts = [_part(builder, item) for item in items]
    if any(options.is_array(part) and not 0 < part.array.ndim <= 2 for part in parts):
        raise unhandled("parts of this rank")
    result = join(builder, parts)
    weak = [maps.dtype_of(p).type(0).item() if maps.is_weak(p) else maps.dtype_of(p) for p in parts]
    if np.result_type(*weak) != result.dtype:
        raise unhandled("a Python number beside a narrow array")
    return result


def _rows(builder: Builder, parts: Sequence[Tree]) -> Value:
    return joining.concatenate(builder, [p if options.is_array(p) else [p] for p in parts])


def _grid(builder: Builder, items: Sequence[Tree]) -> Value:
    bounds, ints = [_bounds(builder, item) for item in items], builder.ints
    shape = [ints.subtract(stop, start, checked=True) for start, stop in bounds]
    for size in shape:  # NumPy divides in floating point.
        require(builder, ints.less(size, 2**32), raises=False)
    grid = creation.indices(builder, shape)
    starts = operands.assemble(builder, [start for start, _ in bounds])
    shifted: Value = ufuncs.apply(
        builder, np.add, grid, axes.insert(builder, starts, range(1, len(shape) + 1))
    )
    return shifted


NATIVE: dict[str, Callable[[Builder, Sequence[Tree]], Value]] = {
    "r_": partial(_joined, _rows),
    "c_": partial(_joined, joining.stack_columns),
    "mgrid": _grid,
}


def subscript(builder: Builder, name: str, index: Tree) -> Tree:
    """`np.<name>[index]`, natively or by a call."""
    function, mark = getattr(np, name).__getitem__, builder.mark()
    if name in NATIVE and emulation.objection(name, function) is None:
        try:
            if name == "mgrid" and type(index) is not tuple:
                return creation.arange(builder, *_bounds(builder, index))
            return NATIVE[name](builder, index if type(index) is tuple else [index])
        except Decline:
            builder.roll_back(mark)
    return calls.pure(builder, function, [index])
