"""Numbers, and the two ways to compute one: by a node of machine code, or by calling Python."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from guardjit.compiler import elementwise, reasons
from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.materialisation import Make
from guardjit.compiler.ir.op import Elementwise
from guardjit.compiler.ir.types import INT, Number, is_native, number_type
from guardjit.compiler.reasons import Decline

Scalar: TypeAlias = Any  # A value of type `Number`, a Python number or a NumPy scalar.
Rule: TypeAlias = Callable[..., Any]  # (builder, *numbers) -> number

NUMBER_TYPES = reasons.reason(
    "number-types",
    "this operation is not compiled for numbers of these types",
    "Convert the operands to int, float or one NumPy type first.",
)


def is_number(tree: object) -> bool:
    if isinstance(tree, Value):
        return isinstance(tree.type, Number) and is_native(tree.dtype)
    if isinstance(tree, np.number | np.bool_):
        return type(tree) is tree.dtype.type and tree.dtype.kind in "biufc"
    return type(tree) in (int, float, bool, complex)


def kind_of(number: Scalar) -> Number:
    """The type of a number. A constant int is an INT however large it is."""
    kind = number.type if isinstance(number, Value) else number_type(number)
    if isinstance(kind, Number):
        if not is_native(kind.dtype):
            raise Decline(NUMBER_TYPES, kind.box.__name__)
        return kind
    if type(number) is int:
        return INT
    raise Decline(NUMBER_TYPES, type(number).__name__)


def is_big(number: Scalar) -> bool:
    return type(number) is int and number_type(number) is None


def apply(
    builder: Builder, op: Elementwise | np.ufunc, operands: Sequence[Scalar], kind: Number
) -> Value:
    record = elementwise.for_ufunc(op) if isinstance(op, np.ufunc) else op
    assert record is not None
    if not record.exits:
        return builder.scalar(record, operands, kind)
    reason = reasons.OVERFLOW if kind == INT else reasons.WILL_RAISE
    return builder.scalar(record, operands, kind, reason=reason)


def unboxed(builder: Builder, boxed: Value, kind: Number) -> Value:
    builder.expect(boxed, kind)
    return builder.unbox(boxed, kind)


def by_call(
    builder: Builder, function: Callable[..., Any], operands: Sequence[Scalar], kind: Number
) -> Value:
    """Let Python compute a result that is expected to be of that kind."""
    return unboxed(builder, builder.call(Make(function, *operands)), kind)
