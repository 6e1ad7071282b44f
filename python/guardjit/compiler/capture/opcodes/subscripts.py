"""Reads, sets and deletes items."""

import operator

from guardjit.compiler.bytecode import Opcode
from guardjit.compiler.capture.objects.calls import stands_for
from guardjit.compiler.capture.objects.protocol import kind_of
from guardjit.compiler.capture.state.machine import Control, Machine, Outcome, handles
from guardjit.compiler.capture.state.symbols import Symbol


@stands_for(operator.getitem)
def get_item(m: Machine, container: Symbol, key: Symbol, /) -> Outcome:
    return kind_of(m, container).item(m, container, key)


@handles(Opcode.LOAD_ITEM)
def load_item(m: Machine, _: None) -> Control | None:
    return m.deliver(get_item(m, *m.pop_many(2)))


@handles(Opcode.STORE_ITEM)
def store_item(m: Machine, _: None) -> Control | None:
    value, container, key = m.pop_many(3)
    return kind_of(m, container).set_item(m, container, key, value)


@handles(Opcode.DELETE_ITEM)
def delete_item(m: Machine, _: None) -> None:
    container, key = m.pop_many(2)
    kind_of(m, container).delete_item(m, container, key)
