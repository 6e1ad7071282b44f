"""Reads and changes dicts, made by the function or outside it. Keys are constants."""

import operator
from collections.abc import Hashable
from typing import Any

import numpy as np

from guardjit.compiler import reasons
from guardjit.compiler.capture.objects import enums
from guardjit.compiler.capture.state import stores
from guardjit.compiler.capture.state.machine import Machine
from guardjit.compiler.capture.state.paths import Place, Space
from guardjit.compiler.capture.state.symbols import MISSING, Dict, GuardedInput, Ref, Symbol, Text
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.reasons import Decline
from guardjit.guards.values import NO_PATTERN, is_self_contained, pattern_of

_MOST_KEYS = 64


def new(m: Machine, entries: dict[Any, Symbol]) -> Ref:
    return m.new(Dict(*entries.values(), fixed=tuple(entries)))


def _has_numpy_scalar(item: Any) -> bool:
    return (
        any(map(_has_numpy_scalar, item)) if type(item) is tuple else isinstance(item, np.generic)
    )


def _print_style(ignored: object) -> object:
    """The one print option that applies to scalars."""
    return np.get_printoptions()["legacy"]


def constant(m: Machine, item: Symbol) -> Any:
    """The present value of a number, string or tuple of them, under a guard."""
    item = m.view(item)
    if type(item) is Value and not item.is_array:
        return m.builder.fix(item)
    if type(item) is tuple:
        return tuple([constant(m, part) for part in item])
    if type(item) is Text:
        parts = tuple([constant(m, part) for part in item.parts])
        if _has_numpy_scalar(parts):
            m.builder.hold(_print_style)
        return item.fixed(*parts)
    if type(item) is GuardedInput and m.type_of(item) in (str, bytes):
        raise Decline(reasons.NOT_CONSTANT, f"{item.source} is long, or keeps changing")
    if is_self_contained(m.peek(item)):
        return item.source.guard_value() if type(item) is GuardedInput else item
    raise Decline(reasons.NOT_CONSTANT, f"a {m.type_of(item).__name__} as a key or an option")


def key_of(m: Machine, item: Symbol) -> Any:
    """A symbol as a key, under a guard."""
    if enums.is_member(m, item):
        return enums.key(m, item)
    key = constant(m, item)
    _refuse_nan(key)
    return key


def _refuse_nan(key: Any) -> None:
    """A dict finds a NaN only by its identity, which no guard on a value holds."""
    if type(key) is tuple:
        for part in key:
            _refuse_nan(part)
    elif key != key:
        raise Decline(reasons.NOT_CONSTANT, "a NaN as a key")


def get(m: Machine, mapping: Symbol, key: Hashable) -> Symbol:
    """The value for a key, or MISSING."""
    if type(mapping) is GuardedInput:
        return stores.read(m, Place(Space.ITEM, mapping, key))
    return m.view(mapping).entries().get(key, MISSING)


def _can_be_guarded(keys: tuple[Any, ...]) -> bool:
    return is_self_contained(keys) and pattern_of(keys) is not NO_PATTERN


def entries(m: Machine, mapping: Symbol) -> dict[Any, Symbol]:
    if type(mapping) is not GuardedInput:
        return m.view(mapping).entries()  # type: ignore[no-any-return]
    present = tuple(dict.keys(mapping.source.peek()))
    if len(present) > _MOST_KEYS or not _can_be_guarded(present):
        raise Decline(reasons.TOO_LONG, f"the keys of {mapping.source} are too many, or not plain")
    source = mapping.source
    keys = source.guard_keys()
    _refuse_nan(keys)
    found = {key: m.inputs.guarded(source.stored_item(key)) for key in keys}
    return found | dict(stores.changes(m, Space.ITEM, mapping))


def assign(m: Machine, mapping: Symbol, key: Hashable, value: Symbol) -> None:
    if type(mapping) is GuardedInput:
        stores.write(m, Place(Space.ITEM, mapping, key), value, operator.setitem)
    else:
        record = m.view(mapping)
        m.put(mapping, record.holding(record.entries() | {key: value}))


def remove(m: Machine, mapping: Symbol, key: Hashable) -> Symbol:
    """Take a key out, giving its value or MISSING."""
    value = get(m, mapping, key)
    if value is not MISSING:
        if type(mapping) is GuardedInput:
            m.refuse("removal of a key", mapping)
        record = m.view(mapping)
        m.put(mapping, record.holding({k: v for k, v in record.entries().items() if k != key}))
    return value
