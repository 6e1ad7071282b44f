"""What tuples and lists share: reading their items, however they are represented."""

import operator

from guardjit.compiler import reasons
from guardjit.compiler.capture.objects import constants, iteration, protocol
from guardjit.compiler.capture.objects.containers import equality, heap_lists, slices
from guardjit.compiler.capture.objects.containers.sequence_iterators import Indexable
from guardjit.compiler.capture.state import stores
from guardjit.compiler.capture.state.machine import Machine, Outcome, will_raise
from guardjit.compiler.capture.state.paths import Place, Space
from guardjit.compiler.capture.state.symbols import MISSING, GuardedInput, Record, Symbol, source_of
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.integers import Truth
from guardjit.compiler.ir.materialisation import Make
from guardjit.compiler.ir.types import Size, number_type
from guardjit.compiler.reasons import Decline
from guardjit.guards.values import is_self_contained

_FEW_ITEMS = 8  # Up to this many, a run-time index is a branch for each item.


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
        cut = slices.specialise(m, bounds)
        return tuple(constants.fold(operator.getitem, items(m, this), cut))

    def length(self, m: Machine, this: Symbol) -> Outcome:
        return length(m, this)

    def truth(self, m: Machine, this: Symbol) -> Truth:
        if is_untouched(m, this) and not heap_lists.is_heap_list(m, this):
            return bool(source_of(this).stored_length() > 0)
        return m.ints.less(0, length(m, this))

    def contains(self, m: Machine, this: Symbol, item: Symbol) -> Truth:
        return any(equality.same_or_equal(m, candidate, item) for candidate in items(m, this))

    def size(self, m: Machine, this: Symbol) -> Size:
        return length(m, this, exact=not is_long(m, this))

    def item_at(self, m: Machine, this: Symbol, index: Size) -> Symbol:
        return get(m, this, index)

    def is_read_at_run_time(self, m: Machine, this: Symbol) -> bool:
        return is_long(m, this)

    def is_unchanged(self, m: Machine, this: Symbol) -> bool:
        return is_untouched(m, this)


def is_untouched(m: Machine, item: Symbol) -> bool:
    """Whether this is an input sequence that has not been stored to."""
    spaces = (Space.ELEMENT, Space.TAIL)
    return type(item) is GuardedInput and not any(list(stores.changes(m, s, item)) for s in spaces)


def tail_of(m: Machine, item: GuardedInput) -> tuple[Symbol, ...]:
    held = stores.held(m, Place(Space.TAIL, item, None))
    return held if type(held) is tuple else ()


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
        content = viewed.stored_items() if isinstance(viewed, Record) else viewed
        assert type(content) is tuple
        return list(content)
    size = item.source.stored_length()
    if size.peek() > iteration.MOST_ITEMS:
        raise Decline(reasons.TOO_LONG, f"{item.source} has over {iteration.MOST_ITEMS} items")
    count = _fixed_length(m, item)
    found: list[Symbol] = [m.inputs.guarded(item.source.stored_item(i)) for i in range(count)]
    for index, value in stores.changes(m, Space.ELEMENT, item):
        found[index] = value  # type: ignore[call-overload]
    return [*found, *tail_of(m, item)]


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
    """Unless `exact`, the length of an input list is fixed only as the size of an array is."""
    if heap_lists.is_heap_list(m, item):
        return heap_lists.measure(m, heap_lists.handle(m, item))
    if type(item) is not GuardedInput:
        return len(items(m, item))
    size = item.source.stored_length()
    if exact or (m.type_of(item) is not list and size.peek() <= iteration.MOST_ITEMS):
        return _fixed_length(m, item) + len(tail_of(m, item))
    if m.inputs.sizes.fixes(item.source, -1, size.peek()):
        return int(size) + len(tail_of(m, item))
    example = size.peek() + len(tail_of(m, item))
    return heap_lists.measure(m, heap_lists.handle(m, item), example)


def get(m: Machine, item: Symbol, index: Size) -> Symbol:
    if heap_lists.is_heap_list(m, item) or (isinstance(index, Value) and is_long(m, item)):
        return heap_lists.fetch(m, item, index)
    if isinstance(index, int) and type(item) is GuardedInput and m.type_of(item) is list:
        m.builder.revalidate(index)
    if isinstance(index, int) and is_untouched(m, item):
        found = m.inputs.find(source_of(item).stored_item(index))
        if found is MISSING:
            raise will_raise(IndexError)
        return found
    if isinstance(index, int) and index < 0 and type(item) is GuardedInput:
        if -index <= len(tail := tail_of(m, item)):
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
        m, found, list(dict.fromkeys(map(heap_lists.item_kind, content))), MISSING
    )
