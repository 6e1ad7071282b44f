"""Reads and sets attributes, by instruction or by `getattr` and its like."""

from typing import Any

from guardjit.compiler.bytecode import Opcode
from guardjit.compiler.capture.objects import classes, constants, protocol
from guardjit.compiler.capture.objects.calls import stands_for
from guardjit.compiler.capture.objects.protocol import kind_of
from guardjit.compiler.capture.state.machine import Control, Machine, Outcome, handles, will_raise
from guardjit.compiler.capture.state.symbols import MISSING, Symbol


def load(m: Machine, owner: Symbol, name: str) -> Outcome:
    """An attribute, MISSING if there is none, or MOVED if a frame was entered to give it."""
    if name == "__class__" and classes.inherits(m, classes.class_of(m, owner), name, object):
        return classes.class_of(m, owner)
    return kind_of(m, owner).attribute(m, owner, name)


def store(m: Machine, owner: Symbol, name: str, value: Symbol, setter: Any) -> Control | None:
    return kind_of(m, owner).set_attribute(m, owner, name, value, setter)


@handles(Opcode.LOAD_ATTR)
def load_attribute(m: Machine, name: str) -> Control | None:
    return m.deliver(get_attribute(m, m.pop(), name))


@handles(Opcode.STORE_ATTR)
def store_attribute(m: Machine, name: str) -> Control | None:
    value, owner = m.pop_many(2)
    return store(m, owner, name, value, setattr)


def _name(m: Machine, name: Symbol) -> str:
    found = constants.value_of(m, name)
    if type(found) is not str:
        raise will_raise(TypeError, "as the name of an attribute is not a string")
    return found


@stands_for(getattr)
def get_attribute(m: Machine, owner: Symbol, name: Symbol, default: Symbol = MISSING, /) -> Outcome:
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
    if classes.is_numeric(kind) and name in ("shape", "dtype", "ndim", "size", "__len__"):
        return hasattr(kind, name)
    found = load(m, owner, name)
    if found is Control.MOVED:
        del m.state.frames[depth:]
        raise protocol.unknown_attribute(m, owner, name)
    return found is not MISSING


def _set_by_call(m: Machine, owner: Symbol, name: Symbol, value: Symbol, setter: Any) -> Outcome:
    stack = m.frame.stack
    if store(m, owner, _name(m, name), value, setter) is None:
        return None
    stack.append(None)
    return Control.MOVED


@stands_for(setattr)
def set_attribute(m: Machine, owner: Symbol, name: Symbol, value: Symbol, /) -> Outcome:
    return _set_by_call(m, owner, name, value, setattr)


@stands_for(object.__setattr__)
def set_plainly(m: Machine, owner: Symbol, name: Symbol, value: Symbol, /) -> Outcome:
    if issubclass(m.type_of(owner), type):
        raise will_raise(TypeError)
    return _set_by_call(m, owner, name, value, object.__setattr__)
