"""Numbers whose type depends on the path taken.

Each variable that can have two types doubles the versions of the code. Past a few versions, such
variables carry their type as a run-time tag instead, and the code forks only where one is used.
"""

from collections.abc import Hashable, Iterator, Sequence

from guardjit.compiler.capture.state.hints import Restart
from guardjit.compiler.capture.state.machine import Machine
from guardjit.compiler.capture.state.paths import State
from guardjit.compiler.capture.state.symbols import GuardedInput, Symbol, TaggedUnion
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.types import Number, is_ordinary, number_type

FEW_VERSIONS = 4


def _variables(state: State) -> Iterator[tuple[Hashable, Symbol]]:
    for depth, frame in enumerate(state.frames):
        for name, item in frame.locals.items():
            yield (state.location[:depth], name), item
    yield from state.stores.items()


def _kinds(m: Machine, item: Symbol) -> tuple[Number, ...]:
    if type(item) is TaggedUnion:
        return item.types
    kind = item.type if type(item) is Value else number_type(m.peek(item))
    return (kind,) if isinstance(kind, Number) and is_ordinary(kind) else ()


def find(m: Machine, versions: Sequence[State]) -> None:
    """Start again if tagging some numbers would let more of these versions merge."""
    seen: dict[Hashable, dict[Number, None]] = {}
    for state in versions:
        for key, item in _variables(state):
            seen.setdefault(key, dict.fromkeys(m.hints.tagged.get(key, ())))
            seen[key].update(dict.fromkeys(_kinds(m, item)))
    news = {
        key: tuple(kinds)
        for key, kinds in seen.items()
        if len(kinds) > max(1, len(m.hints.tagged.get(key, ())))
    }
    if news:
        m.hints.tagged.update(news)
        raise Restart


def tag(m: Machine, state: State) -> None:
    """Give a tag to each number that the hints say needs one."""
    if not m.hints.tagged:
        return
    for depth, frame in enumerate(state.frames):
        for name, item in frame.locals.items():
            frame.locals[name] = _tagged(m, (state.location[:depth], name), item)
    state.stores = {place: _tagged(m, place, item) for place, item in state.stores.items()}


def _tagged(m: Machine, key: Hashable, item: Symbol) -> Symbol:
    kinds = m.hints.tagged.get(key, ())
    if type(item) is TaggedUnion or not kinds or not set(own := _kinds(m, item)) & set(kinds):
        return item
    number = m.resolve(item) if type(item) is GuardedInput else item
    payloads = [number if kind == own[0] else kind.box(0) for kind in kinds]
    return TaggedUnion(kinds, kinds.index(own[0]), tuple(payloads))
