"""Snapshots, polls, breaks and returns.

While a model of a builtin is running, or a function that a generator has called, Python cannot take
over. Exits then go back to the fallback snapshot, the last one before it began. That is right as
long as nothing is written.
"""

from typing import NoReturn

from guardjit.compiler.bytecode import Opcode, Role
from guardjit.compiler.capture.deopt.handover import hand_over
from guardjit.compiler.capture.deopt.materialisation import Materialiser
from guardjit.compiler.capture.state.hints import Abandon, Unresumable
from guardjit.compiler.capture.state.machine import Machine
from guardjit.compiler.capture.state.paths import State
from guardjit.compiler.capture.state.symbols import Location, Symbol
from guardjit.compiler.ir.graph import Origin, Value
from guardjit.compiler.reasons import Reason


def break_earlier(
    m: Machine, location: Location, reason: Reason, detail: str = "", cause: Origin | None = None
) -> NoReturn:
    """Give up the path. In the next attempt, Python takes over at `location`."""
    if not (
        m.invalidated or m.profiles.is_outgrown
    ):  # An invalidated attempt may be on a path that does not exist.
        m.hints.breaks.setdefault(location, (reason, detail, cause))
    m.incomplete = True
    raise Abandon


def snapshot(m: Machine) -> None:
    state = m.state
    try:
        m.builder.snapshot(*hand_over(m, state, Role.SIDE, complete=False))
    except Unresumable as obstacle:
        if state.fallback is None:
            break_earlier(m, obstacle.location, obstacle.reason)
        m.builder.snapshot(*hand_over(m, state.fallback, Role.SIDE, complete=False))
    else:
        state.fallback = state.copy()
        state.fallback.fallback = None


def keep_snapshot_current(m: Machine) -> None:
    """See that there is a snapshot, and that an exception thrown there meets the right handlers."""
    builder, state = m.builder, m.state
    crosses = state.fallback is not None and _handlers(state.fallback) != _handlers(state)
    crosses = crosses and all(f.instruction.resumable and not f.hidden for f in state.frames)
    if builder.state is None or crosses:
        snapshot(m)
        # After a write, no work is pending that could move across the snapshot.
        if crosses or (_handlers(state) and not m.has_handlers):
            builder.block.nodes[-1].attrs["boundary"] = m.has_handlers = True


def _handlers(state: State) -> list[object]:
    return [frame.instruction.handler for frame in state.frames if frame.instruction.handler]


def ends_in_call(m: Machine) -> bool:
    """Whether the result of a call would be all that the present instruction leaves."""
    return m.frame.instruction.op in (Opcode.CALL, Opcode.CALL_UNPACKED)


def snapshot_before_instruction(m: Machine) -> None:
    """A snapshot at which the present instruction's own exception can be thrown."""
    before = m.state.copy()
    before.frames[-1].stack = list(m.operands)
    m.builder.snapshot(*hand_over(m, before, Role.SIDE, complete=False))


def snapshot_with_result(m: Machine, result: Symbol) -> None:
    """After a call that writes: a snapshot just past it, from which its result can be checked."""
    after = m.state.copy()
    after.fallback = None
    after.frames[-1].stack.append(result)
    after.move(m.frame.instruction.successors[0])
    m.builder.snapshot(*hand_over(m, after, Role.SIDE, complete=False))
    m.next_fallback = after


def poll(m: Machine) -> Location | None:
    """Snapshot and poll at a loop header. Gives what forces the fallback snapshot, if any."""
    state, obstacle = m.state, None
    snapshot(m)
    try:
        frames = hand_over(m, state, Role.POLL, complete=False)
    except Unresumable as found:
        assert state.fallback is not None
        obstacle, frames = (
            found.location,
            hand_over(m, state.fallback, Role.POLL, complete=False),
        )
    m.builder.poll(recheck(m), *frames)
    return obstacle


def recheck(m: Machine) -> Value:
    """The operand of a poll."""
    return m.builder.input(m.guards.forward(m.guards.recheck()), None)


def leave(m: Machine, role: Role, complete: bool) -> None:
    """End the path just before the present instruction."""
    m.builder.leave(*hand_over(m, m.state, role, complete))


def leave_region(m: Machine) -> bool:
    """End the path if it has come out of the hot loops, and Python can take over here."""
    state, region = m.state, m.feedback.region
    if region is None or len(state.frames) > 1 or state.raising or m.frame.index in region:
        return False
    try:
        leave(m, Role.PLAIN, complete=True)
    except Unresumable:
        return False
    m.returns = True
    return True


def finish(m: Machine, result: Symbol) -> None:
    """End the path with the function's result."""
    materialiser = Materialiser(m, m.state)
    materialiser.commit()
    m.builder.leave(materialiser.tree(result), materialiser.effects)
    m.returns = True
