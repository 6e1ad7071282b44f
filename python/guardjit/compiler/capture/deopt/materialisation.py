"""Turns symbols into the trees of calls that build the real objects at an exit."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable
from typing import Any

from guardjit.compiler.capture.state.hints import Unresumable
from guardjit.compiler.capture.state.machine import Machine
from guardjit.compiler.capture.state.paths import Space, State, SymbolicFrame
from guardjit.compiler.capture.state.symbols import (
    MISSING,
    GuardedInput,
    HeapObject,
    Record,
    Ref,
    Symbol,
    TaggedUnion,
    of_key,
)
from guardjit.compiler.ir.materialisation import Make
from guardjit.compiler.ir.types import Size

_SETTERS = {
    Space.ATTRIBUTE: object.__setattr__,
    Space.CLASS: setattr,
    Space.CELL: setattr,
    Space.ITEM: operator.setitem,
}


class Materialisable(Record):
    """What an exit needs from a record."""

    def materialise(self, out: Materialiser, this: Symbol) -> Any:
        """The tree that builds the object. `this` is the record, or its `Ref` if it is mutable.

        By default Python cannot take over while the object is live.
        """
        raise Unresumable(this.location if type(this) is Ref else out.state.location)

    def changes_since(self, old: Any) -> list[tuple[Any, ...]] | None:
        """The calls that turn the object for `old`, a record of this class, into that for this.

        Each is a function, and the symbols to pass after the object. None if there is no way.
        """
        return None

    def stopped_at(self, frame: SymbolicFrame) -> Record:
        """For a running generator: one that goes on from its frame when it is next advanced."""
        raise NotImplementedError

    def portable_members(self, m: Machine, state: State, this: Ref) -> list[Ref] | None:
        """For an iterator that a later capture can take back: itself and those it draws from."""
        return None

    def materialise_portable(self, out: Materialiser) -> Make:
        """The form that can be taken back. Asked only of a record that has `portable_members`."""
        raise NotImplementedError


def entry_changes(
    old: dict[Any, Symbol], new: dict[Any, Symbol], assign: Any, delete: Any
) -> list[tuple[Any, ...]]:
    """`changes_since` for the items of a dict or the attributes of an instance."""
    changed = [key for key, value in new.items() if old.get(key, MISSING) is not value]
    removals: list[tuple[Any, ...]] = [(delete, of_key(key)) for key in old if key not in new]
    return removals + [(assign, of_key(key), new[key]) for key in changed]


def record_at(state: State, ref: Ref) -> Materialisable:
    found = state.heap[ref]
    assert isinstance(found, Materialisable)
    return found


class Materialiser:
    """The trees for the symbols of one state. They are right once `effects` have been made."""

    def __init__(self, m: Machine, state: State) -> None:
        self.m = m
        self.state = state
        self.effects: list[Make] = []
        self.built: dict[Ref, Any] = dict(state.escaped)
        self.for_operands = False  # Whether all that is still to be built is on the stack.
        # Capture cannot take a generator back, so only an exit that is rare may hand one over.
        self.builds_generators = False
        self._trees: dict[int, tuple[Any, Symbol]] = dict(state.boxed)  # Each keeps its id.

    def tree(self, item: Symbol) -> Any:
        if type(found := self.state.heap[item] if type(item) is Ref else item) is HeapObject:
            return found.handle
        if type(item) is GuardedInput:
            return self.m.inputs.boxed(item)
        if type(item) is Ref:
            return self._mutable(item)
        if type(item) is slice:
            return slice(*self.trees((item.start, item.stop, item.step)))
        if type(item) is not tuple and not isinstance(item, Record):
            return item
        if id(item) not in self._trees:
            self._trees[id(item)] = self._immutable(item), item
        return self._trees[id(item)][0]

    def trees(self, items: tuple[Symbol, ...]) -> tuple[Any, ...]:
        trees = tuple([self.tree(item) for item in items])
        return items if all(map(operator.is_, trees, items)) else trees

    def entries(self, entries: dict[Any, Symbol]) -> dict[Any, Any]:
        return {key: self.tree(value) for key, value in entries.items()}

    def fill(self, ref: Ref, made: Make, setter: Any, attributes: dict[str, Symbol]) -> Make:
        """Build an object and set its attributes afterwards, so that they may lead back to it."""
        self.built[ref] = made
        for name, value in attributes.items():
            tree = self.tree(value)
            self.effects.append(Make(setter, made, name, tree))
        return made

    def advanced(self, iterator: Make, taken: Size) -> Make:
        """An iterator from which some items have been taken."""
        self.effects.append(Make(next, Make(itertools.islice, iterator, taken, taken), None))
        return iterator

    def after_effects(self, tree: Any) -> Any:
        """A tree that makes the effects itself."""
        return Make(operator.getitem, (*self.effects, tree), -1) if self.effects else tree

    def store_calls(self, tree: Callable[[Symbol], Any]) -> list[Make]:
        """The calls that make the uncommitted stores. `tree` gives the tree for each value."""
        return [
            Make(
                _SETTERS[place.space],
                self.m.inputs.forward(place.owner),
                self.tree(of_key(place.key)),
                tree(self.state.stores[place]),
            )
            for place in self.state.uncommitted
        ]

    def commit(self) -> None:
        self.effects.extend(self.store_calls(self.tree))

    def _immutable(self, item: tuple[Symbol, ...] | Record) -> Any:
        if isinstance(item, tuple):
            return self.trees(item)
        if type(item) is TaggedUnion:
            return Make(operator.getitem, self.trees(item.numbers), item.tag)
        assert isinstance(item, Materialisable)
        return item.materialise(self, item)

    def _mutable(self, ref: Ref) -> Any:
        if ref not in self.built:
            self.built[ref] = MISSING
            self.built[ref] = record_at(self.state, ref).materialise(self, ref)
        if self.built[ref] is MISSING:
            raise Unresumable(ref.location)  # A container that holds itself.
        return self.built[ref]
