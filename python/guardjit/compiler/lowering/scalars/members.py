"""The attributes and methods of numbers."""

from collections.abc import Sequence

import numpy as np

from guardjit.compiler.elementwise import numbers
from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.integers import known
from guardjit.compiler.ir.types import BOOL, INT, Number
from guardjit.compiler.lowering.scalars.conversions import part, retype, to_int
from guardjit.compiler.lowering.scalars.nodes import NUMBER_TYPES, Rule, Scalar, apply, kind_of
from guardjit.compiler.reasons import Decline

_ATTRIBUTES = ("real", "imag", "numerator", "denominator")


def attribute(builder: Builder, number: Scalar, name: str) -> Scalar:
    number = known(number)
    kind = kind_of(number)
    if name not in _ATTRIBUTES or not hasattr(kind.box, name):
        raise Decline(NUMBER_TYPES, f"{kind.box.__name__}.{name}")
    if kind.dtype.kind == "c":
        return part(builder, number, name)
    if name in ("imag", "denominator"):
        return getattr(kind.box(0), name)
    return to_int(builder, number) if kind == BOOL else number


def _item(builder: Builder, number: Value) -> Scalar:
    if number.dtype.kind in "iu":
        return to_int(builder, number)
    return retype(builder, number, kind_of(number.dtype.type(0).item()))


def _conjugate(builder: Builder, number: Value) -> Scalar:
    kind = kind_of(number)
    if kind.dtype.kind == "c":
        return apply(builder, np.conjugate, [number], kind)
    return retype(builder, number, kind_of(kind.box(0).conjugate()))


def _is_integer(builder: Builder, number: Value) -> Scalar:
    if number.dtype.kind != "f":
        return True
    floor = apply(builder, np.floor, [number], kind_of(number))
    whole = apply(builder, np.equal, [floor, number], BOOL)
    return builder.ints.both(whole, apply(builder, np.isfinite, [number], BOOL))


def _bit_length(builder: Builder, number: Value) -> Scalar:
    length = apply(builder, numbers.BIT_LENGTH, [to_int(builder, number)], INT)
    return builder.ints.assume(length, 0, 64)


def _bit_count(builder: Builder, number: Value) -> Scalar:
    integer = to_int(builder, number) if number.type == BOOL else number
    return to_int(builder, apply(builder, np.bitwise_count, [integer], Number(np.dtype("B"))))


_METHODS: dict[str, Rule] = {
    "item": _item,
    "tolist": _item,
    "conjugate": _conjugate,
    "conj": _conjugate,
    "is_integer": _is_integer,
    "bit_length": _bit_length,
    "bit_count": _bit_count,
}


def has_method(number: Scalar, name: str) -> bool:
    box = kind_of(number).box if isinstance(number, Value) else type(number)
    return name in _METHODS and hasattr(box, name)


def method(builder: Builder, number: Scalar, name: str, args: Sequence[object] = ()) -> Scalar:
    number = known(number)
    if args or not has_method(number, name):
        raise Decline(NUMBER_TYPES, f"the method {name}")
    return _METHODS[name](builder, number) if isinstance(number, Value) else getattr(number, name)()
