"""The ways in which a number becomes one of another type. They differ in what is an error."""

import operator
from typing import Any

import numpy as np

from guardjit.compiler import elementwise, reasons
from guardjit.compiler.elementwise import installation, numbers
from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.integers import Truth, known
from guardjit.compiler.ir.types import BOOL, COMPLEX, FLOAT, INT, DType, Number, Size, is_native
from guardjit.compiler.lowering.scalars.folding import fold
from guardjit.compiler.lowering.scalars.nodes import (
    NUMBER_TYPES,
    Scalar,
    apply,
    by_call,
    is_big,
    kind_of,
)
from guardjit.compiler.reasons import Decline

EXACT_IN_FLOAT = 2**53


def retype(builder: Builder, number: Scalar, kind: Number) -> Scalar:
    """A number as another kind, as C would convert it."""
    number = known(number)
    source = kind_of(number)
    if not is_native(kind.dtype) or (source.dtype.kind == "c" and kind.dtype.kind not in "bc"):
        raise Decline(NUMBER_TYPES, f"{source.box.__name__} to {kind.box.__name__}")
    if source == kind:
        return number
    if (result := fold(lambda found: np.asarray(found).astype(kind.dtype), [number])) is not None:
        return result.item() if kind.python else result[()]
    if isinstance(number, Value) and number.op is elementwise.CAST:
        origin = number.args[0]
        if origin.type == kind and origin.dtype == source.dtype:
            return origin
    result = apply(builder, elementwise.CAST, [number], kind)
    if kind == INT and source.dtype.kind != "f" and source.dtype.itemsize < 8:
        builder.ints.assume(result, *_limits(source.dtype))
    return result


def _limits(dtype: DType) -> tuple[int, int]:
    return (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)


def require_within(
    builder: Builder, number: Size, low: int, high: int, why: reasons.Reason
) -> None:
    builder.check(builder.ints.at_most(low, number), why)
    builder.check(builder.ints.at_most(number, high), why)


def is_doubtful_cast(builder: Builder, source: DType, target: DType) -> bool:
    """Whether a cast must be left to NumPy: C does not define it, and this release is untested."""
    if source.kind != "f" or target.kind not in "iu" or not installation.is_untested():
        return False
    builder.explain(Decline(reasons.UNTESTED_NUMPY, f"a cast from {source} to {target}"))
    return True


def cast(builder: Builder, number: Scalar, dtype: DType) -> Scalar:
    """As `np.asarray(number).astype(dtype)` converts."""
    source = kind_of(number).dtype
    if isinstance(number, Value) and is_native(dtype) and is_doubtful_cast(builder, source, dtype):
        operand = retype(builder, number, Number(source))
        return by_call(builder, source.type.astype, [operand, dtype], Number(dtype))
    return retype(builder, number, Number(dtype))


def truth(builder: Builder, number: Scalar) -> Truth:
    number = known(number)
    if not isinstance(number, Value):
        return bool(number)
    if number.type == INT:
        return builder.ints.negate(builder.ints.equal(number, 0))
    return builder.recall(retype(builder, number, BOOL))


def to_int(builder: Builder, number: Scalar) -> Size:
    """As `int` converts."""
    number = known(number)
    dtype = kind_of(number).dtype
    if dtype.kind == "c":
        raise Decline(NUMBER_TYPES, "complex to int")
    result: Any = fold(int, [number])
    if result is None and dtype.kind == "f":
        result = apply(builder, numbers.TRUNCATE, [to_float(builder, number)], INT)
    elif result is None:
        result = retype(builder, number, INT)
        if dtype == np.uint64:
            builder.check(builder.ints.at_most(0, result), reasons.OVERFLOW)
    return known(result)  # type: ignore[no-any-return]


def index(builder: Builder, number: Scalar) -> Size:
    """As `operator.index` converts."""
    kind = kind_of(number)
    if kind != BOOL and kind.dtype.kind not in "iu":
        raise Decline(reasons.WILL_RAISE, f"{kind.box.__name__} is not an integer")
    return to_int(builder, number)


def to_float(builder: Builder, number: Scalar) -> Scalar:
    return fold(float, [number]) if is_big(number) else retype(builder, number, FLOAT)


def to_complex(builder: Builder, number: Scalar) -> Scalar:
    return fold(complex, [number]) if is_big(number) else retype(builder, number, COMPLEX)


def part(builder: Builder, number: Scalar, name: str) -> Scalar:
    """The "real" or "imag" part of a complex number."""
    if not isinstance(number, Value):
        return getattr(number, name)
    if number.op is numbers.JOIN:
        return known(number.args[name == "imag"])
    kind = Number(np.dtype(number.dtype.char.lower()), kind_of(number).python)
    return apply(builder, numbers.REAL if name == "real" else numbers.IMAG, [number], kind)


def parts(builder: Builder, number: Scalar) -> tuple[Scalar, Scalar]:
    return part(builder, number, "real"), part(builder, number, "imag")


def _narrow(builder: Builder, number: Scalar) -> Scalar:
    single = fold(np.float32, [number])
    return (
        apply(builder, numbers.NARROW, [number], Number(np.dtype("f")))
        if single is None
        else single
    )


def _from_python(builder: Builder, number: Scalar, dtype: DType) -> Scalar:
    """By way of the Python number that NumPy would ask for."""
    if dtype.kind == "b":
        return cast(builder, truth(builder, number), dtype)
    if dtype.kind in "iu":
        integer = to_int(builder, number)
        require_within(builder, integer, *_limits(dtype), reasons.WILL_RAISE)
        return dtype.type(integer) if isinstance(integer, int) else cast(builder, integer, dtype)
    if dtype.char == "f":
        return _narrow(builder, to_float(builder, number))
    if dtype.char == "F":
        both = [_narrow(builder, x) for x in parts(builder, to_complex(builder, number))]
        joined = fold(lambda real, imag: np.complex64(complex(real, imag)), both)
        return apply(builder, numbers.JOIN, both, Number(dtype)) if joined is None else joined
    return cast(builder, (to_float if dtype.kind == "f" else to_complex)(builder, number), dtype)


def convert(builder: Builder, number: Scalar, dtype: DType) -> Scalar:
    """As an operand goes into a ufunc's loop, or into the constructor of a NumPy scalar."""
    number = known(number)
    return (_from_python if kind_of(number).python else cast)(builder, number, dtype)


def assign(builder: Builder, number: Scalar, dtype: DType) -> Scalar:
    """As `array[i] = number` converts: unlike a cast, it will not wrap into signed integers."""
    number = known(number)
    source = kind_of(number)
    if source.python or (dtype.kind == "i" and not np.can_cast(source.dtype, dtype)):
        return _from_python(builder, number, dtype)
    return cast(builder, number, dtype)


def is_exact_in_float(builder: Builder, number: Size) -> bool:
    return max(map(operator.abs, builder.ints.bounds(number))) <= EXACT_IN_FLOAT
