"""Copies of `guard_key` results. A key that changed along with its object would always pass."""

import collections
import copy
import gc
import operator
import types
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np

from guardjit.guards.describe import type_name
from guardjit.guards.values import is_value, private_dtype

Key = TypeVar("Key")

_KEYS: Any = type({}.keys())
_ITEMS: Any = type({}.items())
_NEVER_COPIED = (type, types.ModuleType, types.FunctionType, types.BuiltinFunctionType)


class _CannotCopy(Exception):
    """Its argument names the type."""


class _ArrayContents:
    """Equal to an array that has the same type, dtype, shape and bytes as `array` has now."""

    __slots__ = ("_contents",)
    __array_ufunc__ = None  # So that `array == self` comes here.

    def __init__(self, array: np.ndarray[Any, Any]) -> None:
        self._contents = self._of(array)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, np.ndarray) and self._of(other) == self._contents

    @staticmethod
    def _of(array: np.ndarray[Any, Any]) -> tuple[object, ...]:
        form = type(array), array.dtype, array.shape
        if array.dtype.hasobject:
            return form, _Copier(_ArrayContents).copy(array.tolist())
        return form, array.tobytes()


def copy_key(key: Key, name: str) -> tuple[object, Key]:
    """Something that will always equal what `key` equals now, and a copy for the compiler to keep.

    Parts that cannot change are not copied.
    """
    advice = "return a tuple, a string or a number"
    try:
        bool(key == key)
    except Exception as error:
        kind = type_name(type(key))
        raise TypeError(f"{name} gave {kind}, which == cannot compare: {advice}") from error
    try:
        return _Copier(_ArrayContents).copy(key), _Copier(lambda array: array.copy("K")).copy(key)
    except _CannotCopy as error:
        raise TypeError(
            f"{name} gave {error}, which could change and cannot be copied: {advice}"
        ) from None


class _Copier:
    def __init__(self, copy_array: Callable[[Any], object]) -> None:
        self._copy_array = copy_array
        self._open: set[int] = set()

    def copy(self, key: Any) -> Any:
        if issubclass(type(key), np.dtype):
            return private_dtype(key)
        if compares_by_identity(key) or (type(key) is not tuple and is_value(key)):
            return key
        if id(key) in self._open:
            raise _CannotCopy(f"a {type_name(type(key))} that contains itself")
        self._open.add(id(key))
        made = self._rebuild(key)
        self._open.remove(id(key))
        return made

    def _rebuild(self, key: Any) -> Any:
        kind: Any = type(key)
        if kind is tuple:
            parts = tuple(map(self.copy, key))
            return key if all(map(operator.is_, parts, key)) else parts
        if kind in (list, set, frozenset):
            return kind(map(self.copy, key))
        if kind.__eq__ is tuple.__eq__ and hasattr(kind, "_make"):
            return kind._make(map(self.copy, key))
        if kind in (dict, collections.OrderedDict, types.MappingProxyType):
            return kind(dict(map(self.copy, key.items())))
        if issubclass(kind, _KEYS):
            return dict.fromkeys(map(self.copy, key)).keys()
        if issubclass(kind, _ITEMS):
            return dict(map(self.copy, key)).items()
        if issubclass(kind, np.ndarray):
            return self._copy_array(key)
        if _is_native_value(key):
            return key
        if (made := self._rebuild_dataclass(key)) is not None:
            return made
        return _deep_copy(key)

    def _rebuild_dataclass(self, key: Any) -> Any:
        """By its fields, if they are all that it compares: `copy` would give it a `__dict__`."""
        kind: Any = type(key)
        fields = vars(kind).get("__dataclass_fields__")
        code = getattr(kind.__eq__, "__code__", None)
        generated = code is not None and code.co_filename == "<string>"
        if not fields or not generated or kind.__bases__ != (object,) or hasattr(kind, "__del__"):
            return None
        parts = {name: getattr(key, name) for name in fields if hasattr(key, name)}
        try:
            copies = list(map(self.copy, parts.values()))
            if kind.__dataclass_params__.frozen and all(map(operator.is_, copies, parts.values())):
                return key  # A lookup that finds this very object need not call `__eq__`.
            made = object.__new__(kind)
            for name, part in zip(parts, copies, strict=True):
                object.__setattr__(made, name, part)
        except (_CannotCopy, AttributeError):
            return None
        return made


def compares_by_identity(value: object) -> bool:
    return type(value).__eq__ is object.__eq__


def _is_native_value(value: object) -> bool:
    """Whether C code compares and hashes it, as it does a date or a bound method."""
    kind: Any = type(value)
    native = type(kind.__eq__) is type(kind.__hash__) is types.WrapperDescriptorType
    return native and not issubclass(kind, tuple | frozenset) and is_hashable(value)


def is_hashable(value: object) -> bool:
    try:
        hash(value)
    except (TypeError, ValueError):
        return False
    return True


def _deep_copy(key: Any) -> Any:
    """For a class with an `__eq__` of its own, which may look into anything that the key holds."""
    # A copy of an object with a finalizer would release the same resource twice.
    finalized = {id(part): part for part in _parts(key) if hasattr(type(part), "__del__")}
    unique = {id(part): part for part in _parts(key) if compares_by_identity(part)}
    for shared in (finalized, finalized | unique):
        try:
            if (made := copy.deepcopy(key, dict(shared))) is not key and made == key:
                return made
        except (TypeError, ValueError, copy.Error):
            continue
    if is_hashable(key):  # It promises that its value does not change.
        return key
    raise _CannotCopy(f"a {type_name(type(key))}")


def _parts(key: object) -> Iterator[object]:
    pending, seen = [key], set()
    while pending:
        part = pending.pop()
        if id(part) not in seen and not issubclass(type(part), _NEVER_COPIED):
            seen.add(id(part))
            yield part
            pending += gc.get_referents(part)
