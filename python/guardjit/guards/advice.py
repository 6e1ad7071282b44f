"""Errors for a guard that does not suit a value, which name the one that does."""

import numpy as np

from guardjit import _cache
from guardjit.guards.describe import type_name
from guardjit.guards.keys import compares_by_identity
from guardjit.guards.values import is_value


def wrong_guard(method: str, takes: str, name: str, value: object) -> TypeError:
    """`name` is the path to `value`."""
    found = type_name(type(value))
    if issubclass(type(value), tuple) and not is_value(value):
        found += " with a mutable item"
    return TypeError(f"{method}() takes {takes}, and {name} is {found}: {_advice(value)}")


def _advice(value: object) -> str:
    kind = type(value)
    if issubclass(kind, np.ndarray) or _cache.is_tensor(value):
        return "use guard_array() with size(axis), or guard_identity(), or guard_key(fn)"
    if is_value(value):
        return "use guard_value(), after branching on guard_type() if the type varies"
    if issubclass(kind, list | tuple | dict):
        return "use guard_length() and item(), or guard_identity(), or guard_key(fn)"
    if kind.__hash__ is not None and not compares_by_identity(value):
        return "use guard_equal(), or guard_identity(), or guard_key(fn)"
    return "use guard_identity() or guard_key(fn), or guard its parts through attr()"
