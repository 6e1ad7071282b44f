"""Copies of `guard_key` results. A key that changed along with its object would always pass."""

import collections
import copy
import gc
import types
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from guardjit.guards.describe import type_name
from guardjit.guards.values import is_value

_KEYS: Any = type({}.keys())
_ITEMS: Any = type({}.items())
_NEVER_COPIED = (type, types.ModuleType, types.FunctionType, types.BuiltinFunctionType)


class CannotCopy(Exception):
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
        items = snapshot(array.tolist()) if array.dtype.hasobject else array.tobytes()
        return type(array), array.dtype, array.shape, items


def snapshot(key: Any) -> Any:
    """Something that equals what `key` equals now, whatever happens to `key` later."""
    return _Copier(_ArrayContents).copy(key)


def private_copy(key: Any) -> Any:
    """An equal key of the same type. Parts that cannot change are not copied."""
    return _Copier(lambda array: array.copy("K")).copy(key)


class _Copier:
    def __init__(self, copy_array: Callable[[Any], object]) -> None:
        self._copy_array = copy_array
        self._open: set[int] = set()

    def copy(self, key: Any) -> Any:
        if _compares_by_identity(key) or is_value(key):
            return key
        if id(key) in self._open:
            raise CannotCopy(f"a {type_name(type(key))} that contains itself")
        self._open.add(id(key))
        made = self._rebuild(key)
        self._open.remove(id(key))
        return made

    def _rebuild(self, key: Any) -> Any:
        kind: Any = type(key)
        if kind in (tuple, list, set, frozenset):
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
        if type(kind.__eq__) is types.WrapperDescriptorType and _is_hashable(key):
            return key  # A value type written in C, such as a date or a bound method.
        if (made := self._rebuild_dataclass(key)) is not None:
            return made
        return _deep_copy(key)

    def _rebuild_dataclass(self, key: Any) -> Any:
        """By its fields, if they are all that it compares: `copy` would give it a `__dict__`."""
        kind = type(key)
        fields = vars(kind).get("__dataclass_fields__")
        code = getattr(kind.__eq__, "__code__", None)
        generated = code is not None and code.co_filename == "<string>"
        if not fields or not generated or kind.__bases__ != (object,) or hasattr(kind, "__del__"):
            return None
        made = object.__new__(kind)
        try:
            for name in fields:
                if hasattr(key, name):
                    object.__setattr__(made, name, self.copy(getattr(key, name)))
        except (CannotCopy, AttributeError):
            return None
        return made


def _compares_by_identity(value: object) -> bool:
    return type(value).__eq__ is object.__eq__


def _is_hashable(value: object) -> bool:
    try:
        hash(value)
    except (TypeError, ValueError):
        return False
    return True


def _deep_copy(key: Any) -> Any:
    """For a class with an `__eq__` of its own, which may look into anything that the key holds."""
    # A copy of an object with a finalizer would release the same resource twice.
    finalized = {id(part): part for part in _parts(key) if hasattr(type(part), "__del__")}
    unique = {id(part): part for part in _parts(key) if _compares_by_identity(part)}
    for shared in (finalized, finalized | unique):
        try:
            if (made := copy.deepcopy(key, dict(shared))) is not key and made == key:
                return made
        except (TypeError, ValueError, copy.Error):
            continue
    if _is_hashable(key):  # It promises that its value does not change.
        return key
    raise CannotCopy(f"a {type_name(type(key))}")


def _parts(key: object) -> Iterator[object]:
    pending, seen = [key], set()
    while pending:
        part = pending.pop()
        if id(part) not in seen and not issubclass(type(part), _NEVER_COPIED):
            seen.add(id(part))
            yield part
            pending += gc.get_referents(part)
