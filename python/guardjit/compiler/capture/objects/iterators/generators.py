"""Generators, whose frames are inlined in the loop that advances them."""

from dataclasses import field
from types import CodeType
from typing import Any, NamedTuple

from guardjit.compiler import reasons
from guardjit.compiler.bytecode import Program
from guardjit.compiler.capture.objects.iteration import IteratorObject
from guardjit.compiler.capture.state.machine import Machine
from guardjit.compiler.capture.state.paths import Mode, SymbolicFrame
from guardjit.compiler.capture.state.symbols import Ref, Symbol, record, ref_of
from guardjit.compiler.reasons import Decline

_DEEPEST = 32


class Suspension(NamedTuple):
    """Where a generator that is not running will go on."""

    code: CodeType
    program: Program
    index: int  # type: ignore[assignment]
    loops: tuple[Any, ...]
    started: bool


@record
class GeneratorObject(IteratorObject):
    """It cannot be materialised, so Python must take over before it is made or not at all."""

    suspension: Suspension | None = None  # None while it runs, and once it has returned.
    function: Symbol = None
    locals: dict[str, Symbol] = field(default_factory=dict)
    stack: tuple[Symbol, ...] = ()
    fixed = ("suspension",)
    is_generator = True


def resume(m: Machine, ref: Ref) -> bool:
    """Enter the frame of a generator. Gives False if it has already returned."""
    if any(frame.subject is ref and frame.mode is Mode.ITERATE for frame in m.state.frames):
        raise Decline(reasons.WILL_RAISE, "the generator is already running")
    generator = m.record(ref, GeneratorObject)
    if (at := generator.suspension) is None:
        return False
    if len(m.state.frames) >= _DEEPEST:
        raise Decline(reasons.TOO_DEEP)
    frame = SymbolicFrame(at.code, at.program, generator.function, dict(generator.locals))
    frame.index, frame.stack, frame.loops = at.index, list(generator.stack), at.loops
    frame.mode, frame.subject, frame.hidden = Mode.ITERATE, ref, True
    frame.forks = m.state.forks
    m.put(ref, GeneratorObject())
    m.state.frames.append(frame)
    if at.started:
        frame.stack.append(None)
        m.state.move(frame.instruction.successors[0])
    return True


def suspend(m: Machine, item: Symbol) -> None:
    """Hand an item from the innermost frame, a generator, to the loop that advances it."""
    frame = m.state.frames.pop()
    live = frame.program.live(frame.index)
    variables = {name: frame.locals[name] for name in sorted(frame.locals) if name in live}
    at = Suspension(frame.code, frame.program, frame.index, frame.loops, True)
    m.put(ref_of(frame.subject), GeneratorObject(at, frame.function, variables, tuple(frame.stack)))
    m.push(item)
    m.state.move(m.frame.instruction.successors[0])
