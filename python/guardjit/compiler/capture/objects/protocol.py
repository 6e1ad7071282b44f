"""The protocol that every kind of captured object implements, and the dispatch to a kind.

A handler finds the kind of a symbol with `kind_of` and asks it to do the operation. There are two
ways to be a kind:

- A `VirtualObject` is a record for an object that the function made, and is its own kind. It also
  merges (`Record.flatten`, `Record.unflatten`) and is built at exits (`materialise`).
- A class under `@represents` has no fields. It serves every other symbol of some Python types:
  graph values, constants and guarded inputs.

Each method takes `this`, the symbol that is operated on. For a mutable record that is its `Ref`.
A method that gives an `Outcome` may enter a frame instead of giving the result at once.
"""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, TypeVar

from guardjit.compiler import reasons
from guardjit.compiler.capture.deopt.materialisation import Materialisable
from guardjit.compiler.capture.objects.index import INDEX
from guardjit.compiler.capture.state.machine import Control, Machine, Outcome
from guardjit.compiler.capture.state.symbols import Keywords, Ref, Symbol, TaggedUnion
from guardjit.compiler.ir.integers import Truth
from guardjit.compiler.ir.types import Size
from guardjit.compiler.reasons import Decline


class CapturedObject:
    """The operations on an object. Each declines unless the kind overrides it."""

    # The types of this object's bound methods that `call_method` is given if they are inputs.
    native_method_types: ClassVar[tuple[type, ...]] = ()

    def attribute(self, m: Machine, this: Symbol, name: str) -> Outcome:
        """The value of an attribute, or MISSING if there is certainly none."""
        raise unknown_attribute(m, this, name)

    def set_attribute(
        self, m: Machine, this: Symbol, name: str, value: Symbol, setter: Any
    ) -> Control | None:
        """`setter` is `setattr`, or `object.__setattr__` to bypass the class's own method."""
        raise unknown_attribute(m, this, name)

    def item(self, m: Machine, this: Symbol, key: Symbol) -> Outcome:
        m.refuse("a subscript", this)

    def set_item(self, m: Machine, this: Symbol, key: Symbol, value: Symbol) -> Control | None:
        m.refuse("a store to a subscript", this)

    def delete_item(self, m: Machine, this: Symbol, key: Symbol) -> None:
        m.refuse("del", this)

    def length(self, m: Machine, this: Symbol) -> Outcome:
        m.refuse("len", this)

    def contains(self, m: Machine, this: Symbol, item: Symbol) -> Truth:
        m.refuse("a search", this)

    def iterate(self, m: Machine, this: Symbol, forwards: bool) -> Ref:
        """`iter`, or `reversed`: a reference to an `IteratorObject`."""
        reason = reasons.WILL_RAISE if this is None else reasons.UNKNOWN_ITERATOR
        raise Decline(reason, m.describe(this))

    def known_items(self, m: Machine, this: Symbol) -> list[Symbol] | None:
        """All the items, if they can be listed without an iterator."""
        return None

    def truth(self, m: Machine, this: Symbol) -> Truth:
        m.refuse("the truth", this)

    def index(self, m: Machine, this: Symbol) -> Size:
        """`operator.index`."""
        m.refuse("use as an index", this)

    def call(self, m: Machine, this: Symbol, args: Sequence[Symbol], kwargs: Keywords) -> Outcome:
        raise Decline(reasons.UNKNOWN_CALL, m.describe(this))

    def call_method(
        self, m: Machine, this: Symbol, name: str, args: Sequence[Symbol], kwargs: Keywords
    ) -> Outcome:
        """Call a method written in C that has no handler under `@method_of`."""
        raise Decline(reasons.UNKNOWN_CALL, f"{m.describe(this)}.{name}")

    def enter(self, m: Machine, this: Symbol) -> tuple[Symbol, Symbol]:
        """Begin a `with` statement: gives `__exit__`, and the result of `__enter__`."""
        raise Decline(reasons.UNKNOWN_STATEMENT, f"with {m.describe(this)}")


class VirtualObject(CapturedObject, Materialisable):
    """An object that the function made, and that is not built unless Python needs it."""

    def as_constant(self, m: Machine) -> Any:
        """The present value, under guards, for use as a key or an option."""
        raise Decline(reasons.NOT_CONSTANT, f"a {m.type_of(self).__name__} as a key or an option")


_Kind = TypeVar("_Kind", bound=type[CapturedObject])
_BY_TYPE: dict[type, CapturedObject] = {}
_BY_TEST: list[tuple[Callable[[type], bool], CapturedObject]] = []

# These run no code of a metaclass.
_BASES_OF: Callable[[type], tuple[type, ...]] = vars(type)["__mro__"].__get__
name_of_class: Callable[[type], str] = vars(type)["__name__"].__get__


def represents(
    *exactly: type, when: Callable[[type], bool] | None = None
) -> Callable[[_Kind], _Kind]:
    """Register the kind for some exact Python types, and for any other that passes a test."""

    def register(kind: _Kind) -> _Kind:
        _BY_TYPE.update(dict.fromkeys(exactly, kind()))
        if when is not None:
            _BY_TEST.append((when, kind()))
        return kind

    return register


def kind_for(python: type) -> CapturedObject:
    """The kind for a Python type. That for `object` serves the types that have none."""
    kind = _BY_TYPE.get(python)
    if kind is not None:
        return kind
    for base in _BASES_OF(python):
        INDEX.load(name_of_class(base))
    passed = (kind for test, kind in _BY_TEST if test(python))
    return _BY_TYPE.get(python) or next(passed, _BY_TYPE[object])


def kind_of(m: Machine, item: Symbol) -> CapturedObject:
    """The kind of a symbol, under a guard on its type."""
    python = m.type_of(item)
    found = m.state.heap[item] if type(item) is Ref else item
    return found if isinstance(found, CapturedObject) else kind_for(python)


def unknown_attribute(m: Machine, owner: Symbol, name: str) -> Decline:
    return Decline(reasons.UNKNOWN_ATTRIBUTE, f"{m.describe(owner)}.{name}")


def truth(m: Machine, item: Symbol) -> Truth:
    if type(item) is not TaggedUnion:
        return kind_of(m, item).truth(m, item)
    *others, found = [truth(m, number) for number in item.numbers]
    for tag, other in enumerate(others):
        if other is not found:
            ints, has_tag = m.ints, m.ints.equal(item.tag, tag)
            found = ints.either(ints.both(has_tag, other), ints.both(ints.negate(has_tag), found))
    return found


def integer(m: Machine, item: Symbol) -> Size:
    """`operator.index` of a symbol."""
    item = m.resolve(item)
    return item if type(item) is int else kind_of(m, item).index(m, item)
