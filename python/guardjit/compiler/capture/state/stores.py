"""Forwards stores to later loads, and reads every other place as it was on entry.

Two sources may name one object, so a place is looked for under every owner, with guards on
whether the owners are the same.
"""

from collections.abc import Hashable, Iterator
from types import GetSetDescriptorType, MemberDescriptorType, WrapperDescriptorType
from typing import Any, cast

from guardjit.compiler import reasons
from guardjit.compiler.capture.state.hints import Restart
from guardjit.compiler.capture.state.machine import Machine
from guardjit.compiler.capture.state.paths import Place, Space, State
from guardjit.compiler.capture.state.profiles import is_instance_class
from guardjit.compiler.capture.state.symbols import MISSING, GuardedInput, MemberKey, Symbol
from guardjit.compiler.capture_frame import CaptureSource
from guardjit.compiler.reasons import Decline

_MOST_OWNERS = 8
_BUILT_IN_DESCRIPTORS = (GetSetDescriptorType, MemberDescriptorType, WrapperDescriptorType)


def same(m: Machine, first: GuardedInput, second: GuardedInput) -> bool:
    """Whether two sources give one object, under a guard."""
    return first is second or m.guards.guard_same(first.source, second.source)


def locate(m: Machine, place: Place, state: State | None = None) -> Place:
    """The place under the name by which it has been stored to, if it has."""
    stores = (state or m.state).stores
    if place in stores:
        return place
    for other in stores:
        if other.key not in {place.key}:
            continue
        if other.space is place.space is Space.ATTRIBUTE:
            if _same_instance(m, other.owner, place.owner):
                return other
        elif other.space is place.space:
            if same(m, other.owner, place.owner):
                return other
        elif {other.space, place.space} == {Space.ATTRIBUTE, Space.ITEM}:
            pair = (other, place) if other.space is Space.ATTRIBUTE else (place, other)
            _keep_apart(m, pair[0].owner, pair[1].owner)
    return place


def _dict_of(m: Machine, instance: GuardedInput) -> CaptureSource | None:
    """Where the `__dict__` of an instance is, if it has one."""
    kind = m.type_of(instance)
    if not kind.__dictoffset__:
        return None
    for name in ("__dict__", "__getattribute__"):
        found = next((vars(base)[name] for base in kind.__mro__ if name in vars(base)), None)
        if type(found) not in _BUILT_IN_DESCRIPTORS:
            raise Decline(reasons.UNKNOWN_ATTRIBUTE, f"{kind.__name__}.__dict__")
    return instance.source.attribute_storage()


def _same_instance(m: Machine, first: GuardedInput, second: GuardedInput) -> bool:
    """As `same`, but declines two objects that share a `__dict__`."""
    if first is second or first.source.peek() is second.source.peek():
        return same(m, first, second)
    ours, theirs = _dict_of(m, first), _dict_of(m, second)
    if ours is None or theirs is None:
        return same(m, first, second)
    if m.guards.guard_same(ours, theirs):
        raise Decline(reasons.UNKNOWN_OPERATION, "two objects share a __dict__")
    return False  # Objects with different dicts are different objects.


def _keep_apart(m: Machine, instance: GuardedInput, mapping: GuardedInput) -> None:
    held = _dict_of(m, instance)
    if held is not None and m.guards.guard_same(held, mapping.source):
        raise Decline(reasons.UNKNOWN_OPERATION, "an object is changed through its __dict__")


def source_of(place: Place) -> CaptureSource:
    """Where the value of a place is on entry."""
    owner, key = place.owner.source, place.key
    if place.space is Space.CELL:
        return owner.contents()
    if type(key) is MemberKey:
        return owner.stored_item(key.member.source if type(key.plain) is tuple else key.plain)
    if place.space is Space.ITEM:
        return owner.stored_item(key)
    assert isinstance(key, str)
    return owner.type_attr(key) if place.space is Space.CLASS else owner.own_attr(key)


def held(m: Machine, place: Place) -> Symbol:
    """The value that has been stored in a place, or MISSING."""
    return cast(Symbol, m.state.stores.get(locate(m, place), MISSING))


def note(m: Machine, place: Place, writes: bool) -> None:
    """Record a guarded access. A field that many objects have is better loaded at run time."""
    if place.space is Space.ITEM:
        m.accesses.note_guarded_container(place.owner, writes)
    elif place.space is Space.ATTRIBUTE and is_instance_class(m.type_of(place.owner)):
        if m.accesses.note_guarded_field(place.owner, str(place.key), writes) > _MOST_OWNERS:
            m.hints.dynamic_fields.add(str(place.key))
            m.hints.dynamic_classes.add(m.type_of(place.owner))
            raise Restart


def read(m: Machine, place: Place) -> Symbol:
    """The value in a place, or MISSING."""
    note(m, place, writes=False)
    value = held(m, place)
    value = m.inputs.find(source_of(place)) if value is MISSING else value
    if value is not MISSING:
        m.builder.revalidate(place.key)
    return value


def remember(m: Machine, place: Place, value: Symbol) -> None:
    note(m, place, writes=True)
    m.state.stores = {**m.state.stores, locate(m, place): value}


def holds(m: Machine, space: Space, key: Hashable) -> bool:
    """Whether any owner has had such a store. One to an attribute is also one to a dict."""
    spaces = (space, Space.ATTRIBUTE) if space is Space.ITEM else (space,)
    return any(place.space in spaces and place.key == key for place in m.state.stores)


def changes(m: Machine, space: Space, owner: GuardedInput) -> Iterator[tuple[Hashable, Symbol]]:
    """Every key that has been stored to in `owner`, with its value, oldest first."""
    for place, value in m.state.stores.items():
        if place.space is space and same(m, place.owner, owner):
            yield place.key, value
        elif place.space is Space.ATTRIBUTE and space is Space.ITEM:
            _keep_apart(m, place.owner, owner)


def provide(m: Machine, state: State, place: Place) -> None:
    """Note what a place held on entry, so that the state can merge with one that stored to it."""
    if locate(m, place, state) in state.stores:
        return
    present = m.inputs.find(source_of(place))
    if present is not MISSING:
        state.stores = {**state.stores, place: present}


def reorder(state: State, like: dict[Place, Any]) -> None:
    """Put the stores of a state in the order of `like`, unless that would show.

    It shows in the order of the keys that a dict or an object gains.
    """
    if state.stores.keys() != like.keys() or list(state.stores) == list(like):
        return
    added = {p for p in like if not source_of(p).guard_exists()}
    if [p for p in like if p in added] == [p for p in state.stores if p in added]:
        state.stores = {place: state.stores[place] for place in like}
