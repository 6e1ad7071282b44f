"""Iterators that an exit can hand to Python and a later capture can take back.

A capture advances a copy of an iterator, which is right only if nothing else holds the original.
These classes vouch for that: they are made only for the `for` statement that alone has them.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from guardjit._cache import RangeIterator
from guardjit.compiler.bytecode import Opcode
from guardjit.compiler.capture.state.machine import Machine
from guardjit.compiler.capture.state.paths import State
from guardjit.compiler.capture.state.symbols import (
    Counter,
    Cursor,
    Enumerate,
    GuardedInput,
    Ref,
    Symbol,
    Zip,
)
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.integers import LARGEST, known
from guardjit.compiler.ir.materialisation import Make

if TYPE_CHECKING:
    from guardjit.compiler.capture.deopt.materialisation import Materialiser


class Indexed(map):  # type: ignore[type-arg]
    """The items of an array at the indices that a `RangeIterator` gives."""

    __slots__ = ("parts",)  # The array and that iterator.


class Paired(zip):  # type: ignore[type-arg]
    """`zip` or `enumerate` of portable iterators."""

    __slots__ = ("parts",)  # Whether it is strict, then the iterators.


def loop_iterators(state: State) -> Iterator[Symbol]:
    """The iterators of the `for` statements that are running."""
    for frame in state.frames:
        for header, loop in frame.program.loops.items():
            instruction = frame.program.instructions[header]
            if instruction.op is Opcode.FOR_ITER and frame.index in loop.body:
                yield from frame.stack[instruction.depth - 1 : instruction.depth]


def members(m: Machine, state: State, item: Symbol) -> list[Ref] | None:
    """An iterator and those that it draws from, or None if it is not portable."""
    record = state.heap[item] if type(item) is Ref else None
    if type(record) is Counter or (type(record) is Cursor and _array(m, record.parts[0])):
        return [item]
    if type(record) is not Enumerate and type(record) is not Zip:
        return None
    found = [item]
    for part in record.parts[: 1 if type(record) is Enumerate else None]:
        if (inner := members(m, state, part)) is None:
            return None
        found += inner
    return found


def _array(m: Machine, sequence: Symbol) -> Value | None:
    if type(sequence) is GuardedInput and m.inputs.is_numeric(sequence):
        sequence = m.resolve(sequence)
    return sequence if type(sequence) is Value and sequence.is_array else None


def build(m: Machine, state: State, materialiser: "Materialiser", ref: Ref) -> Make:
    record = state.heap[ref]
    if type(record) is Counter:
        return Make(RangeIterator, *record.parts[:3])
    if type(record) is Cursor:
        sequence, index = materialiser.tree(record.parts[0]), record.parts[1]
        size = known(m.resolve(record.parts[0]).array.shape[0])
        counter = Make(RangeIterator, index, *((size, 1) if record.fixed else (-1, -1)))
        made = Make(Indexed, Make(getattr, sequence, "__getitem__"), counter)
        parts: tuple[Any, ...] = (sequence, counter)
    else:
        if type(record) is Zip:
            parts = (
                record.fixed,
                *[build(m, state, materialiser, part) for part in record.parts],
            )
        else:
            counter = Make(RangeIterator, materialiser.count(record), LARGEST, 1)
            parts = (False, counter, build(m, state, materialiser, record.parts[0]))
        made = Make(Paired, *parts[1:], **({"strict": True} if parts[0] else {}))
    materialiser.effects.append(Make(setattr, made, "parts", parts))
    return made


def take_back(m: Machine, item: GuardedInput) -> Symbol:
    """A portable iterator as a record. Anything else is given back as it is."""
    kind, source, outside = type(m.peek(item)), item.source, m.inputs.guarded
    if kind is RangeIterator:
        m.type_of(item)
        start, stop = (m.resolve(outside(source.attr(name))) for name in ("next", "stop"))
        if m.builder.decide(m.ints.at_most(0, start)):
            m.ints.assume(start, 0)
        step = source.attr("step").guard_value()
        return m.new(Counter(start, stop, step, start, fixed=step > 0))
    if kind is not Indexed and kind is not Paired:
        return item
    m.type_of(item)
    count = int(source.own_attr("parts").stored_length())
    first, *rest = [outside(source.own_attr("parts").stored_item(i)) for i in range(count)]
    inner = [take_back(m, part) for part in rest]
    if not all(type(part) is Ref for part in inner):
        return item
    if kind is Paired:
        return m.new(Zip(*inner, fixed=m.resolve(first)))
    array, counter = _array(m, first), m.view(inner[0])
    if array is None or not array.array.shape:
        return item
    # The shape of the array may have been set in the meantime.
    if not counter.fixed and not m.builder.decide(
        m.ints.less(counter.parts[0], array.array.shape[0])
    ):
        return item
    return m.new(Cursor(first, counter.parts[0], fixed=counter.fixed))
