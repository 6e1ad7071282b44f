"""Signatures: how a state is passed to a compiled function, or back from it.

Numbers, arrays and run-time objects are passed. The rest, such as tuples, constants and guarded
inputs, is part of the signature, and so is known on the other side.
"""

from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple

from guardjit.compiler.capture.state import merging
from guardjit.compiler.capture.state.flattening import Layout
from guardjit.compiler.capture.state.machine import Machine
from guardjit.compiler.capture.state.paths import State
from guardjit.compiler.capture.state.symbols import Symbol
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.integers import LARGEST_SIZE
from guardjit.compiler.ir.types import INT, Size, Type


class _Passed(NamedTuple):
    """A leaf that is passed, after those of its sizes and strides that vary."""

    like: Value
    places: tuple[int, ...]


def _extents(value: Value) -> tuple[Size, ...]:
    """Its sizes, and its strides unless they follow from those."""
    if not value.is_array:
        return ()
    kind = value.array
    return kind.shape if kind.dense and 1 not in kind.shape else kind.shape + kind.strides


def _differences(m: Machine, like: Value, value: Value) -> set[int]:
    found = merging.differences(m, like, value, dominates=False)
    return found.intersection(range(len(_extents(like))))


class Signature:
    def __init__(
        self,
        m: Machine,
        layout: Layout,
        varies: Callable[[Symbol, Hashable], bool],
        earlier: Iterable["Signature"],
    ) -> None:
        """Pass the leaves that `varies` picks, and all in which earlier signatures differ."""
        self.layout = layout
        self._passed: dict[int, _Passed] = {}
        similar = [other for other in earlier if other.layout.structure == layout.structure]
        entry = set(m.builder.graph.blocks[0].nodes)
        for number, leaf in enumerate(layout.leaves):
            others = [other.layout.leaves[number] for other in similar]
            others = [o for o in others if not merging.identical(o, leaf)]
            others = [o for o in others if merging.compatible(m, o, leaf)]
            before = [other._passed[number] for other in similar if number in other._passed]
            if not (type(leaf) is Value or others or before or varies(leaf, layout.paths[number])):
                continue
            if (like := merging.as_value(m, leaf)) is None:
                continue
            extents = _extents(like)
            places = {p for p, e in enumerate(extents) if type(e) is Value and e not in entry}
            for other in others:
                places |= _differences(m, like, m.builder.constant(m.resolve(other)))
            self._passed[number] = _Passed(like, tuple(sorted(places)))

    def passed_paths(self) -> set[Hashable]:
        return {self.layout.paths[number] for number in self._passed}

    def operands(self, m: Machine, layout: Layout) -> list[Size] | None:
        """What to pass for a state, or None if it does not fit."""
        if layout.structure != self.layout.structure:
            return None
        pairs = list(enumerate(zip(self.layout.leaves, layout.leaves, strict=True)))
        for number, (mine, theirs) in pairs:
            if not merging.identical(mine, theirs):
                if number not in self._passed or not merging.compatible(m, mine, theirs):
                    return None
        found: list[Size] = []
        for number, (like, places) in self._passed.items():
            value = m.builder.constant(m.resolve(layout.leaves[number]))
            if not _differences(m, like, value).issubset(places):
                return None
            m.accesses.unite(like, value)
            found += [*[_extents(value)[place] for place in places], value]
        return found

    def receive(self, m: Machine, take: Callable[[int, Type], Value]) -> State:
        """The state on the other side. `take` makes the value for each operand, by its index."""
        leaves, taken = list(self.layout.leaves), list[Value]()

        def following(kind: Type, like: Size) -> Value:
            taken.append(take(len(taken), kind))
            m.builder.examples.first_visit[taken[-1]] = m.builder.constant(like)
            return taken[-1]

        for number, (like, places) in self._passed.items():
            kind, extents = like.type, list(_extents(like))
            for place in places:
                extents[place] = following(INT, extents[place])
                least = 0 if place < like.array.ndim else -LARGEST_SIZE
                m.ints.assume(extents[place], least, LARGEST_SIZE)
            if like.is_array:
                shape, strides = tuple(extents[: like.array.ndim]), extents[like.array.ndim :]
                if len(strides) < len(shape):
                    strides += m.builder.arrays.dense(like.dtype, shape, like.array.order).strides
                kind = like.array._replace(shape=shape, strides=tuple(strides))
            leaves[number] = following(kind, like)
        return self.layout.rebuild(leaves)
