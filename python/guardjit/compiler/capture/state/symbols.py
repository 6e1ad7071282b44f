"""Symbols: what stands for a Python object during capture.

A symbol is a graph `Value`, an immutable constant, a `GuardedInput`, a tuple or slice of symbols,
a `Record`, or a `Ref` to a record in the heap of a state. Symbols never change, so a state is
copied by copying its tables. No constant is an object of the user's.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Hashable, Sequence
from enum import Enum, auto
from types import EllipsisType
from typing import Any, ClassVar, Final, Self, TypeAlias, TypeVar, dataclass_transform

import numpy as np

from guardjit.compiler.capture_frame import CaptureSource
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.types import Number, Size
from guardjit.compiler.reasons import NOT_CONSTANT, Decline

Location: TypeAlias = tuple[int, ...]  # An instruction: its index in each frame, outermost first.


class Missing(Enum):
    """No such attribute, item or cell contents."""

    MISSING = auto()


MISSING: Final = Missing.MISSING


class Unknown:
    """Stands for the type of an iterator, and of an object whose class cannot be looked at."""


class GuardedInput:
    """An object that exists before the call. Each use guards what that use relies on.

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


class Ref:
    """The identity of a mutable object that the function made at `location`."""

    __slots__ = ("location",)

    def __init__(self, location: Location) -> None:
        self.location = location


class Record:
    """An object that the function made, held as named fields until Python needs the real thing.

    Subclasses are declared with `@record`. A field holds a symbol, or a dict of symbols with
    constant keys, unless it is listed in `fixed`.
    """

    python_type: ClassVar[type] = Unknown
    fixed: ClassVar[tuple[str, ...]] = ()  # The fields in which paths must agree to merge.
    children: ClassVar[tuple[str, ...]] = ()  # The other fields. Set by `@record`.

    def flatten(self) -> tuple[Hashable, list[Any]]:
        """What must be equal for two paths to merge, and the fields that may differ."""
        key = tuple([getattr(self, name) for name in self.fixed])
        return key, [getattr(self, name) for name in self.children]

    def unflatten(self, children: Sequence[Any]) -> Self:
        """A record like this one, with other values for the fields that `flatten` gave."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        vars(twin).update(zip(self.children, children, strict=True))
        return twin

    def class_symbol(self) -> Symbol:
        """The class of the object: a constant, or a guarded input for a class of the user's."""
        return self.python_type

    def stored_items(self) -> tuple[Symbol, ...] | None:
        """For a list or a named tuple, its items if they are known."""
        return None

    def slots(self) -> list[tuple[str, Symbol]] | None:
        """For an object that can move to the heap: what it holds, by slot or by name of field."""
        return None

    def describe(self, describe: Callable[[Symbol], str]) -> str | None:
        """A name for messages, if there is a better one than that of the class."""
        return None

    def shared_parts(self, this: Ref) -> list[Ref] | None:
        """What must be on the heap for a callee to work on a copy of the rest, if that would do."""
        return None if self.slots() is None else [this]

    def check_usable(self) -> None:
        """Raise if capture no longer knows enough about the object to operate on it."""


_Record = TypeVar("_Record", bound=type[Record])


@dataclass_transform(eq_default=False)
def record(kind: _Record) -> _Record:
    """Declare a subclass of `Record`, whose annotations are its fields."""
    # Generating a constructor, and a docstring from it, would be most of the time of an import.
    kind.__doc__ = kind.__doc__ or kind.__name__
    fields = dataclasses.fields(dataclasses.dataclass(kind, init=False, eq=False, repr=False))  # type: ignore[arg-type]
    names = [field.name for field in fields]
    factories = {f.name: f.default_factory for f in fields if callable(f.default_factory)}

    def initialise(self: Record, /, *args: Any, **kwargs: Any) -> None:
        assert len(args) <= len(names)
        values = vars(self)  # A field that is not given finds its default in the class.
        for name, factory in factories.items():
            values[name] = factory()
        values.update(zip(names, args, strict=False), **kwargs)

    kind.__init__ = initialise  # type: ignore[method-assign, assignment]
    kind.children = tuple([name for name in names if name not in kind.fixed])
    return kind


@record
class TaggedUnion(Record):
    """A number whose type is chosen at run time: it is `numbers[tag]`, of type `types[tag]`."""

    types: tuple[Number, ...]
    tag: Size
    numbers: tuple[Symbol, ...]
    fixed = ("types",)


@record
class HeapObject(Record):
    """An object that is known only by its class and, at run time, its address.

    A `Ref` whose object has been built names one of these from then on.
    """

    handle: Value
    cls: Symbol  # `Unknown` if it has not been checked.
    type_code: str | None = None  # Of an `array.array`.
    fixed = ("type_code",)

    def class_symbol(self) -> Symbol:
        return self.cls


Constant: TypeAlias = (
    bool | int | float | complex | str | bytes | range | frozenset[Any] | EllipsisType
    | np.generic | np.dtype[Any] | Callable[..., Any] | Missing | None
)  # fmt: skip
Symbol: TypeAlias = "Value | Constant | GuardedInput | tuple[Symbol, ...] | slice | Record | Ref"
Keywords: TypeAlias = "dict[str, Symbol]"


def is_constant(item: Symbol) -> bool:
    if type(item) is tuple:
        return all(map(is_constant, item))
    return type(item) not in (Value, GuardedInput, Ref, slice) and not isinstance(item, Record)


def of_key(key: Any) -> Symbol:
    """The symbol for a key of a dict."""
    return key.member if type(key) is MemberKey else key


def source_of(item: Symbol) -> CaptureSource:
    """The source of a symbol that the function did not make."""
    if type(item) is not GuardedInput:
        raise Decline(NOT_CONSTANT, "an object that is taken from a container")
    return item.source


def ref_of(item: Symbol) -> Ref:
    """A symbol that can only be a reference."""
    assert type(item) is Ref
    return item
