"""Builds the frames with which Python takes over from a state."""

from typing import Any

from guardjit._cache import UNBOUND, Resume
from guardjit.compiler import reasons
from guardjit.compiler.bytecode import Role, point
from guardjit.compiler.capture.deopt import portable_iterators
from guardjit.compiler.capture.deopt.materialisation import Materialiser, record_at
from guardjit.compiler.capture.state.hints import Unresumable
from guardjit.compiler.capture.state.machine import Machine
from guardjit.compiler.capture.state.paths import Mode, State
from guardjit.compiler.capture.state.symbols import Record, Ref, Symbol, ref_of
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.materialisation import THROWN, Make


def hand_over(
    m: Machine, state: State, role: Role, complete: bool, callee: Value | None = None
) -> tuple[Make, list[Make]]:
    """What an exit builds, and its effects. Unless `complete`, dead locals may be left out.

    If the innermost frame was called, and has left, `callee` is what it made of itself.
    """
    if role is not Role.BREAK:
        state = _with_generators_stopped(state)
    for depth, frame in enumerate(state.frames):
        if frame.hidden:
            raise Unresumable(state.location[:depth])
        if not frame.instruction.resumable:
            raise Unresumable(frame.raised, reasons.WILL_RAISE)
    materialiser = Materialiser(m, state)
    materialiser.builds_generators = role is not Role.BREAK
    materialiser.commit()
    roles = [Role.CALLER if f.mode is Mode.PUSH else Role.CALLER_DISCARD for f in state.frames[1:]]
    arguments: list[Any] = [THROWN if role in (Role.SIDE, Role.POLL) else None]
    variables = [
        _locals(m, state, materialiser, depth, complete) for depth in range(len(state.frames))
    ]
    materialiser.for_operands = True
    _build_loop_iterators(m, state, materialiser)
    for frame, part, values in zip(state.frames, [*roles, role], variables, strict=True):
        values += map(materialiser.tree, frame.stack)
        arguments += [
            point(frame.index, part),
            materialiser.tree(frame.function),
            tuple(values),
        ]
    if callee is not None:
        arguments = [callee, *arguments[1:-3]]
    return Make(Resume, *arguments), materialiser.effects


def _with_generators_stopped(state: State) -> State:
    """Python resumes at the loop that advances a running generator, which goes on from within."""
    if state.frames[-1].mode is Mode.ITERATE:
        state = state.copy()
    while state.frames[-1].mode is Mode.ITERATE:
        frame = state.frames.pop()
        ref = ref_of(frame.subject)
        state.heap = {**state.heap, ref: record_at(state, ref).stopped_at(frame)}
    return state


def _build_loop_iterators(m: Machine, state: State, materialiser: Materialiser) -> None:
    """Those that nothing but their loop holds are built so that they can be taken back."""
    loops = [
        (item, portable_iterators.members(m, state, item))
        for item in portable_iterators.loop_iterators(state)
    ]
    loops = [(item, members) for item, members in loops if members]
    if not loops:
        return
    for frame in state.frames:
        for item in (frame.function, *frame.stack):
            if not any(item is iterator for iterator, _ in loops):
                materialiser.tree(item)
    held = [*materialiser.built, *[ref for _, members in loops for ref in members or ()]]
    for item, members in loops:
        on_stack = sum(other is item for frame in state.frames for other in frame.stack)
        if on_stack == 1 and all(held.count(ref) == 1 for ref in members or ()):
            materialiser.built[ref_of(item)] = portable_iterators.build(materialiser, item)


def _locals(
    m: Machine, state: State, materialiser: Materialiser, depth: int, complete: bool
) -> list[Any]:
    frame, live, trees = state.frames[depth], m.hints.live(state, depth), []
    for name in frame.program.locals:
        item: Any = frame.locals.get(name, UNBOUND)
        if name not in live and not (_buildable(m, state, item) if complete else _is_free(item)):
            item = UNBOUND
        trees.append(materialiser.tree(item))
    return trees


def _is_free(item: Symbol) -> bool:
    return type(item) not in (Value, Ref, tuple, slice) and not isinstance(item, Record)


def _buildable(m: Machine, state: State, item: Symbol) -> bool:
    try:
        Materialiser(m, state).tree(item)
    except Unresumable:
        return False
    return True
