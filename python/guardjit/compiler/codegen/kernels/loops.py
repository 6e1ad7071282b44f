"""Writes the nest of loops of one kernel."""

from collections.abc import Sequence
from functools import partial

from guardjit.compiler.codegen.kernels import masked_rows, reducers, searches, short_rows, tiling
from guardjit.compiler.codegen.kernels.elements import Elements, Operands, Row, Strip, store
from guardjit.compiler.codegen.kernels.inner_loops import call_on_strips, in_memory
from guardjit.compiler.codegen.kernels.masked import Prefix, can_reach, gap_of
from guardjit.compiler.codegen.kernels.nest import Nest
from guardjit.compiler.codegen.kernels.reducers import Reducers, State
from guardjit.compiler.codegen.kernels.stages import Stages
from guardjit.compiler.elementwise import reducing
from guardjit.compiler.ir import ops
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.op import Elementwise
from guardjit.compiler.ir.types import DType
from guardjit.compiler.llvm.lanes import Lane, Lanes, part_count
from guardjit.compiler.llvm.words import Word, Words

Span = tuple[Word, Word]

_PACKED_BYTES = 32  # Wider vectors gain nothing where they are put together from single elements.
_MOST_OFFSETS = 8  # Multiples of a stride that is not constant. More do not fit in registers.
_SHORT_BODY = 12  # Nodes.
_POLYNOMIAL = 20  # The least cost of a function that fastmath computes in line.
_BETWEEN_LOOKS = 2048  # Elements that `any` and `all` read before they see if they can stop.
_LONGEST_BLOCK, _SHORTEST_BLOCK = 512, 128


def write_loops(
    lanes: Lanes, nest: Nest, operands: Operands, span: Span, unrolled: bool = False
) -> None:
    """Write the part of a kernel that `span` picks from the loop `nest.cut`."""
    _Loops(lanes, nest, operands, unrolled).write(span)


def _wants_two_vectors(work: list[Value]) -> bool:
    """A short body is bound by its loop, and a polynomial by the latency of its one long chain."""
    costs = [n.op.cost for n in work if isinstance(n.op, Elementwise) and n.attrs.get("fast")]
    return len(work) <= _SHORT_BODY or max(costs, default=0) >= _POLYNOMIAL


def _accesses(work: list[Value], row: Row) -> set[tuple[DType, Word]]:
    """The dtype and the step of all that a stage loads and stores."""
    touched = [value for node in work for value in (node, *node.args) if value in row.strips]
    return {((v.args[0] if v.op is ops.WRITE else v).dtype, row.strips[v].step) for v in touched}


def _gathers(work: list[Value]) -> bool:
    return any(node.op is ops.GATHER for node in work)


class _Loops:
    def __init__(self, lanes: Lanes, nest: Nest, operands: Operands, unrolled: bool) -> None:
        self._scalar, self._writer, self._words = lanes, lanes.writer, Words(lanes.writer)
        self._nest, self._operands, self._unrolled = nest, operands, unrolled
        self._stages = Stages(nest.body)
        self._order, self._tile = tiling.schedule(nest, operands, lanes.target)
        self._folds_rows = nest.is_folded(nest.loops[-1])
        self._reducers = Reducers(nest.reductions if self._folds_rows else ())
        self._is_pairwise = bool(self._folds_rows and nest.folding and nest.folding.run)
        self._stores: list[tuple[Lanes, Lane, Strip, Word, Prefix | None, Lane | None]] = []
        buffered = [node for node in self._stages.buffered if node not in self._stages.direct]
        per_element = sum(node.dtype.itemsize for node in buffered) or 1
        fitting = lanes.target.first_cache_bytes // 2 // per_element & -64
        self._block = min(_LONGEST_BLOCK, max(_SHORTEST_BLOCK, fitting))
        self._stops_early = nest.stops_early()
        if self._stops_early and not buffered:
            self._block = _BETWEEN_LOOKS
        if isinstance(size := operands.sizes[self._order[-1]], int):
            self._block = min(self._block, max(size, 1))
        self._buffers = {n: self._writer.stack(self._block * n.dtype.itemsize) for n in buffered}

    def write(self, span: Span) -> None:
        streams = self._operands.streams
        spans: dict[int, Span] = {k: (0, size) for k, size in enumerate(self._operands.sizes)}
        data = {key: stream.data for key, stream in streams.items()}
        self._nested(self._order, spans | {self._nest.cut: span}, data, {})
        self._flush_stores()

    def _flush_stores(self) -> None:
        for pending in self._stores:
            store(*pending)
        self._stores.clear()

    def _lanes(self, width: int) -> Lanes:
        return Lanes(self._writer, width, flags_matter=self._scalar.flags_matter)

    # Outer loops.

    def _nested(
        self, order: list[int], spans: dict[int, Span], data: dict[Value, str], at: dict[int, Word]
    ) -> None:
        inner, words = order[-1], self._words

        def tile(start: Word, _: list[str]) -> tuple[Word, list[str]]:
            stop = words.minimum(spans[inner][1], words.add(start, self._tile))
            self._outer(order, spans | {inner: (start, stop)}, data, at)
            return stop, []

        if len(order) == 1:
            loop, streams = self._nest.loops[inner], self._operands.streams
            strips = {key: Strip(data[key], streams[key].strides[inner]) for key in data}
            self._row(Row(strips, at, loop[-1] if loop else None), spans[inner])
        elif len(order) == 2 and short_rows.suits(self._nest, self._operands):
            rows = short_rows.ShortRows(self._scalar, self._nest, self._operands, data, at)
            rows.write(spans[order[0]])
        elif len(order) == 2 and self._tile:
            words.repeat(spans[inner], tile)
        else:
            self._outer(order, spans, data, at)

    def _outer(
        self, order: list[int], spans: dict[int, Span], data: dict[Value, str], at: dict[int, Word]
    ) -> None:
        depth, streams = order[0], self._operands.streams
        loop, span = self._nest.loops[depth], spans[depth]

        def trip(count: Word, _: list[str]) -> list[str]:
            index = self._directed(count, span, 1)
            moved = {
                key: self._words.step(
                    start, self._source(key, depth, index), streams[key].strides[depth]
                )
                for key, start in data.items()
            }
            if len(order) == 2 and self._tile and self._nest.is_sweep:
                current = {key: streams[key]._replace(data=moved[key]) for key in streams}
                tiling.prefetch(self._writer, current, index, spans[order[1]][0], self._tile)
            self._nested(order[1:], spans, moved, at | {loop[-1]: index})
            return []

        if self._unrolled:
            for index in range(int(span[1])):
                trip(index, [])
        else:
            self._words.loop(span, 1, trip)

    def _directed(self, index: Word, span: Span, width: Word) -> Word:
        """The index to work at when a loop has got to `index`, which differs going backwards."""
        if self._nest.direction >= 0:
            return index
        return self._words.subtract(
            self._words.add(span[0], self._words.subtract(span[1], width)), index
        )

    def _shift(self, key: Value, depth: int) -> Word:
        loop = self._nest.loops[depth]
        if key.op is not ops.ROLL or key not in self._nest.rolls or not loop:
            return 0
        shift = self._operands.numbers[key.args[1 + loop[-1]]]
        return shift.text if shift.constant is None else int(shift.constant)

    def _source(self, key: Value, depth: int, index: Word) -> Word:
        """The index that a stream is read at, which differs only for a roll."""
        if (shift := self._shift(key, depth)) == 0:
            return index
        return self._words.wrap(self._words.subtract(index, shift), self._operands.sizes[depth])

    # The innermost loop, in blocks.

    def _row(self, row: Row, span: Span) -> None:
        length = self._tile or self._operands.sizes[self._order[-1]]
        if mask := masked_rows.mask_of(self._nest, row, length):
            stretch = partial(self._blocks, row, state=[])
            masked_rows.write(self._writer, self._nest, row, span, mask, stretch)
        elif not self._folds_rows:
            self._blocks(row, span, [])
        elif searches.suits(self._nest, row, span[1]):
            searches.write(self._scalar, self._nest, row, span, lambda: self._fold(row, span))
        else:
            self._fold(row, span)

    def _fold(self, row: Row, span: Span) -> None:
        scalar, nodes, neutral = (
            self._scalar,
            self._nest.reductions,
            self._reducers.neutral(self._scalar),
        )
        if reducers.accumulates(self._nest):
            totals = [scalar.load(node.dtype, row.strips[node].data) for node in nodes]
        else:
            totals = [scalar.constant(n.args[0].dtype, reducers.identity(n)) for n in nodes]
        if self._nest.folding and self._nest.folding.one_by_one:
            totals = self._blocks(row, span, totals)
        else:
            if self._is_pairwise:
                state = self._pairwise(row, span, neutral)
            else:
                state = self._blocks(row, span, neutral)
            parts = zip(nodes, totals, self._reducers.results(state), strict=True)
            totals = [self._finish(row, span[1], *part) for part in parts]
        for node, total in zip(nodes, totals, strict=True):
            scalar.store(total, row.strips[node].data)

    def _pairwise(self, row: Row, span: Span, neutral: State) -> State:
        """NumPy's loops are called on a whole block, which holds several leaves of the tree."""
        tree, work = partial(self._reducers.pairwise, self._scalar), self._stages.work[-1]

        def block(*piece: Word) -> State:
            start, stop = piece
            filled = self._earlier_stages(row, (start, stop))
            return tree((start, stop), lambda *leaf: self._sweep(work, filled, leaf, neutral))

        return tree(span, block, self._block) if len(self._stages.work) > 1 else block(*span)

    def _finish(self, row: Row, count: Word, node: Value, total: Lane, result: Lane) -> Lane:
        scalar = self._scalar
        if node.attrs.get("signed_zeros"):
            # Which of two zeros wins depends on how NumPy's loop happens to use its vectors.
            def ask_numpy() -> Sequence[str]:
                return searches.extreme(scalar, node, row.strips[node.args[0]], count).parts

            is_zero = reducing.equal(scalar, result, scalar.constant(node.dtype, 0.0)).text
            kinds, found = [scalar.type(node.dtype)], result.parts
            parts = self._writer.choose(is_zero, kinds, ask_numpy, lambda: found, rare=True)
            result = Lane(node.dtype, tuple(parts))
        return reducers.finish(scalar, node, total, result)

    def _blocks(self, row: Row, span: Span, state: State) -> State:
        words, depth = self._words, len(self._nest.loops) - 1
        rolls = [node for node in self._nest.rolls if self._shift(node, depth) != 0]
        is_short = span == (0, self._block) or not (self._stages.buffered or self._stops_early)
        if is_short and not rolls:
            return self._stage_by_stage(row, span, state)

        def block(start: Word, carried: list[str]) -> tuple[Word, list[str]]:
            stop = span[1] if is_short else words.minimum(span[1], words.add(start, self._block))
            strips = dict(row.strips)
            for node in rolls:  # A block ends where a roll wraps around.
                shift, strip = self._shift(node, depth), strips[node]
                stop = words.minimum(stop, words.select(words.less(start, shift), shift, stop))
                lag = words.subtract(self._source(node, depth, start), start)
                strips[node] = Strip(words.step(strip.data, lag, strip.step), strip.step)
            before = reducers.unflatten(state, carried)
            after = self._stage_by_stage(row._replace(strips=strips), (start, stop), before)
            if self._stops_early:
                is_any = self._nest.reductions[0].attrs["how"] == "logical_or"
                stop = words.select(after[0].text, *[span[1], stop][:: 1 if is_any else -1])
            return stop, [part for lane in after for part in lane.parts]

        _, parts = words.repeat(span, block, reducers.flatten(self._scalar, state))
        return reducers.unflatten(state, parts)

    def _stage_by_stage(self, row: Row, span: Span, state: State) -> State:
        return self._sweep(self._stages.work[-1], self._earlier_stages(row, span), span, state)

    def _earlier_stages(self, row: Row, span: Span) -> Row:
        """Run all stages but the last, and give the row with their buffers."""
        words, stages, strips = self._words, self._stages, dict(row.strips)
        for node, buffer in self._buffers.items():
            size = node.dtype.itemsize
            strips[node] = Strip(words.step(buffer, span[0], -size), size)
        strips |= {node: strips[write] for node, write in stages.direct.items()}
        row = row._replace(strips=strips)
        for work, calls in zip(stages.work[:-1], stages.calls, strict=False):
            self._sweep(work, row, span, [])
            for node in calls:
                arguments = [self._start_of(value, row, span[0]) for value in [*node.args, node]]
                call_on_strips(self._writer, node, arguments, words.subtract(span[1], span[0]))
        return row

    def _start_of(self, value: Value, row: Row, index: Word) -> tuple[str, Word]:
        if not value.is_array:
            return in_memory(self._scalar, self._operands.numbers[value])
        strip = row.strips[value]
        return self._words.step(strip.data, index, strip.step), strip.step

    # One stage over one block: vectors, and then what is left over.

    def _width(self, work: list[Value], row: Row, state: State, count: int | None) -> int:
        has_one_element = row.axis is None
        if has_one_element or (state and self._nest.folding and self._nest.folding.one_by_one):
            return 1
        if state and self._is_pairwise:
            return reducers.pairwise_width(state[0].dtype)
        dtypes = [v.dtype for node in work for v in (node, *node.args) if v.is_array]
        widest = max([d.itemsize // part_count(d) for d in dtypes + [s.dtype for s in state]])
        register = self._scalar.target.vector_bytes
        steps = [(d, step) for d, step in _accesses(work, row) if step not in (0, d.itemsize)]
        if _gathers(work) or not all(gap_of(*access) for access in steps):
            register = min(register, _PACKED_BYTES)
        width = min(register, register // widest * (2 if _wants_two_vectors(work) else 1))
        if not all(isinstance(step, int) for _, step in steps):
            width = min(width, _MOST_OFFSETS)
        return min(width, 1 << max(count.bit_length() - 1, 0)) if count is not None else width

    def _is_all_complex(self, work: list[Value], row: Row) -> bool:
        """Whether all that the stage loads and stores is runs of one complex dtype."""
        if not all(isinstance(n.op, Elementwise) or n.op in (ops.WRITE, ops.ROLL) for n in work):
            return False
        strips = _accesses(work, row)
        return len(strips) == 1 and all(d.kind == "c" and step == d.itemsize for d, step in strips)

    def _sweep(self, work: list[Value], row: Row, span: Span, state: State) -> State:
        if not work:
            return state
        start, stop = span
        count = stop - start if isinstance(start, int) and isinstance(stop, int) else None
        width = self._width(work, row, state, count)
        if width > 1 and (count is None or count >= width):
            lanes = self._lanes(width)
            lanes.any_order = not state and self._is_all_complex(work, row)
            wide = self._reducers.neutral(lanes) if state else []
            start, wide = self._steps(lanes, work, row, span, wide)
            if is_finished := self._masks_rest(lanes, work, row, count, bool(state)):
                wide = self._rest(lanes, work, row, (start, stop), wide)
            if state:
                folded = self._reducers.across(lanes, wide, self._is_pairwise)
                is_first = all(lane.constant is not None for lane in state)
                state = folded if is_first else self._reducers.combine(self._scalar, state, folded)
            if is_finished:
                return state
        while count is not None and not state and width > 2:
            width //= 2
            start, _ = self._steps(self._lanes(width), work, row, (start, stop), [])
        return self._steps(self._scalar, work, row, (start, stop), state)[1]

    def _masks_rest(
        self, lanes: Lanes, work: list[Value], row: Row, count: int | None, folds: bool
    ) -> bool:
        """Whether one masked step should do what is left after the whole vectors."""
        if not lanes.target.has_masks or (folds and self._is_pairwise) or _gathers(work):
            return False
        if count is not None and (self._unrolled or (count % lanes.width).bit_count() <= 1):
            return False
        return all(step == 0 or can_reach(lanes, d, step) for d, step in _accesses(work, row))

    def _rest(self, lanes: Lanes, work: list[Value], row: Row, span: Span, state: State) -> State:
        count = self._words.subtract(span[1], span[0])
        if isinstance(count, int):
            lanes = lanes if state else self._lanes(1 << count.bit_length())
            return self._step(lanes, work, row, span[0], state, Prefix(lanes, count))

        def step() -> list[str]:
            after = self._step(lanes, work, row, span[0], state, Prefix(lanes, count))
            return [part for lane in after for part in lane.parts]

        before = reducers.flatten(lanes, state)
        kinds, unchanged = [kind for kind, _ in before], [part for _, part in before]
        parts = self._writer.choose(self._words.less(0, count), kinds, step, lambda: unchanged)
        return reducers.unflatten(state, parts)

    def _steps(
        self, lanes: Lanes, work: list[Value], row: Row, span: Span, state: State
    ) -> tuple[Word, State]:
        """Do as many whole vectors as `span` holds."""
        start, stop = span
        if isinstance(start, int) and isinstance(stop, int):
            trips = (stop - start) // lanes.width
            if self._unrolled or trips <= 1 or trips * len(work) <= 16:
                for trip in range(trips):
                    state = self._step(lanes, work, row, start + trip * lanes.width, state)
                return start + trips * lanes.width, state

        def body(index: Word, carried: list[str]) -> list[str]:
            after = self._step(lanes, work, row, index, reducers.unflatten(state, carried))
            return [part for lane in after for part in lane.parts]

        reached, parts = self._words.loop(span, lanes.width, body, reducers.flatten(lanes, state))
        return reached, reducers.unflatten(state, parts)

    def _step(
        self,
        lanes: Lanes,
        work: list[Value],
        row: Row,
        index: Word,
        state: State,
        only: Prefix | None = None,
    ) -> State:
        count = only.count if only else lanes.width
        index = self._directed(index, (0, self._operands.sizes[-1]), count)
        elements = Elements(lanes, self._operands, row, index, only)
        for node in work:
            elements.compute(node)
            strip = row.strips.get(node)
            if strip and node in self._buffers:
                self._stores.append((lanes, elements[node], strip, index, only, None))
            elif strip and node.op is ops.WRITE:
                value, mask = elements[node.args[1]], elements.mask(node)
                self._stores.append((lanes, value, strip, index, only, mask))
            elif strip and node.op is ops.REDUCE and not self._folds_rows:
                total = reducers.fold(lanes, node, elements.load(node), elements[node.args[0]])
                self._stores.append((lanes, total, strip, index, only, None))
        if state:
            items = [elements[node.args[0]] for node in self._nest.reductions]
            after = self._reducers.step(lanes, state, items, elements.position)
            state = list(map(only.select, after, state)) if only else after
        # All loads come before any store, so a target may also be an operand.
        if not self._unrolled:
            self._flush_stores()
        return state
