"""Reads and sets attributes by Python's rules, with a guard on each step of the search."""

import enum
import types
from typing import Any

import numpy as np

from guardjit.compiler import lowering, reasons
from guardjit.compiler.bytecode import Opcode
from guardjit.compiler.capture.objects import arithmetic, classes, dicts, lists
from guardjit.compiler.capture.opcodes import calls
from guardjit.compiler.capture.opcodes.calls import stands_for
from guardjit.compiler.capture.state import stores
from guardjit.compiler.capture.state.inputs import is_permanent
from guardjit.compiler.capture.state.machine import Control, Machine, handles, will_raise
from guardjit.compiler.capture.state.paths import Place, Space
from guardjit.compiler.capture.state.symbols import (
    MISSING,
    Bound,
    Flat,
    GuardedInput,
    Instance,
    Method,
    Range,
    Record,
    Ref,
    Super,
    Symbol,
    Unknown,
)
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.lowering.core import layout
from guardjit.compiler.reasons import Decline
from guardjit.guards.values import TUPLE_FIELD, is_scalar

FLAGS = type(np.empty(0).flags)
_FLAG_NAMES = "aligned c_contiguous contiguous f_contiguous fnc forc owndata writeable".split()
_C_METHODS = ("method_descriptor", "wrapper_descriptor", "cython_function_or_method")
_GENERIC_GETTERS = (object, tuple, list, dict, int, float, str, types.SimpleNamespace)
_CONSTANT_MODULES = ("math", "cmath", "numpy")
_LOADED_LAZILY = ("fft", "linalg", "polynomial", "random")  # By NumPy, when first read.
_IMMUTABLE = (np.finfo, np.iinfo, np.ufunc, range, type)


def _unknown(m: Machine, owner: Symbol, name: str) -> Decline:
    return Decline(reasons.UNKNOWN_ATTRIBUTE, f"{m.describe(owner)}.{name}")


def load(m: Machine, owner: Symbol, name: str) -> Symbol:
    """An attribute, MISSING if there is none, or MOVED if a frame was entered to give it."""
    kind = m.type_of(owner)
    if name == "__class__" and classes.inherits(m, classes.class_of(m, owner), name, object):
        return classes.class_of(m, owner)
    if kind is np.ndarray and name in ("flags", "flat", "strides"):
        return _of_layout(m, owner, name)
    if kind is FLAGS and name in _FLAG_NAMES:
        return owner.source.attr(name).guard_value()
    if arithmetic.is_numeric(kind):
        return _of_number(m, owner, name)
    if kind is types.ModuleType:
        return _of_module(m, owner, name)
    owner = m.resolve(owner)
    if type(owner) is Super:
        return _of_super(m, owner, name)
    if kind in (slice, range) and name in ("start", "stop", "step"):
        parts = owner.parts if type(owner) is Range else (owner.start, owner.stop, owner.step)
        return parts[("start", "stop", "step").index(name)]
    if kind is not str and (is_scalar(owner) or isinstance(owner, _IMMUTABLE)):
        return _of_constant(m, owner, name)
    if issubclass(kind, type):
        return _of_class(m, owner, name)
    if kind is Unknown or (isinstance(owner, Record) and kind is types.MethodType):
        raise _unknown(m, owner, name)
    return _of_instance(m, owner, name)


def _of_number(m: Machine, owner: Symbol, name: str) -> Symbol:
    found = classes.lookup(m, m.type_of(owner), name)
    if found is MISSING:
        return MISSING
    if type(found) is types.MethodDescriptorType:
        return Method(owner, fixed=name)
    value = arithmetic.operand(m, owner)
    if type(value) is not Value and is_scalar(folded := getattr(value, name)):
        return folded
    if lowering.has_method(value, name):
        return Method(owner, fixed=name)
    return arithmetic.absorb(m, lowering.attribute(m.builder, value, name))


def _of_layout(m: Machine, owner: Symbol, name: str) -> Symbol:
    array = m.resolve(owner)
    if name == "flat" and layout.is_c_dense(array.array):
        return Flat(array)
    if name == "flat" or (given := m.inputs.origin(array)) is None:
        raise _unknown(m, owner, name)
    return m.inputs.guarded(given.source.attr(name))


def _of_constant(m: Machine, owner: Any, name: str) -> Symbol:
    found = getattr(owner, name, MISSING)
    if found is MISSING or is_scalar(found) or callable(found):
        return found
    if type(found) is tuple and all(map(is_scalar, found)):
        return found
    raise _unknown(m, owner, name)


def _of_module(m: Machine, module: GuardedInput, name: str) -> Symbol:
    if stores.holds(m, Space.ITEM, name):
        value = stores.held(m, Place(Space.ITEM, _namespace(m, module), name))
        if value is not MISSING:
            return value
    if name in _LOADED_LAZILY and module.source.peek() is np and name not in vars(np):
        module.source.guard_identity()
        return m.inputs.guarded(module.source.attr(name))
    found = m.inputs.find(module.source.own_attr(name))
    if found is MISSING:  # The module's `__getattr__` may give it.
        raise _unknown(m, module, name)
    if type(found.source.peek()) is float:
        if vars(module.source.peek()).get("__name__") in _CONSTANT_MODULES:
            return found.source.guard_value()
    return found


def _namespace(m: Machine, module: GuardedInput) -> GuardedInput:
    return m.inputs.guarded(module.source.attr("__dict__"))


def _of_class(m: Machine, owner: GuardedInput, name: str) -> Symbol:
    metaclass = m.type_of(owner)
    if not classes.is_plain_metaclass(metaclass):
        raise _unknown(m, owner, name)
    if name in ("__name__", "__qualname__"):
        return m.inputs.guarded(owner.source.attr(name))
    if metaclass is enum.EnumType and name in vars(classes.specialise(m, owner)).get(
        "_member_map_", ()
    ):
        return m.inputs.guarded(owner.source.type_attr("_member_map_").stored_item(name))
    found = classes.lookup(m, owner, name)
    inherited = classes.lookup(m, metaclass, name)
    if inherited is not MISSING and (found is MISSING or hasattr(inherited, "__set__")):
        raise _unknown(m, owner, name)
    return found if found is MISSING else _bind(m, found, MISSING, owner, name)


def _of_super(m: Machine, proxy: Super, name: str) -> Symbol:
    after, owner = proxy.parts
    is_class = issubclass(m.type_of(owner), type)
    kind = owner if is_class else classes.class_of(m, owner)
    found = classes.lookup_after(m, kind, classes.specialise(m, after), name)
    if found is MISSING:
        raise _unknown(m, owner, name)
    if type(found) is types.WrapperDescriptorType and not is_class:
        return Bound(found, owner)
    if m.type_of(found).__name__ in _C_METHODS:
        raise _unknown(m, owner, name)
    return _bind(m, found, MISSING if is_class else owner, kind, name)


def _of_instance(m: Machine, owner: Symbol, name: str) -> Symbol:
    kind = classes.class_of(m, owner)
    plain = classes.inherits(m, kind, "__getattribute__", *_GENERIC_GETTERS)
    if not plain and not _is_generic(m, owner, kind):
        raise _unknown(m, owner, name)
    found = classes.lookup(m, kind, name)
    sort = object if found is MISSING else m.type_of(found)
    if sort is types.MemberDescriptorType and _is_slot(m, kind, found):
        if m.state.stores or type(owner) is Ref:
            _require_own_name(m, owner, found, name)
        value = _own(m, owner, name)
    elif _is_data_descriptor(m, found):
        value = _bind(m, found, owner, kind, name)
    else:
        value = _own(m, owner, name) if m.type_of(owner).__dictoffset__ else MISSING
        if value is MISSING and found is not MISSING:
            value = _bind(m, found, owner, kind, name)
    if value is MISSING or value is Control.MOVED:
        fallback = classes.lookup(m, kind, "__getattr__")
        if fallback is not MISSING and value is MISSING:
            return calls.call(m, fallback, (owner, name), {})
        if fallback is not MISSING:
            m.frame.hidden = True  # An AttributeError from a property must reach the fallback.
    return value


def _is_generic(m: Machine, owner: Symbol, kind: Symbol) -> bool:
    """For classes written in C: only a method is taken from them, by the real `getattr`."""
    return type(kind) is not GuardedInput and getattr(kind, "__module__", "").startswith(
        ("numpy.random", "collections")
    )


def _is_slot(m: Machine, kind: Symbol, descriptor: Symbol) -> bool:
    return type(kind) is GuardedInput and not is_permanent(m.peek(descriptor).__objclass__)


def _require_own_name(m: Machine, owner: Symbol, slot: GuardedInput, name: str) -> None:
    """Stores are found by name, and a class may give a slot a second one."""
    if slot.source.attr("__name__").guard_value() != name:
        raise _unknown(m, owner, name)


def _is_data_descriptor(m: Machine, found: Symbol) -> bool:
    if found is MISSING or arithmetic.is_numeric(m.type_of(found)):
        return False
    sort = classes.class_of(m, found)
    return any(classes.lookup(m, sort, name) is not MISSING for name in ("__set__", "__delete__"))


def _own(m: Machine, owner: Symbol, name: str) -> Symbol:
    if type(owner) is GuardedInput:
        return stores.read(m, Place(Space.ATTRIBUTE, owner, name))
    record = m.view(owner)
    return record.entries().get(name, MISSING) if type(record) is Instance else MISSING


def _bind(m: Machine, found: Symbol, owner: Symbol, kind: Symbol, name: str) -> Symbol:
    """What `found` in a class gives for `owner` or, if that is MISSING, for the class itself."""
    sort = m.type_of(found)
    if type(found) is GuardedInput:
        source, outside = found.source, m.inputs.guarded
        if calls.is_function(m, found):
            return found if owner is MISSING else Bound(found, owner)
        if sort in (staticmethod, classmethod) and calls.is_function(
            m, inner := outside(source.attr("__func__"))
        ):
            return inner if sort is staticmethod else Bound(inner, kind)
        if sort is property and owner is not MISSING:
            return calls.call(m, outside(source.attr("fget")), (owner,), {})
        if sort is enum.property and name in ("name", "value") and type(owner) is GuardedInput:
            if source.peek() is vars(enum.Enum)[name] and source.guard_identity():
                return _own(m, owner, f"_{name}_")
    if classes.lookup(m, classes.class_of(m, found), "__get__") is MISSING:
        if type(found) is GuardedInput or type(kind) is GuardedInput or is_scalar(found):
            return found
    elif owner is MISSING and sort.__name__ in _C_METHODS:
        return found
    elif sort.__name__ in _C_METHODS:
        return Method(owner, fixed=name)
    elif sort is TUPLE_FIELD and owner is not MISSING and lists.is_tuple(m, owner):
        field = found.source.guard_identity() if type(found) is GuardedInput else found
        _, (position, _) = field.__reduce__()
        return lists.get(m, owner, position)
    raise _unknown(m, kind if owner is MISSING else owner, name)


def store(m: Machine, owner: Symbol, name: str, value: Symbol, setter: Any) -> Control | None:
    """Set an attribute. `setter` is `object.__setattr__` if the class's own is to be passed by."""
    python = m.type_of(owner)
    if python is types.ModuleType and classes.lookup(m, python, name) is MISSING:
        dicts.assign(m, _namespace(m, owner), name, value)
        return None
    if python is type and type(m.resolve(owner)) is GuardedInput and not name.startswith("__"):
        if not arithmetic.is_numeric(m.type_of(value)):
            raise _unknown(m, owner, name)
        stores.write(m, Place(Space.CLASS, owner, name), value, setattr)
        return None
    if type(owner) is not GuardedInput and type(m.view(owner)) is not Instance:
        raise _unknown(m, owner, name)
    kind = classes.class_of(m, owner)
    if not classes.inherits(m, kind, "__setattr__", object, types.SimpleNamespace):
        custom = classes.lookup(m, kind, "__setattr__")
        if type(custom) is not GuardedInput or not calls.is_function(m, custom):
            raise _unknown(m, owner, name)
        if setter is setattr:
            return calls.call_for_effect(m, custom, (owner, name, value))
    found = classes.lookup(m, kind, name)
    if _is_data_descriptor(m, found):
        if m.type_of(found) is property and type(found) is GuardedInput:
            assign = m.inputs.guarded(found.source.attr("fset"))
            return calls.call_for_effect(m, assign, (owner, value))
        if m.type_of(found) is not types.MemberDescriptorType or not _is_slot(m, kind, found):
            raise _unknown(m, owner, name)
        _require_own_name(m, owner, found, name)
    elif not python.__dictoffset__:
        raise will_raise(AttributeError, name)
    if type(owner) is Ref:
        record = m.view(owner)
        m.put(owner, record.holding(record.entries() | {name: value}))
    else:
        stores.write(m, Place(Space.ATTRIBUTE, owner, name), value, setter)
    return None


@handles(Opcode.LOAD_ATTR)
def load_attribute(m: Machine, name: str) -> Control | None:
    return m.deliver(get_attribute(m, m.pop(), name))


@handles(Opcode.STORE_ATTR)
def store_attribute(m: Machine, name: str) -> Control | None:
    value, owner = m.pop_many(2)
    return store(m, owner, name, value, setattr)


def _name(m: Machine, name: Symbol) -> str:
    found = dicts.constant(m, name)
    if type(found) is not str:
        raise will_raise(TypeError, "as the name of an attribute is not a string")
    return found


@stands_for(getattr)
def get_attribute(m: Machine, owner: Symbol, name: Symbol, default: Symbol = MISSING, /) -> Symbol:
    depth, name = len(m.state.frames), _name(m, name)
    found = load(m, owner, name)
    if found is Control.MOVED and default is not MISSING:
        m.state.frames[depth].hidden = True  # An AttributeError from it must be caught.
    if found is MISSING and default is MISSING:
        raise will_raise(AttributeError, name)
    return default if found is MISSING else found


@stands_for(hasattr)
def has_attribute(m: Machine, owner: Symbol, name: Symbol, /) -> Symbol:
    depth, name = len(m.state.frames), _name(m, name)
    kind = m.type_of(owner)
    if arithmetic.is_numeric(kind) and name in ("shape", "dtype", "ndim", "size", "__len__"):
        return hasattr(kind, name)
    found = load(m, owner, name)
    if found is Control.MOVED:
        del m.state.frames[depth:]
        raise _unknown(m, owner, name)
    return found is not MISSING


def _set_by_call(m: Machine, owner: Symbol, name: Symbol, value: Symbol, setter: Any) -> Symbol:
    stack = m.frame.stack
    if store(m, owner, _name(m, name), value, setter) is None:
        return None
    stack.append(None)
    return Control.MOVED


@stands_for(setattr)
def set_attribute(m: Machine, owner: Symbol, name: Symbol, value: Symbol, /) -> Symbol:
    return _set_by_call(m, owner, name, value, setattr)


@stands_for(object.__setattr__)
def set_plainly(m: Machine, owner: Symbol, name: Symbol, value: Symbol, /) -> Symbol:
    if issubclass(m.type_of(owner), type):
        raise will_raise(TypeError)
    return _set_by_call(m, owner, name, value, object.__setattr__)
