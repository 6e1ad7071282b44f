"""Dicts with constant keys, made by the function or given to it, and their views."""

import operator
import types
from collections.abc import Hashable
from dataclasses import replace
from typing import Any, Self

from guardjit.compiler import reasons
from guardjit.compiler.capture.deopt import escapes
from guardjit.compiler.capture.deopt.materialisation import Materialiser, entry_changes
from guardjit.compiler.capture.objects import constants, enums
from guardjit.compiler.capture.objects.containers import strings
from guardjit.compiler.capture.objects.instances import PythonObject
from guardjit.compiler.capture.objects.iteration import IteratorObject
from guardjit.compiler.capture.objects.protocol import VirtualObject, represents
from guardjit.compiler.capture.state import stores
from guardjit.compiler.capture.state.hints import Unresumable
from guardjit.compiler.capture.state.machine import Machine, will_raise
from guardjit.compiler.capture.state.paths import Place, Space, State
from guardjit.compiler.capture.state.symbols import (
    MISSING,
    GuardedInput,
    Keywords,
    MemberKey,
    Ref,
    Symbol,
    is_constant,
    of_key,
    record,
    ref_of,
    source_of,
)
from guardjit.compiler.ir.integers import Truth
from guardjit.compiler.ir.materialisation import Make
from guardjit.compiler.reasons import Decline
from guardjit.guards.values import NO_PATTERN, is_self_contained, pattern_of

_MOST_KEYS = 64
_PLAIN_KEYS = (str, int, float, tuple, type(None))


@represents(dict)
class DictObject(PythonObject):
    """A dict that is a guarded input. `VirtualDict` overrides how its entries are held."""

    native_method_types = (types.BuiltinMethodType,)

    def get(self, m: Machine, this: Symbol, key: Hashable) -> Symbol:
        assert type(this) is GuardedInput
        return stores.read(m, Place(Space.ITEM, this, key))

    def listed(self, m: Machine, this: Symbol) -> dict[Any, Symbol]:
        assert type(this) is GuardedInput
        source = this.source
        present = tuple(dict.keys(source.peek()))
        if len(present) > _MOST_KEYS or not _can_be_guarded(present):
            raise Decline(reasons.TOO_LONG, f"the keys of {source} are too many, or not plain")
        keys = source.guard_keys()
        _refuse_nan(keys)
        found = {key: m.inputs.guarded(source.stored_item(key)) for key in keys}
        return {**found, **dict(stores.changes(m, Space.ITEM, this))}

    def put(self, m: Machine, this: Symbol, key: Hashable, value: Symbol) -> None:
        assert type(this) is GuardedInput
        escapes.store(m, Place(Space.ITEM, this, key), value)

    def discard(self, m: Machine, this: Symbol, key: Hashable) -> None:
        m.refuse("removal of a key", this)

    def item(self, m: Machine, this: Symbol, key: Symbol) -> Symbol:
        if (found := look_up(m, this, key)) is MISSING:
            raise will_raise(KeyError, repr(key) if is_constant(key) else "")
        return found

    def set_item(self, m: Machine, this: Symbol, key: Symbol, value: Symbol) -> None:
        name = _key_in(m, this, key)
        self.put(m, this, key_of(m, key) if name is MISSING else name, value)

    def delete_item(self, m: Machine, this: Symbol, key: Symbol) -> None:
        if remove(m, this, key_of(m, key)) is MISSING:
            raise will_raise(KeyError)

    def length(self, m: Machine, this: Symbol) -> int:
        return len(self.listed(m, this))

    def truth(self, m: Machine, this: Symbol) -> bool:
        return bool(self.listed(m, this))

    def contains(self, m: Machine, this: Symbol, item: Symbol) -> bool:
        return look_up(m, this, item) is not MISSING

    def iterate(self, m: Machine, this: Symbol, forwards: bool) -> Ref:
        if not forwards:
            return super().iterate(m, this, forwards)
        return m.new(DictIterator(DictView(this, "keys"), tuple(self.listed(m, this)), 0))


@record
class VirtualDict(DictObject, VirtualObject):
    entries: dict[Any, Symbol]
    python_type = dict

    def get(self, m: Machine, this: Symbol, key: Hashable) -> Symbol:
        return self.entries.get(key, MISSING)

    def listed(self, m: Machine, this: Symbol) -> dict[Any, Symbol]:
        return dict(self.entries)

    def put(self, m: Machine, this: Symbol, key: Hashable, value: Symbol) -> None:
        m.put(ref_of(this), VirtualDict(self.entries | {key: value}))

    def discard(self, m: Machine, this: Symbol, key: Hashable) -> None:
        m.put(ref_of(this), VirtualDict({k: v for k, v in self.entries.items() if k != key}))

    def changes_since(self, old: Self) -> list[tuple[Any, ...]]:
        return entry_changes(old.entries, self.entries, operator.setitem, operator.delitem)

    def materialise(self, out: Materialiser, this: Symbol) -> Any:
        trees = out.entries(self.entries)
        if not any(type(key) is MemberKey for key in trees):
            return trees
        return Make(dict, [(out.tree(of_key(key)), tree) for key, tree in trees.items()])


@record
class DictView(VirtualObject):
    mapping: Symbol
    method: str  # "keys", "values" or "items".
    fixed = ("method",)

    def length(self, m: Machine, this: Symbol) -> int:
        return len(entries(m, self.mapping))

    def truth(self, m: Machine, this: Symbol) -> bool:
        return bool(entries(m, self.mapping))

    def contains(self, m: Machine, this: Symbol, item: Symbol) -> Truth:
        if self.method != "keys":
            return super().contains(m, this, item)
        return look_up(m, self.mapping, item) is not MISSING

    def iterate(self, m: Machine, this: Symbol, forwards: bool) -> Ref:
        if not forwards:
            return super().iterate(m, this, forwards)
        return m.new(DictIterator(self, tuple(entries(m, self.mapping)), 0))

    def materialise(self, out: Materialiser, this: Symbol) -> Make:
        return Make(getattr(dict, self.method), out.tree(self.mapping))


@record
class DictIterator(IteratorObject):
    view: DictView
    keys: tuple[Any, ...]  # As they were when it was made.
    taken: int
    fixed = ("keys", "taken")

    def has_more(self, m: Machine) -> bool:
        if tuple(entries(m, self.view.mapping)) != self.keys:
            raise Decline(reasons.UNKNOWN_ITERATOR, "a dict that changes")
        return self.taken < len(self.keys)

    def take(self, m: Machine) -> tuple[Symbol, IteratorObject]:
        key = self.keys[self.taken]
        value = get(m, self.view.mapping, key)
        items: Keywords = {"keys": of_key(key), "values": value, "items": (of_key(key), value)}
        return items[self.view.method], replace(self, taken=self.taken + 1)

    def materialise(self, out: Materialiser, this: Symbol) -> Make:
        if self._keys_have_changed(out.state):  # The real iterator would notice, and raise.
            raise Unresumable(ref_of(this).location)
        return out.advanced(Make(iter, out.tree(self.view)), self.taken)

    def _keys_have_changed(self, state: State) -> bool:
        mapping = self.view.mapping
        if type(mapping) is Ref:
            held = state.heap[mapping]
            return type(held) is not VirtualDict or tuple(held.entries) != self.keys
        stored = [place for place in state.stores if place.space is Space.ITEM]
        found = source_of(mapping).peek()
        return any(p.owner.source.peek() is found and p.key not in self.keys for p in stored)


_INPUT = DictObject()


def _kind(m: Machine, mapping: Symbol) -> DictObject:
    """As `kind_of`, with no guard on the type: a namespace need not be exactly a dict."""
    return _INPUT if type(mapping) is GuardedInput else m.record(mapping, VirtualDict)


def new(m: Machine, entries: dict[Any, Symbol]) -> Ref:
    return m.new(VirtualDict(entries))


def get(m: Machine, mapping: Symbol, key: Hashable) -> Symbol:
    """The value for a key, or MISSING."""
    return _kind(m, mapping).get(m, mapping, key)


def entries(m: Machine, mapping: Symbol) -> dict[Any, Symbol]:
    return _kind(m, mapping).listed(m, mapping)


def assign(m: Machine, mapping: Symbol, key: Hashable, value: Symbol) -> None:
    _kind(m, mapping).put(m, mapping, key, value)


def remove(m: Machine, mapping: Symbol, key: Hashable) -> Symbol:
    """Take a key out, giving its value or MISSING."""
    value = get(m, mapping, key)
    if value is not MISSING:
        _kind(m, mapping).discard(m, mapping, key)
    return value


def look_up(m: Machine, mapping: Symbol, item: Symbol) -> Symbol:
    """The value for a symbol, or MISSING."""
    key = _key_in(m, mapping, item)
    return MISSING if key is MISSING else get(m, mapping, key)


def key_of(m: Machine, item: Symbol) -> Any:
    """A symbol as a key, under a guard."""
    if enums.is_member(m, item):
        return enums.key(m, item)
    key = constants.value_of(m, item)
    _refuse_nan(key)
    return key


def _key_in(m: Machine, mapping: Symbol, item: Symbol) -> Any:
    """As `key_of`, but a run-time character branches on each key, and is MISSING if it is none."""
    code = strings.code_point(item)
    if code is None or not all(type(key) in _PLAIN_KEYS for key in entries(m, mapping)):
        return key_of(m, item)
    keys = [key for key in entries(m, mapping) if type(key) is str and len(key) == 1]
    return next((key for key in keys if m.choose(m.ints.equal(code, ord(key)))), MISSING)


def _refuse_nan(key: Any) -> None:
    """A dict finds a NaN only by its identity, which no guard on a value holds."""
    if type(key) is tuple:
        for part in key:
            _refuse_nan(part)
    elif key != key:
        raise Decline(reasons.NOT_CONSTANT, "a NaN as a key")


def _can_be_guarded(keys: tuple[Any, ...]) -> bool:
    return is_self_contained(keys) and pattern_of(keys) is not NO_PATTERN
