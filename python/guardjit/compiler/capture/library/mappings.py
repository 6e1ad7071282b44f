"""`dict` and its methods."""

from collections.abc import Callable
from typing import Any, TypeVar

from guardjit.compiler.capture.objects import calls, heap_calls, iteration, references
from guardjit.compiler.capture.objects.calls import method_of, stands_for
from guardjit.compiler.capture.objects.containers import dicts, heap_dicts
from guardjit.compiler.capture.objects.containers.dicts import DictView
from guardjit.compiler.capture.objects.protocol import kind_of
from guardjit.compiler.capture.state import models
from guardjit.compiler.capture.state.machine import Machine, Outcome, will_raise
from guardjit.compiler.capture.state.profiles import DICTS
from guardjit.compiler.capture.state.symbols import MISSING, GuardedInput, Symbol

_Handler = TypeVar("_Handler", bound=Callable[..., Outcome])
_MOST_COPIED = 32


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


def _method(*names: str) -> Callable[[_Handler], _Handler]:
    """As `method_of`, for every kind of dict."""

    def register(handler: _Handler) -> _Handler:
        for python in DICTS:
            method_of(python, *names)(handler)
        return handler

    return register


def _is_listable(m: Machine, given: Symbol) -> bool:
    """Whether the entries that something would add to a dict are known when compiling."""
    if m.type_of(given) in DICTS:
        return (
            not references.is_on_heap(m, given)
            and m.type_of(given) is dict
            and (type(given) is not GuardedInput or len(m.peek(given)) <= _MOST_COPIED)
        )
    return iteration.is_generator(m, given) or iteration.is_countable(m, iteration.start(m, given))


@stands_for(dict)
def new_dict(m: Machine, given: Symbol = MISSING, /, **keywords: Symbol) -> Outcome:
    if given is not MISSING and not _is_listable(m, given):
        if m.type_of(given) not in DICTS or keywords:
            pairs = DictView(given, "items") if m.type_of(given) in DICTS else given
            return calls.call_model(m, models.mapping, pairs, tuple(keywords.items()))
        found = heap_calls.call(m, dict, (given,))
        return references.adopt(m, found, dict, references.contents(m, given))
    if iteration.is_generator(m, given):
        return calls.call_model(m, models.mapping, given, tuple(keywords.items()))
    return dicts.new(m, _entries(m, given) | keywords)


@method_of(dict, "copy")
def copy(m: Machine, mapping: Symbol, /) -> Outcome:
    return new_dict(m, mapping)


@_method("get")
def get(m: Machine, mapping: Symbol, key: Symbol, default: Symbol = None, /) -> Symbol:
    if not dicts.is_dynamic(m, mapping, key):
        found = dicts.look_up(m, mapping, key)
    elif heap_calls.may_run_code(m, key):
        return heap_calls.method(m, mapping, "get", (key, default), {})
    else:
        _, found = heap_dicts.find(m, mapping, key)
    return default if found is MISSING else found


@_method("setdefault")
def set_default(m: Machine, mapping: Symbol, key: Symbol, default: Symbol = None, /) -> Symbol:
    if dicts.is_dynamic(m, mapping, key) and heap_calls.may_run_code(m, key):
        return heap_calls.method(m, mapping, "setdefault", (key, default), {})
    if (found := get(m, mapping, key, MISSING)) is MISSING:
        kind_of(m, mapping).set_item(m, mapping, key, default)
    return default if found is MISSING else found


@_method("pop")
def pop(m: Machine, mapping: Symbol, key: Symbol, default: Symbol = MISSING, /) -> Symbol:
    if not dicts.is_dynamic(m, mapping, key):
        found = dicts.remove(m, mapping, dicts.key_for(m, mapping, key))
    elif heap_calls.may_run_code(m, key):
        return heap_calls.method(
            m, mapping, "pop", (key, default)[: 1 + (default is not MISSING)], {}
        )
    else:
        found = heap_dicts.take(m, mapping, key, must_exist=default is MISSING)
    if found is MISSING and default is MISSING:
        raise will_raise(KeyError)
    return default if found is MISSING else found


@method_of(dict, "update")
def update(m: Machine, mapping: Symbol, given: Symbol = MISSING, /, **keywords: Symbol) -> Outcome:
    if iteration.is_iterator(m, given) and (
        iteration.is_generator(m, given) or not _is_listable(m, given)
    ):
        # It sees the items that it has given so far.
        return calls.call_model(m, models.update, mapping, given, tuple(keywords.items()))
    if references.is_on_heap(m, mapping) or (given is not MISSING and not _is_listable(m, given)):
        return heap_calls.method(
            m, mapping, "update", () if given is MISSING else (given,), keywords
        )
    for key, value in (_entries(m, given) | keywords).items():
        dicts.assign(m, mapping, key, value)
    return None


@_method("keys")
def keys(m: Machine, mapping: Symbol, /) -> Symbol:
    return DictView(mapping, "keys")


@_method("values")
def values(m: Machine, mapping: Symbol, /) -> Symbol:
    return DictView(mapping, "values")


@_method("items")
def items(m: Machine, mapping: Symbol, /) -> Symbol:
    return DictView(mapping, "items")
