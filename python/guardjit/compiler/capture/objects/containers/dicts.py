"""Dicts with constant keys, and the views of any dict. `heap_dicts` has the other dicts."""

import operator
import types
from collections.abc import Hashable
from dataclasses import replace
from typing import Any, Self

from guardjit.compiler import reasons
from guardjit.compiler.capture.deopt import escapes
from guardjit.compiler.capture.deopt.materialisation import Materialiser, entry_changes
from guardjit.compiler.capture.objects import boxing, constants, enums, references
from guardjit.compiler.capture.objects.containers import heap_dicts, strings
from guardjit.compiler.capture.objects.containers.built_in import BuiltInContainer, start_cursor
from guardjit.compiler.capture.objects.iteration import IteratorObject
from guardjit.compiler.capture.objects.protocol import VirtualObject, kind_of, represents
from guardjit.compiler.capture.state import stores
from guardjit.compiler.capture.state.hints import Unresumable
from guardjit.compiler.capture.state.machine import Machine, Outcome, will_raise
from guardjit.compiler.capture.state.paths import Place, Space, State
from guardjit.compiler.capture.state.profiles import ITEM, KEY, first_items
from guardjit.compiler.capture.state.symbols import (
    MISSING,
    GuardedInput,
    HeapObject,
    Keywords,
    MemberKey,
    Ref,
    Symbol,
    TaggedUnion,
    is_constant,
    of_key,
    record,
    ref_of,
    source_of,
)
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.integers import Truth
from guardjit.compiler.ir.materialisation import Make
from guardjit.compiler.ir.types import Size
from guardjit.compiler.reasons import Decline
from guardjit.guards.values import NO_PATTERN, is_self_contained, pattern_of

_MOST_KEYS, _MOST_CHARACTERS = 64, 24
_FEW_KEYS = 8  # A loop over an input dict with no more than these is unrolled, until they change.
_HEAP = heap_dicts.HeapDict()
_PLAIN_KEYS = (str, int, float, tuple, type(None))


@represents(dict)
class DictObject(BuiltInContainer):
    """A dict that is a guarded input. `VirtualDict` overrides how its entries are held."""

    native_method_types = (types.BuiltinMethodType,)

    def get(self, m: Machine, this: Symbol, key: Hashable) -> Symbol:
        assert type(this) is GuardedInput
        return stores.read(m, Place(Space.ITEM, this, key))

    def listed(self, m: Machine, this: Symbol) -> dict[Any, Symbol]:
        assert type(this) is GuardedInput
        source = this.source
        present = tuple(first_items(dict.keys(source.peek()), _MOST_KEYS + 1))
        if len(present) > _MOST_KEYS or not _can_be_guarded(present):
            raise Decline(reasons.TOO_LONG, f"the keys of {source} are too many, or not plain")
        keys = source.guard_keys()
        m.accesses.note_guarded_container(this)
        _refuse_nan(keys)
        found = {key: m.inputs.guarded(source.stored_item(key)) for key in keys}
        if len(keys) > _MOST_KEYS or not all(item.source.exists() for item in found.values()):
            raise Decline(reasons.TOO_LONG, f"another thread is changing the keys of {source}")
        return {**found, **dict(stores.changes(m, Space.ITEM, this))}

    def put(self, m: Machine, this: Symbol, key: Hashable, value: Symbol) -> None:
        assert type(this) is GuardedInput
        escapes.store(m, Place(Space.ITEM, this, key), value)

    def discard(self, m: Machine, this: Symbol, key: Hashable) -> None:
        references.require_heap(m, this)

    def item(self, m: Machine, this: Symbol, key: Symbol) -> Outcome:
        if is_dynamic(m, this, key):
            return _HEAP.item(m, this, key)
        if (found := look_up(m, this, key)) is MISSING:
            raise will_raise(KeyError, repr(key) if is_constant(key) else "")
        return found

    def set_item(self, m: Machine, this: Symbol, key: Symbol, value: Symbol) -> None:
        if is_dynamic(m, this, key):
            return _HEAP.set_item(m, this, key, value)
        name = _key_in(m, this, key)
        self.put(m, this, key_for(m, this, key) if name is MISSING else name, value)

    def delete_item(self, m: Machine, this: Symbol, key: Symbol) -> None:
        if is_dynamic(m, this, key):
            return _HEAP.delete_item(m, this, key)
        if remove(m, this, key_for(m, this, key)) is MISSING:
            raise will_raise(KeyError)

    def length(self, m: Machine, this: Symbol) -> Size:
        return references.count(m, this) if is_long(m, this) else len(self.listed(m, this))

    def truth(self, m: Machine, this: Symbol) -> Truth:
        return m.ints.less(0, self.length(m, this))

    def contains(self, m: Machine, this: Symbol, item: Symbol) -> Truth:
        if is_dynamic(m, this, item):
            return _HEAP.contains(m, this, item)
        return look_up(m, this, item) is not MISSING

    def iterate(self, m: Machine, this: Symbol, forwards: bool) -> Ref:
        return DictView(this, "keys").iterate(m, this, forwards)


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

    def slots(self) -> list[tuple[str, Symbol]]:
        pairs = self.entries.items()
        return [part for key, value in pairs for part in ((KEY, of_key(key)), (ITEM, value))]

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

    def length(self, m: Machine, this: Symbol) -> Outcome:
        return kind_of(m, self.mapping).length(m, self.mapping)

    def truth(self, m: Machine, this: Symbol) -> Truth:
        return kind_of(m, self.mapping).truth(m, self.mapping)

    def contains(self, m: Machine, this: Symbol, item: Symbol) -> Truth:
        if self.method != "keys":
            return super().contains(m, this, item)
        return kind_of(m, self.mapping).contains(m, self.mapping, item)

    def iterate(self, m: Machine, this: Symbol, forwards: bool) -> Ref:
        if not forwards:
            return super().iterate(m, this, forwards)
        if is_long(m, self.mapping):
            return start_cursor(m, self.mapping, self.method)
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
    if references.heap_object(m, mapping) or references.is_on_heap(m, mapping):
        raise Decline(reasons.NOT_CONSTANT, "the keys of a dict")
    return _INPUT if type(mapping) is GuardedInput else m.record(mapping, VirtualDict)


def new(m: Machine, entries: dict[Any, Symbol]) -> Symbol:
    ref = m.new(VirtualDict(entries))
    return boxing.escape(m, ref) if ref.location in m.hints.on_heap else ref


def is_long(m: Machine, mapping: Symbol) -> bool:
    """Whether a loop over a dict is rolled, with no guard on its keys."""
    if m.type_of(mapping) is not dict or references.is_on_heap(m, mapping):
        return True
    if type(mapping) is not GuardedInput:
        return False
    if mapping not in m.hints.long_inputs:
        keys = tuple(first_items(mapping.source.peek(), _FEW_KEYS + 1))
        is_short = len(keys) <= _FEW_KEYS and _can_be_guarded(keys)
        is_fixed = is_short and m.inputs.sizes.keeps_length(mapping.source, hash(repr(keys)), 2)
        m.hints.long_inputs[mapping] = not is_fixed
    return m.hints.long_inputs[mapping]


def _is_data(m: Machine, key: Symbol) -> bool:
    if type(key) is tuple:
        return any(_is_data(m, part) for part in key)
    if type(key) is GuardedInput:
        return m.inputs.is_numeric(key) and m.type_of(key) is not bool
    return type(key) in (Value, HeapObject, TaggedUnion, Ref)


def is_dynamic(m: Machine, mapping: Symbol, key: Symbol) -> bool:
    """Whether a key is searched for at run time."""
    if m.type_of(mapping) is not dict or references.is_on_heap(m, mapping):
        return True
    if type(mapping) is not GuardedInput:
        return False
    # A large dict is a table of data, unless it is read by name.
    return _is_data(m, key) or (len(m.peek(mapping)) > _MOST_KEYS and m.type_of(key) is tuple)


def key_for(m: Machine, mapping: Symbol, item: Symbol) -> Any:
    """As `key_of`, but the dict moves to the heap if the key is no constant."""
    try:
        return key_of(m, item)
    except Decline as decline:
        if decline.reason is reasons.NOT_CONSTANT:
            references.require_heap(m, mapping)
        raise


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
    if (
        code is not None
        and type(mapping) is GuardedInput
        and len(m.peek(mapping)) > _MOST_CHARACTERS
    ):
        references.require_heap(m, mapping)
    if code is None or not all(type(key) in _PLAIN_KEYS for key in entries(m, mapping)):
        return key_for(m, mapping, item)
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
