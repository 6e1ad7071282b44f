"""Takes a state apart into a structure and its leaves, and puts it together with other leaves."""

import operator
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

from guardjit.compiler.capture.state.hints import Hints
from guardjit.compiler.capture.state.paths import Mode, State
from guardjit.compiler.capture.state.symbols import HeapObject, Location, Record, Ref, Symbol

Dead = dict[tuple[int, str], Symbol]  # Locals that no instruction will read, by frame and name.


def _flatten(item: Any) -> tuple[Hashable, Sequence[Any]] | None:
    """What must agree in a symbol or a field of a record, and its children. None for a leaf."""
    kind = type(item)
    if kind is tuple:
        return None, item
    if kind is slice:
        return None, (item.start, item.stop, item.step)
    if kind is dict:  # Keys such as 1 and True are equal, but not the same.
        return repr(list(item)), list(item.values())
    return item.flatten() if isinstance(item, Record) else None


def _unflatten(item: Any, children: list[Any]) -> Any:
    if isinstance(item, Record):
        return item.unflatten(children)
    if type(item) is dict:
        return dict(zip(item, children, strict=True))
    return tuple(children) if type(item) is tuple else slice(*children)


def children_of(item: Any) -> Sequence[Any]:
    flat = _flatten(item)
    return () if flat is None else flat[1]


def _is_flat(item: Symbol) -> bool:
    flat = _flatten(item)
    return type(item) is not Ref if flat is None else all(map(_is_flat, flat[1]))


def strip(hints: Hints, state: State) -> Dead:
    """Take the dead locals out of a state. Gives those that can be put back into another."""
    dead: Dead = {}
    for depth, frame in enumerate(state.frames):
        live = hints.live(state, depth)
        for name in [name for name in frame.locals if name not in live]:
            if _is_flat(item := frame.locals.pop(name)):
                dead[depth, name] = item
    return dead


def common(several: Sequence[Dead]) -> Dead:
    first, *rest = several
    return {k: item for k, item in first.items() if all(o.get(k, rest) is item for o in rest)}


def restore(state: State, dead: Dead) -> None:
    for (depth, name), item in dead.items():
        state.frames[depth].locals[name] = item


def renew_refs(state: State) -> None:
    """Give new identities to the objects in a rebuilt state with no locals: a result."""
    fresh = {ref: Ref(ref.location) for ref in state.heap}
    made: dict[int, Any] = {}

    def renew(item: Any) -> Any:
        if type(item) is Ref or (flat := _flatten(item)) is None:
            return fresh[item] if type(item) is Ref else item
        if id(item) not in made:
            made[id(item)] = _unflatten(item, [renew(child) for child in flat[1]])
        return made[id(item)]

    for frame in state.frames:
        frame.stack = [renew(item) for item in frame.stack]
    stores = {place: renew(item) for place, item in state.stores.items()}
    heap = {fresh[ref]: renew(record) for ref, record in state.heap.items()}
    boxed = [(handle, renew(item)) for handle, item in state.boxed.values()]
    state.stores, state.heap, state.boxed = stores, heap, {id(pair[1]): pair for pair in boxed}
    state.escaped = {fresh[ref]: handle for ref, handle in state.escaped.items()}


class Layout:
    """A state without dead locals. States can merge only if their structures are equal.

    The path of a leaf names it from one attempt to the next.
    """

    def __init__(self, state: State) -> None:
        self.state = state
        self.structure: list[Any] = []
        self.leaves: list[Symbol] = []
        self.paths: list[Hashable] = []
        self.homes: dict[Ref, Hashable] = {}  # The path by which each object was first reached.
        self.lengths: dict[Location, int] = {}  # Of lists, by where they are made.
        self.counts: dict[Location, int] = {}  # Of the objects that can move to the heap.
        self._numbers: dict[Ref, int] = {}
        self._boxed: dict[int, Any] = {}  # Of the state that is being rebuilt.
        for depth, frame in enumerate(state.frames):
            names = sorted(frame.locals)
            self.structure.append((id(frame.program), frame.mode, frame.loops, names))
            self._visit((frame.function, frame.subject, *frame.stack), depth)
            for name in names:
                self._visit(frame.locals[name], (depth, name))
        for place, value in state.stores.items():
            self.structure.append(place)
            self._visit(value, place)
        self.structure.append(state.uncommitted)
        if any(frame.hidden and frame.mode is not Mode.ITERATE for frame in state.frames):
            self.structure.append(state.fallback)  # Its only way out, which a merge would lose.
        self._escaped = [ref for ref in self._numbers if ref in state.escaped]
        for ref in self._escaped:
            self.structure.append(self._numbers[ref])
            self._visit(state.escaped[ref], (self.homes[ref], "escaped"))

    def _followed(self, item: Symbol) -> Symbol:
        """An object that has been built needs no reference, and merges with one that was loaded."""
        found = self.state.heap[item] if type(item) is Ref else item
        return found if type(found) is HeapObject else item

    def _visit(self, item: Symbol, path: Hashable) -> None:
        if type(item := self._followed(item)) is Ref:
            seen = item in self._numbers
            self.structure.append(self._numbers.setdefault(item, len(self._numbers)))
            if seen:
                return
            self.homes[item], record = path, self.state.heap[item]
            if record.python_type is list and (items := record.stored_items()) is not None:
                self.lengths[item.location] = self.lengths.get(item.location, 0) + len(items)
            if record.slots() is not None:
                self.counts[item.location] = self.counts.get(item.location, 0) + 1
            item = record
        flat = _flatten(item)
        if flat is None:
            self.structure.append(None)
            self.leaves.append(item)
            self.paths.append(path)
            return
        key, children = flat
        self.structure.append((type(item), len(children), key))
        for number, child in enumerate(children):
            self._visit(child, (path, number))
        if id(item) in self.state.boxed:
            self.structure.append("boxed")
            self._visit(self.state.boxed[id(item)][0], (path, "boxed"))

    def rebuild(self, leaves: Sequence[Symbol]) -> State:
        """A state like this one with other leaves, and with only the objects that it can reach."""
        state, supply = self.state.copy(), iter(leaves)
        heap: dict[Ref, Any] = {}
        self._boxed = {}
        for frame in state.frames:
            held = (frame.function, frame.subject, *frame.stack)
            frame.function, frame.subject, *frame.stack = self._replace(held, supply, heap)
            for name in sorted(frame.locals):
                frame.locals[name] = self._replace(frame.locals[name], supply, heap)
        stores = {place: self._replace(item, supply, heap) for place, item in state.stores.items()}
        state.escaped = {
            ref: self._replace(state.escaped[ref], supply, heap) for ref in self._escaped
        }
        state.heap, state.stores, state.boxed = heap, stores, self._boxed
        return state

    def _replace(self, item: Symbol, supply: Iterator[Symbol], heap: dict[Ref, Any]) -> Any:
        if type(item := self._followed(item)) is Ref:
            if item not in heap:
                heap[item] = None
                heap[item] = self._replace(self.state.heap[item], supply, heap)
            return item
        flat = _flatten(item)
        if flat is None:
            return next(supply)
        replaced = [self._replace(child, supply, heap) for child in flat[1]]
        made = item if all(map(operator.is_, replaced, flat[1])) else _unflatten(item, replaced)
        if id(item) in self.state.boxed:
            self._boxed[id(made)] = next(supply), made
        return made
