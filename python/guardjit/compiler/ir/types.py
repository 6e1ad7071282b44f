"""The types of values. Python numbers, NumPy scalars and arrays are all distinct."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

if TYPE_CHECKING:
    from guardjit.compiler.ir.graph import Value

DType: TypeAlias = np.dtype[Any]
Size: TypeAlias = "int | Value"  # An integer known when compiling, or a value of type INT.

_NATIVE = frozenset(
    np.dtype(name).char
    for name in ("?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8", "c8", "c16")
)


def is_native(dtype: DType) -> bool:
    """Whether machine code can hold such elements. `longlong` equals `int64` but is not it."""
    return dtype.char in _NATIVE and dtype.isnative and dtype.metadata is None


class Number(NamedTuple):
    """An unboxed NumPy scalar or, if `python`, an int, float, bool or complex."""

    dtype: DType
    python: bool = False

    @property
    def box(self) -> type:
        """The class of the object that Python would hold."""
        return type(self.dtype.type(0).item()) if self.python else self.dtype.type


INT = Number(np.dtype(np.int64), True)
FLOAT = Number(np.dtype(np.float64), True)
BOOL = Number(np.dtype(np.bool_), True)
COMPLEX = Number(np.dtype(np.complex128), True)
_PYTHON_NUMBERS = {int: INT, float: FLOAT, bool: BOOL, complex: COMPLEX}


def number_type(number: object) -> Number | None:
    """The type that holds `number` unboxed, if there is one."""
    kind = type(number)
    if type(kind) is not type:  # Hashing it could run a metaclass's code.
        return None
    if kind is int and isinstance(number, int) and not -(2**63) <= number < 2**63:
        return None
    if kind in _PYTHON_NUMBERS:
        return _PYTHON_NUMBERS[kind]
    if issubclass(kind, np.generic):
        dtype = np.dtype(kind)
        if dtype.type is kind and is_native(dtype):
            return Number(dtype)
    return None


class Array(NamedTuple):
    """An aligned, exact `ndarray`, laid out as plain NumPy would lay it out."""

    dtype: DType
    shape: tuple[Size, ...]
    strides: tuple[Size, ...]  # In bytes.
    order: tuple[int, ...]  # The axes, from the longest stride to the shortest.
    dense: bool  # Known to be contiguous in that order, with positive strides.
    readonly: bool = False  # Known to refuse writes, as a broadcast does.

    @property
    def ndim(self) -> int:
        return len(self.shape)


class Opaque(NamedTuple):
    """A type with nothing to say but its name."""

    name: str


OBJECT = Opaque("object")
NOTHING = Opaque("nothing")

Type: TypeAlias = Number | Array | Opaque
