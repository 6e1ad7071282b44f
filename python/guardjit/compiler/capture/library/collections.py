"""Making sets and the containers of `collections` and `array`; `heapq`, `bisect` and sorting."""

import _bisect
import _heapq
import array
import collections
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from guardjit import _runtime
from guardjit.compiler import reasons
from guardjit.compiler.bytecode import Opcode
from guardjit.compiler.capture.objects import (
    boxing,
    calls,
    constants,
    heap_calls,
    iteration,
    references,
)
from guardjit.compiler.capture.objects.calls import method_of, stands_for
from guardjit.compiler.capture.objects.containers import lists, sequences, sets
from guardjit.compiler.capture.opcodes import operators
from guardjit.compiler.capture.state import models, profiles
from guardjit.compiler.capture.state.machine import Machine, Outcome, handles
from guardjit.compiler.capture.state.profiles import ITEM, KEY, Slot
from guardjit.compiler.capture.state.symbols import HeapObject, Ref, Symbol, is_constant
from guardjit.compiler.ir import primitives
from guardjit.compiler.ir.heap import UPDATE
from guardjit.compiler.ir.materialisation import Make

_ORDERING = ("__lt__", "__gt__", "__eq__")


def _is_listed(m: Machine, items: Symbol) -> bool:
    """Whether CPython can loop over this by itself."""
    return m.type_of(items) in (*profiles.CONTAINERS, range, str, bytes, np.ndarray)


def _made(
    m: Machine, python: Any, source: Symbol, args: tuple[Symbol, ...], name: str = ITEM
) -> HeapObject:
    """A new container with the items of `source`. It hashes them if it is a set or a dict."""
    hashes = python is not collections.deque and python in (*profiles.SETS, *profiles.DICTS)
    trees = [boxing.tree(m, item) for item in args]
    held = m.view(source) if type(source) is Ref else source
    known = m.profiles.root(m.state.location)
    boxing.absorb(m, known, held, name)
    if m.type_of(source) is np.ndarray and (given := m.array(source)).array.ndim == 1:
        m.profiles.add_objects(m.profiles.slot(known, name), [np.ones((), given.dtype)[()]])
    if hashes and m.type_of(source) not in (range, str, bytes, np.ndarray) and source != ():
        is_sequence = m.type_of(source) in (list, tuple) and sequences.is_long(m, source)
        is_plain = is_sequence and heap_calls.holds_plain_data(m, references.slot(m, source))
        if not is_plain or heap_calls.may_run_code(m):
            return references.adopt(m, heap_calls.call(m, python, args), python, known)
        heap_calls.require_plain(m, source)
    if python is collections.Counter and args:  # Its constructor is written in Python.
        return references.adopt(m, heap_calls.call(m, python, args), python, known)
    call = Make(dict.__new__, python) if python is collections.Counter else Make(python, *trees)
    return references.adopt(m, boxing.build(m, call, source), python, known)


def _constructor(python: Any) -> Callable[..., Outcome]:
    def construct(m: Machine, items: Symbol = (), /) -> Outcome:
        if not _is_listed(m, items):
            return calls.call_model(m, models.gathered, python, items)
        if python is not collections.Counter:
            return _made(m, python, items, (items,))
        made = _made(m, python, items, () if items == () else (items,), KEY)
        m.profiles.add_objects(references.slot(m, made), [1])
        return made

    return construct


for _python in (set, frozenset, collections.Counter):
    stands_for(_python)(_constructor(_python))


@stands_for(collections.deque)
def new_deque(m: Machine, iterable: Symbol = (), maxlen: Symbol = None) -> Outcome:
    if m.type_of(maxlen) not in (int, type(None)):
        m.refuse("a deque's length", maxlen)
    if not _is_listed(m, iterable):
        return calls.call_model(m, models.gathered, collections.deque, iterable, maxlen)
    return _made(m, collections.deque, iterable, (iterable, maxlen))


@stands_for(collections.defaultdict)
def new_default_dict(m: Machine, factory: Symbol = None, /) -> Symbol:
    made = _made(m, collections.defaultdict, (), (factory,))
    boxing.observe(m, m.profiles.slot(references.contents(m, made), "default_factory"), factory)
    return made


@stands_for(bytearray)
def new_bytearray(m: Machine, source: Symbol = b"", /) -> Symbol:
    if m.type_of(source) in (int, bytes, bytearray):
        return boxing.derive(m, bytearray, Make(bytearray, boxing.tree(m, source)))
    return references.adopt(m, heap_calls.call(m, bytearray, (source,)), bytearray)


@stands_for(array.array)
def new_array(m: Machine, code: Symbol, items: Symbol = (), /) -> Outcome:
    if not _is_listed(m, items):
        m.refuse("array.array", items)
    type_code = constants.value_of(m, code)
    made = references.adopt(m, heap_calls.call(m, array.array, (type_code, items)), array.array)
    return HeapObject(made.handle, made.cls, type_code)


@handles(Opcode.BUILD_SET)
def build_set(m: Machine, count: int) -> None:
    items = tuple(m.pop_many(count))
    if heap_calls.may_run_code(m, *items):
        m.push(_made(m, set, items, (items,)))
        return
    made = _made(m, set, (), ())
    for item in items:
        sets.add(m, made, item)
    m.push(made)


@handles(Opcode.SET_ADD)
def add_to_set(m: Machine, depth: int) -> None:
    item = m.pop()
    sets.add(m, m.frame.stack[-depth], item)


@handles(Opcode.SET_UPDATE)
def update_set(m: Machine, depth: int) -> None:
    items = m.pop()
    heap_calls.method(m, m.frame.stack[-depth], "update", (items,), {})


# Heaps.


def _heap(m: Machine, heap: Symbol) -> Slot:
    if m.type_of(heap) is not list:
        m.refuse("a heap", heap)
    references.require_heap(m, heap)
    lists.resized(m, heap)
    return references.slot(m, heap)


def _has_own_order(m: Machine, known: Slot) -> bool:
    """Whether to leave the comparisons to heapq. Without a GIL, only it can lock the list."""
    hooked = any(heap_calls.has_hook(kind.python, _ORDERING) for kind in known.find().kinds)
    return hooked or heap_calls.may_run_code(m) or not _runtime.LAYOUT["inline"]


@stands_for(_heapq.heappush)
def push(m: Machine, heap: Symbol, item: Symbol, /) -> Symbol:
    known = _heap(m, heap)
    stored = boxing.as_stored(m, item)
    boxing.observe(m, known, item)
    if _has_own_order(m, known):
        heap_calls.call(m, _heapq.heappush, (heap, stored))
    else:
        references.operate(m, primitives.HEAP_PUSH, heap, stored, reason=reasons.RUNS_CODE)
    return None


@stands_for(_heapq.heappop)
def pop(m: Machine, heap: Symbol, /) -> Symbol:
    known = _heap(m, heap)
    if m.once(lambda: int(_has_own_order(m, known))):
        return references.unchecked(m, heap_calls.call(m, _heapq.heappop, (heap,)), known)
    handle, found = references.load_item(m, heap, 0)
    references.operate(m, primitives.HEAP_POP, heap, handle, reason=reasons.RUNS_CODE)
    return found


def _exchanging(function: Any) -> Callable[..., Symbol]:
    def exchange(m: Machine, heap: Symbol, item: Symbol, /) -> Symbol:
        known = _heap(m, heap)
        found = heap_calls.call(m, function, (heap, item))
        boxing.observe(m, known, item)
        return references.unchecked(m, found, known)

    return exchange


for _function in (_heapq.heapreplace, _heapq.heappushpop):
    stands_for(_function)(_exchanging(_function))


@stands_for(_heapq.heapify)
def heapify(m: Machine, heap: Symbol, /) -> Symbol:
    _heap(m, heap)
    heap_calls.call(m, _heapq.heapify, (heap,))
    return None


# Searching and sorting.


def _searching(model: Callable[..., Any], right: bool) -> Callable[..., Outcome]:
    def search(
        m: Machine, a: Symbol, x: Symbol, lo: Symbol = 0, hi: Symbol = None, *, key: Symbol = None
    ) -> Outcome:
        if model is models.insort:
            if m.type_of(a) is not list:
                m.refuse("insort", a)
            references.require_heap(m, a)
        return calls.call_model(m, model, a, x, lo, hi, key, right)

    return search


stands_for(_bisect.bisect_left)(_searching(models.bisect, right=False))
stands_for(_bisect.bisect_right)(_searching(models.bisect, right=True))
stands_for(_bisect.insort_left)(_searching(models.insort, right=False))
stands_for(_bisect.insort_right)(_searching(models.insort, right=True))


def _on_heap(m: Machine, items: Symbol) -> Symbol:
    return boxing.escape(m, items) if type(items) is Ref else items


@stands_for(sorted)
def sort(m: Machine, items: Symbol, /, *, key: Symbol = None, reverse: Symbol = False) -> Outcome:
    backwards = bool(constants.value_of(m, reverse))
    if (
        m.resolve(key) is None
        and m.type_of(items) in (list, tuple, dict)
        and iteration.is_countable(m, iteration.start(m, items))
    ):
        content = tuple([m.resolve(item) for item in iteration.items_of(m, items)])
        if is_constant(content):
            return operators.fold(m, sorted, content, reverse=backwards)
    if m.resolve(key) is None and m.type_of(items) is list and sequences.is_long(m, items):
        if heap_calls.may_run_code(m) or not heap_calls.holds_plain_data(
            m, references.slot(m, items)
        ):
            found = heap_calls.call(m, sorted, (items,), {"reverse": backwards})
            return references.adopt(m, found, list, references.contents(m, items))
        return order_by(m, items, items, backwards)
    return calls.call_model(m, models.ordered, items, key, backwards)


@stands_for(models.order_by)
def order_by(m: Machine, items: Symbol, keys: Symbol, reverse: Symbol, /) -> Symbol:
    is_own_key, items, keys = items is keys, _on_heap(m, items), _on_heap(m, keys)
    handle, plain = references.hold(m, items).handle, heap_calls.require_plain(m, keys)
    call = Make(sorted, plain, reverse=reverse)
    if not is_own_key:
        indices = Make(range, Make(len, plain))
        order = Make(sorted, indices, key=Make(getattr, plain, "__getitem__"), reverse=reverse)
        call = Make(list, Make(map, Make(getattr, handle, "__getitem__"), order))
    return references.adopt(m, m.builder.call(call), list, references.contents(m, items))


@method_of(list, "sort")
def sort_in_place(
    m: Machine, items: Symbol, /, *, key: Symbol = None, reverse: Symbol = False
) -> Outcome:
    references.require_heap(m, items)
    backwards = bool(constants.value_of(m, reverse))
    if m.resolve(key) is None:
        return heap_calls.method(m, items, "sort", (), {"reverse": backwards})
    return calls.call_model(m, models.sort, items, key, backwards)


@stands_for(models.rearrange)
def rearrange(m: Machine, target: Symbol, items: Symbol, /) -> Symbol:
    """The items are the same, so none of them can die."""
    handles = [references.hold(m, each).handle for each in (target, items)]
    node = m.builder.call(Make(operator.setitem, handles[0], slice(None), handles[1]), op=UPDATE)
    references.note_write(m, node, target)
    return None
