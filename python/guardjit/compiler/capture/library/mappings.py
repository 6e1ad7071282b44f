"""`dict` and its methods."""

from typing import Any

from guardjit.compiler.capture.objects import calls, iteration
from guardjit.compiler.capture.objects.calls import method_of, stands_for
from guardjit.compiler.capture.objects.containers import dicts
from guardjit.compiler.capture.objects.containers.dicts import DictView
from guardjit.compiler.capture.state import models
from guardjit.compiler.capture.state.machine import Machine, Outcome, will_raise
from guardjit.compiler.capture.state.symbols import MISSING, Symbol


def _entries(m: Machine, given: Symbol) -> dict[Any, Symbol]:
    """What `dict(given)` would hold."""
    if given is MISSING or m.type_of(given) is dict:
        return {} if given is MISSING else dicts.entries(m, given)
    entries = {}
    for pair in iteration.items_of(m, given):
        parts = iteration.items_of(m, pair)
        if len(parts) != 2:
            raise will_raise(ValueError, "as an item is not a pair")
        entries[dicts.key_of(m, parts[0])] = parts[1]
    return entries


@stands_for(dict)
def new_dict(m: Machine, given: Symbol = MISSING, /, **keywords: Symbol) -> Symbol:
    return dicts.new(m, _entries(m, given) | keywords)


@method_of(dict, "copy")
def copy(m: Machine, mapping: Symbol, /) -> Symbol:
    return dicts.new(m, dicts.entries(m, mapping))


@method_of(dict, "get")
def get(m: Machine, mapping: Symbol, key: Symbol, default: Symbol = None, /) -> Symbol:
    found = dicts.look_up(m, mapping, key)
    return default if found is MISSING else found


@method_of(dict, "setdefault")
def set_default(m: Machine, mapping: Symbol, key: Symbol, default: Symbol = None, /) -> Symbol:
    found = dicts.get(m, mapping, key := dicts.key_of(m, key))
    if found is MISSING:
        dicts.assign(m, mapping, key, default)
    return default if found is MISSING else found


@method_of(dict, "pop")
def pop(m: Machine, mapping: Symbol, key: Symbol, default: Symbol = MISSING, /) -> Symbol:
    found = dicts.remove(m, mapping, dicts.key_of(m, key))
    if found is MISSING and default is MISSING:
        raise will_raise(KeyError)
    return default if found is MISSING else found


@method_of(dict, "update")
def update(m: Machine, mapping: Symbol, given: Symbol = MISSING, /, **keywords: Symbol) -> Outcome:
    if iteration.is_generator(m, given):  # It sees the items that it has given so far.
        return calls.call_model(m, models.update, mapping, given, tuple(keywords.items()))
    for key, value in (_entries(m, given) | keywords).items():
        dicts.assign(m, mapping, key, value)
    return None


@method_of(dict, "keys")
def keys(m: Machine, mapping: Symbol, /) -> Symbol:
    return DictView(mapping, "keys")


@method_of(dict, "values")
def values(m: Machine, mapping: Symbol, /) -> Symbol:
    return DictView(mapping, "values")


@method_of(dict, "items")
def items(m: Machine, mapping: Symbol, /) -> Symbol:
    return DictView(mapping, "items")
