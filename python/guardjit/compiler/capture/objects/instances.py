"""Objects that follow Python's general rules: their class decides what each operation does."""

import types
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from guardjit import _runtime
from guardjit.compiler.capture.deopt import escapes
from guardjit.compiler.capture.deopt.materialisation import Materialiser, entry_changes
from guardjit.compiler.capture.objects import (
    boxing,
    calls,
    classes,
    descriptors,
    protocol,
    references,
)
from guardjit.compiler.capture.objects.methods import BoundMethod
from guardjit.compiler.capture.objects.protocol import CapturedObject, VirtualObject, represents
from guardjit.compiler.capture.state import models, stores
from guardjit.compiler.capture.state.machine import Control, Machine, Outcome, will_raise
from guardjit.compiler.capture.state.paths import Place, Space
from guardjit.compiler.capture.state.profiles import is_instance_class
from guardjit.compiler.capture.state.symbols import (
    MISSING,
    GuardedInput,
    Keywords,
    Symbol,
    Unknown,
    is_constant,
    record,
    ref_of,
)
from guardjit.compiler.ir.integers import Truth
from guardjit.compiler.ir.materialisation import Make
from guardjit.guards.values import is_scalar

_GENERIC_GETTERS = (object, tuple, list, dict, int, float, str, types.SimpleNamespace)
_IMMUTABLE = (np.finfo, np.iinfo, np.ufunc, range, type)


@represents(object)
class PythonObject(CapturedObject):
    """Any object of no more special kind, and the base of the kinds that refine these rules."""

    def attribute(self, m: Machine, this: Symbol, name: str) -> Outcome:
        this = m.resolve(this)
        if type(this) is not str and (is_scalar(this) or isinstance(this, _IMMUTABLE)):
            return _of_constant(m, this, name)
        if m.type_of(this) is Unknown:
            raise protocol.unknown_attribute(m, this, name)
        return self.search(m, this, name)

    def search(self, m: Machine, this: Symbol, name: str) -> Outcome:
        """`object.__getattribute__` and then `__getattr__`, with a guard on each step."""
        kind = classes.class_of(m, this)
        plain = classes.inherits(m, kind, "__getattribute__", *_GENERIC_GETTERS)
        if not plain and not _only_methods_are_read(kind):
            raise protocol.unknown_attribute(m, this, name)
        found = classes.lookup(m, kind, name)
        value: Outcome
        if found is not MISSING and descriptors.is_slot(m, kind, found):
            if m.state.stores or type(this) is not GuardedInput:
                descriptors.require_own_name(m, this, found, name)
            value = self.own_attribute(m, this, name)
        elif descriptors.is_data_descriptor(m, found):
            value = descriptors.bind(m, found, this, kind, name)
        else:
            value = self.own_attribute(m, this, name) if m.type_of(this).__dictoffset__ else MISSING
            if value is MISSING and found is not MISSING:
                value = descriptors.bind(m, found, this, kind, name)
        if value is MISSING or value is Control.MOVED:
            fallback = classes.lookup(m, kind, "__getattr__")
            if fallback is not MISSING and value is MISSING:
                return calls.call(m, fallback, (this, name), {})
            if fallback is not MISSING:
                m.frame.hidden = True  # An AttributeError from a property must reach the fallback.
        return value

    def own_attribute(self, m: Machine, this: Symbol, name: str) -> Symbol:
        """What the object's own dict or slot holds, or MISSING."""
        if _has_dynamic_field(m, this, name):
            return references.load_field(m, this, name)
        if type(this) is not GuardedInput:
            return MISSING
        return stores.read(m, Place(Space.ATTRIBUTE, this, name))

    def set_attribute(
        self, m: Machine, this: Symbol, name: str, value: Symbol, setter: Any
    ) -> Control | None:
        if this is None:
            raise will_raise(AttributeError, name)
        if type(this) is not GuardedInput and not _has_dynamic_field(m, this, name):
            raise protocol.unknown_attribute(m, this, name)
        return self.assign(m, this, name, value, setter)

    def assign(
        self, m: Machine, this: Symbol, name: str, value: Symbol, setter: Any
    ) -> Control | None:
        """`__setattr__`, then a data descriptor, then the object's own dict or slot."""
        kind = classes.class_of(m, this)
        if not classes.inherits(m, kind, "__setattr__", object, types.SimpleNamespace):
            custom = classes.lookup(m, kind, "__setattr__")
            if type(custom) is not GuardedInput or not calls.is_function(m, custom):
                raise protocol.unknown_attribute(m, this, name)
            if setter is setattr:
                return calls.call_for_effect(m, custom, (this, name, value))
        found = classes.lookup(m, kind, name)
        if descriptors.is_data_descriptor(m, found):
            if m.type_of(found) is property and type(found) is GuardedInput:
                assign = m.inputs.guarded(found.source.attr("fset"))
                return calls.call_for_effect(m, assign, (this, value))
            if not descriptors.is_slot(m, kind, found):
                raise protocol.unknown_attribute(m, this, name)
            descriptors.require_own_name(m, this, found, name)
        elif not m.type_of(this).__dictoffset__:
            raise will_raise(AttributeError, name)
        self.set_own_attribute(m, this, name, value)
        return None

    def set_own_attribute(self, m: Machine, this: Symbol, name: str, value: Symbol) -> None:
        if _has_dynamic_field(m, this, name):
            return boxing.store_field(m, this, name, value)
        assert type(this) is GuardedInput
        escapes.store(m, Place(Space.ATTRIBUTE, this, name), value)

    def item(self, m: Machine, this: Symbol, key: Symbol) -> Outcome:
        if (method := calls.special(m, this, "__getitem__")) is MISSING:
            return super().item(m, this, key)
        return calls.call(m, method, (this, key), {})

    def set_item(self, m: Machine, this: Symbol, key: Symbol, value: Symbol) -> Control | None:
        if (method := calls.special(m, this, "__setitem__")) is MISSING:
            return super().set_item(m, this, key, value)
        return calls.call_for_effect(m, method, (this, key, value))

    def length(self, m: Machine, this: Symbol) -> Outcome:
        if (method := calls.special(m, this, "__len__")) is MISSING:
            return super().length(m, this)
        return calls.call_model(m, models.measure, BoundMethod(method, this))

    def truth(self, m: Machine, this: Symbol) -> Truth:
        if is_constant(this := m.resolve(this)):
            return bool(this)
        kind = classes.class_of(m, this)
        if any(classes.lookup(m, kind, name) is not MISSING for name in ("__bool__", "__len__")):
            return super().truth(m, this)
        return True

    def call(self, m: Machine, this: Symbol, args: Sequence[Symbol], kwargs: Keywords) -> Outcome:
        if type(this) is GuardedInput and (inner := this.source.compiled_function()) is not None:
            return calls.call(m, m.inputs.guarded(inner), args, kwargs)
        found = classes.lookup(m, classes.class_of(m, this), "__call__")
        if type(found) is GuardedInput and calls.is_function(m, found):
            return calls.call(m, found, (this, *args), kwargs)
        return super().call(m, this, args, kwargs)


@record
class Instance(PythonObject, VirtualObject):
    """An instance that the function made."""

    cls: Symbol
    attributes: dict[str, Symbol]

    def class_symbol(self) -> Symbol:
        return self.cls

    def own_attribute(self, m: Machine, this: Symbol, name: str) -> Symbol:
        return self.attributes.get(name, MISSING)

    def set_attribute(
        self, m: Machine, this: Symbol, name: str, value: Symbol, setter: Any
    ) -> Control | None:
        return self.assign(m, this, name, value, setter)

    def set_own_attribute(self, m: Machine, this: Symbol, name: str, value: Symbol) -> None:
        m.put(ref_of(this), Instance(self.cls, self.attributes | {name: value}))

    def slots(self) -> list[tuple[str, Symbol]]:
        return list(self.attributes.items())

    def changes_since(self, old: Self) -> list[tuple[Any, ...]]:
        return entry_changes(
            old.attributes, self.attributes, object.__setattr__, object.__delattr__
        )

    def materialise(self, out: Materialiser, this: Symbol) -> Make:
        kind = out.tree(self.cls)
        made = Make(kind) if kind is types.SimpleNamespace else Make(_runtime.new_instance, kind)
        return out.fill(ref_of(this), made, _runtime.init_field, self.attributes)


def _has_dynamic_field(m: Machine, owner: Symbol, name: str) -> bool:
    """Whether a field is loaded and stored at run time. A link in a chain always is."""
    if type(owner) is not GuardedInput and not references.heap_object(m, owner):
        return False
    if not is_instance_class(python := m.type_of(owner)):
        return False
    if type(owner) is not GuardedInput or name in m.hints.dynamic_fields:
        return True
    return (
        python in m.hints.dynamic_classes
        or type(_runtime.read_field(m.peek(owner), name)) is python
    )


def _of_constant(m: Machine, owner: Any, name: str) -> Symbol:
    found = getattr(owner, name, MISSING)
    if found is MISSING or is_scalar(found) or callable(found):
        return found
    if type(found) is tuple and all(map(is_scalar, found)):
        return found
    raise protocol.unknown_attribute(m, owner, name)


def _only_methods_are_read(kind: Symbol) -> bool:
    """Whether this is a class written in C from which the real `getattr` takes only methods."""
    module = "" if type(kind) is GuardedInput else getattr(kind, "__module__", "")
    return module.startswith(("numpy.random", "collections"))
