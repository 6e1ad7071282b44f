"""`collections.deque`."""

import collections
import types
from collections.abc import Callable

from guardjit.compiler.capture.objects import boxing, protocol, references
from guardjit.compiler.capture.objects.calls import method_of
from guardjit.compiler.capture.objects.containers import sequences
from guardjit.compiler.capture.objects.containers.built_in import CountedContainer
from guardjit.compiler.capture.objects.protocol import represents
from guardjit.compiler.capture.state.machine import Machine
from guardjit.compiler.capture.state.symbols import Symbol
from guardjit.compiler.ir import primitives
from guardjit.compiler.ir.integers import Truth


@represents(collections.deque)
class DequeObject(CountedContainer):
    native_method_types = (types.BuiltinMethodType,)

    def item(self, m: Machine, this: Symbol, key: Symbol) -> Symbol:
        return references.load_item(m, this, protocol.integer(m, key))[1]

    def set_item(self, m: Machine, this: Symbol, key: Symbol, value: Symbol) -> None:
        index = references.index(protocol.integer(m, key))
        stored = boxing.as_item(m, value, references.slot(m, this))
        references.operate(m, primitives.SET_ITEM, this, index, stored)

    def contains(self, m: Machine, this: Symbol, item: Symbol) -> Truth:
        return sequences.search(m, this, item)


def _pushing(name: str, far_end: int) -> Callable[..., Symbol]:
    def push(m: Machine, this: Symbol, item: Symbol, /) -> Symbol:
        method = references.literal(m, vars(collections.deque)[name])
        stored = boxing.as_item(m, item, references.slot(m, this))
        references.operate(m, primitives.DEQUE_PUSH, this, method, far_end, stored)
        return None

    return push


def _popping(name: str, end: int) -> Callable[..., Symbol]:
    def pop(m: Machine, this: Symbol, /) -> Symbol:
        method = references.literal(m, vars(collections.deque)[name])
        handle, found = references.load_item(m, this, end)
        references.operate(m, primitives.DEQUE_POP, this, method, end, handle)
        return found

    return pop


method_of(collections.deque, "append")(_pushing("append", 0))
method_of(collections.deque, "appendleft")(_pushing("appendleft", -1))
method_of(collections.deque, "pop")(_popping("pop", -1))
method_of(collections.deque, "popleft")(_popping("popleft", 0))
