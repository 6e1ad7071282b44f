"""Iterators that an exit can hand to Python and a later capture can take back.

A capture advances a copy of an iterator, which is right only if nothing else holds the original.
These classes guarantee that: they are made only for the `for` statement that alone has them.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from guardjit.compiler.bytecode import Opcode
from guardjit.compiler.capture.deopt import materialisation
from guardjit.compiler.capture.deopt.materialisation import Materialiser
from guardjit.compiler.capture.state.machine import Machine
from guardjit.compiler.capture.state.paths import State
from guardjit.compiler.capture.state.symbols import HeapObject, Ref, Symbol, ref_of
from guardjit.compiler.ir.materialisation import Make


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
    if type(item) is not Ref or type(state.heap[item]) is HeapObject:
        return None
    return materialisation.record_at(state, item).portable_members(m, state, item)


def build(out: Materialiser, iterator: Symbol) -> Make:
    return materialisation.record_at(out.state, ref_of(iterator)).materialise_portable(out)


def indexed(out: Materialiser, array: Any, indices: Make) -> Make:
    made = Make(Indexed, Make(getattr, array, "__getitem__"), indices)
    out.effects.append(Make(setattr, made, "parts", (array, indices)))
    return made


def paired(out: Materialiser, iterators: Sequence[Make], strict: bool) -> Make:
    made = Make(Paired, *iterators, **({"strict": True} if strict else {}))
    out.effects.append(Make(setattr, made, "parts", (strict, *iterators)))
    return made
