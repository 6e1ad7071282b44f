"""The functions of `np.linalg` on one square matrix, by the inner loops of their own gufuncs."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.library_routines import LINALG
from guardjit.compiler.ir.types import COMPLEX, FLOAT, DType, Size
from guardjit.compiler.lowering import scalars
from guardjit.compiler.lowering.core import axes, library, maps, operands, options
from guardjit.compiler.lowering.core.assumptions import require
from guardjit.compiler.lowering.core.table import Tree, handles, unhandled


def _inputs(builder: Builder, *trees: Tree) -> tuple[list[Value], Size, DType]:
    """The operands in double precision, the order of the matrix, and the dtype of the result."""
    arrays = [operands.array(builder, tree) for tree in trees]
    shape = arrays[0].array.shape
    if len(shape) != 2 or any(array.dtype.char not in "?bBhHiIlLfdFD" for array in arrays):
        raise unhandled("anything but one matrix of numbers")  # A stack repays the wrapper.
    require(builder, builder.ints.equal(*shape))
    require(builder, builder.ints.less(0, shape[0]), raises=False)
    dtype = np.result_type(*[a.dtype if a.dtype.kind in "fc" else FLOAT.dtype for a in arrays])
    working = (COMPLEX if dtype.kind == "c" else FLOAT).dtype
    return [maps.convert(builder, array, working) for array in arrays], shape[0], dtype


def _run(builder: Builder, name: str, inputs: Sequence[Value], shape: Sequence[Size]) -> Value:
    return library.emit(builder, LINALG, name, inputs, inputs[0].dtype, shape)


def _narrowed(builder: Builder, result: Value, dtype: DType) -> Tree:
    return (maps.convert if result.is_array else scalars.cast)(builder, result, dtype)


def _real_inputs(builder: Builder, a: Tree) -> tuple[list[Value], Size, DType]:
    found = _inputs(builder, a)
    if found[2].kind == "c":
        raise unhandled("results of two dtypes")
    return found


def _of_matrix(name: str, rank: int, builder: Builder, /, a: Tree) -> Tree:
    inputs, order, dtype = _inputs(builder, a)
    return _narrowed(builder, _run(builder, name, inputs, [order] * rank), dtype)


handles("linalg.inv")(partial(_of_matrix, "inv", 2))
handles("linalg.det")(partial(_of_matrix, "det", 0))


@handles("linalg.cholesky")
def cholesky(builder: Builder, a: Tree, /, *, upper: Tree = False) -> Tree:
    return _of_matrix(
        "cholesky_up" if options.flag(builder, upper) else "cholesky_lo", 2, builder, a
    )


@handles("linalg.solve")
def solve(builder: Builder, a: Tree, b: Tree) -> Tree:
    inputs, order, dtype = _inputs(builder, a, b)
    shape = inputs[1].array.shape
    if len(shape) not in (1, 2):
        raise unhandled("this right-hand side")
    require(builder, builder.ints.equal(shape[0], order))
    require(builder, builder.ints.less(0, shape[-1]), raises=False)
    name = "solve1" if len(shape) == 1 else "solve"
    return _narrowed(builder, _run(builder, name, inputs, [order, *shape[1:]]), dtype)


@cache
def _result_class(function: Any) -> Any:
    return type(function(np.ones((1, 1))))


@handles("linalg.slogdet")
def signed_log_determinant(builder: Builder, a: Tree) -> Tree:
    inputs, _, dtype = _real_inputs(builder, a)
    both = _run(builder, "slogdet", inputs, [2])
    parts = [_narrowed(builder, builder.arrays.load(both, [at]), dtype) for at in (0, 1)]
    return _result_class(np.linalg.slogdet)(*parts)


def _triangle(name: Tree) -> str:
    if type(name) is not str or name.upper() not in ("L", "U"):
        raise unhandled("this triangle")
    return "lo" if name.upper() == "L" else "up"


@handles("linalg.eigvalsh")
def symmetric_eigenvalues(builder: Builder, a: Tree, UPLO: Tree = "L") -> Tree:
    inputs, order, dtype = _real_inputs(builder, a)
    return _narrowed(builder, _run(builder, f"eigvalsh_{_triangle(UPLO)}", inputs, [order]), dtype)


@handles("linalg.eigh")
def symmetric_eigensystem(builder: Builder, a: Tree, UPLO: Tree = "L") -> Tree:
    inputs, order, dtype = _real_inputs(builder, a)
    both = _run(builder, f"eigh_{_triangle(UPLO)}", inputs, [builder.ints.add(order, 1), order])
    parts = axes.pick(builder, both, 0, 0), axes.section(builder, both, 0, 1, order)
    return _result_class(np.linalg.eigh)(*[maps.copy(builder, part, dtype) for part in parts])
