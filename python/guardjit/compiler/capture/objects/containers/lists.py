"""The operations on lists, for each of the three ways in which one is represented.

- A `VirtualList` was made by the function, and its items are known when compiling.
- A short guarded input that is not changed has its items read through sources.
- Any other is on the heap: its items are loaded and stored at run time. A virtual list moves there
  if it grows in a rolled loop, is changed at a run-time index, or is put in another container.
"""

import operator
import types
from collections.abc import Sequence

from guardjit.compiler.capture.objects import (
    boxing,
    calls,
    constants,
    heap_calls,
    iteration,
    protocol,
    references,
)
from guardjit.compiler.capture.objects.containers import sequences, slices
from guardjit.compiler.capture.objects.containers.built_in import BuiltInContainer
from guardjit.compiler.capture.objects.containers.sequences import ItemSequence
from guardjit.compiler.capture.objects.containers.virtual_lists import VirtualList
from guardjit.compiler.capture.objects.protocol import represents
from guardjit.compiler.capture.state import models
from guardjit.compiler.capture.state.machine import Control, Machine, will_raise
from guardjit.compiler.capture.state.profiles import VARIES, Contents
from guardjit.compiler.capture.state.symbols import MISSING, GuardedInput, Symbol, ref_of
from guardjit.compiler.ir import primitives
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.materialisation import Make
from guardjit.compiler.ir.types import Size
from guardjit.compiler.reasons import Decline


@represents(list)
class ListObject(ItemSequence, BuiltInContainer):
    native_method_types = (types.BuiltinMethodType,)

    def sliced(self, m: Machine, this: Symbol, bounds: slice) -> Symbol:
        has_values = any(type(b) is Value for b in (bounds.start, bounds.stop, bounds.step))
        if has_values and not sequences.is_long(m, this):
            try:
                bounds = slices.specialise(m, bounds)
            except Decline:
                references.require_heap(m, this)
        if sequences.is_long(m, this):
            call = Make(operator.getitem, references.hold(m, this).handle, bounds)
            return boxing.derive(m, list, call, this)
        return new(m, constants.fold(operator.getitem, sequences.items(m, this), bounds))

    def set_item(self, m: Machine, this: Symbol, key: Symbol, value: Symbol) -> None:
        if m.type_of(key) is not slice:
            return assign(m, this, protocol.integer(m, key), value)
        references.require_heap(m, this)
        heap_calls.call(m, operator.setitem, (this, key, value))
        boxing.absorb(m, resized(m, this), value)

    def delete_item(self, m: Machine, this: Symbol, key: Symbol) -> None:
        if m.type_of(key) is not slice:
            pop(m, this, protocol.integer(m, key))
            return
        references.require_heap(m, this)
        heap_calls.call(m, operator.delitem, (this, key))
        resized(m, this)


def new(m: Machine, content: Sequence[Symbol]) -> Symbol:
    ref = m.new(VirtualList(tuple(content)))
    return boxing.escape(m, ref) if ref.location in m.hints.on_heap else ref


def is_virtual(m: Machine, item: Symbol) -> bool:
    """Whether a list is changed when compiling. If not, it is readied for changes at run time."""
    if type(item) is GuardedInput:
        m.hints.on_heap[id(m.peek(item))] = None
    return not references.is_on_heap(m, item)


def resized(m: Machine, item: Symbol) -> Contents:
    """The profile of a list on the heap whose length changes."""
    known = references.contents(m, item)
    m.profiles.add_length(known, VARIES)
    return known


def assign(m: Machine, item: Symbol, index: Size, value: Symbol) -> None:
    if is_virtual(m, item):
        if isinstance(index, Value):
            references.require_heap(m, item)
        content = sequences.items(m, item)
        assert isinstance(index, int)
        if not -len(content) <= index < len(content):
            raise will_raise(IndexError)
        content[index] = value
        return replace(m, item, content)
    stored = boxing.as_item(m, value, references.slot(m, item))
    references.operate(m, primitives.SET_ITEM, item, references.index(index), stored, layout="list")


def extend(m: Machine, item: Symbol, added: Sequence[Symbol]) -> None:
    if is_virtual(m, item):
        return replace(m, item, [*sequences.items(m, item), *added])
    known = resized(m, item)
    if len(added) == 1:
        stored = boxing.as_item(m, added[0], references.slot(m, item))
        references.operate(m, primitives.LIST_APPEND, item, stored)
    elif added:
        stored = boxing.as_object(m, tuple(added))
        boxing.absorb(m, known, tuple(added))
        references.operate(m, primitives.LIST_EXTEND, item, stored)


def extend_from(
    m: Machine, target: Symbol, added: Symbol, result: Symbol = MISSING
) -> Control | None:
    """Add the items of any iterable. If a frame is entered, the instruction leaves `result`."""
    if m.type_of(added) in (list, tuple) and sequences.is_long(m, added):
        if is_virtual(m, target):
            references.require_heap(m, target)
        boxing.absorb(m, resized(m, target), added)
        references.operate(m, primitives.LIST_EXTEND, target, references.hold(m, added).handle)
        return None
    if iteration.is_countable(m, iteration.start(m, added)):
        extend(m, target, iteration.items_of(m, added))
        return None
    stack = m.frame.stack
    calls.call_for_effect(m, models.extend, (target, added))
    if result is not MISSING:
        stack.append(result)
    return Control.MOVED


def replace(m: Machine, item: Symbol, content: Sequence[Symbol]) -> None:
    """Give other items to a virtual list."""
    if len(content) > 4 * iteration.MOST_ITEMS:
        references.require_heap(m, item)
    m.put(ref_of(item), VirtualList(tuple(content)))


def pop(m: Machine, item: Symbol, index: Size) -> Symbol:
    if is_virtual(m, item):
        if isinstance(index, Value):
            references.require_heap(m, item)
        found, content = sequences.get(m, item, index), sequences.items(m, item)
        del content[index]  # type: ignore[arg-type]
        replace(m, item, content)
        return found
    resized(m, item)
    handle, found = references.load_item(m, item, index)
    references.operate(m, primitives.LIST_REMOVE, item, index, handle)
    return found
