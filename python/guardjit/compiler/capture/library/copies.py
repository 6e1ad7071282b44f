"""Library functions that give a copy or a selection of a container. The graph calls them."""

import copy
import heapq
import random
from collections.abc import Sequence
from operator import attrgetter
from types import CodeType, FunctionType, ModuleType
from typing import Any

from guardjit.compiler.capture.deopt import exits
from guardjit.compiler.capture.objects import boxing, calls, heap_calls, references
from guardjit.compiler.capture.objects.calls import stands_for
from guardjit.compiler.capture.state import profiles
from guardjit.compiler.capture.state.machine import Machine, Outcome
from guardjit.compiler.capture.state.profiles import VARIES, Kind, Slot
from guardjit.compiler.capture.state.symbols import MISSING, Keywords, Symbol


def _function_of(module: ModuleType, code: CodeType) -> Any:
    """The library's function that has this code, or None if the program has replaced it."""
    found = attrgetter(code.co_qualname)(module)
    return found if type(found) is FunctionType and found.__code__ is code else None


@calls.shortcut_for(copy, "copy", "deepcopy")
def make_copy(m: Machine, code: CodeType, args: Sequence[Symbol], kwargs: Keywords) -> Outcome:
    python = m.type_of(args[0]) if len(args) == 1 and not kwargs else object
    is_object = python in profiles.CONTAINERS or profiles.is_instance_class(python)
    if not is_object or not exits.ends_in_call(m) or not (function := _function_of(copy, code)):
        return MISSING
    found, known = heap_calls.call(m, function, args), m.profiles.root(m.state.location, Slot)
    boxing.observe(m, known, args[0])
    return references.unchecked(m, found, known)


@calls.shortcut_for(heapq, "nlargest", "nsmallest")
@calls.shortcut_for(random, "Random.sample", "Random.choices")
def select(m: Machine, code: CodeType, args: Sequence[Symbol], kwargs: Keywords) -> Outcome:
    """For a function that gives a list of some items of its second argument."""
    if len(args) < 2 or m.type_of(args[1]) not in (*profiles.CONTAINERS, range):
        return MISSING
    function = _function_of(heapq if code.co_filename == heapq.__file__ else random, code)
    if not function or not exits.ends_in_call(m):
        return MISSING
    found = heap_calls.call(m, function, args, kwargs)
    known = m.profiles.root(m.state.location, Slot)
    m.profiles.add_length(listed := m.profiles.add_kind(known, Kind(list)), VARIES)
    boxing.absorb(m, listed, args[1])
    return references.unchecked(m, found, known)


@stands_for(hash)
def hash_of(m: Machine, item: Symbol, /) -> Symbol:
    return heap_calls.result(m, heap_calls.call(m, hash, (item,)), 1)
