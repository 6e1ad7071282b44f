"""What tuples and lists share: reading their items, however they are represented."""

import operator
from collections.abc import Hashable

import numpy as np

from guardjit.compiler import reasons
from guardjit.compiler.capture.objects import (
    boxing,
    constants,
    heap_calls,
    iteration,
    protocol,
    references,
)
from guardjit.compiler.capture.objects.containers import equality, slices
from guardjit.compiler.capture.objects.containers.sequence_iterators import Indexable
from guardjit.compiler.capture.state import profiles
from guardjit.compiler.capture.state.machine import Machine, Outcome, will_raise
from guardjit.compiler.capture.state.symbols import (
    MISSING,
    GuardedInput,
    Record,
    Ref,
    Symbol,
    is_constant,
)
from guardjit.compiler.ir import primitives
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.integers import Truth
from guardjit.compiler.ir.materialisation import Make
from guardjit.compiler.ir.types import BOOL, FLOAT, INT, Size
from guardjit.compiler.reasons import Decline

_FEW_ITEMS = 8  # An input this short is unrolled, and a run-time index is a branch for each item.
_FEW_OBJECTS = 3  # The same, for a list of containers or instances.
_FEW_UNLIKE = 32  # The same, for items of so many kinds that one loop could not use them.
_OBJECT = "object"  # The shape of any list or instance.


class ItemSequence(Indexable):
    """The base of the kinds for tuples and lists."""

    def known_items(self, m: Machine, this: Symbol) -> list[Symbol] | None:
        return items(m, this)

    def item(self, m: Machine, this: Symbol, key: Symbol) -> Outcome:
        if m.type_of(key) is slice:
            return self.sliced(m, this, slices.bounds(m, key))
        return get(m, this, protocol.integer(m, key))

    def sliced(self, m: Machine, this: Symbol, bounds: slice) -> Symbol:
        """A slice, as a tuple."""
        if is_long(m, this):
            call = Make(tuple.__getitem__, references.hold(m, this).handle, bounds)
            return boxing.derive(m, tuple, call, this)
        cut = slices.specialise(m, bounds)
        return tuple(constants.fold(operator.getitem, items(m, this), cut))

    def length(self, m: Machine, this: Symbol) -> Outcome:
        return length(m, this)

    def truth(self, m: Machine, this: Symbol) -> Truth:
        return m.ints.less(0, length(m, this))

    def contains(self, m: Machine, this: Symbol, item: Symbol) -> Truth:
        if is_long(m, this):
            return search(m, this, item)
        return any(equality.same_or_equal(m, candidate, item) for candidate in items(m, this))

    def size(self, m: Machine, this: Symbol) -> Size:
        return length(m, this)

    def item_at(self, m: Machine, this: Symbol, index: Size) -> Symbol:
        return get(m, this, index)

    def is_read_at_run_time(self, m: Machine, this: Symbol) -> bool:
        return is_long(m, this)


def is_long(m: Machine, item: Symbol) -> bool:
    """Whether a sequence is read at run time, with no guard on its length or its items.

    Only a short input whose length has not changed is unrolled instead.
    """
    if references.is_on_heap(m, item):
        return True
    if type(item) is not GuardedInput:
        return False
    if item not in m.hints.long_inputs:
        m.hints.long_inputs[item] = _is_data(m, item)
    return m.hints.long_inputs[item]


def _kinds_in(item: GuardedInput) -> set[profiles.Kind]:
    return set(map(profiles.kind_of_object, profiles.some_items(item.source.peek(), profiles.ITEM)))


def _has_usable_items(item: GuardedInput) -> bool:
    kinds = _kinds_in(item)
    return profiles.OPAQUE not in kinds and len(kinds) <= references.MOST_KINDS


def _is_data(m: Machine, item: GuardedInput) -> bool:
    size, is_list = item.source.stored_length().peek(), m.type_of(item) is list
    if not _has_usable_items(item):
        return size > _FEW_UNLIKE
    pythons = [kind.python for kind in _kinds_in(item) if kind.detail is None]
    nests = is_list and any(
        p in profiles.CONTAINERS or profiles.is_instance_class(p) for p in pythons
    )
    if size > (_FEW_OBJECTS if nests else _FEW_ITEMS):
        return True
    return not m.inputs.sizes.keeps_length(item.source, size, 1 if is_list else 4)


def _fixed_length(m: Machine, item: GuardedInput) -> int:
    size = item.source.stored_length()
    if not m.inputs.sizes.may_specialise(str(item.source), size.peek()):
        raise Decline(reasons.NOT_CONSTANT, f"the length of {item.source} keeps changing")
    m.accesses.note_guarded_container(item)
    return int(size)


def usual_items(m: Machine, item: Symbol, most: int) -> list[Symbol] | None:
    """Everything in a sequence that is read at run time, if it has always had one small length."""
    if (count := references.usual_length(m, item, most)) is None:
        return None
    return [references.load_item(m, item, index)[1] for index in range(count)]


def items(m: Machine, item: Symbol) -> list[Symbol]:
    """Everything in a tuple or list, whose length must be known."""
    if references.is_on_heap(m, item):
        if (found := usual_items(m, item, profiles.SHORT_TUPLE)) is None:
            raise Decline(reasons.NOT_CONSTANT, f"the length of a {m.type_of(item).__name__}")
        return found
    if type(item) is not GuardedInput:
        viewed = m.view(item)
        content = viewed.stored_items() if isinstance(viewed, Record) else viewed
        assert type(content) is tuple
        return list(content)
    if item.source.stored_length().peek() > iteration.MOST_ITEMS:
        raise Decline(reasons.TOO_LONG, f"{item.source} has over {iteration.MOST_ITEMS} items")
    return [m.inputs.guarded(item.source.stored_item(i)) for i in range(_fixed_length(m, item))]


def length(m: Machine, item: Symbol) -> Size:
    if is_long(m, item):
        return references.count(m, item)
    return _fixed_length(m, item) if type(item) is GuardedInput else len(items(m, item))


def get(m: Machine, item: Symbol, index: Size) -> Symbol:
    is_input = type(item) is GuardedInput
    if isinstance(index, Value) and type(item) is GuardedInput:
        is_dynamic = is_long(m, item) or _is_uniform(item)
    else:
        is_dynamic = references.is_on_heap(m, item) or (is_input and _holds_objects(m, item))
    if is_dynamic:
        return references.load_item(m, item, index)[1]
    if isinstance(index, int) and type(item) is GuardedInput:
        if m.type_of(item) is list:
            m.accesses.note_guarded_container(item)
            m.builder.revalidate(index)
        if (found := m.inputs.find(item.source.stored_item(index))) is MISSING:
            raise will_raise(IndexError)
        return found
    content = items(m, item)
    if isinstance(index, Value):
        shapes = {shape(m, part) for part in content}
        is_uniform = len(shapes) == 1 and None not in shapes
        m.prefer_unrolling(if_cheap=is_uniform)
        # Numbers meet again after a branch, but the code for each object would stay apart.
        if len(content) > (_FEW_OBJECTS if is_uniform and _OBJECT in shapes else _FEW_ITEMS):
            return _get_from_many(m, item, index)
        index = _branch_on(m, index, len(content))
    if not -len(content) <= index < len(content):
        raise will_raise(IndexError)
    return content[index]


def shape_of(found: object, depth: int = 0) -> Hashable:
    """What an item must share with the others for one piece of code to serve them, or None."""
    python = type(found)
    if type(found) is tuple and depth < 2 and len(found) <= _FEW_ITEMS:
        parts = tuple([shape_of(part, depth + 1) for part in found])
        return None if None in parts else parts
    kind = profiles.kind_of_object(found)
    if kind.python is list or (kind.detail is None and profiles.is_instance_class(kind.python)):
        return _OBJECT
    return python if python is int or python is float else None


def shape(m: Machine, item: Symbol) -> Hashable:
    """`shape_of` for a symbol. This adds no guard."""
    if type(item) is tuple:
        parts = tuple([shape(m, part) for part in item])
        return None if None in parts else parts
    if held := references.heap_object(m, item):
        python = m.type_of(held)
        return _OBJECT if python is list or profiles.is_instance_class(python) else None
    if type(item) is Value:
        return m.type_of(item) if item.type in (INT, FLOAT) else None
    return shape_of(m.peek(item)) if type(item) is GuardedInput or is_constant(item) else None


def _is_uniform(item: GuardedInput) -> bool:
    """Whether nothing is lost by reading any item with the same code."""
    kinds = _kinds_in(item)
    return _has_usable_items(item) and all(kind.detail is None for kind in kinds)


def _holds_objects(m: Machine, item: Symbol) -> bool:
    """Whether an item at a constant index is better read as a loop would read it."""
    return is_long(m, item) and type(item) is GuardedInput and _is_uniform(item)


def _branch_on(m: Machine, index: Value, size: int) -> int:
    ints = m.ints
    place = ints.select(ints.less(index, 0), ints.add(index, size), index)
    m.builder.check(ints.within(place, size), reasons.OUT_OF_RANGE)
    return next((i for i in range(size - 1) if m.choose(ints.equal(place, i))), size - 1)


def _get_from_many(m: Machine, item: Symbol, index: Value) -> Symbol:
    if type(item) is Ref:
        references.require_heap(m, item)
    if type(item) is not GuardedInput:
        item = heap_calls.held(m, tuple(items(m, item)))
    return references.load_item(m, item, index)[1]


def position(m: Machine, sequence: Symbol, item: Symbol) -> Size:
    """The index of the first equal item in a sequence that is read at run time, or -1."""
    wanted = boxing.as_item(m, item)
    found = references.operate(m, primitives.FIND_ITEM, sequence, wanted, reason=reasons.RUNS_CODE)
    return m.ints.subtract(m.ints.assume(found, 0), 1)


def needs_call_to_search(m: Machine, sequence: Symbol, item: Symbol) -> bool:
    """Whether to expect an array, or the user's `__eq__`, in a search that is made at run time."""
    known = [kind.python for kind in references.slot(m, sequence).kinds]
    return np.ndarray in (m.type_of(item), *known) or heap_calls.may_run_code(
        m, item, hooks=("__eq__",)
    )


def search(m: Machine, sequence: Symbol, item: Symbol) -> Truth:
    """`in`, for a sequence that is read at run time."""
    if needs_call_to_search(m, sequence, item):
        return m.builder.unbox(heap_calls.call(m, operator.contains, (sequence, item)), BOOL)
    return m.ints.at_most(0, position(m, sequence, item))


def as_tuple(m: Machine, item: Symbol) -> Symbol:
    """`tuple` of a list."""
    if not is_long(m, item):
        return tuple(items(m, item))
    if (found := usual_items(m, item, _FEW_ITEMS)) is not None:
        return tuple(found)
    return copy_to_tuple(m, item)


def copy_to_tuple(m: Machine, item: Symbol) -> Symbol:
    """`tuple` of a range, or of a sequence that is read at run time."""
    return boxing.derive(m, tuple, Make(tuple, boxing.tree(m, item)), item)
