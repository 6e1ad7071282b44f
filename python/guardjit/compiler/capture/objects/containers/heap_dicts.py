"""Dicts whose keys are found at run time, among them every `defaultdict` and `Counter`."""

import collections
import operator
import types
from typing import Any

from guardjit import _runtime
from guardjit.compiler import reasons
from guardjit.compiler.capture.deopt import transactions
from guardjit.compiler.capture.objects import boxing, calls, classes, heap_calls, references
from guardjit.compiler.capture.objects.calls import stands_for
from guardjit.compiler.capture.objects.containers.built_in import CountedContainer
from guardjit.compiler.capture.objects.protocol import represents
from guardjit.compiler.capture.state import models
from guardjit.compiler.capture.state.machine import Machine, Outcome, will_raise
from guardjit.compiler.capture.state.profiles import KEY
from guardjit.compiler.capture.state.symbols import MISSING, Symbol, is_constant
from guardjit.compiler.ir import primitives
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.integers import Truth
from guardjit.compiler.ir.primitives import Primitive
from guardjit.compiler.ir.types import BOOL

_KEEP_KEY = (primitives.DICT_SET, primitives.SET_ADD)
_MOST_PARTS = 8  # Of a tuple that is searched for without being built.


@represents(collections.defaultdict, collections.Counter)
class HeapDict(CountedContainer):
    native_method_types = (types.BuiltinMethodType,)

    def item(self, m: Machine, this: Symbol, key: Symbol) -> Outcome:
        python = m.type_of(this)
        if heap_calls.may_run_code(m, key):
            found = heap_calls.call(m, operator.getitem, (this, key))
            return references.unchecked(m, found, references.slot(m, this))
        is_caught = any(frame.instruction.handler for frame in m.state.frames)
        must_exist = python is dict and not is_caught
        if python is collections.defaultdict:  # Within `sum` or the like, Python adds any key.
            must_exist = not transactions.can_resume(m)
        _, value = find(m, this, key, must_exist)
        if value is not MISSING or python is collections.Counter:
            return 0 if value is MISSING else value
        factory = None if python is dict else heap_calls.read_attribute(m, this, "default_factory")
        if factory is None:
            raise will_raise(KeyError)
        return calls.call_model(m, models.missing, this, key, factory)

    def set_item(self, m: Machine, this: Symbol, key: Symbol, value: Symbol) -> None:
        put(m, this, key, value)

    def delete_item(self, m: Machine, this: Symbol, key: Symbol) -> None:
        if heap_calls.may_run_code(m, key):
            heap_calls.call(m, operator.delitem, (this, key))
        else:
            take(m, this, key, must_exist=m.type_of(this) is not collections.Counter)

    def contains(self, m: Machine, this: Symbol, item: Symbol) -> Truth:
        return has_key(m, this, item)


def by_key(m: Machine, op: Primitive, owner: Symbol, key: Symbol, *operands: Value) -> Value:
    """Emit a primitive that searches a dict or a set."""
    attrs: dict[str, Any] = {"reason": reasons.RUNS_CODE, "name": heap_calls.name_in(m, key)}
    if type(key) is tuple and _can_stay_unbuilt(m, op, key):
        wanted, attrs["parts"] = [boxing.as_item(m, part) for part in key], len(key)
    elif op in _KEEP_KEY and classes.is_tuple(m, key):
        wanted = [boxing.as_stored(m, key)]
    else:
        wanted = [boxing.as_item(m, key)]
    return references.operate(m, op, owner, *wanted, *operands, **attrs)


def _can_stay_unbuilt(m: Machine, op: Primitive, key: tuple[Symbol, ...]) -> bool:
    """A key that may be stored must be one object, unless the program cannot name it again."""
    if len(key) > _MOST_PARTS or is_constant(key) or id(key) in m.state.boxed:
        return False
    return op not in _KEEP_KEY or boxing.is_temporary(m, key)


def has_key(m: Machine, owner: Symbol, key: Symbol) -> Truth:
    if heap_calls.may_run_code(m, key):
        return m.builder.unbox(heap_calls.call(m, operator.contains, (owner, key)), BOOL)
    return by_key(m, primitives.HAS_KEY, owner, key)


def find(
    m: Machine, mapping: Symbol, key: Symbol, must_exist: bool = False
) -> tuple[Value, Symbol]:
    """The value for a key: as an object, and as a symbol or MISSING."""
    found = by_key(m, primitives.DICT_GET, mapping, key)
    is_absent = references.is_same(m, found, references.literal(m, _runtime.ABSENT))
    if must_exist:
        m.builder.check(m.ints.negate(is_absent), reasons.WILL_RAISE)
    elif m.choose(is_absent, guard=False):
        return found, MISSING
    return found, references.refine(m, found, references.slot(m, mapping))


@stands_for(models.inserted)
def put(m: Machine, mapping: Symbol, key: Symbol, value: Symbol, /) -> Symbol:
    stored = boxing.as_item(m, value, references.slot(m, mapping))
    if heap_calls.may_run_code(m, key):
        heap_calls.call(m, operator.setitem, (mapping, key, value))
    else:
        by_key(m, primitives.DICT_SET, mapping, key, stored)
    boxing.observe(m, references.slot(m, mapping, KEY), key)
    return value


def take(m: Machine, mapping: Symbol, key: Symbol, must_exist: bool) -> Symbol:
    """Remove a key, giving its value or MISSING."""
    found, value = find(m, mapping, key, must_exist)
    if value is not MISSING:
        by_key(m, primitives.DICT_REMOVE, mapping, key, found)
    return value
