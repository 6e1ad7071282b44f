"""Generators, whose frames are inlined in the loop that advances them."""

import operator
from dataclasses import field
from types import CodeType
from typing import Any, NamedTuple

from guardjit._cache import UNBOUND, Resume, make_generator
from guardjit.compiler import reasons
from guardjit.compiler.bytecode import Program, Role, point
from guardjit.compiler.capture.deopt.materialisation import Materialiser
from guardjit.compiler.capture.objects.iteration import IteratorObject
from guardjit.compiler.capture.state import models
from guardjit.compiler.capture.state.hints import Unresumable
from guardjit.compiler.capture.state.machine import Machine
from guardjit.compiler.capture.state.paths import Mode, SymbolicFrame
from guardjit.compiler.capture.state.symbols import Ref, Symbol, record, ref_of
from guardjit.compiler.ir.materialisation import Make
from guardjit.compiler.reasons import Decline

_DEEPEST = 32


class Suspension(NamedTuple):
    """Where a generator that is not running will go on."""

    code: CodeType
    program: Program
    index: int  # type: ignore[assignment]
    loops: tuple[Any, ...]
    started: bool  # It stands at a `yield` that it has made.


@record
class GeneratorObject(IteratorObject):
    """An exit builds it from a continuation of its code. A break must come before it is made."""

    suspension: Suspension | None = None  # None while it runs, and once it has returned.
    function: Symbol = None
    locals: dict[str, Symbol] = field(default_factory=dict)
    stack: tuple[Symbol, ...] = ()
    fixed = ("suspension",)
    is_generator = True

    def stopped_at(self, frame: SymbolicFrame) -> "GeneratorObject":
        return _stopped(frame, started=False)

    def materialise(self, out: Materialiser, this: Symbol) -> Make:
        at = self.suspension
        if at is None or not out.builds_generators:
            raise Unresumable(ref_of(this).location)
        if models.is_model(at.code):
            return self._built_in(out, ref_of(this), at)
        names = at.program.locals
        variables = [out.tree(self.locals[n]) if n in self.locals else UNBOUND for n in names]
        values = (*variables, *out.trees(self.stack), *[None] * at.started)
        frame = Make(Resume, None, point(at.index, Role.PLAIN), out.tree(self.function), values)
        made = Make(make_generator, frame)
        if at.started:  # It yields once more, and is then suspended as Python would have left it.
            out.effects.append(Make(next, made))
        return made

    def _built_in(self, out: Materialiser, this: Ref, at: Suspension) -> Make:
        """The iterator that a model stands for, if the model is between two items."""
        kind = models.ITERATORS.get(at.code)
        is_between = at.started or at.index == 0 or at.index in at.program.loops
        if kind is None or not is_between or not out.for_operands:
            raise Unresumable(this.location)
        items = out.tree(self.stack[0] if self.stack else self.locals["items"])
        if kind is enumerate:
            return Make(
                kind, items, Make(operator.add, out.tree(self.locals["count"]), +at.started)
            )
        return Make(kind, out.tree(self.locals["function"]), items)


def _stopped(frame: SymbolicFrame, started: bool) -> GeneratorObject:
    live = frame.program.live(frame.index)
    variables = {name: frame.locals[name] for name in sorted(frame.locals) if name in live}
    at = Suspension(frame.code, frame.program, frame.index, frame.loops, started)
    return GeneratorObject(at, frame.function, variables, tuple(frame.stack))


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
    m.put(ref_of(frame.subject), _stopped(frame, started=True))
    m.push(item)
    m.state.move(m.frame.instruction.successors[0])
