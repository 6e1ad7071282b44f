"""Operations that the executor has ready-made, as no nest of independent elements can do them.

Array operands are dense and in C order, except for the target of `scatter`. One that writes is
emitted by `Arrays.update`, and the others by `Builder.emit`, with a type in C order.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from guardjit.compiler.ir.effects import Heap, Result
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.op import Evaluate, Op


class Routine(Op):
    """`symbol` names the function, in cpp/arrays/routines.h, for a node."""

    def __init__(
        self,
        name: str,
        evaluate: Evaluate,
        *,
        writes: bool = False,
        adds: bool = False,
        symbol: Callable[[Value], str] | None = None,
    ) -> None:
        super().__init__(
            name,
            evaluate,
            reads=Heap.ARRAY_DATA,
            writes=Heap.ARRAY_DATA if writes else Heap.NONE,
            has_target=writes,
            flags=(lambda node: node.dtype.kind == "f") if adds else None,
            result=Result.BUFFERED,
        )
        self.symbol = symbol or (lambda node: name)


def _expand(node: Value, target: Any, mask: Any, values: Any) -> None:
    target[mask.copy()] = values.copy()


def _scatter(node: Value, target: Any, offsets: Any, values: Any) -> None:
    pairs = zip(
        offsets.ravel().tolist(), np.broadcast_to(values, offsets.shape).flatten(), strict=True
    )
    for offset, value in pairs:
        as_strided(target, (2,), (offset,))[1] = value


# (mask) -> INT
COUNT = Routine("count_true", lambda node, mask: int(np.count_nonzero(mask)))

# (base, mask) -> `base[mask]`. The mask covers the first axes, and the first size is its COUNT.
COMPRESS = Routine("compress", lambda node, base, mask, shape: base[mask])

# (target, mask, values): `target[mask] = values`, with values of the shape that COMPRESS gives.
EXPAND = Routine("expand", _expand, writes=True)

# (mask) -> the first true positions, as int64: at most as many as its COUNT.
FLATNONZERO = Routine("flatnonzero", lambda node, mask, shape: np.flatnonzero(mask)[: shape[0]])

# (target, offsets, values): in turn, stores each value, or one number, at an int64 byte offset.
SCATTER = Routine("scatter", _scatter, writes=True)


def _running(name: str) -> Routine:
    return Routine(
        name,
        lambda node, terms, shape: getattr(np, name)(terms, axis=1),
        adds=True,
        symbol=lambda node: f"{name}_of_{'floats' if node.dtype.kind == 'f' else 'integers'}",
    )


# (terms) -> their running results along the middle one of three axes; 64-bit integers, or floats.
CUMSUM, CUMPROD = _running("cumsum"), _running("cumprod")
