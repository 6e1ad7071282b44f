"""Sets. A small frozen set of scalars is searched in line, and any other at run time."""

import types

import numpy as np

from guardjit.compiler import reasons
from guardjit.compiler.capture.objects import boxing, classes, constants, heap_calls, references
from guardjit.compiler.capture.objects.calls import method_of
from guardjit.compiler.capture.objects.containers import equality, heap_dicts, strings
from guardjit.compiler.capture.objects.containers.built_in import CountedContainer
from guardjit.compiler.capture.objects.protocol import kind_of, represents
from guardjit.compiler.capture.state.machine import Control, Machine
from guardjit.compiler.capture.state.symbols import GuardedInput, Ref, Symbol
from guardjit.compiler.ir import primitives
from guardjit.compiler.ir.integers import Truth
from guardjit.compiler.ir.types import Size
from guardjit.guards.values import is_scalar

_FEW_MEMBERS = 16


@represents(set)
class SetObject(CountedContainer):
    native_method_types = (types.BuiltinMethodType,)

    def contains(self, m: Machine, this: Symbol, item: Symbol) -> Truth:
        return heap_dicts.has_key(m, heap_calls.held(m, this), item)


@method_of(set, "add")
def add(m: Machine, this: Symbol, item: Symbol, /) -> Symbol:
    if heap_calls.may_run_code(m, item):
        return heap_calls.method(m, this, "add", (item,), {})
    heap_dicts.by_key(m, primitives.SET_ADD, this, item)
    boxing.observe(m, references.slot(m, this), item)
    return None


@method_of(set, "discard")
def discard(m: Machine, this: Symbol, item: Symbol, /) -> Symbol:
    if heap_calls.may_run_code(m, item):
        return heap_calls.method(m, this, "discard", (item,), {})
    heap_dicts.by_key(m, primitives.SET_DISCARD, this, item)
    return None


@method_of(set, "remove")
def remove(m: Machine, this: Symbol, item: Symbol, /) -> Symbol:
    if heap_calls.may_run_code(m, item):
        return heap_calls.method(m, this, "remove", (item,), {})
    m.builder.check(heap_dicts.has_key(m, this, item), reasons.WILL_RAISE)
    return discard(m, this, item)


@represents(frozenset)
class FrozenSetObject(SetObject):
    def length(self, m: Machine, this: Symbol) -> Size:
        return len(this) if type(this) is frozenset else super().length(m, this)

    def truth(self, m: Machine, this: Symbol) -> Truth:
        return m.ints.less(0, self.length(m, this))

    def iterate(self, m: Machine, this: Symbol, forwards: bool) -> Ref:
        return super().iterate(m, heap_calls.held(m, this), forwards)

    def contains(self, m: Machine, this: Symbol, item: Symbol) -> Truth:
        members = m.peek(this)
        is_small = type(members) is frozenset and len(members) <= _FEW_MEMBERS
        is_simple = not references.heap_object(m, item) and type(item) is not tuple
        is_simple = is_simple and not classes.is_time(m.type_of(item))
        if not (is_small and is_simple and all(map(is_scalar, members))):
            return super().contains(m, this, item)
        if type(this) is GuardedInput:
            members = this.source.guard_value()
        code = strings.code_point(item)
        if code is not None and all(type(member) is str for member in members):
            return strings.is_among(m, code, sorted(members))
        if not classes.is_number(m.type_of(item)):
            return constants.value_of(m, item) in members
        candidates, item = [_exact(m, member) for member in members], _exact(m, item)
        return any(equality.same_or_equal(m, candidate, item) for candidate in candidates)


def _exact(m: Machine, item: Symbol) -> Symbol:
    """A NumPy scalar as Python's. A set goes by hashes, so it matches nothing that `==` rounds."""
    if not issubclass(m.type_of(item), np.number | np.bool_):
        return item
    number = kind_of(m, item).call_method(m, item, "item", (), {})
    assert not isinstance(number, Control)
    return number
