"""Reads and changes tuples and lists.

The items of a list are normally known when compiling. One that grows in a rolled loop, or is
changed at an index known only at run time, is real.
"""

import operator
from collections.abc import Sequence

from guardjit.compiler import reasons
from guardjit.compiler.capture.objects import heap_lists
from guardjit.compiler.capture.state import stores
from guardjit.compiler.capture.state.machine import Machine, will_raise
from guardjit.compiler.capture.state.paths import Place, Space
from guardjit.compiler.capture.state.symbols import (
    MISSING,
    GuardedInput,
    HeapList,
    List,
    Named,
    Ref,
    Symbol,
)
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.materialisation import Make
from guardjit.compiler.ir.types import Size, number_type
from guardjit.compiler.reasons import Decline
from guardjit.guards.values import is_self_contained

MOST_ITEMS = 256
_FEW_ITEMS = 8  # Up to this many, a run-time index is a branch for each item.


def new(m: Machine, content: Sequence[Symbol]) -> Ref:
    ref = m.new(List(*content))
    if ref.location in m.hints.heap_lists:
        made = m.builder.call(
            Make(list, heap_lists.boxed(m, ref.location, tuple(content), each=True))
        )
        m.put(ref, HeapList(made))
    return ref


def derive(m: Machine, call: Make, *parents: Symbol) -> Ref:
    """The new real list that a call gives, with the items of other sequences."""
    ref = m.new(HeapList(m.builder.call(call)))
    for parent in parents:
        if not is_long(m, parent):
            for item in items(m, parent):
                heap_lists.observe(m, ref.location, item)
            continue
        origin = heap_lists.origin_of(m, parent)
        m.consulted.add(origin)
        heap_lists.note_kinds(m, ref.location, heap_lists.kinds_of(m, parent))
        m.samples[ref.location] = m.samples.get(origin, MISSING)
    return ref


def is_tuple(m: Machine, item: Symbol) -> bool:
    """Whether this is a tuple, or a subclass that reads as one, as named tuples do."""
    kind = m.type_of(item)
    if kind is tuple or not issubclass(kind, tuple):
        return kind is tuple
    owner = item.parts[0] if type(item) is Named else m.inputs.guarded(item.source.type())
    if type(owner) is not GuardedInput:
        return True
    found = [
        (name, owner.source.type_attr(name)) for name in ("__getitem__", "__iter__", "__len__")
    ]
    return all(s.peek() is vars(tuple)[name] and s.guard_identity() for name, s in found)


def is_untouched(m: Machine, item: Symbol) -> bool:
    """Whether this is an outside sequence to which no store is owed."""
    spaces = (Space.ELEMENT, Space.TAIL)
    return type(item) is GuardedInput and not any(list(stores.changes(m, s, item)) for s in spaces)


def _tail(m: Machine, item: GuardedInput) -> tuple[Symbol, ...]:
    held = stores.held(m, Place(Space.TAIL, item, None))
    return () if held is MISSING else held


def _fixed_length(m: Machine, item: GuardedInput) -> int:
    size = item.source.stored_length()
    if not m.inputs.sizes.may_specialise(str(item.source), size.peek()):
        raise Decline(reasons.NOT_CONSTANT, f"the length of {item.source} keeps changing")
    return int(size)


def items(m: Machine, item: Symbol) -> list[Symbol]:
    """Everything in a tuple or list, whose length must be known."""
    if heap_lists.is_heap_list(m, item):
        raise Decline(reasons.NOT_CONSTANT, "the length of a list that grows in a loop")
    if type(item) is not GuardedInput:
        viewed = m.view(item)
        return list(viewed if type(viewed) is tuple else viewed.parts[type(viewed) is Named :])
    size = item.source.stored_length()
    if size.peek() > MOST_ITEMS:
        raise Decline(reasons.TOO_LONG, f"{item.source} has over {MOST_ITEMS} items")
    count = _fixed_length(m, item)
    found: list[Symbol] = [m.inputs.guarded(item.source.stored_item(i)) for i in range(count)]
    for index, value in stores.changes(m, Space.ELEMENT, item):
        found[index] = value  # type: ignore[call-overload]
    return [*found, *_tail(m, item)]


def is_long(m: Machine, item: Symbol) -> bool:
    """Whether a sequence is better read at run time, as a loop that rolls would read it."""
    if heap_lists.is_heap_list(m, item):
        return True
    if type(item) is not GuardedInput or not is_untouched(m, item):
        return False
    size = item.source.stored_length()
    if size.peek() <= _FEW_ITEMS or number_type(item.source.stored_item(0).peek()) is None:
        return False
    return bool(size > _FEW_ITEMS)


def length(m: Machine, item: Symbol, exact: bool = False) -> Size:
    """Unless `exact`, the length of an outside list is fixed only as the size of an array is."""
    if heap_lists.is_heap_list(m, item):
        return heap_lists.measure(m, heap_lists.handle(m, item))
    if type(item) is not GuardedInput:
        return len(items(m, item))
    size = item.source.stored_length()
    if exact or (m.type_of(item) is not list and size.peek() <= MOST_ITEMS):
        return _fixed_length(m, item) + len(_tail(m, item))
    if m.inputs.sizes.fixes(item.source, -1, size.peek()):
        return int(size) + len(_tail(m, item))
    return m.ints.add(
        heap_lists.measure(m, heap_lists.handle(m, item), size.peek()), len(_tail(m, item))
    )


def get(m: Machine, item: Symbol, index: Size) -> Symbol:
    if heap_lists.is_heap_list(m, item) or (isinstance(index, Value) and is_long(m, item)):
        return heap_lists.fetch(m, item, index)
    if isinstance(index, int) and is_untouched(m, item):
        found = m.inputs.find(item.source.stored_item(index))
        if found is MISSING:
            raise will_raise(IndexError)
        return found
    if isinstance(index, int) and index < 0 and type(item) is GuardedInput:
        if -index <= len(tail := _tail(m, item)):
            return tail[index]
    content = items(m, item)
    if isinstance(index, Value):
        m.prefer_unrolling()
        if len(content) > _FEW_ITEMS:
            return _get_from_many(m, item, content, index)
        index = _branch_on(m, index, len(content))
    if not -len(content) <= index < len(content):
        raise will_raise(IndexError)
    return content[index]


def _branch_on(m: Machine, index: Value, size: int) -> int:
    ints = m.ints
    place = ints.select(ints.less(index, 0), ints.add(index, size), index)
    m.builder.check(ints.within(place, size), reasons.OUT_OF_RANGE)
    return next((i for i in range(size - 1) if m.choose(ints.equal(place, i))), size - 1)


def _get_from_many(m: Machine, item: Symbol, content: list[Symbol], index: Value) -> Symbol:
    if m.type_of(item) is list:
        heap_lists.require_heap_list(m, item)
    if not is_self_contained(tuple(content)):
        raise Decline(reasons.NOT_CONSTANT, "an index into a long tuple")
    found = m.builder.call(Make(operator.getitem, tuple(content), index), content[0])
    return heap_lists.speculate(
        m, found, list(dict.fromkeys(map(heap_lists.kind_of, content))), MISSING
    )


def assign(m: Machine, item: Symbol, index: Size, value: Symbol) -> None:
    if isinstance(index, Value):
        heap_lists.require_heap_list(m, item)
    if heap_lists.is_heap_list(m, item):
        heap_lists.change(
            m,
            item,
            operator.setitem,
            index,
            heap_lists.boxed(m, heap_lists.origin_of(m, item), value),
        )
        return
    size = length(m, item, exact=True)
    assert isinstance(index, int) and isinstance(size, int)
    if not -size <= index < size:
        raise will_raise(IndexError)
    index %= size
    if type(item) is not GuardedInput:
        content = items(m, item)
        m.put(item, List(*content[:index], value, *content[index + 1 :]))
    elif (offset := index - size + len(tail := _tail(m, item))) >= 0:
        changed = (*tail[:offset], value, *tail[offset + 1 :])
        stores.write(m, Place(Space.TAIL, item, None), changed, None)
    else:
        stores.write(m, Place(Space.ELEMENT, item, index), value, operator.setitem)


def extend(m: Machine, item: Symbol, added: Sequence[Symbol]) -> None:
    if heap_lists.is_heap_list(m, item):
        boxed = heap_lists.boxed(m, heap_lists.origin_of(m, item), tuple(added), each=True)
        single = type(boxed) is tuple and len(boxed) == 1
        heap_lists.change(
            m, item, list.append if single else list.extend, boxed[0] if single else boxed
        )
    elif type(item) is GuardedInput:
        stores.write(m, Place(Space.TAIL, item, None), (*_tail(m, item), *added), None)
    else:
        replace(m, item, [*items(m, item), *added])


def replace(m: Machine, item: Symbol, content: Sequence[Symbol]) -> None:
    """Give other items to a list that the function made."""
    if type(m.view(item)) is not List:
        m.refuse("this change", item)
    if len(content) > 4 * MOST_ITEMS:
        heap_lists.require_heap_list(m, item)
    m.put(item, List(*content))


def pop(m: Machine, item: Symbol, index: Size) -> Symbol:
    if isinstance(index, Value):
        heap_lists.require_heap_list(m, item)
    found = get(m, item, index)
    if heap_lists.is_heap_list(m, item):
        heap_lists.change(m, item, list.pop, index)
    else:
        content = items(m, item)
        del content[index]  # type: ignore[arg-type]
        replace(m, item, content)
    return found
