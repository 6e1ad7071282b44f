"""Random draws that the executor makes from the user's own generator. cpp/random has the code.

The operands are the generator, and then the parameters of the distribution: int64 or float64
numbers, or dense arrays in C order. A draw exits, having drawn nothing, if the library might refuse
the parameters or another thread holds the generator's lock.
"""

import _random
import random
from collections.abc import Callable
from typing import Any

from guardjit.compiler.ir.effects import Heap, May, Result
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.op import Failed, Op
from guardjit.compiler.ir.types import Number

_below = vars(random.Random)["_randbelow_with_getrandbits"]

# What the distributions mean that are not a method of the same name, with a last parameter `size`.
_MEANINGS: dict[str, Callable[..., Any]] = {
    "Generator.integers": lambda g, first, last, size: g.integers(first, last, size, endpoint=True),
    "RandomState.integers": lambda g, first, last, size: g.randint(int(first), int(last) + 1, size),
    "permutation": lambda g, size: g.permutation(*size),
    "weighted_indices": lambda g, weights, size: g.choice(len(weights), size, p=weights),
    "distinct_indices": lambda g, stop, size: g.choice(stop, size, replace=False),
    "Random.random": lambda g, size: _random.Random.random(g),
    "Random.getrandbits": lambda g, count, size: _random.Random.getrandbits(g, count),
    "Random.below": lambda g, stop, size: _below(g, int(stop)),
}


def by_library(distribution: str, generator: Any, *parameters: Any, size: Any) -> Any:
    """Have NumPy or Python make the draw. A distribution has a name such as "Generator.normal"."""
    method = distribution.partition(".")[2]
    meaning = _MEANINGS.get(distribution) or _MEANINGS.get(method)
    return (meaning or getattr(type(generator), method))(generator, *parameters, size)


def _draw(node: Value, generator: Any, *parameters: Any, shape: Any = None) -> Any:
    name = node.attrs["distribution"]
    if name == "Random.below" and parameters[0] < 1:  # It would never end.
        raise Failed
    try:
        drawn = by_library(name, generator, *parameters, size=shape)
    except (ValueError, OverflowError):
        raise Failed from None
    return node.type.box(drawn) if isinstance(node.type, Number) else drawn


def _op(name: str, reads: Heap, result: Result) -> Op:
    return Op(
        name,
        _draw,
        required={"distribution": str},
        reads=reads | Heap.RANDOM_STATE,
        writes=Heap.RANDOM_STATE,
        may=May.RAISE | May.NEED_GIL,
        result=result,
    )


DRAW = _op("draw", Heap.NONE, Result.COMPUTED)  # One number, from numbers.
DRAW_MANY = _op("draw_many", Heap.ARRAY_DATA, Result.BUFFERED)
