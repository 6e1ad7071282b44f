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


def is_supported(dtype: DType) -> bool:
    """Whether a graph can hold an array of this dtype, if only to pass it to NumPy."""
    if dtype.kind not in "biufcmMSUV" or dtype.hasobject or dtype.metadata is not None:
        return False
    return dtype.itemsize > 0 and dtype.type.__module__ == "numpy"


class Number(NamedTuple):
    """An unboxed NumPy scalar or, if `python`, an int, float, bool or complex."""

    dtype: DType
    python: bool = False

    @property
    def box(self) -> type:
        """The class of the object that Python would hold."""
        return _PYTHON_CLASSES[self.dtype.kind] if self.python else self.dtype.type


INT = Number(np.dtype(np.int64), True)
FLOAT = Number(np.dtype(np.float64), True)
BOOL = Number(np.dtype(np.bool_), True)
COMPLEX = Number(np.dtype(np.complex128), True)
_PYTHON_NUMBERS = {int: INT, float: FLOAT, bool: BOOL, complex: COMPLEX}
_PYTHON_CLASSES = {number.dtype.kind: box for box, number in _PYTHON_NUMBERS.items()}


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


def scalar_type(number: object) -> Number | None:
    """As `number_type`, but also for a `float16`, a date or a duration."""
    kind = type(number)
    if kind is np.float16 or kind is np.datetime64 or kind is np.timedelta64:
        return Number(np.asarray(number).dtype)
    return number_type(number)


def is_array_class(kind: type) -> bool:
    return kind is np.ndarray or kind is np.memmap


class Array(NamedTuple):
    """An array, laid out as plain NumPy would lay it out."""

    dtype: DType
    shape: tuple[Size, ...]
    strides: tuple[Size, ...]  # In bytes.
    order: tuple[int, ...]  # The axes, from the longest stride to the shortest.
    dense: bool  # Known to be contiguous in that order, with positive strides.
    readonly: bool = False  # Known to refuse writes, as a broadcast does.
    aligned: bool = True  # Known to be. A field of packed records may not be.
    box: type = np.ndarray  # Its exact class, which may also be `np.memmap`.
    mapped: bool = False  # It is a `memmap` that still has its file, as a copy of one does not.

    @property
    def ndim(self) -> int:
        return len(self.shape)


class Opaque(NamedTuple):
    """A type with nothing to say but its name."""

    name: str


OBJECT = Opaque("object")
NOTHING = Opaque("nothing")

Type: TypeAlias = Number | Array | Opaque


def is_ordinary(kind: Type) -> bool:
    """Whether every operation can take such a value, and not just those that know of storage."""
    if type(kind) is Array:
        return kind.aligned and kind.box is np.ndarray and is_native(kind.dtype)
    return type(kind) is not Number or is_native(kind.dtype)
