"""Cuts a reduction of one long run into pieces that threads can share, with the same bits.

The pieces are the subtrees at a fixed depth of NumPy's pairwise tree, and are combined up it.
"""

from guardjit.compiler.analysis.kernel_groups import static_size
from guardjit.compiler.codegen.kernels import reducers
from guardjit.compiler.codegen.kernels.elements import Operands, Stream
from guardjit.compiler.codegen.kernels.loops import write_loops
from guardjit.compiler.codegen.kernels.nest import Nest
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.llvm.lanes import Lanes
from guardjit.compiler.llvm.words import Word, Words

_DEPTH = 4
_PIECES = 1 << _DEPTH
_LONG = 1 << 14  # Every level of the tree above the pieces is full from this length on.
SLOT = 16  # Bytes for the result of one piece.
SPACE = SLOT * _PIECES


def can_cut(nest: Nest) -> bool:
    if not nest.folding or nest.folding.one_by_one or len(nest.loops) > 1:
        return False
    if not nest.is_folded(nest.loops[0]) or nest.results or nest.has_hazards or nest.stops_early():
        return False
    by_position = any(n.attrs["how"].startswith("arg") for n in nest.reductions)
    asks_numpy = any(node.attrs.get("signed_zeros") for node in nest.reductions)
    return not by_position and not asks_numpy and (static_size(nest.shape) or _LONG) >= _LONG


def count(words: Words, length: Word) -> Word:
    return words.select(words.less(length, _LONG), 1, _PIECES)


def write_pieces(lanes: Lanes, nest: Nest, operands: Operands, span: tuple[Word, Word]) -> None:
    """Reduce the pieces numbered in `span`, each into its own slot."""
    words, let, streams = Words(lanes.writer), lanes.writer.let, dict(operands.streams)
    width = reducers.pairwise_width(nest.reductions[0].dtype)
    depth = words.select(words.less(operands.sizes[0], _LONG), 0, _DEPTH)

    def piece(number: Word, _: list[str]) -> list[str]:
        def halve(level: Word, bounds: list[str]) -> list[str]:
            start, stop = bounds
            half = let(f"lshr i64 {words.subtract(stop, start)}, 1")
            middle = words.add(start, let(f"and i64 {half}, {-width}"))
            bit = let(f"lshr i64 {number}, {words.subtract(_DEPTH - 1, level)}")
            is_right = let(f"trunc i64 {bit} to i1")
            return [words.select(is_right, middle, start), words.select(is_right, stop, middle)]

        whole = [("i64", "0"), ("i64", str(operands.sizes[0]))]
        start, stop = words.loop((0, depth), 1, halve, whole)[1]
        for node in nest.reductions:
            operands.streams[node] = Stream(words.step(streams[node].data, number, SLOT), [0])
        write_loops(lanes, nest, operands, (start, stop))
        return []

    words.loop(span, 1, piece)


def combine(lanes: Lanes, places: dict[Value, str], pieces: Word) -> None:
    """Leave the whole result in the first slot. Each pair of slots joins into a lower one."""
    words = Words(lanes.writer)

    def level(remaining: Word, _: list[str]) -> tuple[Word, list[str]]:
        # The index counts up from `-pieces`, so that the loop ends at one slot.
        pairs = lanes.writer.let(f"lshr i64 {words.subtract(0, remaining)}, 1")
        words.loop((0, pairs), 1, pair)
        return words.subtract(0, pairs), []

    def pair(index: Word, _: list[str]) -> list[str]:
        for node, place in places.items():
            left = words.step(place, index, 2 * SLOT)
            halves = [lanes.load(node.dtype, lanes.writer.offset(left, k)) for k in (0, SLOT)]
            lanes.store(reducers.fold(lanes, node, *halves), words.step(place, index, SLOT))
        return []

    words.repeat((words.subtract(0, pieces), -1), level)
