"""NumPy's functions without their Python wrappers. cpp/runtime/library_routines.cpp has the code.

Results are dense and in C order, and so are operands unless a comment says otherwise.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from guardjit import _runtime
from guardjit.compiler.ir.effects import Heap, May, Result
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.op import Failed, Op
from guardjit.compiler.ir.types import DType


class Binding(NamedTuple):
    """The executor's name for a routine, and the addresses that it is given."""

    name: str
    function: int = 0
    data: int = 0


class LibraryRoutine(Op):
    """Exits, having changed nothing, where NumPy's wrapper would raise.

    A node's `variant` is passed to `meaning` before the operands, and to `bind` before the dtype of
    the first operand. `memo` is as for a call.
    """

    def __init__(
        self,
        name: str,
        meaning: Callable[..., Any],
        bind: Callable[[str, DType], Binding],
        *,
        flags: Callable[[Value], bool] | None = None,
        power: int = 1,
        adds_to_zeros: bool = False,
    ) -> None:
        def evaluate(node: Value, *operands: Any, shape: Any = None) -> Any:
            try:
                return meaning(node.attrs["variant"], *operands)
            except ValueError:  # As a `LinAlgError` is too.
                raise Failed from None

        super().__init__(
            name,
            evaluate,
            required={"variant": str},
            optional={"memo": int},
            reads=Heap.ARRAY_DATA,
            may=May.RAISE,
            flags=flags,
            result=Result.BUFFERED,
        )
        self.meaning, self.bind = meaning, bind
        self.power = power  # How many more times the work grows with the first axis, plus one.
        self.adds_to_zeros = adds_to_zeros  # The memory for its result must hold zeros.


def _linalg_gufunc(name: str) -> np.ufunc:
    gufunc: np.ufunc = getattr(vars(np.linalg)["_umath_linalg"], name)
    return gufunc


# The others signal an error by the invalid flag, and have the rest ignored.
_DETERMINANTS = ("det", "slogdet")


def _linalg(variant: str, *operands: Any) -> Any:
    def refuse(condition: str, flags: int) -> None:
        raise np.linalg.LinAlgError

    modes: Any = {"all": "ignore", "invalid": "call", "call": refuse}
    with np.errstate(**{} if variant in _DETERMINANTS else modes):
        found = _linalg_gufunc(variant)(*operands)
    return (
        np.concatenate([found[0][None], np.atleast_1d(found[1])]) if type(found) is tuple else found
    )


def _bind_linalg(variant: str, dtype: DType) -> Binding:
    gufunc = _linalg_gufunc(variant)
    index = [loop[0] for loop in gufunc.types].index(dtype.char)
    name = "checked_" * (variant not in _DETERMINANTS) + "gufunc" + "_pair" * (gufunc.nout == 2)
    return Binding(name, *_runtime.inner_loop(gufunc, index))


# (square matrix, perhaps a right-hand side), with any strides and not empty. The variant names a
# gufunc of NumPy's. Two outputs are joined along the first axis.
LINALG = LibraryRoutine(
    "linalg",
    _linalg,
    _bind_linalg,
    flags=lambda node: node.attrs["variant"] in _DETERMINANTS,
    power=2,
)


def _bind_sort(name: str) -> Callable[[str, DType], Binding]:
    return lambda kind, dtype: Binding(
        name, _runtime.sort_function(dtype, name == "argsort", kind == "stable")
    )


# (array), along its last axis. The variant is "quicksort" or "stable".
SORT = LibraryRoutine("sort", lambda kind, a: np.sort(a, kind=kind), _bind_sort("sort"))
ARGSORT = LibraryRoutine("argsort", lambda kind, a: np.argsort(a, kind=kind), _bind_sort("argsort"))

# The side, and which of NumPy's two binary searches it is.
SEARCHES = ("left", "right", "left halving", "right halving")

# (vector with any stride, keys of its dtype)
SEARCHSORTED = LibraryRoutine(
    "searchsorted",
    lambda variant, vector, keys: vector.searchsorted(keys, variant.split()[0]),
    lambda variant, dtype: Binding(f"searchsorted_{dtype.name}", 0, SEARCHES.index(variant)),
)

# (points, knots, values), all float64. The last two have any stride, and two or more elements.
INTERP = LibraryRoutine(
    "interp", lambda _, *operands: np.interp(*operands), lambda *_: Binding("interp")
)

# (signal, kernel that is neither longer nor empty), both float64. The variant is the mode.
CORRELATE = LibraryRoutine(
    "correlate",
    lambda mode, signal, kernel: np.correlate(signal, kernel, mode),
    lambda _, dtype: Binding("correlate", _runtime.dot_function(dtype)),
)


def _bincount(_: str, bins: Any, length: Any, weights: Any = None) -> Any:
    return np.bincount(bins, weights, int(length))[: int(length)]


# (int64 bins from zero up, the length of the result, perhaps float64 weights)
BINCOUNT = LibraryRoutine("bincount", _bincount, lambda *_: Binding("bincount"), adds_to_zeros=True)


def _histogram(_: str, values: Any, edges: Any, weights: Any = None) -> Any:
    with np.errstate(all="raise"):
        try:
            return np.histogram(values, len(edges) - 1, (edges[0], edges[-1]), weights=weights)[0]
        except FloatingPointError:
            raise Failed from None


# (values, evenly spaced edges, perhaps weights), all float64. It exits where NumPy would warn too.
HISTOGRAM = LibraryRoutine(
    "histogram", _histogram, lambda *_: Binding("histogram"), adds_to_zeros=True
)


def _fold_terms(lanes: int, terms: Any) -> Any:
    """Add along the last axis as cpp/runtime/contractions.cpp does."""
    count, sums = terms.shape[-1], np.zeros((lanes, *terms.shape[:-1]), terms.dtype)
    unrolled = count - count % (4 * lanes) if lanes > 1 else 0
    for place in range(count):
        term = place ^ 3 * lanes if place < unrolled else place
        sums[term % lanes] += terms[..., term]
    while len(sums) > 1:
        sums = sums[::2] + sums[1::2]
    return sums[0]


# How a sum over two axes goes: row by row or as one run, and in turn or in the lanes of a vector.
SUMMATIONS = ("rows", "rows in lanes", "run", "run in lanes")


def _contract(summation: str, *factors: Any) -> Any:
    with np.errstate(all="ignore"):
        terms = reduce(np.multiply, factors)
        if summation.startswith("run"):
            terms = terms.reshape(*terms.shape[:-2], 1, -1)
        lanes = 16 // terms.itemsize if summation.endswith("lanes") else 1
        return _fold_terms(1, _fold_terms(lanes, terms))


# (one to four factors of one shape and dtype, with any strides) -> their products, summed over the
# last two axes. Lanes need two factors, and a run in lanes needs one stride in each.
CONTRACT = LibraryRoutine(
    "contract",
    _contract,
    lambda summation, dtype: Binding(f"contract_{dtype.name}", 0, SUMMATIONS.index(summation)),
)
