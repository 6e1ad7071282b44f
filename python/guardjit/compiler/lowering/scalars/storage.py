"""Conversions of numbers to and from any dtype: `float16`, dates and the other byte order too."""

from collections.abc import Callable
from functools import partial

import numpy as np

from guardjit.compiler import elementwise, reasons
from guardjit.compiler.elementwise import installation, storage
from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.types import BOOL, DType, Number, is_native, scalar_type
from guardjit.compiler.lowering.scalars import conversions
from guardjit.compiler.lowering.scalars.nodes import NUMBER_TYPES, Scalar, apply, kind_of
from guardjit.compiler.reasons import Decline


def is_tested(builder: Builder, dtype: DType) -> bool:
    """How NumPy rounds to `float16` and reckons with times is its own affair, and may change."""
    if installation.is_untested() and (dtype == storage.HALF or storage.is_time(dtype)):
        builder.explain(Decline(reasons.UNTESTED_NUMPY, f"arithmetic in {dtype}"))
        return False
    return True


def require_no_overflow(builder: Builder, times: Value, growth: int) -> None:
    """Check that a time, or each in an array, can grow by a factor, if NumPy would raise."""
    if not storage.refuses_time_overflow():
        return
    operands = [times, np.int64((2**63 - 1) // growth)]
    if times.is_array:
        kind = times.array
        marks = builder.arrays.map(
            storage.EXCEEDS, operands, builder.arrays.dense(BOOL.dtype, kind.shape, kind.order)
        )
        found = builder.arrays.reduce("logical_or", marks, range(kind.ndim), Number(BOOL.dtype))
    else:
        found = builder.scalar(storage.EXCEEDS, operands, Number(BOOL.dtype))
    builder.check(builder.ints.negate(conversions.truth(builder, found)), reasons.OVERFLOW)


def require_cast(builder: Builder, operand: Value, dtype: DType) -> None:
    """Decline unless machine code can cast a number or an array, and check that it cannot fail."""
    if not storage.can_cast(operand.dtype, dtype):
        raise Decline(NUMBER_TYPES, f"{operand.dtype} to {dtype}")
    if operand.dtype == dtype:
        return
    if not (is_tested(builder, operand.dtype) and is_tested(builder, dtype)):
        raise Decline(reasons.UNTESTED_NUMPY, f"a cast from {operand.dtype} to {dtype}")
    if storage.is_time(operand.dtype) and storage.is_time(dtype):
        ratio = storage.unit_ratio(operand.dtype, dtype)
        assert ratio is not None
        require_no_overflow(builder, operand, ratio.numerator + (ratio.denominator > 1))


def _recast(builder: Builder, number: Scalar, dtype: DType) -> Value:
    value = builder.constant(number)
    if value.type == Number(dtype):
        return value
    require_cast(builder, value, dtype)
    return apply(builder, elementwise.CAST, [value], Number(dtype))


def as_value(builder: Builder, number: Scalar) -> Scalar:
    """A constant `float16`, date or duration as a value. Anything else is passed through."""
    kind = scalar_type(number)
    if kind is None or is_native(kind.dtype):
        return number
    computed = storage.computed_dtype(kind.dtype)
    if computed is None:
        raise Decline(NUMBER_TYPES, str(kind.dtype))
    return apply(builder, elementwise.CAST, [number.astype(computed)], kind)


def load(builder: Builder, element: Value) -> Value:
    """The scalar that NumPy gives for an element, which is in the native byte order."""
    if element.dtype.isnative:
        return element
    return _recast(builder, element, np.dtype(element.dtype.char))


def _to_half(builder: Builder, number: Scalar) -> Value:
    if not kind_of(number).python:
        return _recast(builder, number, storage.HALF)
    if not (
        storage.can_cast(kind_of(number).dtype, storage.HALF) and is_tested(builder, storage.HALF)
    ):
        raise Decline(NUMBER_TYPES, f"{kind_of(number).box.__name__} to float16")
    number = conversions.to_float(builder, number)
    if type(number) is float and abs(number) <= np.finfo(np.float16).max.item():
        with np.errstate(all="ignore"):
            return _recast(builder, np.float32(np.float16(number)), storage.HALF)
    return apply(builder, storage.NARROW, [number], Number(storage.HALF))


def _converted(
    natively: Callable[..., Scalar], builder: Builder, number: Scalar, dtype: DType
) -> Scalar:
    number = as_value(builder, number)
    if type(number) is Value and not is_native(number.dtype):
        if number.dtype != storage.HALF or dtype == storage.HALF:
            if storage.is_time(number.dtype) != storage.is_time(dtype):
                raise Decline(NUMBER_TYPES, f"{number.dtype} to {dtype}")
            return _recast(builder, number, dtype)
        number = _recast(builder, number, np.dtype(np.float32))
    if is_native(dtype):
        return natively(builder, number, dtype)
    if dtype == storage.HALF:
        return _to_half(builder, number)
    if dtype.isnative or storage.computed_dtype(dtype) is None:
        raise Decline(NUMBER_TYPES, f"{kind_of(number).box.__name__} to {dtype}")
    return _recast(builder, natively(builder, number, np.dtype(dtype.char)), dtype)


# These mean what their namesakes in `conversions` do.
assign = partial(_converted, conversions.assign)
cast = partial(_converted, conversions.cast)
convert = partial(_converted, conversions.convert)
