"""Iterators: making them, asking whether they have more, and taking items."""

import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from guardjit.compiler import reasons
from guardjit.compiler.capture.objects import arithmetic, dicts, heap_lists, lists, strings
from guardjit.compiler.capture.state.hints import Drain
from guardjit.compiler.capture.state.machine import Machine, will_raise
from guardjit.compiler.capture.state.symbols import (
    Counter,
    Cursor,
    Enumerate,
    Generator,
    Grid,
    GuardedInput,
    KeyCursor,
    Range,
    Record,
    Ref,
    Spent,
    Symbol,
    View,
    Zip,
    of_key,
)
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.integers import LARGEST, SMALLEST, Truth, known
from guardjit.compiler.ir.types import Size
from guardjit.compiler.reasons import Decline


def is_iterator(m: Machine, item: Symbol) -> bool:
    return type(item) is Ref and (type(m.view(item)) in _KINDS or is_generator(m, item))


def is_generator(m: Machine, item: Symbol) -> bool:
    return type(item) is Ref and type(m.state.heap[item]) is Generator


def range_parts(m: Machine, item: Symbol) -> tuple[Size, Size, Size]:
    found = m.view(item)
    parts = found.parts if type(found) is Range else (found.start, found.stop, found.step)
    if any(type(part) is int and not SMALLEST < part < LARGEST for part in parts):
        raise Decline(reasons.OVERFLOW)
    return parts


def is_rising(m: Machine, step: Size) -> bool:
    return m.builder.decide(m.ints.less(0, step))


def range_length(m: Machine, start: Size, stop: Size, step: Size) -> Size:
    ints = m.ints
    if not is_rising(m, step):
        start, stop, step = stop, start, ints.subtract(0, step, checked=True)
    span = ints.maximum(ints.subtract(stop, start, checked=True), 0)
    return ints.quotient(ints.add(span, ints.subtract(step, 1), checked=True), step)


def _counter(m: Machine, start: Size, stop: Size, step: Size) -> Ref:
    return m.new(Counter(start, stop, step, start, fixed=is_rising(m, step)))


def grid(m: Machine, ranges: Sequence[Symbol], is_ndindex: bool) -> Ref:
    total: Size = 1
    for item in ranges:
        total = m.ints.multiply(total, range_length(m, *range_parts(m, item)), checked=True)
    return m.new(Grid(0, total, *map(m.resolve, ranges), fixed=is_ndindex))


def start(m: Machine, item: Symbol, forwards: bool = True) -> Ref:
    """`iter` or `reversed` of a symbol."""
    if forwards and is_iterator(m, item):
        return item  # type: ignore[no-any-return]
    kind = m.type_of(item)
    if kind is range:
        first, stop, step = range_parts(m, item)
        if forwards:
            return _counter(m, first, stop, step)
        ints, count = m.ints, range_length(m, first, stop, step)
        last = ints.add(first, ints.multiply(ints.subtract(count, 1), step, True), True)
        if step in (1, -1):  # If the range is empty, so is this one.
            last = ints.subtract(stop, step, True)
        return _counter(m, last, ints.subtract(first, step, True), ints.subtract(0, step, True))
    if forwards and (kind is dict or type(item) is View):
        view = item if type(item) is View else View(item, fixed="keys")
        return m.new(KeyCursor(view, fixed=(tuple(dicts.entries(m, view.parts[0])), 0)))
    if kind in (np.ndarray, list, *strings.KINDS) or lists.is_tuple(m, item):
        if (
            forwards
            and kind is list
            and lists.is_long(m, item)
            and not heap_lists.is_heap_list(m, item)
        ):
            size = heap_lists.measure(m, heap_lists.handle(m, item))
            return m.new(Cursor(item, 0, size, fixed=True))
        sequence = strings.for_reading(m, item) if kind in strings.KINDS else item
        size = _length(m, sequence) if kind is np.ndarray or not forwards else 0
        return m.new(Cursor(sequence, 0 if forwards else m.ints.subtract(size, 1), fixed=forwards))
    raise Decline(reasons.UNKNOWN_ITERATOR, m.describe(item))


def _length(m: Machine, sequence: Symbol) -> Size:
    kind = m.type_of(sequence)
    if kind is np.ndarray:
        shape = m.resolve(sequence).array.shape
        if not shape:
            raise will_raise(TypeError, "as the array has no axis")
        return known(shape[0])  # type: ignore[no-any-return]
    if kind in strings.KINDS:
        return strings.length(m, sequence)
    return lists.length(m, sequence, exact=not lists.is_long(m, sequence))


def _record(m: Machine, iterator: Symbol) -> Record:
    if type(iterator) is not Ref:
        raise Decline(reasons.UNKNOWN_ITERATOR, m.describe(iterator))
    return m.view(iterator)  # type: ignore[no-any-return]


def has_more(m: Machine, iterator: Symbol) -> Truth:
    record = _record(m, iterator)
    return _KINDS[type(record)].has_more(m, record)


def take(m: Machine, iterator: Ref) -> Symbol:
    """The next item of an iterator that has more."""
    record = m.view(iterator)
    item, advanced = _KINDS[type(record)].take(m, record)
    m.put(iterator, advanced)
    return item


def exhaust(m: Machine, iterator: Ref) -> None:
    """Finish an iterator that has no more."""
    record = m.view(iterator)
    if type(record) is Enumerate:
        exhaust(m, record.parts[0])
    elif type(record) is Zip:
        for part in record.parts if record.fixed else ():
            m.builder.check(m.ints.negate(has_more(m, part)), reasons.WILL_RAISE)
        # Python has taken one more item from some of them.
        for ref, _ in [found for part in record.parts for found in beneath(m, part)]:
            m.put(ref, Spent(fixed=ref.location))
    elif type(record) is Cursor and m.type_of(record.parts[0]) is list:
        # It must not see items that are added later.
        m.put(iterator, Cursor((), 0, fixed=record.fixed or True))


def _counter_has_more(m: Machine, record: Record) -> Truth:
    position, stop = record.parts[:2]
    return m.ints.less(position, stop) if record.fixed else m.ints.less(stop, position)


def _counter_take(m: Machine, record: Record) -> tuple[Symbol, Record]:
    position, stop, step, first = record.parts
    limits = ((first, 0), (stop, -1)) if record.fixed else ((stop, 1), (first, 0))
    item = m.ints.confine(position, *limits)
    return item, record.having(m.ints.add(item, step, checked=True), stop, step, first)


def _grid_take(m: Machine, record: Record) -> tuple[Symbol, Record]:
    ints, (taken, total, *ranges) = m.ints, record.parts
    rest = taken = ints.confine(taken, (0, 0), (total, -1))
    item: list[Size] = []
    for axis in reversed(range(len(ranges))):
        first, stop, step = range_parts(m, ranges[axis])
        size, place = range_length(m, first, stop, step), rest
        if axis:
            rest = ints.quotient(rest, size)
            place = ints.subtract(place, ints.multiply(rest, size))
        place = ints.confine(place, (0, 0), (size, -1))
        item.insert(0, ints.add(first, ints.multiply(place, step, checked=True), checked=True))
    return tuple(item), record.having(ints.add(taken, 1), total, *ranges)


def _cursor_has_more(m: Machine, record: Record) -> Truth:
    sequence, index, *measured = record.parts
    if measured and lists.is_untouched(m, sequence):
        return m.ints.less(index, measured[0])
    if record.fixed:
        return m.ints.less(index, _length(m, sequence))
    if m.type_of(sequence) is list:
        return m.ints.within(index, _length(m, sequence))
    return m.ints.at_most(0, index)


def _cursor_take(m: Machine, record: Record) -> tuple[Symbol, Record]:
    sequence, index, *measured = record.parts
    kind = m.type_of(sequence)
    limit = _length(m, sequence) if kind is np.ndarray else LARGEST
    index = m.ints.confine(index, (0, 0), (limit, -1))
    if kind is np.ndarray:
        item = arithmetic.call(m, operator.getitem, (sequence, index))
    else:
        item = (strings.item_at if kind in strings.KINDS else lists.get)(m, sequence, index)
    return item, record.having(sequence, m.ints.add(index, 1 if record.fixed else -1), *measured)


def _keys_have_more(m: Machine, record: Record) -> Truth:
    keys, taken = record.fixed
    if tuple(dicts.entries(m, record.parts[0].parts[0])) != keys:
        raise Decline(reasons.UNKNOWN_ITERATOR, "a dict that changes")
    return bool(taken < len(keys))


def _keys_take(m: Machine, record: Record) -> tuple[Symbol, Record]:
    (view,), (keys, taken) = record.parts, record.fixed
    key = keys[taken]
    value = dicts.get(m, view.parts[0], key)
    item = {"keys": of_key(key), "values": value, "items": (of_key(key), value)}[view.fixed]
    return item, KeyCursor(view, fixed=(keys, taken + 1))


def _enumerate_take(m: Machine, record: Record) -> tuple[Symbol, Record]:
    inner, count = record.parts
    if not record.fixed:
        return (count, take(m, inner)), record.having(inner, m.ints.add(count, 1, checked=True))
    item = take(m, inner)
    index = m.ints.subtract(m.view(inner).parts[1], 1)
    return (m.ints.add(index, count, checked=True), item), record


def _zip_has_more(m: Machine, record: Record) -> Truth:
    more: Truth = bool(record.parts)
    for part in record.parts:
        more = m.ints.both(more, has_more(m, part))
    return more


class _Kind(NamedTuple):
    has_more: Callable[[Machine, Record], Truth]
    take: Callable[[Machine, Record], tuple[Symbol, Record]]


_KINDS: dict[type, _Kind] = {
    Counter: _Kind(_counter_has_more, _counter_take),
    Grid: _Kind(lambda m, record: m.ints.less(*record.parts[:2]), _grid_take),
    Cursor: _Kind(_cursor_has_more, _cursor_take),
    KeyCursor: _Kind(_keys_have_more, _keys_take),
    Enumerate: _Kind(lambda m, record: has_more(m, record.parts[0]), _enumerate_take),
    Zip: _Kind(_zip_has_more, lambda m, it: (tuple([take(m, part) for part in it.parts]), it)),
}


def beneath(m: Machine, iterator: Symbol) -> Iterator[tuple[Ref, Record]]:
    """An iterator and all those that it draws from."""
    if type(iterator) is Ref:
        record = m.state.heap[iterator]
        yield iterator, record
        if type(record) in (Enumerate, Zip):
            for part in record.parts:
                yield from beneath(m, part)


def positions(m: Machine, iterator: Symbol) -> Iterator[tuple[Ref, int]]:
    """The parts that change when an item is taken."""
    for ref, record in beneath(m, iterator):
        if type(record) in (Counter, Grid):
            yield ref, 0
        elif type(record) is Cursor or (type(record) is Enumerate and not record.fixed):
            yield ref, 1


def _is_read_at_run_time(m: Machine, sequence: Symbol) -> bool:
    kind = m.type_of(sequence)
    if kind in strings.KINDS:
        return type(sequence) is GuardedInput
    return kind is np.ndarray or lists.is_long(m, sequence)


def strings_in_progress(m: Machine) -> Iterator[GuardedInput]:
    """The strings that the path is going through at run time, innermost first."""
    for frame in reversed(m.state.frames):
        for item in reversed(frame.stack):
            for _, record in beneath(m, item):
                if type(record) is Cursor and type(record.parts[0]) is GuardedInput:
                    if m.type_of(record.parts[0]) in strings.KINDS:
                        yield record.parts[0]


def can_roll(m: Machine, iterator: Symbol) -> bool:
    """Whether every item can be taken by the same code."""
    for _, record in beneath(m, iterator):
        if type(record) is Cursor:
            if not _is_read_at_run_time(m, record.parts[0]):
                return False
        elif type(record) not in (Counter, Grid, Enumerate, Zip):
            return False
    return type(iterator) is Ref


def remaining(m: Machine, iterator: Symbol) -> int | None:
    """How many items a range or array has left at most, if that is a constant."""
    counts = []
    for _, record in beneath(m, iterator):
        parts: tuple[Any, ...] = record.parts[:3]
        if type(record) is Cursor and m.type_of(record.parts[0]) is np.ndarray:
            ends = (_length(m, record.parts[0]), 1) if record.fixed else (-1, -1)
            parts = (record.parts[1], *ends)
        elif type(record) is Grid:
            parts = (*parts[:2], 1)
        elif type(record) is not Counter:
            continue
        if all(type(part) is int for part in parts):
            counts.append(len(range(*parts)[: 2**32]))
    return min(counts, default=None)


def is_countable(m: Machine, iterator: Ref) -> bool:
    """Whether the items can be listed when compiling, without guarding on a size."""
    if any(type(record) is Generator for _, record in beneath(m, iterator)):
        return False
    count = remaining(m, iterator)
    return count <= lists.MOST_ITEMS if count is not None else not can_roll(m, iterator)


def items_of(m: Machine, item: Symbol, most: int = lists.MOST_ITEMS) -> list[Symbol]:
    """All the items of an iterable, which uses it up. Their number gets fixed."""
    if type(item) is tuple:
        return list(item)
    if is_generator(m, item):
        raise Drain(item)
    if not is_iterator(m, item) and (m.type_of(item) is list or lists.is_tuple(m, item)):
        return lists.items(m, item)
    iterator, found = start(m, item), list[Symbol]()
    while _settle(m, has_more(m, iterator)):
        if len(found) >= most:
            raise Decline(reasons.TOO_LONG, f"over {most} items are unpacked")
        found.append(take(m, iterator))
    exhaust(m, iterator)
    return found


def _settle(m: Machine, condition: Truth) -> bool:
    if isinstance(condition, Value):
        return bool(m.builder.fix(m.builder.recall(condition)))
    return condition
