"""Bets that a loop over a container makes a trip, where that spares a version of what follows.

After `total = 0` or `best = None`, only an empty container leaves the variable of that type. Its
path becomes a side exit, until feedback shows that it is taken.
"""

from collections.abc import Hashable
from contextlib import suppress

from guardjit.compiler import reasons
from guardjit.compiler.capture.deopt import exits
from guardjit.compiler.capture.state.hints import Abandon
from guardjit.compiler.capture.state.machine import Machine
from guardjit.compiler.capture.state.paths import State
from guardjit.compiler.capture.state.symbols import Symbol
from guardjit.compiler.ir import ops
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.types import number_type


def prune(m: Machine, arrivals: list[State]) -> list[State]:
    """End the paths that made no trip and would not merge with the others. Gives the rest."""
    loops = {state: m.first_exits.pop(state) for state in arrivals if state in m.first_exits}
    kept = [s for s in arrivals if s not in loops or not loops[s].is_peeled()]
    if not kept or len(kept) == len(arrivals) or kept[0].location in m.feedback.empty_loops:
        return arrivals
    usual = [_types(m, state) for state in kept]
    unusual = [s for s in arrivals if s not in kept and _types(m, s) not in usual]
    for state in unusual:
        with suppress(Abandon):
            _leave(m, state)
    return [state for state in arrivals if state not in unusual]


def _types(m: Machine, state: State) -> dict[tuple[int, str], Hashable]:
    """Enough of them to tell numbers and None apart."""
    return {
        (depth, name): _type(m, frame.locals.get(name))
        for depth, frame in enumerate(state.frames)
        for name in m.hints.live(state, depth)
    }


def _type(m: Machine, item: Symbol) -> Hashable:
    if type(item) is Value:
        return None if item.is_array else item.type
    return "None" if item is None else number_type(m.peek(item))


def _leave(m: Machine, state: State) -> None:
    builder = m.builder
    m.state, builder.block, builder.state = state, state.block, state.snapshot
    m.locate()
    exits.keep_snapshot_current(m)
    builder.emit(ops.CHECK, (builder.constant(False),), reason=reasons.EMPTY_LOOP)
    snapshot = builder.state
    assert snapshot is not None
    builder.emit(ops.LEAVE, snapshot.values, materialisation=snapshot.materialisation)
