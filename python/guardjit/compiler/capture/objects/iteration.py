"""The protocol of iterators, and the operations that work on any iterator or iterable."""

from collections.abc import Iterator
from typing import ClassVar, NoReturn

from guardjit.compiler import reasons
from guardjit.compiler.capture.deopt.materialisation import Materialiser
from guardjit.compiler.capture.objects import calls
from guardjit.compiler.capture.objects.methods import BoundMethod
from guardjit.compiler.capture.objects.protocol import VirtualObject, kind_of
from guardjit.compiler.capture.state import models
from guardjit.compiler.capture.state.hints import Drain, Unresumable
from guardjit.compiler.capture.state.machine import Machine, Outcome
from guardjit.compiler.capture.state.symbols import MISSING, Location, Ref, Symbol, record, ref_of
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.integers import Truth
from guardjit.compiler.ir.types import Size
from guardjit.compiler.reasons import Decline

MOST_ITEMS = 256  # No more items than this are listed when compiling.


class IteratorObject(VirtualObject):
    """The base of every iterator. It lives in the heap, and taking an item replaces it."""

    is_generator: ClassVar[bool] = False  # It is advanced by running its frame, not by `take`.

    def iterate(self, m: Machine, this: Symbol, forwards: bool) -> Ref:
        return ref_of(this) if forwards else super().iterate(m, this, forwards)

    def has_more(self, m: Machine) -> Truth:
        raise Decline(reasons.UNKNOWN_ITERATOR, m.describe(self))

    def take(self, m: Machine) -> tuple[Symbol, "IteratorObject"]:
        """The next item of an iterator that has more, and the iterator afterwards."""
        raise Decline(reasons.UNKNOWN_ITERATOR, m.describe(self))

    def exhaust(self, m: Machine, this: Ref) -> None:
        """Do what Python does on finding that there are no more items."""

    def draws_from(self) -> tuple[Ref, ...]:
        """The iterators that this one advances."""
        return ()

    def position_fields(self) -> tuple[str, ...]:
        """The fields that change with each item, which a rolled loop must carry."""
        return ()

    def can_roll(self, m: Machine) -> bool:
        """Whether the same code can take every item."""
        return False

    def is_over_container(self, m: Machine) -> bool:
        """Whether the items come straight from a list, dict, set or deque."""
        return False

    def remaining(self, m: Machine) -> int | None:
        """How many items are left, if that is a constant that needs no guard."""
        return None


@record
class SpentIterator(IteratorObject):
    """An iterator whose position is no longer known."""

    used_up_at: Location
    fixed = ("used_up_at",)

    def check_usable(self) -> None:
        raise Unresumable(self.used_up_at)

    def materialise(self, out: Materialiser, this: Symbol) -> NoReturn:
        raise Unresumable(self.used_up_at)


def count_of(start: Size, stop: Size, step: Size) -> int | None:
    """The length of a range, if its bounds are constants."""
    if type(start) is int and type(stop) is int and type(step) is int:
        return len(range(start, stop, step)[: 2**32])
    return None


def is_iterator(m: Machine, item: Symbol) -> bool:
    return type(item) is Ref and isinstance(m.view(item), IteratorObject)


def is_generator(m: Machine, item: Symbol) -> bool:
    found = m.state.heap[item] if type(item) is Ref else None
    return isinstance(found, IteratorObject) and found.is_generator


def start(m: Machine, item: Symbol, forwards: bool = True) -> Ref:
    """`iter` or `reversed` of a built-in iterable."""
    return kind_of(m, item).iterate(m, item, forwards)


def start_any(m: Machine, item: Symbol) -> Outcome:
    """`iter`, also of an object whose class defines `__iter__` in Python."""
    if (method := calls.special(m, item, "__iter__")) is not MISSING:
        return calls.call_model(m, models.iterate, BoundMethod(method, item))
    return start(m, item)


def has_more(m: Machine, iterator: Symbol) -> Truth:
    if type(iterator) is not Ref:
        raise Decline(reasons.UNKNOWN_ITERATOR, m.describe(iterator))
    return m.record(iterator, IteratorObject).has_more(m)


def take(m: Machine, iterator: Symbol) -> Symbol:
    """The next item of an iterator that has more."""
    item, advanced = m.record(iterator, IteratorObject).take(m)
    m.put(ref_of(iterator), advanced)
    return item


def exhaust(m: Machine, iterator: Symbol) -> None:
    """Finish an iterator that has no more."""
    m.record(iterator, IteratorObject).exhaust(m, ref_of(iterator))


def beneath(m: Machine, iterator: Symbol) -> Iterator[tuple[Ref, IteratorObject]]:
    """An iterator and all those that it draws from. Nothing, for any other symbol."""
    if type(iterator) is Ref and isinstance(found := m.state.heap[iterator], IteratorObject):
        yield iterator, found
        for inner in found.draws_from():
            yield from beneath(m, inner)


def positions(m: Machine, iterator: Symbol) -> Iterator[tuple[Ref, int]]:
    """The children of records that change when an item is taken."""
    for ref, found in beneath(m, iterator):
        for field in found.position_fields():
            yield ref, found.children.index(field)


def can_roll(m: Machine, iterator: Symbol) -> bool:
    """Whether the same code can take every item."""
    return type(iterator) is Ref and all(found.can_roll(m) for _, found in beneath(m, iterator))


def remaining(m: Machine, iterator: Symbol) -> int | None:
    """How many items are left at most, if that is a constant."""
    counts = [found.remaining(m) for _, found in beneath(m, iterator)]
    return min([count for count in counts if count is not None], default=None)


def is_countable(m: Machine, iterator: Ref) -> bool:
    """Whether the items can be listed when compiling, without guarding on a size."""
    if any(found.is_generator for _, found in beneath(m, iterator)):
        return False
    count = remaining(m, iterator)
    return count <= MOST_ITEMS if count is not None else not can_roll(m, iterator)


def items_of(m: Machine, item: Symbol) -> list[Symbol]:
    """All the items of an iterable, which uses it up. Their number gets fixed."""
    if type(item) is tuple:
        return list(item)
    if is_generator(m, item):
        raise Drain(ref_of(item))
    if (listed := kind_of(m, item).known_items(m, item)) is not None:
        return listed
    iterator, found = start(m, item), list[Symbol]()
    while _settle(m, has_more(m, iterator)):
        if len(found) >= MOST_ITEMS:
            raise Decline(reasons.TOO_LONG, f"over {MOST_ITEMS} items are unpacked")
        found.append(take(m, iterator))
    exhaust(m, iterator)
    return found


def _settle(m: Machine, condition: Truth) -> bool:
    if isinstance(condition, Value):
        return bool(m.builder.fix(m.builder.recall(condition)))
    return condition
