"""Reads, sets and deletes items, by the type of the container."""

import operator

import numpy as np

from guardjit.compiler.bytecode import Opcode
from guardjit.compiler.capture.objects import arithmetic, dicts, lists, sequences, strings
from guardjit.compiler.capture.opcodes import attributes, calls
from guardjit.compiler.capture.opcodes.calls import stands_for
from guardjit.compiler.capture.state.machine import Control, Machine, handles, will_raise
from guardjit.compiler.capture.state.symbols import (
    MISSING,
    Bound,
    Flat,
    GuardedInput,
    Symbol,
    is_constant,
)

_FLAG_KEYS = "A ALIGNED C CONTIGUOUS C_CONTIGUOUS F F_CONTIGUOUS O OWNDATA W WRITEABLE".split()
_GRIDS = {type(grid): grid for grid in (np.mgrid, np.ogrid, np.r_, np.c_)}


@stands_for(operator.getitem)
def get_item(m: Machine, container: Symbol, key: Symbol, /) -> Symbol:
    kind = m.type_of(container)
    if arithmetic.is_numeric(kind):
        return arithmetic.call(m, operator.getitem, (container, key))
    if kind is dict:
        if (found := strings.look_up(m, container, key)) is MISSING:
            raise will_raise(KeyError, repr(key) if is_constant(key) else "")
        return found
    if kind in (list, range, *strings.KINDS) or lists.is_tuple(m, container):
        return sequences.subscript(m, container, key)
    if kind is type(np.s_) and type(container) is GuardedInput:
        if container.source.own_attr("maketuple").guard_value() and m.type_of(key) is not tuple:
            return (key,)
        return key
    if type(container) is Flat and m.type_of(key) is int:
        vector = arithmetic.method(m, container.parts[0], "reshape", (-1,), {})
        return arithmetic.call(m, operator.getitem, (vector, key))
    if kind is attributes.FLAGS and (name := dicts.constant(m, key)) in _FLAG_KEYS:
        return container.source.item(name).guard_value()
    if kind in _GRIDS:
        return arithmetic.grid(m, _GRIDS[kind], key)
    if (method := calls.special(m, container, "__getitem__")) is MISSING:
        m.refuse("a subscript", container)
    return calls.call(m, Bound(method, container), (key,), {})


@handles(Opcode.LOAD_ITEM)
def load_item(m: Machine, _: None) -> Control | None:
    return m.deliver(get_item(m, *m.pop_many(2)))


@handles(Opcode.STORE_ITEM)
def store_item(m: Machine, _: None) -> Control | None:
    value, container, key = m.pop_many(3)
    kind = m.type_of(container)
    if kind is np.ndarray:
        arithmetic.call(m, operator.setitem, (container, key, value))
    elif kind is dict:
        name = strings.key_in(m, container, key)
        dicts.assign(m, container, dicts.key_of(m, key) if name is MISSING else name, value)
    elif kind is list and m.type_of(key) is not slice:
        lists.assign(m, container, arithmetic.integer(m, key), value)
    elif (method := calls.special(m, container, "__setitem__")) is not MISSING:
        return calls.call_for_effect(m, method, (container, key, value))
    else:
        m.refuse("a store to a subscript", container)
    return None


@handles(Opcode.DELETE_ITEM)
def delete_item(m: Machine, _: None) -> None:
    container, key = m.pop_many(2)
    kind = m.type_of(container)
    if kind is list and m.type_of(key) is not slice:
        lists.pop(m, container, arithmetic.integer(m, key))
    elif kind is not dict:
        m.refuse("del", container)
    elif dicts.remove(m, container, dicts.key_of(m, key)) is MISSING:
        raise will_raise(KeyError)
