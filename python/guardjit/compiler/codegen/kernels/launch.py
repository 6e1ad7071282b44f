"""Writes a kernel: in line if it is small, or else as a function for the executor to launch."""

import numpy as np

from guardjit.compiler.analysis import kernel_groups
from guardjit.compiler.codegen.context import Context, Pointer, address, typed
from guardjit.compiler.codegen.kernels import pieces
from guardjit.compiler.codegen.kernels.elements import Operands, Stream
from guardjit.compiler.codegen.kernels.inner_loops import is_called
from guardjit.compiler.codegen.kernels.loops import write_loops
from guardjit.compiler.codegen.kernels.nest import Nest
from guardjit.compiler.codegen.kernels.reducers import accumulates, identity
from guardjit.compiler.ir import ops
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.op import Elementwise
from guardjit.compiler.ir.types import NOTHING, Size
from guardjit.compiler.llvm.lanes import Lane, Lanes, part_type
from guardjit.compiler.llvm.words import Word
from guardjit.compiler.llvm.writer import Writer

_UNROLLED = 16  # Up to this many elements are all read before any is written.
_IN_LINE = 256
_LIGHT = 24
_GRAIN = 1024  # Threads get whole multiples of this many elements of a single run.
_SWEEP_GRAIN = 64
_LINEAR = ("add", "subtract", "multiply")  # Their code is the same for any constant.
_AT_ANY_INDEX, _IN_STEP, _ROLLED = range(3)  # As cpp/runtime/launch.cpp reads them.


def write_kernel(context: Context, kernel: Value, may_poll: bool = True) -> None:
    nest = Nest(kernel.attrs["body"])
    places = {
        node: context.writer.stack(pieces.SPACE) for node in nest.reductions if not node.is_array
    }
    if accumulates(nest):
        _clear_results(context, nest, places)
    operands = _operands(context, nest, places)
    size = kernel_groups.static_size(nest.shape)
    plain = not (nest.reductions or nest.rolls or nest.is_sweep or any(map(is_called, nest.body)))
    unrolled = plain and size is not None and size <= _UNROLLED
    hazard = None if unrolled else next((n for n in nest.writes if "hazards" in n.attrs), None)
    elements = context.words.product(operands.sizes)
    if context.is_worker or (_is_short(nest, context.in_loop) and not hazard):
        write_loops(context.lanes, nest, operands, (0, operands.sizes[nest.cut]), unrolled)
    else:
        polls = may_poll and context.can_poll(kernel)
        done = _launch(context, kernel, nest, operands, hazard, elements, polls)
        if hazard or polls:
            context.exit_if(context.is_zero(done), kernel)
    context.charge(elements)
    for node, place in places.items():
        context.numbers[node] = context.lanes.load(node.dtype, place)


def _is_short(nest: Nest, in_loop: bool) -> bool:
    if (size := kernel_groups.static_size(nest.shape)) is not None:
        return size <= _IN_LINE
    # A light pass over a vector inside a loop is likely to be short, and gains little from threads.
    return in_loop and len(nest.shape) == 1 and _cost(nest) <= _LIGHT


def can_join_chain(kernel: Value, in_loop: bool) -> bool:
    """Whether the kernel is launched, and its rows are independent and stay in step."""
    body = kernel.attrs["body"]
    if not all(in_step for _, in_step in kernel_groups.reads(body)):
        return False
    nest = Nest(body)
    return bool(_grain(nest)) and not (
        nest.is_sweep or accumulates(nest) or _is_short(nest, in_loop)
    )


def _clear_results(context: Context, nest: Nest, places: dict[Value, str]) -> None:
    for node in nest.reductions:
        start = ops.constant(identity(node))
        if node in places:
            context.lanes.store(context.number(start), places[node])
        else:
            fill = Value(ops.WRITE, (nest.results[node], start), NOTHING)
            write_kernel(context, Value(ops.KERNEL, (), NOTHING, {"body": [fill]}), may_poll=False)


def _operands(context: Context, nest: Nest, places: dict[Value, str]) -> Operands:
    def stream(data: str, strides: list[Size] | tuple[Size, ...], item: int) -> Stream:
        return Stream(
            data, [context.word(strides[loop[-1]]) if loop else item for loop in nest.loops]
        )

    def of(array: Value) -> Stream:
        return stream(context.arrays[array].data, array.array.strides, array.dtype.itemsize)

    sizes = [context.all_words([nest.shape[axis] for axis in loop]) for loop in nest.loops]
    operands = Operands([context.words.product(factors) for factors in sizes])
    operands.streams = {
        array: of(array) for array, in_step in kernel_groups.reads(nest.body) if in_step
    }
    operands.streams |= {node: of(node.args[0]) for node in nest.writes + nest.rolls}
    for node in nest.reductions:
        if result := nest.results.get(node):
            operands.streams[node] = stream(
                context.arrays[result].data, nest.result_strides(result), 0
            )
        else:
            operands.streams[node] = Stream(places[node], [0] * len(nest.loops))
    for node in nest.body:
        if node not in operands.streams and kernel_groups.memory_operands(node):
            base = node.args[0]
            extents = context.all_words(base.array.strides + base.array.shape)
            operands.tables[node] = Stream(context.arrays[base].data, extents)
        numbers = [arg for arg in node.args if not arg.is_array and arg not in nest.body]
        operands.numbers |= {number: context.number(number) for number in numbers}
    return operands


class _Arguments:
    """Carries values from the main function into a kernel's own, through an array of words."""

    def __init__(self, inner: Writer) -> None:
        self._inner = inner
        self.passed: list[tuple[str, str]] = []
        self._received: dict[str, str] = {}

    def add(self, kind: str, text: Word) -> str:
        place = self._inner.offset("%arguments", 8 * len(self.passed))
        self.passed.append((kind, str(text)))
        return self._inner.let(f"load {kind}, ptr {place}")

    def take(self, kind: str, text: str) -> str:
        if not text.startswith("%"):  # A literal.
            return text
        if text not in self._received:
            self._received[text] = self.add(kind, text)
        return self._received[text]

    def place(self, word: str) -> int:
        """Where a word is passed, which it now is if the kernel itself has no use for it."""
        if typed(word) not in self.passed:
            self.passed.append(typed(word))
        return self.passed.index(typed(word))

    def words(self, words: list[Word]) -> list[Word]:
        return [word if isinstance(word, int) else self.take("i64", word) for word in words]

    def stream(self, stream: Stream) -> Stream:
        return Stream(self.take("ptr", stream.data), self.words(stream.strides))

    def number(self, lane: Lane, is_passed: bool) -> Lane:
        if is_passed:
            return Lane(lane.dtype, (self.add(part_type(lane.dtype), lane.text),))
        if lane.constant is not None:
            return lane
        return Lane(lane.dtype, tuple(self.take(part_type(lane.dtype), p) for p in lane.parts))

    def redirectable(self, stream: Stream, item_size: int) -> Stream:
        """The target of a write that the executor may point at dense scratch memory instead."""
        data = self.add("ptr", stream.data)
        strides: list[Word] = [self.add("i64", stride) for stride in stream.strides]
        if stream.strides[-1] == item_size:
            strides[-1] = item_size
        return Stream(data, strides)


def _launch(
    context: Context,
    kernel: Value,
    nest: Nest,
    operands: Operands,
    hazard: Value | None,
    elements: Word,
    polls: bool,
) -> str:
    """Returns the name of a word that is zero if scratch memory or a poll failed."""
    writer = Writer(context.module)
    arguments, inner = _Arguments(writer), Operands([])
    if hazard:
        item_size = hazard.args[0].dtype.itemsize
        inner.streams[hazard] = arguments.redirectable(operands.streams[hazard], item_size)
    inner.sizes = arguments.words(operands.sizes)
    inner.streams |= {
        k: arguments.stream(s) for k, s in operands.streams.items() if k is not hazard
    }
    inner.tables = {key: arguments.stream(table) for key, table in operands.tables.items()}
    passed = _coefficients(nest, operands)
    inner.numbers = {k: arguments.number(lane, k in passed) for k, lane in operands.numbers.items()}
    lanes, span = Lanes(writer, 1, flags_matter=context.lanes.flags_matter), ("%start", "%stop")
    if is_cut := pieces.can_cut(nest):
        trips, grain = pieces.count(context.words, operands.sizes[0]), 1
        pieces.write_pieces(lanes, nest, inner, span)
    else:
        trips, grain = operands.sizes[nest.cut], _grain(nest)
        write_loops(lanes, nest, inner, span if grain else (0, inner.sizes[0]))
    writer.do("ret void")
    name = context.module.define("kernel", "void", "ptr %arguments, i64 %start, i64 %stop", writer)

    is_chained = kernel in context.chains.members
    footprint = _footprint(context, kernel, nest, operands, arguments) if is_chained else 0
    count = len(arguments.passed)
    for index, (kind, text) in enumerate(arguments.passed):
        context.writer.do(f"store {kind} {text}, ptr {context.spill((), index)}")
    accesses = context.spill(_accesses(context, nest, operands, hazard) if hazard else (), count)
    work = context.words.multiply(elements, _cost(nest) + len(operands.streams))
    job = Pointer("@" + name), context.spill(()), trips, grain, work
    risks = accesses if hazard else address(0)
    done = context.runtime("i64", "launch", *job, risks, int(polls), address(footprint))
    if is_cut:
        places = {node: operands.streams[node].data for node in nest.reductions}
        pieces.combine(context.lanes, places, trips)
    return done


def _coefficients(nest: Nest, operands: Operands) -> set[Value]:
    """The constants to pass as arguments, so that kernels that differ only in them are equal.

    Beside a call of NumPy's loop, that costs nothing.
    """
    if not any(map(is_called, nest.body)):
        return set()
    needed = {arg for node in nest.body if node.op.name not in _LINEAR for arg in node.args}
    return {
        number
        for number, lane in operands.numbers.items()
        if lane.constant is not None and lane.dtype.char in "fd" and np.isfinite(lane.constant)
    } - needed


def _footprint(
    context: Context, kernel: Value, nest: Nest, operands: Operands, arguments: _Arguments
) -> int:
    """The address of the table that `Footprint` in cpp/runtime/wavefront.h reads."""
    written = {node: node.args[0] for node in nest.writes} | nest.results
    words = list(operands.sizes)
    for key, stream in operands.streams.items():
        array = written.get(key, key)
        is_own = ops.root(array).op is ops.EMPTY
        handle = 0 if is_own else context.handle(ops.root(array))
        words += [int(key in written), handle, Pointer(stream.data), array.dtype.itemsize]
        words += stream.strides
    pairs = [(-1, word) if isinstance(word, int) else (arguments.place(word), 0) for word in words]
    head = kernel in context.chains.waiting, context.module.target.second_cache_bytes
    counts = len(arguments.passed), len(operands.sizes), len(operands.streams)
    table = np.array([*head, *counts, *[word for pair in pairs for word in pair]], np.int64)
    context.tables.keys.append(table)
    return int(table.__array_interface__["data"][0])


def _cost(nest: Nest) -> int:
    return sum(node.op.cost for node in nest.body if isinstance(node.op, Elementwise))


def _grain(nest: Nest) -> int:
    """The shared loop may be cut at multiples of this, or not at all if it is zero."""
    if nest.is_sweep:
        return 1 if len(nest.loops) > 2 else _SWEEP_GRAIN
    if nest.direction or nest.is_folded(nest.loops[0]):
        return 0
    return 1 if len(nest.loops) > 1 else _GRAIN


def _accesses(context: Context, nest: Nest, operands: Operands, write: Value) -> list[Word]:
    """What cpp/runtime/launch.h needs to know of a write and the reads that it may overlap."""

    def in_loops(stream: Stream, array: Value) -> list[Word]:
        head: list[Word] = [Pointer(stream.data), array.dtype.itemsize, len(operands.sizes)]
        return head + operands.sizes + stream.strides

    reads = list(kernel_groups.reads(nest.body))
    risky = dict.fromkeys(reads[index] for index in write.attrs["hazards"])
    found: list[list[Word]] = []
    for array, in_step in risky:
        handle = context.handle(array)
        if in_step:
            found.append([_IN_STEP, 0, handle, *in_loops(operands.streams[array], array)])
        elif any(node.args[0] is array for node in operands.tables):
            found.append([_AT_ANY_INDEX, 0, handle, *context.layout(array)])
        else:
            for roll in [node for node in nest.rolls if node.args[0] is array]:
                shift = context.word(roll.args[1 + nest.loops[0][-1]]) if nest.loops[0] else 0
                found.append([_ROLLED, shift, handle, *in_loops(operands.streams[roll], array)])
    target = write.args[0]
    words: list[Word] = [int(len(write.args) > 2), len(found), context.handle(target)]
    words += in_loops(operands.streams[write], target)
    return words + [word for access in found for word in access]
