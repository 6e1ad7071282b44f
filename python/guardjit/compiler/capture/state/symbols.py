"""What stands for a Python object while capturing.

A symbol is a graph `Value`, an immutable constant, an `GuardedInput` object, a tuple or slice of
symbols, a `Record`, or a `Ref` to a record in the heap of a state. Symbols never change, so a
state is copied by copying its tables. No constant is an object of the user's.
"""

from __future__ import annotations

from typing import Any, TypeAlias

from guardjit.compiler.capture_frame import CaptureSource
from guardjit.compiler.ir.graph import Value

Symbol: TypeAlias = Any
Location: TypeAlias = tuple[int, ...]  # An instruction: its index in each frame, outermost first.

MISSING: Any = object()  # No such attribute, item or cell contents.


class Unknown:
    """Stands for the type of an iterator, and of an object whose class cannot be looked at."""


class GuardedInput:
    """An object that exists before the call, of which nothing is assumed until it is used.

    There is one for each source. It stands for what the source gives on entry.
    """

    __slots__ = ("source",)

    def __init__(self, source: CaptureSource) -> None:
        self.source = source


class MemberKey:
    """A member of an enum as a key. It is equal to `plain`, as the member is to its value."""

    __slots__ = ("member", "plain")

    def __init__(self, member: GuardedInput, plain: object) -> None:
        self.member = member
        self.plain = plain

    def __eq__(self, other: object) -> bool:
        return self.plain == (other.plain if type(other) is MemberKey else other)

    def __hash__(self) -> int:
        return hash(self.plain)

    def __repr__(self) -> str:
        return str(self.member.source)


def of_key(key: object) -> Symbol:
    """The symbol for a key of a dict."""
    return key.member if type(key) is MemberKey else key


class Ref:
    """The identity of a mutable object that the function made at `location`."""

    __slots__ = ("location",)

    def __init__(self, location: Location) -> None:
        self.location = location


class Record:
    """An object that is not built unless Python needs it.

    Paths can merge where records differ in their `parts`, but not in what is `fixed`.
    """

    __slots__ = ("fixed", "parts")

    def __init__(self, *parts: Symbol, fixed: Any = None) -> None:
        self.parts = parts
        self.fixed = fixed

    def having(self, *parts: Symbol) -> Record:
        return type(self)(*parts, fixed=self.fixed)


class Keyed(Record):
    """A record whose last parts are the values of the constant keys that are `fixed`."""

    def entries(self) -> dict[Any, Symbol]:
        return dict(zip(self.fixed, self.parts[len(self.parts) - len(self.fixed) :], strict=True))

    def holding(self, entries: dict[Any, Symbol]) -> Keyed:
        head = self.parts[: len(self.parts) - len(self.fixed)]
        return type(self)(*head, *entries.values(), fixed=tuple(entries))


# Immutable objects.


class TaggedUnion(Record):
    """A number of one of the types that are fixed. Parts: which one, then a number of each."""


class Caught(Record):
    """An exception being handled. Fixed: the location that raised it, and its class."""


class Range(Record):
    """Parts: start, stop, step."""


class Named(Record):
    """A named tuple. Parts: its class, then its items."""


class Bound(Record):
    """A method written in Python. Parts: function, owner."""


class Method(Record):
    """A method written in C. Parts: owner. Fixed: its name."""


class Partial(Keyed):
    """A `functools.partial`. Parts: function, the tuple of arguments, then keyword values."""


class Super(Record):
    """Parts: the class to search after, owner."""


class Text(Record):
    """A string: what the function that is fixed gives for the parts. It cannot fail."""


class View(Record):
    """Parts: a dict. Fixed: "keys", "values" or "items"."""


class Flat(Record):
    """The `flat` of a contiguous array, not yet advanced. Parts: the array."""


class ErrorState(Keyed):
    """An `np.errstate` that has not been entered. Parts: the class, then keyword values."""


class ErrorExit(Record):
    """The `__exit__` of an entered `np.errstate`. Parts: the real object. Fixed: its mode."""


# Objects in the heap.


class List(Record):
    """Parts: its items."""


class HeapList(Record):
    """A list that exists at run time. Parts: the object."""


class Dict(Keyed):
    """Parts: its values."""


class Instance(Keyed):
    """Parts: its class, then the values of its attributes."""


class Cell(Record):
    """Parts: its contents, or MISSING."""


class Closure(Keyed):
    """A function. Parts: a function with its globals, its code, then what `def` was given."""


class Escaped(Record):
    """An object that was built to be put in a real list. Parts: the object."""


class Counter(Record):
    """Iterates over a range. Parts: next, stop, step, first. Fixed: whether it counts up."""


class Grid(Record):
    """Iterates over a product of ranges. Fixed: whether it is an `np.ndindex`.

    Parts: how many items have been taken, how many there are, then the ranges.
    """


class Cursor(Record):
    """Iterates over a sequence. Fixed: whether it goes forwards.

    Parts: sequence, next index and, for a long outside list, its length on entry.
    One over the items that a generator gave has the location that asked for them as what is fixed.
    """


class KeyCursor(Record):
    """Iterates over a dict. Parts: a `View`. Fixed: the keys, and how many have been taken."""


class Enumerate(Record):
    """Parts: iterator, count. Fixed: whether the count is an offset from a cursor's index."""


class Zip(Record):
    """Parts: iterators. Fixed: whether it is strict."""


class Generator(Record):
    """Parts: function, locals, stack. Fixed: the rest of its frame, or None when it is over."""


class Spent(Record):
    """An iterator whose position is no longer known. Fixed: the location that used it up."""


def is_constant(item: Symbol) -> bool:
    if type(item) is tuple:
        return all(map(is_constant, item))
    return type(item) not in (Value, GuardedInput, Ref, slice) and not isinstance(item, Record)
