"""Interchanges and tiles a kernel's loops, so that vectors are full and memory is read once."""

from typing import NamedTuple

from guardjit.compiler.codegen.kernels.elements import Operands, Stream
from guardjit.compiler.codegen.kernels.inner_loops import is_called
from guardjit.compiler.codegen.kernels.nest import Nest
from guardjit.compiler.ir import ops
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.llvm.target import Target
from guardjit.compiler.llvm.words import Word, Words
from guardjit.compiler.llvm.writer import Writer

_LINE_BYTES = 64
_SHORT_FOR_CALLS = 16  # Elements. On so few, a call of NumPy's loop costs more than its work.
_SWEPT_COLUMNS = 32  # Enough to hide the latency of a recurrence.
_TRANSPOSED_COLUMNS = 32
_TRIPS_AHEAD = 8
_READ_DATA_SOON = ("i32", "0"), ("i32", "3"), ("i32", "1")


class Schedule(NamedTuple):
    order: list[int]  # Places in `nest.loops`, outermost first. The last is done in vectors.
    tile: int = 0  # The last but one runs whole for each so many elements of the last.


def schedule(nest: Nest, operands: Operands, target: Target) -> Schedule:
    order = list(range(len(nest.loops)))
    if len(order) < 2 or nest.folding or nest.rolls or nest.direction:
        return Schedule(order)
    *outer, last = order
    calls = any(map(is_called, nest.body))
    strides = {key: stream.strides for key, stream in operands.streams.items()}
    if nest.is_sweep:
        if not any(map(_runs_along_sweep, operands.streams.values())):
            return Schedule([1, 0, *order[2:]] if len(order) > 2 else order)
        return Schedule([*outer[1:], 0, last], _SWEPT_COLUMNS * (2 if calls else 1))
    rows, columns = operands.sizes[-2:]
    if calls and _is_within(columns, _SHORT_FOR_CALLS) and not _is_within(rows, _SHORT_FOR_CALLS):
        fitting = target.first_cache_bytes // (2 * _LINE_BYTES * len(strides)) & -32
        return Schedule([*outer[:-1], last, outer[-1]], max(fitting, 64))
    if _is_within(columns, 2 * _TRANSPOSED_COLUMNS):
        return Schedule(order)
    distant = [key for key, steps in strides.items() if not _is_near(steps[last])]
    for key in distant:  # An operand that lies across the result is read a few columns at a time.
        for loop in outer:
            if strides[key][loop] == _array(key).dtype.itemsize:
                return Schedule([*[k for k in outer if k != loop], loop, last], _TRANSPOSED_COLUMNS)
    return Schedule(order)


def _runs_along_sweep(stream: Stream) -> bool:
    """Whether each column has lines of the cache to itself, which serve several trips."""
    along, *_, across = stream.strides
    return along != 0 and _is_near(along) and not _is_near(across)


def prefetch(
    writer: Writer, streams: dict[Value, Stream], trip: Word, start: Word, tile: int
) -> None:
    """Fetch a little of what a tiled sweep will soon need. No processor would guess it."""
    words = Words(writer)
    for stream in {ops.root(_array(key)): stream for key, stream in streams.items()}.values():
        along, *_, across = stream.strides
        lines = []
        if _runs_along_sweep(stream):  # A few columns of the next tile.
            count = max(tile * abs(int(along)) // _LINE_BYTES, 1)
            first = writer.let(f"urem i64 {words.multiply(trip, count)}, {tile}")
            place = words.step(stream.data, words.add(words.add(start, tile), first), across)
            lines = [words.step(place, column, across) for column in range(count)]
        elif _is_near(across) and not _is_near(along):  # This tile, some trips later.
            place = words.step(words.step(stream.data, start, across), _TRIPS_AHEAD, along)
            lines = [writer.offset(place, k) for k in range(0, tile * int(across), _LINE_BYTES)]
        for line in lines:
            writer.call("void", "llvm.prefetch.p0", ("ptr", line), *_READ_DATA_SOON)


def _is_within(size: Word, most: int) -> bool:
    return isinstance(size, int) and size <= most


def _is_near(stride: Word) -> bool:
    """Whether neighbours are known to share lines of the cache."""
    return isinstance(stride, int) and abs(stride) < _LINE_BYTES


def _array(key: Value) -> Value:
    return key.args[0] if key.op.has_target else key
