"""Short texts for objects in guards and reports. Only `show` runs a user's code."""

import _thread
import enum
import reprlib
import types
from typing import Any

import numpy as np

from guardjit import _cache
from guardjit.guards.tensors import TensorForm
from guardjit.guards.values import is_scalar

_LONGEST = 80
_FUNCTIONS = (types.FunctionType, types.BuiltinFunctionType, np.ufunc, type(np.sum))
_DESCRIBED = (*_FUNCTIONS, type, enum.Enum, types.CodeType, types.ModuleType)
_qualified_name_of = type.__dict__["__qualname__"].__get__

_showing: set[int] = set()  # The threads that are inside a `repr`.


def shorten(text: str, longest: int = _LONGEST) -> str:
    if len(text) <= longest:
        return text
    return f"{text[: longest // 2]}...{text[3 - longest // 2 :]}"


def type_name(kind: type) -> str:
    return str(_qualified_name_of(kind)).rpartition("<locals>.")[2]


def describe(value: Any, depth: int = 3) -> str:
    kind = type(value)
    if kind is int and value.bit_length() > 256:
        return f"<int of {value.bit_length()} bits>"
    if is_scalar(value) or kind is range:
        return shorten(repr(value[: 2 * _LONGEST] if kind is str or kind is bytes else value))
    if issubclass(kind, type):
        return type_name(value)
    if issubclass(kind, enum.Enum):
        name = _cache.read("OwnAttribute", "_name_", 0, value, None, None)
        return f"{type_name(kind)}.{name}"
    if kind is slice and depth:
        return "slice" + describe((value.start, value.stop, value.step), depth)
    if (kind is tuple or kind is frozenset) and depth:
        items = [describe(item, depth - 1) for item, _ in zip(value, range(40), strict=False)]
        inner = ", ".join(items) + "," * (kind is tuple and len(items) == 1)
        return shorten(f"({inner})" if kind is tuple else f"frozenset({{{inner}}})")
    if issubclass(kind, _FUNCTIONS):
        return f"<function {value.__name__}>"
    if kind is types.CodeType:
        return f"<code of {value.co_name} at {id(value):#x}>"
    if kind is types.ModuleType:
        return f"<module {vars(value).get('__name__')}>"
    return f"<{type_name(kind)} at {id(value):#x}>"


class _SafeRepr(reprlib.Repr):
    """Reads only the start of a container, and none of the contents of an array."""

    def __init__(self) -> None:
        super().__init__()
        self.maxlevel = 3
        self.maxtuple = self.maxlist = self.maxdict = self.maxset = self.maxfrozenset = 20

    def repr1(self, value: Any, level: int) -> str:
        kind: Any = type(value)
        if kind is tuple or kind is list or kind is dict or kind is set or kind is frozenset:
            return super().repr1(value, level)
        if issubclass(kind, np.ndarray) or _cache.is_tensor(value):
            return f"<{describe_array(value)} at {id(value):#x}>"
        if is_scalar(value) or issubclass(kind, _DESCRIBED) or kind.__repr__ is object.__repr__:
            return describe(value)
        return " ".join(repr(value).split())


def show(value: object) -> str:
    """Its `repr` on one short line, or what `describe` gives if that fails."""
    return _cache.call_deferring_interrupts(_safe_repr, value)


def _safe_repr(value: object) -> str:
    # A `__repr__` may call a decorated function, whose miss shows this value again.
    if (thread := _thread.get_ident()) in _showing:
        return describe(value)
    _showing.add(thread)
    try:
        return shorten(_SafeRepr().repr(value))
    except Exception:
        return describe(value)
    finally:
        _showing.discard(thread)


def _plain(array: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    return array if type(array) is np.ndarray else np.asarray(array)


def describe_array(value: Any) -> str:
    """All that `guard_array` compares."""
    if not issubclass(type(value), np.ndarray):
        return (
            _describe_tensor(value)
            if _cache.is_tensor(value)
            else f"{describe(value)}, not an array"
        )
    array = _plain(value)
    flags = array.flags
    layout = "C order" if flags.c_contiguous else "F order" if flags.f_contiguous else "strided"
    remarks = "" if flags.aligned else ", unaligned"
    return (
        f"{type_name(type(value))}({_dtype_name(array.dtype)}, {array.ndim}-D, {layout}{remarks})"
    )


def _describe_tensor(tensor: object) -> str:
    try:
        form = str(TensorForm.of(tensor))
    except Exception:
        form = "DLPack cannot describe it"
    return f"{type_name(type(tensor))}({form})"


def array_condition(name: str, value: np.ndarray[Any, Any]) -> str:
    """The same, as a Python expression."""
    array = _plain(value)
    flags = array.flags
    if flags.c_contiguous:
        layout = f"{name}.flags.c_contiguous"
    else:
        layout = f"{name}.flags.fnc" if flags.f_contiguous else f"not {name}.flags.forc"
    parts = [
        f"type({name}) is {type_name(type(value))}",
        f"{name}.dtype == {_dtype_name(array.dtype)}",
        f"{name}.ndim == {array.ndim}",
        layout,
    ]
    return " and ".join(parts if flags.aligned else [*parts, f"not {name}.flags.aligned"])


def _dtype_name(dtype: np.dtype[Any]) -> str:
    if dtype.kind in "biufc" and dtype.isnative and dtype.metadata is None:
        return dtype.type.__name__
    return shorten(repr(dtype)) + (" with metadata" if dtype.metadata else "")
