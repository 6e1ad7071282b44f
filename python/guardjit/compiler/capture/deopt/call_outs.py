"""Call-outs: breaks after which the same graph goes on.

Python runs one call, or the rest of an expression statement, in real frames while the plan waits.
If that raises, or disturbs anything that the plan relies on, Python goes on in those frames as it
would after any break. So nothing has to be known about what is called.
"""

import time
from collections.abc import Iterable
from types import BuiltinFunctionType
from typing import Any, NamedTuple

import numpy as np

from guardjit._cache import CALL_OUT
from guardjit.compiler import reasons
from guardjit.compiler.bytecode import Opcode, Role, program_of
from guardjit.compiler.bytecode.stack import VISIBLE
from guardjit.compiler.bytecode.statements import rest_of_statement
from guardjit.compiler.capture.deopt import breaks, exits
from guardjit.compiler.capture.deopt.handover import hand_over
from guardjit.compiler.capture.deopt.materialisation import Materialiser
from guardjit.compiler.capture.state import saved_work
from guardjit.compiler.capture.state.hints import Unresumable
from guardjit.compiler.capture.state.interface import Feedback, Start
from guardjit.compiler.capture.state.machine import Machine
from guardjit.compiler.capture.state.paths import MAIN
from guardjit.compiler.capture.state.symbols import Symbol
from guardjit.compiler.ir import heap
from guardjit.compiler.ir.materialisation import Make, flatten
from guardjit.compiler.ir.types import is_native, number_type
from guardjit.compiler.lowering.core.calls import adopt
from guardjit.compiler.reasons import Reason

_CALLS = (Opcode.CALL, Opcode.CALL_UNPACKED)
_EXAMPLE_SIDE = 2
_MOST_DIMENSIONS = 8
# With an example of each one's result. Any other call must have been seen to return first.
_CLOCKS = {
    getattr(time, name + unit): example
    for name in ("time", "perf_counter", "monotonic", "process_time", "thread_time")
    for unit, example in (("", 1.0), ("_ns", 1))
}


class _Span(NamedTuple):
    """The instructions that Python runs."""

    role: Role
    end: int
    depth: int  # The stack from here up is used up.
    example: Any = None  # Of the result, if there is one.


def note_result(feedback: Feedback, start: Start) -> None:
    """On resuming after a call, learn the type that later captures can expect of it."""
    if program_of(start.code).instructions[start.index - 1].op not in _CALLS or not start.stack:
        return
    found = start.stack[-1].peek()
    if type(found) is np.ndarray:
        is_plain = is_native(found.dtype) and found.dtype.metadata is None
        if is_plain and found.flags.c_contiguous and 0 < found.ndim <= _MOST_DIMENSIONS:
            shape = [min(size, _EXAMPLE_SIDE) for size in found.shape]
            feedback.results[start.index - 1] = np.ones(shape, found.dtype)
    elif number_type(found) is not None:
        feedback.results[start.index - 1] = type(found)(1)


def attempt(m: Machine, reason: Reason, detail: str) -> bool:
    """Make the break at the present instruction a call-out, if it can be one, and move past it."""
    state, frame = m.state, m.frame
    if not _is_wanted(m, reason):
        return False
    breaks.prepare(m, reason, detail)
    try:
        span = _statement(m) or _call(m)
        if span is None or _has_copies(m, frame.stack[span.depth :]):
            return False
        frames, effects = hand_over(m, state, span.role, complete=True)
    except Unresumable:
        return False
    breaks.note(m, reason, detail, False, state, m.builder.origin, is_call_out=True)
    arrays = tuple([value for value in flatten(frames, effects)[1] if value.is_array])
    has_copies = any(_has_copies(m, [f.function, *f.locals.values()]) for f in state.frames)
    request = (CALL_OUT, exits.recheck(m), frames, arrays, has_copies)
    tree = Make(tuple.__getitem__, (*effects, request), -1) if effects else request
    result = m.builder.call(tree, span.example, heap.CALL_OUT)
    result.attrs["reason"] = reasons.DENSE_BREAKS
    m.count(saved_work.CALL_OUT)
    del frame.stack[span.depth :]
    if span.role is Role.CALL_OUT:
        exits.snapshot_with_result(m, result)
        m.push(adopt(m.builder, result, span.example))
    state.answers, state.fallback = (), m.next_fallback
    state.move(span.end)
    return True


def _is_wanted(m: Machine, reason: Reason) -> bool:
    """A plain break does as well unless what follows it is also reached some other way."""
    state = m.state
    if reason in breaks.RAISING or reason is reasons.READS_FRAME:
        return False
    if state.scope is not MAIN or m.builder.state is None or state.uncommitted or state.escaped:
        return False
    if any(frame.program.inspects_frame for frame in state.frames):
        return False
    return state.forks > 0 or any(frame.loops for frame in state.frames)


def _statement(m: Machine) -> _Span | None:
    frame = m.frame
    found = rest_of_statement(frame.program, frame.index)
    if found is None:
        return None
    # A Python function that takes the result is better compiled, after a plain break.
    if any(m.type_of(frame.stack[place]) is not BuiltinFunctionType for place in found.callees):
        return None
    # A free variable is read through the function.
    read = [frame.locals.get(name, frame.function) for name in found.reads]
    if _has_copies(m, [*read, *frame.stack[found.depth :]]):
        return None
    return _Span(Role.CALL_OUT_STATEMENT, found.end, found.depth)


def _call(m: Machine) -> _Span | None:
    frame, end = m.frame, m.frame.index + 1
    if len(m.state.frames) > 1 or m.state.location in m.feedback.breaks:
        return None
    if frame.instruction.op not in _CALLS or frame.program.stacks[end][-1] not in VISIBLE:
        return None
    depth = frame.program.instructions[end].depth - 1
    callee = m.peek(frame.stack[depth])
    foreseen = _CLOCKS.get(callee) if type(callee) is BuiltinFunctionType else None
    example = m.feedback.results.get(frame.index, foreseen)
    return None if example is None else _Span(Role.CALL_OUT, end, depth, example)


def _has_copies(m: Machine, items: Iterable[Symbol]) -> bool:
    """Whether Python would get a mutable object of which capture keeps its own record."""
    materialiser = Materialiser(m, m.state)
    try:
        materialiser.trees(tuple(items))
    except Unresumable:
        return True
    return bool(materialiser.built)
