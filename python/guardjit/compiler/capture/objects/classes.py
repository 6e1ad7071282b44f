"""What classes hold, and how they are related."""

import abc
import enum
from typing import Any, cast

import numpy as np

from guardjit.compiler import reasons
from guardjit.compiler.capture.state import stores
from guardjit.compiler.capture.state.machine import Machine
from guardjit.compiler.capture.state.paths import Space
from guardjit.compiler.capture.state.permanence import is_permanent
from guardjit.compiler.capture.state.symbols import (
    MISSING,
    GuardedInput,
    Symbol,
    Unknown,
    source_of,
)
from guardjit.compiler.ir.types import is_array_class
from guardjit.compiler.reasons import Decline

_PLAIN_METACLASSES = (type, abc.ABCMeta, enum.EnumType)
_ABSTRACT_MODULES = ("numbers", "collections.abc")


_PYTHON_NUMBERS = (bool, int, float, complex)


def is_number(kind: type) -> bool:
    """Whether a class is that of Python's or NumPy's own numbers."""
    if issubclass(kind, np.number | np.bool_ | np.datetime64):
        return is_permanent(kind)
    return any(kind is number for number in _PYTHON_NUMBERS)


def is_time(kind: type) -> bool:
    """Such a number has a unit that its class does not tell, and may be unequal to itself."""
    return kind is np.datetime64 or kind is np.timedelta64


def is_numeric(kind: type) -> bool:
    return is_array_class(kind) or is_number(kind)


def is_tuple(m: Machine, item: Symbol) -> bool:
    """Whether this is a tuple, or a subclass that reads as one, as named tuples do."""
    kind = m.type_of(item)
    if kind is tuple or not issubclass(kind, tuple):
        return kind is tuple
    owner = class_of(m, item)
    if type(owner) is not GuardedInput:
        return True
    found = [
        (name, owner.source.type_attr(name)) for name in ("__getitem__", "__iter__", "__len__")
    ]
    return all(s.peek() is vars(tuple)[name] and s.guard_identity() for name, s in found)


def class_of(m: Machine, item: Symbol) -> Symbol:
    """The class of an object: a constant if it is permanent, and else a guarded input."""
    kind = m.type_of(item)
    if kind is Unknown:
        raise Decline(reasons.UNKNOWN_OPERATION, f"the class of {m.describe(item)}")
    return symbol_for(m, kind)


def symbol_for(m: Machine, kind: type) -> Symbol:
    """One symbol for a class however it was reached, so that its guards and versions are shared."""
    return kind if kind is Unknown or is_permanent(kind) else m.inputs.guarded(m.guards.root(kind))


def specialise(m: Machine, owner: Symbol) -> Any:
    """The class that a symbol stands for, under a guard."""
    return owner.source.guard_identity() if type(owner) is GuardedInput else owner


def is_plain_metaclass(kind: type) -> bool:
    return any(kind is plain for plain in _PLAIN_METACLASSES)


def lookup(m: Machine, owner: Symbol, name: str) -> Symbol:
    """What the method resolution order of a class holds for a name, or MISSING."""
    if type(owner) is not GuardedInput:
        return next(
            (vars(base)[name] for base in m.peek(owner).__mro__ if name in vars(base)), MISSING
        )
    for place, value in m.state.stores.items():
        if place.space is Space.CLASS and place.key == name:
            if stores.same(m, place.owner, owner):
                return cast(Symbol, value)
            if any(base is specialise(m, place.owner) for base in order(m, owner)):
                raise Decline(reasons.UNKNOWN_ATTRIBUTE, f"{name} was changed in a base class")
    return m.inputs.find(owner.source.type_attr(name))


def inherits(m: Machine, owner: Symbol, name: str, *bases: type) -> bool:
    """Whether a class has, for a name, just what one of some built-in classes has."""
    found = m.resolve(lookup(m, owner, name))
    return any(found is lookup(m, base, name) for base in bases)


def order(m: Machine, owner: Symbol) -> tuple[type, ...]:
    """The method resolution order, which assigning to `__bases__` can change."""
    if type(owner) is not GuardedInput:
        return tuple(m.peek(owner).__mro__)
    if not is_plain_metaclass(m.type_of(owner)):
        m.refuse("a test of inheritance", owner)
    return tuple(owner.source.attr("__mro__").guard_value())


def lookup_after(m: Machine, owner: Symbol, after: type, name: str) -> Symbol:
    """As `lookup`, but as `super` does it."""
    bases = order(m, owner)
    if type(owner) is not GuardedInput or not any(base is after for base in bases):
        raise Decline(reasons.UNKNOWN_ATTRIBUTE, "super() of an unrelated object")
    if stores.holds(m, Space.CLASS, name):
        raise Decline(reasons.UNKNOWN_ATTRIBUTE, f"{name} was changed in a class")
    for number in range([base is after for base in bases].index(True) + 1, len(bases)):
        if is_permanent(bases[number]):
            found: Symbol = vars(bases[number]).get(name, MISSING)
        else:
            base = owner.source.attr("__mro__").stored_item(number)
            found = m.inputs.find(base.attr("__dict__").item(name))
        if found is not MISSING:
            return found
    return MISSING


def is_subclass(m: Machine, owner: Symbol, parent: Symbol) -> bool:
    metaclass = m.type_of(parent)
    if not issubclass(metaclass, type) or not is_plain_metaclass(metaclass):
        m.refuse("a test of inheritance", parent)
    wanted = specialise(m, parent)
    if any(base is wanted for base in order(m, owner)):
        return True
    if metaclass is not abc.ABCMeta:
        return False
    if type(owner) is GuardedInput or vars(wanted).get("__module__") not in _ABSTRACT_MODULES:
        m.refuse("a test against an abstract class", parent)
    related = issubclass(m.peek(owner), wanted)
    if not related:  # A class can be registered later, but never unregistered.
        source_of(parent).guard_key(_registrations)
    return related


def _registrations(_: object) -> object:
    return abc.get_cache_token()
