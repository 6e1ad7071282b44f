"""Finds the iterators that an exit can build in the forms of cpp/resume/portable_iterators.h."""

from collections.abc import Iterator

from guardjit.compiler.bytecode import Opcode
from guardjit.compiler.capture.deopt import materialisation
from guardjit.compiler.capture.deopt.materialisation import Materialiser
from guardjit.compiler.capture.state.machine import Machine
from guardjit.compiler.capture.state.paths import State
from guardjit.compiler.capture.state.symbols import HeapObject, Ref, Symbol, ref_of
from guardjit.compiler.ir.materialisation import Make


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
