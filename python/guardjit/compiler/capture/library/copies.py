"""Library functions that give a copy or a selection of a container. The graph calls them."""

import copy
import heapq
import random
from collections.abc import Callable, Sequence
from types import CodeType
from typing import Any

from guardjit.compiler.capture.deopt import exits
from guardjit.compiler.capture.objects import boxing, calls, heap_calls, references
from guardjit.compiler.capture.objects.calls import stands_for
from guardjit.compiler.capture.state import profiles
from guardjit.compiler.capture.state.machine import Machine, Outcome
from guardjit.compiler.capture.state.profiles import VARIES, Kind, Slot
from guardjit.compiler.capture.state.symbols import MISSING, Keywords, Symbol


def _copying(function: Any) -> Callable[..., Outcome]:
    def make_copy(m: Machine, code: CodeType, args: Sequence[Symbol], kwargs: Keywords) -> Outcome:
        python = m.type_of(args[0]) if len(args) == 1 and not kwargs else object
        is_object = python in profiles.CONTAINERS or profiles.is_instance_class(python)
        if not is_object or not exits.ends_in_call(m):
            return MISSING
        found, known = heap_calls.call(m, function, args), m.profiles.root(m.state.location, Slot)
        boxing.observe(m, known, args[0])
        return references.unchecked(m, found, known)

    return make_copy


def _selecting(function: Any, place: int) -> Callable[..., Outcome]:
    """For a function that gives a list of some items of the argument at `place`."""

    def select(m: Machine, code: CodeType, args: Sequence[Symbol], kwargs: Keywords) -> Outcome:
        if len(args) <= place or m.type_of(args[place]) not in (*profiles.CONTAINERS, range):
            return MISSING
        if not exits.ends_in_call(m):
            return MISSING
        found = heap_calls.call(m, function, args, kwargs)
        known = m.profiles.root(m.state.location, Slot)
        m.profiles.add_length(listed := m.profiles.add_kind(known, Kind(list)), VARIES)
        boxing.absorb(m, listed, args[place])
        return references.unchecked(m, found, known)

    return select


for _function in (copy.copy, copy.deepcopy):
    calls.shortcut_for(_function.__code__)(_copying(_function))
for _selector in (heapq.nlargest, heapq.nsmallest, random.Random.sample, random.Random.choices):
    calls.shortcut_for(_selector.__code__)(_selecting(_selector, 1))


@stands_for(hash)
def hash_of(m: Machine, item: Symbol, /) -> Symbol:
    return heap_calls.result(m, heap_calls.call(m, hash, (item,)), 1)
