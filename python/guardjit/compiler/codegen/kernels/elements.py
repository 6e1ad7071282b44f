"""Writes the work on one element, or one vector of them, of a kernel's innermost loop."""

from functools import reduce
from operator import or_
from typing import NamedTuple

import numpy as np

from guardjit.compiler.codegen.kernels.masked import Prefix, can_reach, gap_of
from guardjit.compiler.elementwise.terms import Term
from guardjit.compiler.ir import ops
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.op import Elementwise
from guardjit.compiler.ir.types import INT, DType
from guardjit.compiler.llvm.lanes import Lane, Lanes, part_type
from guardjit.compiler.llvm.words import Word, Words

_BYTE = np.dtype(np.uint8)
_FEWEST_SKIPPED = 8  # Lanes, for which a branch around a store that selects none is worth it.


class Strip(NamedTuple):
    """Elements along the innermost loop: the address of element zero, and the step."""

    data: str
    step: Word


class Stream(NamedTuple):
    """An array in a kernel: its address, and its stride along each loop."""

    data: str
    strides: list[Word]


class Operands:
    """All that a kernel takes from outside."""

    def __init__(self, sizes: list[Word]) -> None:
        self.sizes = sizes  # Of the loops.
        # By the array that is read, or by the write, roll or reduction that goes through it.
        self.streams: dict[Value, Stream] = {}
        # By the node that reads it at any index: an array, with its strides and then its sizes.
        self.tables: dict[Value, Stream] = {}
        self.numbers: dict[Value, Lane] = {}


class Row(NamedTuple):
    """One pass of the innermost loop."""

    strips: dict[Value, Strip]
    indices: dict[int, Word]  # Along the outer axes.
    axis: int | None  # The innermost.


def _scalar(lanes: Lanes) -> Lanes:
    return Lanes(lanes.writer, 1, flags_matter=lanes.flags_matter)


def _truth(lanes: Lanes, raw: Lane) -> Lane:
    """Booleans are put together as bytes, which is far quicker than bit by bit."""
    return Term(lanes, raw).truth().lane


def _reversed(lanes: Lanes, value: Lane) -> Lane:
    kind, picks = lanes.type(value.dtype), list(range(lanes.width))[::-1]
    return Lane(value.dtype, tuple(lanes.shuffle(kind, p, "poison", picks) for p in value.parts))


def load(lanes: Lanes, dtype: DType, strip: Strip, index: Word, only: Prefix | None = None) -> Lane:
    words, width, step = Words(lanes.writer), lanes.width, strip.step
    first = words.step(strip.data, index, step)
    if only and step != 0:
        return only.load(dtype, first, step)
    if width == 1 or step == dtype.itemsize:
        return lanes.load(dtype, first)
    if step == 0:
        return lanes.splat(_scalar(lanes).load(dtype, first))
    if dtype.kind == "b":
        return _truth(lanes, load(lanes, _BYTE, strip, index))
    if step == -dtype.itemsize:
        return _reversed(lanes, lanes.load(dtype, words.step(first, width - 1, step)))
    if (gap := gap_of(dtype, step)) and dtype.kind in "iuf":
        # Exactly from the first element to the last, so that nothing outside the array is read.
        span = abs(gap) * (width - 1)
        lowest = first if gap > 0 else words.step(first, width - 1, step)
        kind = f"<{span + 1} x {part_type(dtype)}>"
        wide = lanes.writer.let(f"load {kind}, ptr {lowest}, align 1")
        picks = [k * gap + (span if gap < 0 else 0) for k in range(width)]
        return Lane(dtype, (lanes.shuffle(kind, wide, "poison", picks),))
    return lanes.pack(
        [_scalar(lanes).load(dtype, words.step(first, k, step)) for k in range(width)]
    )


def store(
    lanes: Lanes,
    value: Lane,
    strip: Strip,
    index: Word,
    only: Prefix | None = None,
    mask: Lane | None = None,
) -> None:
    """Memory is not touched where `mask` is false."""

    def put() -> list[str]:
        _store(lanes, value, strip, index, only, mask)
        return []

    is_quick = only or (lanes.target.has_masks and strip.step == value.dtype.itemsize)
    if not mask or is_quick or lanes.width < _FEWEST_SKIPPED:
        put()
        return
    bits = lanes.writer.let(f"bitcast {lanes.vector('i1')} {mask.text} to i{lanes.width}")
    is_needed = lanes.writer.let(f"icmp ne i{lanes.width} {bits}, 0")
    lanes.writer.choose(is_needed, [], put, list)


def _store(
    lanes: Lanes, value: Lane, strip: Strip, index: Word, only: Prefix | None, mask: Lane | None
) -> None:
    words, size, chosen = Words(lanes.writer), value.dtype.itemsize, mask.text if mask else None
    first = words.step(strip.data, index, strip.step)
    is_whole = not only and (not mask or _has_masked_store(lanes, size))
    if is_whole and (lanes.width == 1 or strip.step == size):
        lanes.store(value, first, chosen)
    elif is_whole and strip.step == -size:
        last = words.step(first, lanes.width - 1, strip.step)
        lanes.store(_reversed(lanes, value), last, _reversed(lanes, mask).text if mask else None)
    elif only or (lanes.width > 2 and can_reach(lanes, value.dtype, strip.step)):
        (only or Prefix(lanes, lanes.width)).store(value, first, strip.step, chosen)
    else:
        unused = lanes.writer.stack(size) if mask else None  # A branch would be mispredicted.
        for k in range(lanes.width):
            place = words.step(first, k, strip.step)
            if mask:
                is_chosen = lanes.element(mask, k).text
                place = lanes.writer.let(f"select i1 {is_chosen}, ptr {place}, ptr {unused}")
            _scalar(lanes).store(lanes.element(value, k), place)


def _has_masked_store(lanes: Lanes, item_size: int) -> bool:
    """Without mask registers, there is no instruction for elements of one or two bytes."""
    return lanes.width > 1 and (lanes.target.has_masks or item_size >= 4)


class Elements:
    """The values of a kernel's nodes from `index` on, in as many lanes as `lanes` has."""

    def __init__(
        self, lanes: Lanes, operands: Operands, row: Row, index: Word, only: Prefix | None
    ) -> None:
        self._lanes, self._operands, self._row, self._index = lanes, operands, row, index
        self._only = only
        self._values: dict[Value, Lane] = {}

    def __getitem__(self, value: Value) -> Lane:
        """A node that has been computed, a number from outside, or a load."""
        if value not in self._values:
            if value in self._operands.numbers:
                self._values[value] = self._lanes.splat(self._operands.numbers[value])
            else:
                self._values[value] = self.load(value)
        return self._values[value]

    def load(self, value: Value) -> Lane:
        return load(self._lanes, value.dtype, self._row.strips[value], self._index, self._only)

    def mask(self, write: Value) -> Lane | None:
        """The lanes that a write stores, unless it stores all."""
        masks = [Term(self._lanes, self[mask]) for mask in write.args[2:]]
        return reduce(or_, masks).lane if masks else None

    def position(self) -> Lane:
        """The index of each lane along the innermost loop."""
        lanes = self._lanes
        first = lanes.splat(Lane(INT.dtype, (str(self._index),)))
        if lanes.width == 1:
            return first
        steps = ", ".join(f"i64 {k}" for k in range(lanes.width))
        each = Lane(
            INT.dtype, (lanes.writer.let(f"add {lanes.type(INT.dtype)} {first.text}, <{steps}>"),)
        )
        return self._only.select(each, first) if self._only else each

    def compute(self, node: Value) -> None:
        if isinstance(node.op, Elementwise):
            emit = node.op.lower(node)
            assert emit is not None
            self._values[node] = emit(self._lanes, node, *[self[arg] for arg in node.args])
        elif node.op is ops.IOTA:
            self._values[node] = self._iota(node.attrs["axis"])
        elif node.op is ops.GATHER:
            self._values[node] = self._gather(node)
        elif node.op is ops.ROLL:
            self._values[node] = self.load(node)
        else:
            assert node.op in (ops.WRITE, ops.REDUCE), f"{node.op} has no code for an element"

    def _iota(self, axis: int) -> Lane:
        if axis == self._row.axis:
            return self.position()
        return self._lanes.splat(Lane(INT.dtype, (str(self._row.indices.get(axis, 0)),)))

    def _gather(self, node: Value) -> Lane:
        lanes, words, table = self._lanes, Words(self._lanes.writer), self._operands.tables[node]
        indices = node.args[1:]
        strides, sizes = table.strides[: len(indices)], table.strides[len(indices) :]
        # Indices that stay the same along the row come first, as they are applied once.
        data, along, moving = table.data, [], []
        for index, stride, size in zip(indices, strides, sizes, strict=True):
            if index.op is ops.IOTA and index.attrs["axis"] == self._row.axis:
                along.append(stride)
            elif self._is_fixed(index):
                data = words.step(data, words.wrap(self._pick(index, 0), size), stride)
            else:
                moving.append((index, stride, size))
        step: Word = 0
        for stride in along:
            step = words.add(step, stride)
        if not moving:
            return load(lanes, node.dtype, Strip(data, step), self._index)
        elements, stored = [], _BYTE if node.dtype.kind == "b" else node.dtype
        for k in range(lanes.width):
            place = words.step(data, words.add(self._index, k), step) if along else data
            for index, stride, size in moving:
                place = words.step(place, words.wrap(self._pick(index, k), size), stride)
            elements.append(_scalar(lanes).load(stored, place))
        packed = lanes.pack(elements)
        return _truth(lanes, packed) if node.dtype.kind == "b" else packed

    def _is_fixed(self, index: Value) -> bool:
        strip = self._row.strips.get(index)
        return not index.is_array or index.op is ops.IOTA or (strip is not None and strip.step == 0)

    def _pick(self, index: Value, lane: int) -> Word:
        if index in self._row.strips and index not in self._values:
            position = Words(self._lanes.writer).add(self._index, lane)
            return load(_scalar(self._lanes), index.dtype, self._row.strips[index], position).text
        return self._lanes.element(self[index], lane).text
