"""Ends a path at an instruction that Python must run, or at the nearest place where it can."""

import re
from types import FunctionType

from guardjit.compiler import reasons
from guardjit.compiler.bytecode import Opcode, Role, program_of
from guardjit.compiler.capture.deopt import exits
from guardjit.compiler.capture.state.hints import Abandon, Restart, Unresumable
from guardjit.compiler.capture.state.interface import Break
from guardjit.compiler.capture.state.machine import Machine
from guardjit.compiler.capture.state.paths import MAIN, State
from guardjit.compiler.capture.state.symbols import GuardedInput
from guardjit.compiler.ir.graph import Origin
from guardjit.compiler.reasons import Reason

RAISING = (reasons.WILL_RAISE, reasons.RAISES, reasons.OUT_OF_RANGE)


def leave(m: Machine, reason: Reason, detail: str = "") -> None:
    state, origin = m.state, m.locate()
    raises = reason in RAISING
    cold = raises and (state.forks > 0 or not any(f.instruction.handler for f in state.frames))
    if state.scope is not MAIN and not raises:
        # Each break would rebuild every frame, which costs far more than the calls save.
        m.hints.uncallable[state.frames[0].program] = reason, detail
        raise Restart
    if not raises:
        prepare(m, reason, detail)
    try:
        exits.leave(m, Role.SIDE if reason is reasons.RAISES else Role.BREAK, complete=not cold)
    except Unresumable as obstacle:
        if obstacle.reason is reasons.WILL_RAISE:
            exits.break_earlier(m, obstacle.location, obstacle.reason)
        if not (cold and state.forks and state.fallback):
            exits.break_earlier(m, obstacle.location, reason, detail, origin)
        m.state = state.fallback
        exits.leave(m, Role.SIDE, complete=False)
    if state.scope is MAIN:
        note(m, reason, detail, cold, state, origin)


def prepare(m: Machine, reason: Reason, detail: str) -> None:
    """Abandon the path if its break needs more locals, or is better made at a call."""
    _keep_what_a_callee_may_read(m)
    if _callee_is_idle(m):
        exits.break_earlier(m, m.state.location[:-1], reason, detail, m.builder.origin)


def note(
    m: Machine,
    reason: Reason,
    detail: str,
    cold: bool,
    state: State,
    origin: Origin,
    is_call_out: bool = False,
) -> None:
    if (early := m.hints.breaks.get(state.location)) and early[2] is not None:
        origin = early[2]
    inlined = tuple([(frame.code, frame.index) for frame in state.frames[1:]])
    found = Break(
        reason, detail, origin.file, origin.line, state.frames[0].index, cold, inlined, is_call_out
    )
    if found not in m.breaks:
        m.breaks.append(found)


def _callee_is_idle(m: Machine) -> bool:
    """Whether the innermost frame, an inlined one, has computed nothing and will not.

    Then a break at its call loses nothing, and has one frame less to rebuild.
    """
    frame = m.frame
    if len(m.state.frames) == 1 or frame.hidden or frame.forks != m.state.forks:
        return False
    idle = frame.work == m.saved_work.operations and not frame.program.computes_from(frame.index)
    return idle and frame.instruction.resumable


def _keep_what_a_callee_may_read(m: Machine) -> None:
    """Dead locals are dropped, but a Python callee can read them from the caller's frame.

    It is taken to do so if it looks at frames itself, or for the names in a string passed to it,
    as the likes of `evaluate("a + b")` do.
    """
    frame, instruction = m.frame, m.frame.instruction
    if instruction.op is not Opcode.CALL:
        return
    callee, *arguments = frame.stack[-instruction.arg.count - 1 :]
    if type(callee) is GuardedInput and type(m.peek(callee)) is type(len):
        return
    words = {w for text in arguments if type(text) is str for w in re.findall(r"\w+", text)}
    function = m.peek(callee)
    if type(function) is FunctionType and program_of(function.__code__).inspects_frame:
        words = set(frame.program.locals)
    depth = len(m.state.frames) - 1
    wanted = words.intersection(frame.program.locals) - m.hints.live(m.state, depth)
    if wanted:
        m.hints.kept.setdefault(m.state.location[:depth], set()).update(wanted)
        m.incomplete = True
        raise Abandon
