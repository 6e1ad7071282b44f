"""Numbers whose type depends on the path taken.

Each variable that can have two types doubles the versions of the code. Where that would copy much,
they carry their type as a run-time tag instead, and the code forks only where the type matters.
"""

from collections.abc import Container, Hashable, Iterator, Sequence

from guardjit.compiler.capture.state.machine import Machine
from guardjit.compiler.capture.state.paths import State
from guardjit.compiler.capture.state.symbols import GuardedInput, Symbol, TaggedUnion
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.types import Number, Size, is_ordinary, number_type

FEW_VERSIONS = 4

Types = dict[Hashable, tuple[Number, ...]]  # By frame and name or stack position, or by place.


def _variables(state: State) -> Iterator[tuple[Hashable, Symbol]]:
    for depth, frame in enumerate(state.frames):
        for name, item in frame.locals.items():
            yield (depth, name), item
        for position, item in enumerate(frame.stack):
            yield (depth, position), item
    yield from state.stores.items()


def kinds_of(m: Machine, item: Symbol) -> tuple[Number, ...]:
    """The types that a number may have, or none for any other symbol. This adds no guard."""
    if type(item) is TaggedUnion:
        return item.types
    kind = item.type if type(item) is Value else number_type(m.peek(item))
    return (kind,) if isinstance(kind, Number) and is_ordinary(kind) else ()


def _union(*several: tuple[Number, ...]) -> tuple[Number, ...]:
    """In a fixed order, so that equal sets of types have the same tags."""
    kinds = {kind for each in several for kind in each}
    return tuple(sorted(kinds, key=lambda kind: (kind.python, kind.dtype.num)))


def mixed(m: Machine, states: Sequence[State]) -> Types:
    """The variables whose types differ between these states."""
    seen: dict[Hashable, set[tuple[Number, ...]]] = {}
    for state in states:
        for key, item in _variables(state):
            if kinds := kinds_of(m, item):
                seen.setdefault(key, set()).add(kinds)
    return {key: _union(*found) for key, found in seen.items() if len(found) > 1}


def widen(known: Types, added: Types) -> bool:
    """Add to the types that are known. Gives whether any was new."""
    before = dict(known)
    known.update({key: _union(known.get(key, ()), kinds) for key, kinds in added.items()})
    return known != before


def parts(state: State, keys: Container[Hashable]) -> Iterator[Hashable]:
    """The paths of the leaves of those variables among `keys` that have a tag."""
    for key, item in _variables(state):
        if type(item) is TaggedUnion and key in keys:
            yield key, 0
            yield from [((key, 1), number) for number in range(len(item.types))]


def tag(m: Machine, state: State, types: Types) -> None:
    """Give a tag to each of these variables that holds a number."""
    if not types:
        return
    block, m.builder.block = m.builder.block, state.block
    for depth, frame in enumerate(state.frames):
        frame.locals = {
            name: _tagged(m, types.get((depth, name)), item) for name, item in frame.locals.items()
        }
        frame.stack = [_tagged(m, types.get((depth, n)), x) for n, x in enumerate(frame.stack)]
    state.stores = {at: _tagged(m, types.get(at), item) for at, item in state.stores.items()}
    m.builder.block = block


def _tagged(m: Machine, wanted: tuple[Number, ...] | None, item: Symbol) -> Symbol:
    if not wanted or not (own := kinds_of(m, item)) or (kinds := _union(wanted, own)) == own:
        return item
    tag: Size = kinds.index(own[-1])
    if type(item) is TaggedUnion:
        numbers = item.numbers
        for old, kind in enumerate(own[:-1]):
            tag = m.ints.select(m.ints.equal(item.tag, old), kinds.index(kind), tag)
    else:
        numbers = (m.resolve(item) if type(item) is GuardedInput else item,)
    payloads = [numbers[own.index(kind)] if kind in own else kind.box(0) for kind in kinds]
    return TaggedUnion(kinds, tag, tuple(payloads))
