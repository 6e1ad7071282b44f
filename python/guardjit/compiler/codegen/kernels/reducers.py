"""Reductions: their running state, and NumPy's order of pairwise addition."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from guardjit.compiler.codegen.kernels.nest import Nest
from guardjit.compiler.elementwise import reducing
from guardjit.compiler.elementwise.terms import Term
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.types import INT, DType
from guardjit.compiler.llvm.lanes import Lane, Lanes, part_count
from guardjit.compiler.llvm.words import Word, Words

State: TypeAlias = list[Lane]  # Of all reductions of a kernel, one after the other.

_BY_INDEX = {"argmax": "maximum", "argmin": "minimum"}
_OF_MASKS = ("logical_and", "logical_or")


def accumulates(nest: Nest) -> bool:
    """Whether results are built up in memory, rather than each made by one innermost loop."""
    folded = [nest.is_folded(loop) for loop in nest.loops]
    return bool(nest.reductions) and (not folded[-1] or any(folded[:-1]))


def identity(node: Value) -> Any:
    how, dtype = node.attrs["how"], node.args[0].dtype
    how = _BY_INDEX.get(how, how)
    if how not in ("maximum", "minimum"):
        return dtype.type(how in ("multiply", "logical_and"))
    if dtype.kind in "iu":
        return dtype.type(np.iinfo(dtype).min if how == "maximum" else np.iinfo(dtype).max)
    if dtype.kind == "b":
        return dtype.type(how == "minimum")
    limit = -np.inf if how == "maximum" else np.inf
    return dtype.type(complex(limit, limit) if dtype.kind == "c" else limit)


def pairwise_width(dtype: DType) -> int:
    """How many sums NumPy keeps side by side. It splits runs of more than 16 times as many."""
    return 8 // part_count(dtype)


def fold(lanes: Lanes, node: Value, total: Lane, item: Lane) -> Lane:
    combine: Callable[[Lanes, Lane, Lane], Lane] = getattr(reducing, node.attrs["how"])
    return combine(lanes, total, item)


def finish(lanes: Lanes, node: Value, total: Lane, result: Lane) -> Lane:
    """Join a row's result to the total before it, which may be a constant that changes nothing."""
    if total.constant is None or node.op.raises_flags(node):
        return fold(lanes, node, total, result)
    return result


def flatten(lanes: Lanes, state: State) -> list[tuple[str, str]]:
    return [(lanes.type(lane.dtype), part) for lane in state for part in lane.parts]


def unflatten(like: State, parts: Sequence[str]) -> State:
    remaining = iter(parts)
    return [Lane(lane.dtype, tuple(next(remaining) for _ in lane.parts)) for lane in like]


class Reducers:
    """The reductions of one kernel. One by index keeps the best value and then its position."""

    def __init__(self, nodes: Sequence[Value]) -> None:
        self._nodes = nodes

    def _split(self, state: State) -> list[State]:
        remaining = iter(state)
        counts = [1 + (node.attrs["how"] in _BY_INDEX) for node in self._nodes]
        return [[next(remaining) for _ in range(count)] for count in counts]

    def neutral(self, lanes: Lanes) -> State:
        """A state that changes nothing that it is combined with, not even a negative zero."""
        state = []
        for node in self._nodes:
            number = identity(node)
            if node.attrs["how"] == "add" and node.dtype.kind in "fc":
                number = -number
            state.append(lanes.constant(node.args[0].dtype, number))
            if node.attrs["how"] in _BY_INDEX:
                state.append(lanes.constant(INT.dtype, 0))
        return state

    def results(self, state: State) -> list[Lane]:
        return [lanes[-1] for lanes in self._split(state)]

    def step(
        self, lanes: Lanes, state: State, items: list[Lane], index: Callable[[], Lane]
    ) -> State:
        """Fold in elements that come after all those already in `state`."""
        following: State = []
        for node, own, item in zip(self._nodes, self._split(state), items, strict=True):
            if len(own) == 1:
                following.append(fold(lanes, node, own[0], item))
            else:
                wins = _beats(lanes, node, item, own[0])
                following += [lanes.select(wins, item, own[0]), lanes.select(wins, index(), own[1])]
        return following

    def combine(self, lanes: Lanes, first: State, second: State) -> State:
        combined: State = []
        let, mask = lanes.writer.let, lanes.vector("i1")
        for node, a, b in zip(self._nodes, self._split(first), self._split(second), strict=True):
            if len(a) == 1:
                combined.append(fold(lanes, node, a[0], b[0]))
                continue
            earlier = reducing.less(lanes, b[1], a[1]).text
            wins, loses = _beats(lanes, node, b[0], a[0]), _beats(lanes, node, a[0], b[0])
            stands = let(f"xor {mask} {loses}, {lanes.constant(np.dtype(bool), True).text}")
            takes = let(f"or {mask} {wins}, {let(f'and {mask} {stands}, {earlier}')}")
            combined += [lanes.select(takes, new, old) for new, old in zip(b, a, strict=True)]
        return combined

    def across(self, lanes: Lanes, state: State, is_pairwise: bool) -> State:
        """Combine the lanes into one. NumPy adds neighbours first, but halves are quicker."""
        if all(node.attrs["how"] in _OF_MASKS for node in self._nodes):
            words = [Term(lanes, lane).packed() for lane in state]
            return [
                (
                    word.truth()
                    if node.attrs["how"] == "logical_or"
                    else word.equals((1 << lanes.width) - 1)
                ).lane
                for node, word in zip(self._nodes, words, strict=True)
            ]
        while lanes.width > 1:
            narrow = Lanes(lanes.writer, lanes.width // 2, flags_matter=lanes.flags_matter)
            every = list(range(lanes.width))
            halves = every[: narrow.width], every[narrow.width :]
            picks = (every[::2], every[1::2]) if is_pairwise else halves
            left, right = ([_picked(lanes, lane, some) for lane in state] for some in picks)
            lanes, state = narrow, self.combine(narrow, left, right)
        return state

    def pairwise(
        self,
        lanes: Lanes,
        span: tuple[Word, Word],
        leaf: Callable[[Word, Word], State],
        longest: int = 0,
    ) -> State:
        """Halve a run until each piece is a leaf, and combine the leaves up that tree.

        With `longest`, pieces up to that length are leaves, which `leaf` must halve further.
        """
        width = pairwise_width(self._nodes[0].dtype)
        longest = max(longest, 16 * width)
        count = Words(lanes.writer).subtract(span[1], span[0])
        if isinstance(count, int) and count <= longest:
            return leaf(*span)
        return _Tree(self, lanes, width, longest).walk(span[0], count, leaf)


def _picked(lanes: Lanes, vector: Lane, picks: list[int]) -> Lane:
    if len(picks) == 1:
        return lanes.element(vector, picks[0])
    kind = lanes.type(vector.dtype)
    return Lane(vector.dtype, tuple(lanes.shuffle(kind, p, "poison", picks) for p in vector.parts))


def _beats(lanes: Lanes, node: Value, item: Lane, best: Lane) -> str:
    """Whether `item` is strictly better. The first NaN is better than any number."""
    pair = (item, best) if node.attrs["how"] == "argmax" else (best, item)
    if item.dtype.kind != "f":
        return reducing.greater(lanes, *pair).text
    unordered_or_better = Term(lanes, pair[0]).compare("ugt", Term(lanes, pair[1]))
    is_number = Term(lanes, best).compare("ord", Term(lanes, best))
    return (unordered_or_better & is_number).text


class _Tree:
    """Walks the tree without recursion, so that the code of a leaf is written once.

    Each level of the stack holds the length of a right half still to do, or zero once that has
    begun, and then the state of its left half.
    """

    def __init__(self, reducers: Reducers, lanes: Lanes, width: int, longest: int) -> None:
        self._reducers, self._lanes, self._width, self._longest = reducers, lanes, width, longest
        self._writer, self._words = lanes.writer, Words(lanes.writer)
        self._like = reducers.neutral(lanes)
        self._level = 8 + 16 * len(self._like)
        self._stack = self._writer.stack(64 * self._level)

    def walk(self, first: Word, count: Word, leaf: Callable[[Word, Word], State]) -> State:
        writer, words = self._writer, self._words
        before, descend, halve, bottom = writer.label, *(writer.fresh() for _ in range(3))
        writer.jump(descend)
        writer.start(descend)
        phis = start, length, depth = [writer.phi("i64") for _ in range(3)]

        def go_down(*values: Word, label: str = "") -> None:
            for phi, value in zip(phis, values, strict=True):
                phi.add(str(value), label or writer.label)

        go_down(first, count, 0, label=before)
        writer.branch(words.less(self._longest, length.name), halve, bottom)
        writer.start(halve)
        left = writer.let(f"and i64 {writer.let(f'lshr i64 {length.name}, 1')}, {-self._width}")
        right = words.subtract(length.name, left)
        writer.do(f"store i64 {right}, ptr {self._at(depth.name)}")
        go_down(start.name, left, words.add(depth.name, 1))
        writer.jump(descend)
        writer.start(bottom)
        stop = words.add(start.name, length.name)

        def go_right(length: Word, depth: Word) -> None:
            go_down(stop, length, depth)
            writer.jump(descend)

        return self._climb(leaf(start.name, stop), depth.name, go_right)

    def _at(self, depth: Word) -> str:
        return self._words.step(self._stack, depth, self._level)

    def _climb(self, state: State, depth: Word, go_right: Callable[[Word, Word], None]) -> State:
        writer, words, lanes = self._writer, self._words, self._lanes
        before = writer.label
        climb, look, turn, join, done = (writer.fresh() for _ in range(5))
        writer.jump(climb)
        writer.start(climb)
        entering = [("i64", str(depth)), *flatten(lanes, state)]
        phis = [writer.phi(kind) for kind, _ in entering]
        height, state = phis[0].name, unflatten(state, [phi.name for phi in phis[1:]])
        writer.branch(words.less(0, height), look, done)
        writer.start(look)
        above = words.subtract(height, 1)
        level = self._at(above)
        places = [writer.offset(level, 8 + 16 * index) for index in range(len(state))]
        right = writer.let(f"load i64, ptr {level}")
        writer.branch(words.less(0, right), turn, join)
        writer.start(turn)
        writer.do(f"store i64 0, ptr {level}")
        for lane, place in zip(state, places, strict=True):
            lanes.store(lane, place)
        go_right(right, height)
        writer.start(join)
        left = [lanes.load(lane.dtype, place) for lane, place in zip(state, places, strict=True)]
        joined = [("i64", str(above)), *flatten(lanes, self._reducers.combine(lanes, left, state))]
        for phi, (_, first), (_, later) in zip(phis, entering, joined, strict=True):
            phi.add(first, before)
            phi.add(later, writer.label)
        writer.jump(climb)
        writer.start(done)
        return state
