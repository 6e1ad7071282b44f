"""Lists that exist at run time, whose methods the graph calls as Python would.

Their items are objects, so the kinds of item put in each list are kept as hints, and checked
on reading.
"""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from guardjit.compiler import reasons
from guardjit.compiler.capture.deopt.materialisation import Materialisable, Materialiser
from guardjit.compiler.capture.objects.containers.virtual_lists import VirtualList
from guardjit.compiler.capture.state import saved_work, stores
from guardjit.compiler.capture.state.hints import Restart
from guardjit.compiler.capture.state.machine import Machine
from guardjit.compiler.capture.state.symbols import (
    MISSING,
    GuardedInput,
    ListOrigin,
    Ref,
    Symbol,
    TaggedUnion,
    record,
)
from guardjit.compiler.ir import ops
from guardjit.compiler.ir.examples import MOST_ELEMENTS, corner
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.integers import LARGEST_SIZE
from guardjit.compiler.ir.materialisation import Make
from guardjit.compiler.ir.types import BOOL, INT, OBJECT, Number, Size, is_native, number_type
from guardjit.compiler.reasons import Decline

_LOOKED_AT = 8  # The items of an input list that show its kinds.
_NESTED, _OTHER = "nested", "other"  # Kinds of item: plain containers of numbers, and the rest.


@record
class HeapList(Materialisable):
    """A list that the function made, and that exists at run time. `lists` has its operations."""

    handle: Value
    python_type = list

    def may_be_duplicated(self) -> bool:
        return True

    def materialise(self, out: Materialiser, this: Symbol) -> Value:
        return self.handle


@record
class Escaped(Materialisable):
    """An object that was built to be put in a heap list, and can no longer be followed."""

    handle: Value

    def check_usable(self) -> None:
        raise Decline(reasons.UNKNOWN_OPERATION, "an object that was put in a growing list")

    def materialise(self, out: Materialiser, this: Symbol) -> Value:
        return self.handle


def origin_of(m: Machine, item: Symbol) -> ListOrigin:
    if type(item) is Ref:
        return item.location
    assert type(item) is GuardedInput
    inputs = [other for other in m.hints.heap_lists if type(other) is GuardedInput]
    return next((other for other in inputs if stores.same(m, other, item)), item)


def is_heap_list(m: Machine, item: Symbol) -> bool:
    if type(item) is GuardedInput:
        return m.type_of(item) is list and origin_of(m, item) in m.hints.heap_lists
    return type(m.view(item)) is HeapList


def require_heap_list(m: Machine, item: Symbol) -> None:
    """Make a list a heap list, which takes another attempt if it is not one yet."""
    if not is_heap_list(m, item):
        m.prefer_unrolling()
        m.hints.heap_lists[origin_of(m, item)] = None
        raise Restart


def handle(m: Machine, item: Symbol) -> Value:
    """The object for a heap list or an input sequence."""
    return m.inputs.forward(item) if type(item) is GuardedInput else m.record(item, HeapList).handle


def _call(m: Machine, purpose: str, call: Make, example: Any = None) -> Value:
    m.count(saved_work.LIST_CALLS[purpose])
    return m.builder.call(call, example, ops.LIST_UPDATE if purpose == "change" else ops.LIST_QUERY)


def measure(m: Machine, sequence: Value, example: int = 2) -> Size:
    counted = _call(m, "length", Make(len, sequence), example)
    return m.ints.assume(m.builder.unbox(counted, INT), 0, LARGEST_SIZE)


def change(m: Machine, item: Symbol, function: Any, *arguments: Any) -> None:
    target, fallback = handle(m, item), m.state.fallback
    _call(m, "change", Make(function, target, *arguments))
    # If the list was made since the fallback snapshot, Python can still redo everything from there.
    if target.op is ops.CALL and fallback is not None and item not in fallback.heap:
        m.next_fallback = fallback


def boxed(m: Machine, origin: ListOrigin, value: Any, each: bool = False) -> Any:
    """The tree for what goes into a heap list. Objects in it can no longer be followed."""
    for item in value if each else (value,):
        observe(m, origin, item)
    materialiser = Materialiser(m, m.state)
    tree = materialiser.tree(value)
    if all(type(built) is Value for built in materialiser.built.values()):
        return tree
    return _escape(m, materialiser, tree)


def _escape(m: Machine, materialiser: Materialiser, tree: Any) -> Value:
    refs = [ref for ref, built in materialiser.built.items() if type(built) is not Value]
    bundle = materialiser.after_effects((tree, *[materialiser.built[ref] for ref in refs]))
    made = m.builder.call(Make(tuple, bundle))
    for number, ref in enumerate(refs, 1):
        found, held = m.builder.call(Make(operator.getitem, made, number)), m.state.heap[ref]
        if type(held) is VirtualList:
            for item in held.items:
                observe(m, ref.location, item)
        m.put(ref, HeapList(found) if type(held) is VirtualList else Escaped(found))
    return m.builder.call(Make(operator.getitem, made, 0))


def item_kind(found: Any) -> Any:
    """What `builder.expect` would check an object for."""
    if type(found) is np.ndarray and is_native(found.dtype):
        flags = found.flags
        return found.dtype, found.ndim, "C" if flags.c_contiguous else "A"
    return number_type(found) or _OTHER


def _nested_items(m: Machine, item: Symbol) -> tuple[Symbol, ...] | None:
    found = m.state.heap[item] if type(item) is Ref else item
    if type(found) is VirtualList:
        return found.items
    return found if type(found) is tuple else None


def _kind_of_symbol(m: Machine, item: Symbol) -> Any:
    if type(item) is GuardedInput and m.inputs.is_numeric(item):
        item = m.resolve(item)
    if type(item) is Value and item.is_array:
        ordered = item.array.dense and item.array.order == tuple(range(item.array.ndim))
        return item.dtype, item.array.ndim, "C" if ordered else "A"
    if type(item) is Value:
        return item.type if isinstance(item.type, Number) else _OTHER
    if (parts := _nested_items(m, item)) is not None:
        return _OTHER if _OTHER in [_kind_of_symbol(m, part) for part in parts] else _NESTED
    return _OTHER if type(item) is GuardedInput else item_kind(item)


def observe(m: Machine, origin: ListOrigin, item: Symbol) -> None:
    add_kinds(m, origin, item.types if type(item) is TaggedUnion else [_kind_of_symbol(m, item)])
    m.samples[origin] = _sample(m, item)


def _sample(m: Machine, item: Symbol) -> Any:
    """A symbol as a tree that later changes do not reach."""
    if (parts := _nested_items(m, item)) is not None:
        return [_sample(m, part) for part in parts]
    return item.numbers[-1] if type(item) is TaggedUnion else item


def add_kinds(m: Machine, origin: ListOrigin, kinds: Sequence[Any]) -> None:
    known = m.hints.item_kinds.setdefault(origin, [])
    for kind in kinds:
        if not any(type(kind) is type(other) and kind == other for other in known):
            known.append(kind)
            m.invalidated |= origin in m.kinds_relied_on


def kinds_of(m: Machine, item: Symbol) -> list[Any]:
    origin = origin_of(m, item)
    if type(item) is GuardedInput:
        for index in range(min(item.source.stored_length().peek(), _LOOKED_AT)):
            found = m.inputs.guarded(item.source.stored_item(index))
            add_kinds(m, origin, [item_kind(m.peek(found))])
            m.samples.setdefault(origin, found)
    m.kinds_relied_on.add(origin)
    return m.hints.item_kinds.get(origin, [])


def _example(m: Machine, sample: Any) -> Any:
    if type(sample) is list:
        return [_example(m, part) for part in sample]
    example = m.builder.examples[sample] if type(sample) is Value else m.peek(sample)
    if type(example) is not np.ndarray or example.size <= MOST_ELEMENTS:
        return example
    m.builder.examples.has_estimates = True
    return corner(example).copy("K")


def fetch(m: Machine, item: Symbol, index: Size) -> Symbol:
    if isinstance(index, int) and number_type(index) != INT:
        raise Decline(reasons.WILL_RAISE, "the index is out of range")
    operands, kinds = (handle(m, item), index), kinds_of(m, item)
    m.count(saved_work.LIST_CALLS["item"])
    found = m.builder.emit(ops.LIST_ITEM, operands, OBJECT, reason=reasons.WILL_RAISE)
    m.builder.examples.known[found] = None
    return speculate(m, found, kinds, m.samples.get(origin_of(m, item), MISSING))


def speculate(m: Machine, found: Value, kinds: list[Any], sample: Any) -> Symbol:
    """An item as one of the kinds that the list is known to hold, with a check."""
    builder = m.builder
    if not kinds or any(type(kind) is str for kind in kinds):
        raise Decline(reasons.NOT_CONSTANT, "an item that is neither a number nor an array")
    numbers = [kind for kind in kinds if isinstance(kind, Number)]
    for number in numbers:
        if number is kinds[-1] and len(numbers) == len(kinds):
            builder.expect(found, number)
        elif not m.choose(builder.scalar(ops.IS_INSTANCE, (found,), BOOL, kind=number)):
            continue
        builder.examples.known[found] = number.box(1)
        return builder.unbox(found, number)
    example = None if sample is MISSING else _example(m, sample)
    if type(example) is not np.ndarray:
        raise Decline(reasons.NO_EXAMPLE)
    builder.examples.known[found] = example = np.array(example, order="C")
    builder.expect(found, item_kind(example))
    return builder.arrays.adopt(found, example, [a for a, n in enumerate(example.shape) if n == 1])


def plain_object(m: Machine, item: Symbol) -> tuple[Value, list[Any]]:
    """A heap list that NumPy can read without running the user's code, and an example of it."""
    if any(kind is _OTHER for kind in kinds_of(m, item)):
        m.refuse("passing to NumPy", item)
    sample = m.samples.get(origin_of(m, item), MISSING)
    return handle(m, item), [] if sample is MISSING else [_example(m, sample)] * 2
