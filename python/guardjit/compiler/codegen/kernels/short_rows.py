"""The last two loops of a reduction whose rows hold only a few elements, such as coordinates.

If the rows are reduced, each lane takes a row of its own. If the columns are, their totals stay in
registers. Either way each total takes its elements in the order that NumPy does.
"""

from guardjit.compiler.codegen.kernels import reducers
from guardjit.compiler.codegen.kernels.elements import Elements, Operands, Row, Strip, load, store
from guardjit.compiler.codegen.kernels.inner_loops import is_called
from guardjit.compiler.codegen.kernels.nest import Nest
from guardjit.compiler.codegen.kernels.reducers import Reducers, State
from guardjit.compiler.ir import ops
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.types import INT
from guardjit.compiler.llvm.lanes import Lane, Lanes
from guardjit.compiler.llvm.words import Word, Words

_SHORT = 16
_UNROLLED = 12  # Nodes, for all columns together.
_ROW_BYTES = 64  # Of one value in all lanes: enough rows to hide the latency of a step.
_MOST_ROWS = 16


def suits(nest: Nest, operands: Operands) -> bool:
    if not nest.folding or len(nest.loops) < 2 or nest.direction or nest.has_hazards:
        return False
    rows, columns = operands.sizes[-2:]
    if not isinstance(columns, int) or not 1 < columns <= _SHORT:
        return False
    if any(is_called(node) or node.op is ops.GATHER for node in nest.body):
        return False
    across, along = map(nest.is_folded, nest.loops[-2:])
    if across or not along:
        return across and not along
    if nest.writes or (isinstance(rows, int) and rows < _SHORT):
        return False
    return all(_gains_from_rows(node, columns) for node in nest.reductions)


def _gains_from_rows(node: Value, columns: int) -> bool:
    """A sum as long as the pairwise width is no longer sequential, and fills a vector anyway."""
    if node.dtype.kind == "c" or "signed_zeros" in node.attrs:
        return False
    is_extreme = node.attrs["how"] in ("maximum", "minimum", "argmax", "argmin")
    is_wide = node.args[0].dtype.itemsize >= 4
    return columns < reducers.pairwise_width(node.dtype) or (is_extreme and is_wide)


class ShortRows:
    """`data` holds the address of each stream, and `at` the indices, in the loops further out."""

    def __init__(
        self,
        scalar: Lanes,
        nest: Nest,
        operands: Operands,
        data: dict[Value, str],
        at: dict[int, Word],
    ) -> None:
        self._scalar, self._words = scalar, Words(scalar.writer)
        self._nest, self._operands, self._data, self._at = nest, operands, data, at
        self._columns = int(operands.sizes[-1])
        values = [v for node in nest.body for v in (node, *node.args) if v.is_array]
        self._widest = max(value.dtype.itemsize for value in values)

    def write(self, span: tuple[Word, Word]) -> None:
        if not self._nest.is_folded(self._nest.loops[-1]):
            self._reduce_columns(span)
            return
        lanes = self._lanes(min(_ROW_BYTES // self._widest, _MOST_ROWS))
        rest, _ = self._words.loop(span, lanes.width, lambda row, _: self._reduce_rows(lanes, row))
        self._words.loop((rest, span[1]), 1, lambda row, _: self._reduce_rows(self._scalar, row))

    def _lanes(self, width: int) -> Lanes:
        return Lanes(self._scalar.writer, width, flags_matter=self._scalar.flags_matter)

    def _line(self, fixed: int, index: Word) -> Row:
        """The elements at one index of the last loop (-1), or of the last but one (-2)."""
        moving, loops, strips = -3 - fixed, self._nest.loops, {}
        for key, start in self._data.items():
            strides = self._operands.streams[key].strides
            strips[key] = Strip(self._words.step(start, index, strides[fixed]), strides[moving])
        return Row(strips, self._at | {loops[fixed][-1]: index}, loops[moving][-1])

    def _items(self, lanes: Lanes, line: Row, index: Word) -> State:
        """Run the body, and give what each reduction takes."""
        elements = Elements(lanes, self._operands, line, index, None)
        for node in self._nest.body:
            elements.compute(node)
        items = [elements[node.args[0]] for node in self._nest.reductions]
        pending = [(n, elements[n.args[1]], elements.mask(n)) for n in self._nest.writes]
        for write, value, mask in pending:
            store(lanes, value, line.strips[write], index, mask=mask)
        return items

    def _reduce_rows(self, lanes: Lanes, row: Word) -> list[str]:
        nodes, results = self._nest.reductions, self._line(-1, 0).strips
        folder = Reducers(nodes)
        if reducers.accumulates(self._nest):
            totals = [load(lanes, node.dtype, results[node], row) for node in nodes]
        else:
            totals = [lanes.constant(n.args[0].dtype, reducers.identity(n)) for n in nodes]
        assert self._nest.folding
        in_turn = self._nest.folding.one_by_one
        first = totals if in_turn else folder.neutral(lanes)

        def step(column: Word, carried: list[str]) -> list[str]:
            position = Lane(INT.dtype, (str(column),))
            items = self._items(lanes, self._line(-1, column), row)
            state = reducers.unflatten(first, carried)
            state = folder.step(lanes, state, items, lambda: lanes.splat(position))
            return [part for lane in state for part in lane.parts]

        carried = reducers.flatten(lanes, first)
        if self._columns * len(self._nest.body) <= _UNROLLED:
            parts = [part for _, part in carried]
            for column in range(self._columns):
                parts = step(column, parts)
        else:
            _, parts = self._words.loop((0, self._columns), 1, step, carried)
        found = folder.results(reducers.unflatten(first, parts))
        for node, total, result in zip(nodes, totals, found, strict=True):
            final = result if in_turn else reducers.finish(lanes, node, total, result)
            store(lanes, final, results[node], row)
        return []

    def _reduce_columns(self, span: tuple[Word, Word]) -> None:
        nodes, results = self._nest.reductions, self._line(-2, 0).strips
        pieces: list[tuple[Lanes, int]] = []
        start, most = 0, max(self._scalar.target.vector_bytes // self._widest, 1)
        while start < self._columns:
            width = min(most, 1 << ((self._columns - start).bit_length() - 1))
            pieces.append((self._lanes(width), start))
            start += width
        slots = [(lanes, column, node) for lanes, column in pieces for node in nodes]
        first = [load(lanes, node.dtype, results[node], column) for lanes, column, node in slots]

        def step(row: Word, carried: list[str]) -> list[str]:
            line, totals = self._line(-2, row), reducers.unflatten(first, carried)
            items = [item for lanes, column in pieces for item in self._items(lanes, line, column)]
            return [
                part
                for (lanes, _, node), total, item in zip(slots, totals, items, strict=True)
                for part in reducers.fold(lanes, node, total, item).parts
            ]

        entering = [
            pair
            for (lanes, _, _), total in zip(slots, first, strict=True)
            for pair in reducers.flatten(lanes, [total])
        ]
        last = reducers.unflatten(first, self._words.loop(span, 1, step, entering)[1])
        for (lanes, column, node), total in zip(slots, last, strict=True):
            store(lanes, total, results[node], column)
