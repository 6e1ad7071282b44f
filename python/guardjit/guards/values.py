"""Which objects can be guarded by value, and which can be held for good.

Nothing here runs a user's code: classes are compared by address, and never asked for `__class__`.
"""

import collections
import enum
import struct
import types
import weakref
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

NO_PATTERN: Any = object()

TUPLE_FIELD: Any = type(vars(collections.namedtuple("Pair", "first"))["first"])

_HEAP_TYPE, _COLLECTED = 1 << 9, 1 << 14
_flags_of = type.__dict__["__flags__"].__get__
_dict_offset_of = type.__dict__["__dictoffset__"].__get__

_PYTHON_SCALARS = (bool, int, float, complex, str, bytes)
_SINGLETONS = (types.NoneType, types.EllipsisType, types.NotImplementedType)
_NATIVE_SCALARS = frozenset(
    map(id, [*_PYTHON_SCALARS, *_SINGLETONS, *(np.dtype(code).type for code in "?bBhHiIlLqQefdFD")])
)
_OTHER_SCALARS = frozenset(id(np.dtype(code).type) for code in "gGSUMm")
_DESCRIPTORS = (
    types.MethodDescriptorType,
    types.WrapperDescriptorType,
    types.ClassMethodDescriptorType,
    types.GetSetDescriptorType,
    types.MemberDescriptorType,
)


def is_static_type(value: object) -> bool:
    return issubclass(type(value), type) and not _flags_of(value) & _HEAP_TYPE


def is_scalar(value: object) -> bool:
    """Whether `value` is an immutable number, string, singleton or dtype."""
    kind = type(value)
    return id(kind) in _NATIVE_SCALARS or id(kind) in _OTHER_SCALARS or issubclass(kind, np.dtype)


def carries_objects(dtype: np.dtype[Any]) -> bool:
    """Whether a dtype may refer to a user's objects: by metadata, titles or a missing value."""
    if dtype.metadata is not None or not is_scalar(getattr(dtype, "na_object", None)):
        return True
    if dtype.subdtype is not None:
        return carries_objects(dtype.base)
    fields = (dtype.fields or {}).values()
    return any(carries_objects(field[0]) or not is_self_contained(field[2:]) for field in fields)


def private_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """An equal dtype that will not change. The fields of a structured one can be renamed."""
    return dtype if dtype.base.names is None else dtype.newbyteorder("|")


def is_value(value: Any) -> bool:
    """Whether `Source.guard_value` takes `value`."""
    kind = type(value)
    if is_scalar(value) or kind is range or issubclass(kind, type | enum.Enum):
        return True
    if kind is slice:
        return is_value((value.start, value.stop, value.step))
    if issubclass(kind, tuple):
        return not _dict_offset_of(kind) and all(map(is_value, tuple.__iter__(value)))
    return kind is frozenset and all(map(is_value, value))


def is_permanent(value: Any) -> bool:
    """Whether holding `value` keeps no object of a user's alive."""
    kind = type(value)
    if is_scalar(value):
        return is_self_contained(value)
    if is_static_type(value) or kind is object:
        return True
    if kind is TUPLE_FIELD:
        return is_self_contained(value.__doc__)
    if kind is types.BuiltinFunctionType:
        owner = value.__self__
        return owner is None or type(owner) is types.ModuleType or is_permanent(owner)
    if kind is np.ufunc:  # One that takes only objects wraps a Python function.
        return any(set(loop) - set("O->") for loop in value.types) or not value.types
    if kind is type(np.sum):
        return str(getattr(value, "__module__", "")).startswith("numpy")
    if issubclass(kind, _DESCRIPTORS):
        return is_static_type(value.__objclass__)
    return not _flags_of(kind) & _COLLECTED and _is_ours(kind)


def _is_ours(kind: type) -> bool:
    return type(kind) is type and vars(kind).get("__module__") == "guardjit._cache"


def weak_or_none(value: object) -> weakref.ref[Any] | None:
    try:
        return weakref.ref(value)
    except TypeError:
        return None


def pattern_of(value: Any) -> Any:
    """What native code matches `value` against, or NO_PATTERN. See cpp/guards/patterns.h."""
    kind = type(value)
    if id(kind) in _NATIVE_SCALARS or is_static_type(value):
        return value
    if issubclass(kind, np.dtype):
        return private_dtype(value)
    if kind is tuple:
        patterns = tuple(map(pattern_of, value))
        return NO_PATTERN if any(each is NO_PATTERN for each in patterns) else patterns
    if issubclass(kind, type | enum.Enum):
        return weak_or_none(value) or NO_PATTERN
    return NO_PATTERN


def referents(pattern: object) -> Iterator[object]:
    """The objects that a pattern refers to weakly."""
    if type(pattern) is tuple:
        for part in pattern:
            yield from referents(part)
    elif type(pattern) is weakref.ref and (referent := pattern()) is not None:
        yield referent


def is_self_contained(value: Any) -> bool:
    """Whether `value` is a scalar, or a tuple of such, which can be a constant of a guard."""
    if type(value) is tuple:
        return all(map(is_self_contained, value))
    return not carries_objects(value) if issubclass(type(value), np.dtype) else is_scalar(value)


def fingerprint(value: Any) -> Hashable:
    """Equal for two values exactly when they have the same types and bits."""
    kind = type(value)
    parts: Hashable
    if issubclass(kind, type):
        parts = weakref.ref(value)
    elif issubclass(kind, enum.Enum):
        parts = fingerprint(value._name_ or value._value_)
    elif kind is float or kind is complex:
        parts = struct.pack("dd", value.real, value.imag)
    elif kind is np.longdouble or kind is np.clongdouble:  # Their padding holds anything.
        parts = repr(value)
    elif issubclass(kind, np.generic) and is_scalar(value):
        parts = value.dtype.str, value.tobytes()
    elif issubclass(kind, np.dtype):
        parts = value, repr(value.metadata)
    elif kind is range or kind is slice:
        parts = fingerprint((value.start, value.stop, value.step))
    elif issubclass(kind, tuple):
        parts = tuple(map(fingerprint, tuple.__iter__(value)))
    elif kind is frozenset:
        parts = len(value), frozenset(map(fingerprint, value))
    elif is_scalar(value):
        parts = value
    else:
        raise TypeError("not an immutable value")
    return weakref.ref(kind), parts
