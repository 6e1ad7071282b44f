"""Emits the routines that stand for NumPy's functions, once a probe has found them exact."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any, TypeAlias

import numpy as np

from guardjit import _runtime
from guardjit.compiler import reasons
from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.library_routines import LibraryRoutine
from guardjit.compiler.ir.types import DType, Number, Size
from guardjit.compiler.lowering.core.assumptions import hint
from guardjit.compiler.lowering.core.table import Tree, unhandled

Probes: TypeAlias = Callable[[DType], Iterable[Sequence[Any]]]  # Sets of operands for a dtype.


def scattered(count: int, dtype: DType, seed: int = 0) -> Any:
    """Numbers from -20 to 20 in no order, for probes. As floats, they use all their bits."""
    return ((np.arange(seed, seed + count) ** 2 * 0.6180339887 % 1 - 0.5) * 40).astype(dtype)


@cache
def agrees_with_numpy(routine: LibraryRoutine, variant: str, dtype: DType, probes: Probes) -> bool:
    name, function, data = routine.bind(variant, dtype)
    for operands in probes(dtype):
        wanted = np.asarray(routine.meaning(variant, *operands))
        found = np.zeros_like(wanted)
        if not _runtime.run_library_routine(name, function, data, [*operands, found]):
            return False
        if found.tobytes() != wanted.tobytes():
            return False
    return True


def emit(
    builder: Builder,
    routine: LibraryRoutine,
    variant: str,
    operands: Sequence[Tree],
    dtype: DType,
    shape: Sequence[Size],
    probes: Probes | None = None,
) -> Value:
    """A new array, or a number if the shape has no axes. Declines if the probes disagree."""
    first = builder.constant(operands[0]).dtype
    if probes is not None and not agrees_with_numpy(routine, variant, first, probes):
        raise unhandled(f"{routine.name} for dtype {first}")
    kind = builder.arrays.dense(dtype, shape) if shape else Number(dtype)
    return builder.emit(routine, operands, kind, variant=variant, reason=reasons.WILL_RAISE)


def prefer_call_above(builder: Builder, sizes: Iterable[Size], most: int) -> None:
    """Decline for so many elements that NumPy's own way is faster. Either way is exact."""
    is_small = builder.ints.at_most(builder.ints.product(sizes), most)
    outcome = builder.guard(is_small)
    if not (hint(builder, is_small, True) if outcome is None else outcome):
        raise unhandled("so large an array")
