"""Materialisations that make real objects out of symbols, and hand a state over to Python."""

import functools
import itertools
import operator
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from guardjit._cache import UNBOUND, Resume
from guardjit.compiler import reasons
from guardjit.compiler.bytecode import Role, point
from guardjit.compiler.capture.deopt import portable_iterators
from guardjit.compiler.capture.state import symbols
from guardjit.compiler.capture.state.hints import Unresumable
from guardjit.compiler.capture.state.machine import Machine
from guardjit.compiler.capture.state.paths import Mode, Place, Space, State, Store
from guardjit.compiler.capture.state.symbols import MISSING, GuardedInput, Record, Ref, Symbol
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.materialisation import THROWN, Make

_IGNORE = slice  # Takes any three arguments, and does nothing with them.
_FUNCTION_PARTS = {
    "kwdefaults": "__kwdefaults__",
    "annotations": "__annotations__",
    "annotate": "__annotate__",
}


class Materialiser:
    """The trees for the symbols of one state. They are right once `effects` have been made."""

    def __init__(self, m: Machine, state: State) -> None:
        self._inputs = m.inputs
        self._state = state
        self._has_real_lists = bool(m.hints.heap_lists)
        self.effects: list[Make] = []
        self.built: dict[Ref, Any] = {}
        self.for_operands = False  # Whether all that is still to be built is on the stack.
        self._trees: dict[int, tuple[Any, Symbol]] = {}  # Holds each symbol, to pin its id.

    def tree(self, item: Symbol) -> Any:
        kind = type(item)
        if kind is GuardedInput:
            return self._inputs.boxed(item)
        if kind is Ref:
            return self._object(item)
        if kind is slice:
            return slice(*self._all((item.start, item.stop, item.step)))
        if kind is not tuple and not isinstance(item, Record):
            return item
        if id(item) not in self._trees:
            tree = self._all(item) if kind is tuple else _IMMUTABLE[kind](self, item)
            self._trees[id(item)] = tree, item
        return self._trees[id(item)][0]

    def after_effects(self, tree: Any) -> Any:
        """A tree that makes the effects itself."""
        return Make(operator.getitem, (*self.effects, tree), -1) if self.effects else tree

    def apply_stores(self) -> None:
        for place, store in self._state.stores.items():
            self._apply(place, store)

    def _apply(self, place: Place, store: Store) -> None:
        if store.owed is False:
            return
        owner, setter = self._inputs.forward(place.owner), store.setter
        if place.space is Space.TAIL:
            calls = [Make(list.append, owner, item) for item in self._all(store.value)]
            self.effects += calls
            return
        if isinstance(store.owed, Value):
            setter = Make(operator.getitem, (_IGNORE, setter), store.owed)
        value = self.tree(store.value)
        self.effects.append(Make(setter, owner, self.tree(symbols.of_key(place.key)), value))

    def _all(self, items: tuple[Symbol, ...]) -> tuple[Any, ...]:
        trees = tuple([self.tree(item) for item in items])
        return items if all(map(operator.is_, trees, items)) else trees

    def _object(self, ref: Ref) -> Any:
        if ref not in self.built:
            record = self._state.heap[ref]
            self.built[ref] = MISSING
            self.built[ref] = _MUTABLE[type(record)](self, ref, record)
        if self.built[ref] is MISSING:
            raise Unresumable(ref.location)  # A container that holds itself.
        return self.built[ref]

    def _entries(self, record: symbols.Keyed) -> dict[Any, Any]:
        return {key: self.tree(value) for key, value in record.entries().items()}

    def _dict(self, ref: Ref, record: symbols.Dict) -> Any:
        entries = self._entries(record)
        if not any(type(key) is symbols.MemberKey for key in entries):
            return entries
        return Make(dict, [(self.tree(symbols.of_key(k)), v) for k, v in entries.items()])

    def _fill(self, ref: Ref, made: Make, setter: Any, entries: dict[str, Symbol]) -> Make:
        """Attributes are set afterwards, so that they may lead back to the object."""
        self.built[ref] = made
        for name, value in entries.items():
            tree = self.tree(value)
            self.effects.append(Make(setter, made, name, tree))
        return made

    def _instance(self, ref: Ref, record: symbols.Instance) -> Make:
        kind = self.tree(record.parts[0])
        made = Make(kind) if kind is types.SimpleNamespace else Make(object.__new__, kind)
        return self._fill(ref, made, object.__setattr__, record.entries())

    def _cell(self, ref: Ref, record: Record) -> Make:
        contents = {} if record.parts[0] is MISSING else {"cell_contents": record.parts[0]}
        return self._fill(ref, Make(types.CellType), setattr, contents)

    def _closure(self, ref: Ref, record: symbols.Closure) -> Make:
        home, code = self._all(record.parts[:2])
        given = record.entries()
        cells = given.get("closure", ())
        # The cells are filled after the function is made, as one of them may hold it.
        fresh = [c for c in cells if type(c) is Ref and c not in self.built]
        fresh = [c for c in fresh if type(self._state.heap[c]) is symbols.Cell]
        self.built.update({cell: Make(types.CellType) for cell in fresh})
        scope = Make(getattr, home, "__globals__")
        defaults = self.tree(given.get("defaults"))
        made = Make(types.FunctionType, code, scope, None, defaults, self._all(cells) or None)
        rest = {name: given[part] for part, name in _FUNCTION_PARTS.items() if part in given}
        self._fill(ref, made, setattr, rest)
        for cell in fresh:
            if (contents := self._state.heap[cell].parts[0]) is not MISSING:
                self._fill(cell, self.built[cell], setattr, {"cell_contents": contents})
        return made

    def _cursor(self, ref: Ref, record: Record) -> Make:
        if type(record.fixed) is tuple:
            # Only the instruction that uses a generator up cannot tell it from its items.
            if not self.for_operands or record.fixed != self._state.location:
                raise Unresumable(ref.location)
        sequence, index = self._all(record.parts[:2])
        made = Make(iter if record.fixed else reversed, sequence)
        placing = [Make(Make(getattr, made, "__setstate__"), index)]
        if self._may_be_past_the_end(record):
            # `__setstate__` clamps an index to the list, so the list is long enough meanwhile.
            size, needed = Make(len, sequence), Make(operator.add, index, int(not record.fixed))
            padding = Make(itertools.repeat, None, Make(operator.sub, needed, size))
            placing.insert(0, Make(list.extend, sequence, padding))
            placing.append(Make(operator.delitem, sequence, slice(size, None)))
        self.effects += placing
        return made

    def _may_be_past_the_end(self, cursor: Record) -> bool:
        """Whether a cursor is in a list that may have lost the items before its position."""
        sequence, index = cursor.parts[:2]
        if type(sequence) is GuardedInput:  # Only a real one can shrink.
            return self._has_real_lists and self._inputs.type_of(sequence) is list
        record = self._state.heap[sequence] if type(sequence) is Ref else None
        if type(record) is symbols.List and type(index) is int:
            return index + (not cursor.fixed) > len(record.parts)
        return type(record) in (symbols.List, symbols.HeapList)

    def _key_cursor(self, ref: Ref, record: Record) -> Make:
        (view,), (keys, taken) = record.parts, record.fixed
        if self._has_other_keys(view.parts[0], keys):
            raise Unresumable(
                ref.location
            )  # The real iterator would have noticed, and would raise.
        return self._advanced(Make(iter, self.tree(view)), taken)

    def _grid(self, ref: Ref, record: Record) -> Make:
        taken, _, *ranges = self._all(record.parts)
        if record.fixed:
            return self._advanced(Make(np.ndindex, *[Make(len, item) for item in ranges]), taken)
        return self._advanced(Make(itertools.product, *ranges), taken)

    def _advanced(self, made: Make, taken: Any) -> Make:
        self.effects.append(Make(next, Make(itertools.islice, made, taken, taken), None))
        return made

    def _has_other_keys(self, mapping: Symbol, keys: tuple[Any, ...]) -> bool:
        if type(mapping) is Ref:
            return bool(self._state.heap[mapping].fixed != keys)
        stored = [place for place in self._state.stores if place.space is Space.ITEM]
        found = mapping.source.peek()
        return any(p.owner.source.peek() is found and p.key not in keys for p in stored)

    def count(self, record: Record) -> Any:
        """The next number that an `Enumerate` gives."""
        inner, count = record.parts
        return (
            Make(operator.add, count, self._state.heap[inner].parts[1]) if record.fixed else count
        )

    def _generator(self, ref: Ref, record: Record) -> Any:
        raise Unresumable(ref.location)

    def _caught(self, record: Record) -> Any:
        raise Unresumable(record.fixed[0], reasons.WILL_RAISE)

    def _spent(self, ref: Ref, record: Record) -> Any:
        raise Unresumable(record.fixed)


_IMMUTABLE: dict[type, Callable[[Materialiser, Any], Any]] = {
    symbols.TaggedUnion: lambda r, it: Make(operator.getitem, r._all(it.parts[1:]), it.parts[0]),
    symbols.Caught: Materialiser._caught,
    symbols.Range: lambda r, it: Make(range, *r._all(it.parts)),
    symbols.Named: lambda r, it: Make(tuple.__new__, r.tree(it.parts[0]), r._all(it.parts[1:])),
    symbols.Bound: lambda r, it: Make(types.MethodType, *r._all(it.parts)),
    symbols.Method: lambda r, it: Make(getattr, r.tree(it.parts[0]), it.fixed),
    symbols.Partial: lambda r, it: Make(
        functools.partial, r.tree(it.parts[0]), *r._all(it.parts[1]), **r._entries(it)
    ),
    symbols.Flat: lambda r, it: Make(getattr, r.tree(it.parts[0]), "flat"),
    symbols.Super: lambda r, it: Make(super, *r._all(it.parts)),
    symbols.Text: lambda r, it: Make(it.fixed, *r._all(it.parts)),
    symbols.View: lambda r, it: Make(getattr(dict, it.fixed), r.tree(it.parts[0])),
    symbols.ErrorState: lambda r, it: Make(it.parts[0], **r._entries(it)),
    symbols.ErrorExit: lambda r, it: Make(getattr, it.parts[0], "__exit__"),
}
_MUTABLE: dict[type, Callable[[Materialiser, Ref, Any], Any]] = {
    symbols.List: lambda r, ref, it: list(r._all(it.parts)),
    symbols.HeapList: lambda r, ref, it: it.parts[0],
    symbols.Escaped: lambda r, ref, it: it.parts[0],
    symbols.Dict: Materialiser._dict,
    symbols.Instance: Materialiser._instance,
    symbols.Cell: Materialiser._cell,
    symbols.Closure: Materialiser._closure,
    symbols.Counter: lambda r, ref, it: Make(iter, Make(range, *r._all(it.parts[:3]))),
    symbols.Cursor: Materialiser._cursor,
    symbols.Grid: Materialiser._grid,
    symbols.KeyCursor: Materialiser._key_cursor,
    symbols.Enumerate: lambda r, ref, it: Make(enumerate, r.tree(it.parts[0]), r.count(it)),
    symbols.Zip: lambda r, ref, it: Make(zip, *r._all(it.parts), strict=it.fixed),
    symbols.Generator: Materialiser._generator,
    symbols.Spent: Materialiser._spent,
}


def hand_over(m: Machine, state: State, role: Role, complete: bool) -> tuple[Make, list[Make]]:
    """What an exit builds, and its effects. Unless `complete`, dead locals may be left out."""
    for depth, frame in enumerate(state.frames):
        if frame.hidden:
            raise Unresumable(state.location[:depth])
        if not frame.instruction.resumable:
            raise Unresumable(frame.raised, reasons.WILL_RAISE)
    materialiser = Materialiser(m, state)
    materialiser.apply_stores()
    roles = [Role.CALLER if f.mode is Mode.PUSH else Role.CALLER_DISCARD for f in state.frames[1:]]
    arguments: list[Any] = [None if role is Role.BREAK else THROWN]
    variables = [
        _locals(m, state, materialiser, depth, complete) for depth in range(len(state.frames))
    ]
    materialiser.for_operands = True
    _build_loop_iterators(m, state, materialiser)
    for frame, part, values in zip(state.frames, [*roles, role], variables, strict=True):
        values += map(materialiser.tree, frame.stack)
        arguments += [
            point(frame.index, part),
            materialiser.tree(frame.function),
            tuple(values),
        ]
    return Make(Resume, *arguments), materialiser.effects


def _build_loop_iterators(m: Machine, state: State, materialiser: Materialiser) -> None:
    """Those that nothing but their loop holds are built so that they can be taken back."""
    loops = [
        (item, portable_iterators.members(m, state, item))
        for item in portable_iterators.loop_iterators(state)
    ]
    loops = [(item, members) for item, members in loops if members]
    if not loops:
        return
    for frame in state.frames:
        for item in (frame.function, *frame.stack):
            if not any(item is iterator for iterator, _ in loops):
                materialiser.tree(item)
    held = [*materialiser.built, *[ref for _, members in loops for ref in members or ()]]
    for item, members in loops:
        on_stack = sum(other is item for frame in state.frames for other in frame.stack)
        if on_stack == 1 and all(held.count(ref) == 1 for ref in members or ()):
            materialiser.built[item] = portable_iterators.build(m, state, materialiser, item)


def _locals(
    m: Machine, state: State, materialiser: Materialiser, depth: int, complete: bool
) -> list[Any]:
    frame, live, trees = state.frames[depth], m.hints.live(state, depth), []
    for name in frame.program.locals:
        item = frame.locals.get(name, UNBOUND)
        if name not in live and not (_buildable(m, state, item) if complete else _is_free(item)):
            item = UNBOUND
        trees.append(materialiser.tree(item))
    return trees


def _is_free(item: Symbol) -> bool:
    return type(item) not in (Value, Ref, tuple, slice) and not isinstance(item, Record)


def _buildable(m: Machine, state: State, item: Symbol) -> bool:
    try:
        Materialiser(m, state).tree(item)
    except Unresumable:
        return False
    return True
