"""`correlate` and `convolve` of short vectors."""

from collections.abc import Iterator
from typing import Any

from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.library_routines import CORRELATE
from guardjit.compiler.ir.types import FLOAT, DType
from guardjit.compiler.lowering.core import library, maps, operands, views
from guardjit.compiler.lowering.core.assumptions import is_special, require
from guardjit.compiler.lowering.core.table import Tree, handles, unhandled

_MOST_TERMS = 1024  # For more, NumPy's unrolled loops make up for its wrapper.


def _signals(dtype: DType) -> Iterator[list[Any]]:
    for width in (1, 2, 5, 11, 12, 40):
        yield [library.scattered(40, dtype, 1), library.scattered(width, dtype, 50)]


@handles("correlate")
def correlate(builder: Builder, a: Tree, v: Tree, mode: Tree = "valid") -> Value:
    pair, ints = [operands.array(builder, item) for item in (a, v)], builder.ints
    dtypes = {vector.dtype for vector in pair}
    if FLOAT.dtype not in dtypes or any(dtype.kind not in "biuf" for dtype in dtypes):
        raise unhandled("a result that is not float64")
    if any(vector.array.ndim != 1 for vector in pair) or type(mode) is not str:
        raise unhandled("anything but vectors and the name of a mode")
    length, width = [vector.array.shape[0] for vector in pair]
    require(builder, ints.less(0, width))
    if is_special(builder, ints.less(length, width)):
        raise unhandled("a kernel that is longer than the signal")
    library.prefer_call_above(builder, (length, width), _MOST_TERMS)
    margins = {"valid": -1, "same": 0, "full": 1}
    if mode not in margins:
        raise unhandled("this mode")
    size = ints.add(length, ints.multiply(ints.subtract(width, 1), margins[mode]))
    given = [maps.contiguous(builder, vector, FLOAT.dtype) for vector in pair]
    return library.emit(builder, CORRELATE, mode, given, FLOAT.dtype, [size], _signals)


@handles("convolve")
def convolve(builder: Builder, a: Tree, v: Tree, mode: Tree = "full") -> Value:
    return correlate(builder, a, views.flip(builder, v), mode)
