"""The operations on lists, for each of the three ways in which one is represented.

- A `VirtualList` was made by the function, and its items are known when compiling.
- A guarded input has its items read through sources, and changed by store operations.
- A heap list exists at run time. Either of the others becomes one if it grows in a rolled loop,
  or is changed at an index that is known only at run time.
"""

import operator
import types
from collections.abc import Sequence

from guardjit.compiler.capture.deopt import escapes
from guardjit.compiler.capture.objects import calls, constants, iteration, protocol
from guardjit.compiler.capture.objects.containers import heap_lists, sequences, slices
from guardjit.compiler.capture.objects.containers.heap_lists import HeapList
from guardjit.compiler.capture.objects.containers.sequence_iterators import SequenceIterator
from guardjit.compiler.capture.objects.containers.sequences import ItemSequence
from guardjit.compiler.capture.objects.containers.virtual_lists import VirtualList
from guardjit.compiler.capture.objects.protocol import represents
from guardjit.compiler.capture.state import models, stores
from guardjit.compiler.capture.state.machine import Control, Machine, will_raise
from guardjit.compiler.capture.state.paths import Place, Space
from guardjit.compiler.capture.state.symbols import MISSING, GuardedInput, Ref, Symbol, ref_of
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.materialisation import Make
from guardjit.compiler.ir.types import Size


@represents(list)
class ListObject(ItemSequence):
    native_method_types = (types.BuiltinMethodType,)

    def sliced(self, m: Machine, this: Symbol, bounds: slice) -> Symbol:
        if sequences.is_long(m, this):
            return derive(m, Make(operator.getitem, heap_lists.handle(m, this), bounds), this)
        cut = slices.specialise(m, bounds)
        return new(m, constants.fold(operator.getitem, sequences.items(m, this), cut))

    def set_item(self, m: Machine, this: Symbol, key: Symbol, value: Symbol) -> Control | None:
        if m.type_of(key) is slice:
            return super().set_item(m, this, key, value)
        assign(m, this, protocol.integer(m, key), value)
        return None

    def delete_item(self, m: Machine, this: Symbol, key: Symbol) -> None:
        if m.type_of(key) is slice:
            return super().delete_item(m, this, key)
        pop(m, this, protocol.integer(m, key))

    def iterate(self, m: Machine, this: Symbol, forwards: bool) -> Ref:
        if forwards and sequences.is_long(m, this) and not heap_lists.is_heap_list(m, this):
            size = heap_lists.measure(m, heap_lists.handle(m, this))
            return m.new(SequenceIterator(this, 0, True, entry_size=size))
        return super().iterate(m, this, forwards)


def new(m: Machine, content: Sequence[Symbol]) -> Ref:
    ref = m.new(VirtualList(tuple(content)))
    if ref.location in m.hints.heap_lists:
        made = m.builder.call(
            Make(list, heap_lists.boxed(m, ref.location, tuple(content), each=True))
        )
        m.put(ref, HeapList(made))
    return ref


def derive(m: Machine, call: Make, *parents: Symbol) -> Ref:
    """The new heap list that a call gives, with the items of other sequences."""
    ref = m.new(HeapList(m.builder.call(call)))
    for parent in parents:
        if not sequences.is_long(m, parent):
            for item in sequences.items(m, parent):
                heap_lists.observe(m, ref.location, item)
            continue
        origin = heap_lists.origin_of(m, parent)
        m.kinds_relied_on.add(origin)
        heap_lists.add_kinds(m, ref.location, heap_lists.kinds_of(m, parent))
        m.samples[ref.location] = m.samples.get(origin, MISSING)
    return ref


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
    size = sequences.length(m, item, exact=True)
    assert isinstance(index, int) and isinstance(size, int)
    if not -size <= index < size:
        raise will_raise(IndexError)
    index %= size
    if type(item) is not GuardedInput:
        content = sequences.items(m, item)
        m.put(ref_of(item), VirtualList((*content[:index], value, *content[index + 1 :])))
    elif (offset := index - size + len(tail := sequences.tail_of(m, item))) >= 0:
        changed = (*tail[:offset], value, *tail[offset + 1 :])
        escapes.emit_store(m, Place(Space.ELEMENT, item, index), value)
        stores.remember(m, Place(Space.TAIL, item, None), changed)
    else:
        escapes.store(m, Place(Space.ELEMENT, item, index), value)


def extend(m: Machine, item: Symbol, added: Sequence[Symbol]) -> None:
    if heap_lists.is_heap_list(m, item):
        boxed = heap_lists.boxed(m, heap_lists.origin_of(m, item), tuple(added), each=True)
        single = type(boxed) is tuple and len(boxed) == 1
        heap_lists.change(
            m, item, list.append if single else list.extend, boxed[0] if single else boxed
        )
    elif type(item) is GuardedInput:
        tail = (*sequences.tail_of(m, item), *added)
        escapes.append(m, item, tuple(added))
        stores.remember(m, Place(Space.TAIL, item, None), tail)
    else:
        replace(m, item, [*sequences.items(m, item), *added])


def extend_from(
    m: Machine, target: Symbol, added: Symbol, result: Symbol = MISSING
) -> Control | None:
    """Add the items of any iterable. If a frame is entered, the instruction leaves `result`."""
    if iteration.is_countable(m, iteration.start(m, added)):
        extend(m, target, iteration.items_of(m, added))
        return None
    if m.type_of(added) is list:  # It may be the target itself.
        added = derive(m, Make(list, heap_lists.handle(m, added)), added)
    stack = m.frame.stack
    calls.call_for_effect(m, models.extend, (target, added))
    if result is not MISSING:
        stack.append(result)
    return Control.MOVED


def replace(m: Machine, item: Symbol, content: Sequence[Symbol]) -> None:
    """Give other items to a list that the function made."""
    if type(m.view(item)) is not VirtualList:
        m.refuse("this change", item)
    if len(content) > 4 * iteration.MOST_ITEMS:
        heap_lists.require_heap_list(m, item)
    m.put(ref_of(item), VirtualList(tuple(content)))


def pop(m: Machine, item: Symbol, index: Size) -> Symbol:
    if isinstance(index, Value):
        heap_lists.require_heap_list(m, item)
    found = sequences.get(m, item, index)
    if heap_lists.is_heap_list(m, item):
        heap_lists.change(m, item, list.pop, index)
    else:
        content = sequences.items(m, item)
        del content[index]  # type: ignore[arg-type]
        replace(m, item, content)
    return found
