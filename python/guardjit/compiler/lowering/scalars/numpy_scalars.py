"""NumPy's rules for operators with one of its scalars.

If one operand can take the other's type, NumPy uses arithmetic of its own, which reports integer
overflow and rounds some operations differently. Otherwise it calls the ufunc.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from guardjit.compiler import elementwise, reasons
from guardjit.compiler.elementwise import numbers
from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.op import Elementwise
from guardjit.compiler.ir.types import BOOL, DType, Number
from guardjit.compiler.lowering.scalars import python_floats, python_ints
from guardjit.compiler.lowering.scalars.conversions import convert, retype, to_int
from guardjit.compiler.lowering.scalars.nodes import Scalar, apply, by_call, is_big, kind_of
from guardjit.compiler.lowering.scalars.ufunc_loops import rely_on

UFUNCS: dict[Callable[..., Any], np.ufunc] = {
    **python_floats.COMPARISONS,
    operator.add: np.add,
    operator.sub: np.subtract,
    operator.mul: np.multiply,
    operator.truediv: np.divide,
    operator.floordiv: np.floor_divide,
    operator.mod: np.remainder,
    operator.pow: np.power,
    operator.lshift: np.left_shift,
    operator.rshift: np.right_shift,
    operator.and_: np.bitwise_and,
    operator.or_: np.bitwise_or,
    operator.xor: np.bitwise_xor,
    operator.neg: np.negative,
    operator.pos: np.positive,
    operator.invert: np.invert,
    operator.abs: np.absolute,
}

# Where the arithmetic of scalars is not that of the ufunc, by the kind of the dtype.
_OWN: dict[str, dict[Any, Elementwise]] = {
    "i": numbers.WRAPPING,
    "u": {
        function: op for function, op in numbers.WRAPPING.items() if function is not operator.abs
    },
    "f": {operator.pow: numbers.SCALAR_POWER},
    "c": {operator.mul: numbers.SCALAR_PRODUCT, operator.abs: numbers.SCALAR_MODULUS},
}


def _loop(ufunc: np.ufunc, kinds: list[Number]) -> tuple[DType, ...]:
    weak = [kind.box if kind.python and kind != BOOL else kind.dtype for kind in kinds]
    return ufunc.resolve_dtypes((*weak, None))


def _compare_integers(
    builder: Builder, function: Callable[..., Any], operands: list[Scalar], kind: Number
) -> Scalar:
    """Integers are compared by value, even with a Python int that their type cannot hold."""
    if all(kind_of(operand).dtype != np.uint64 for operand in operands):
        integers = [to_int(builder, operand) for operand in operands]
        return retype(builder, python_ints.COMPARISONS[function](builder, *integers), kind)
    widened = []
    for operand in operands:
        if is_big(operand) and not 0 <= operand < 2**64:
            return kind.box(function(*[x if x is operand else 0 for x in operands]))
        unsigned = is_big(operand) or kind_of(operand).dtype.kind in "bu"
        widened.append(convert(builder, operand, np.dtype(np.uint64 if unsigned else np.int64)))
    return apply(builder, UFUNCS[function], widened, kind)


def _require_natural(builder: Builder, exponent: Scalar) -> None:
    builder.check(builder.ints.at_most(0, to_int(builder, exponent)), reasons.WILL_RAISE)


def operate(
    builder: Builder, function: Callable[..., Any], operands: list[Scalar], kind: Number
) -> Scalar:
    """`kind` is that of the result."""
    ufunc, kinds = UFUNCS[function], [kind_of(operand) for operand in operands]
    dtypes = _loop(ufunc, kinds)
    is_own = Number(dtypes[0]) in kinds and kinds[0] != Number(BOOL.dtype)
    if not is_own and not rely_on(builder, ufunc, dtypes[0]):
        return by_call(builder, function, operands, kind)
    integral = all(found.dtype.kind in "biu" for found in kinds)
    if integral and function in python_ints.COMPARISONS:
        return _compare_integers(builder, function, operands, kind)
    ordered = function in python_ints.COMPARISONS and function not in (operator.eq, operator.ne)
    if dtypes[-1] != kind.dtype or (ordered and dtypes[0].kind == "c"):
        return by_call(builder, function, operands, kind)

    pairs = zip(operands, dtypes, strict=False)
    converted = [convert(builder, operand, dtype) for operand, dtype in pairs]
    if function is operator.pow and dtypes[1].kind == "i":
        _require_natural(builder, converted[1])
    elif not elementwise.supports(ufunc, dtypes):
        return by_call(builder, function, operands, kind)
    op = _OWN.get(dtypes[0].kind, {}).get(function, ufunc) if is_own else ufunc
    return apply(builder, op, converted, kind)
