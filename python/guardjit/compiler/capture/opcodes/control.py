"""Jumps, loops, returns and yields."""

from guardjit._cache import UNBOUND
from guardjit.compiler import reasons
from guardjit.compiler.bytecode import Opcode, Program, flow
from guardjit.compiler.capture.deopt import exits
from guardjit.compiler.capture.objects import iteration, protocol
from guardjit.compiler.capture.objects.callables import functions
from guardjit.compiler.capture.objects.containers.ranges import RangeIteratorObject
from guardjit.compiler.capture.objects.iterators import generators
from guardjit.compiler.capture.objects.protocol import kind_of
from guardjit.compiler.capture.opcodes import predicates
from guardjit.compiler.capture.state.machine import Control, Machine, handles
from guardjit.compiler.capture.state.paths import MAIN
from guardjit.compiler.capture.state.symbols import GuardedInput, Ref, Symbol, ref_of
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.reasons import Decline

_LARGE_ARM = 60  # Instructions.


@handles(Opcode.JUMP)
def jump(m: Machine, target: int) -> int:
    return target


@handles(Opcode.JUMP_IF_TRUE, Opcode.JUMP_IF_FALSE)
def jump_on_truth(m: Machine, target: int) -> int:
    frame = m.frame
    following = frame.instruction.successors[0]
    arms = (
        (following, target) if frame.instruction.op is Opcode.JUMP_IF_TRUE else (target, following)
    )
    item = m.pop()
    if m.answered < len(m.state.answers):  # This is an arm, so the test need not be built again.
        return _go(m, arms[m.state.answers[-1]])
    condition = m.settled(protocol.truth(m, item))
    origin = m.builder.origin
    if isinstance(condition, Value) and m.feedback.breaks.isdisjoint((origin, origin.key)):
        # A check leaves the block whole, so that what is computed around it can be fused.
        for outcome in (False, True):
            if arms[not outcome] in frame.program.only_raising:
                m.builder.check(condition if outcome else m.ints.negate(condition), reasons.RAISES)
                return _go(m, arms[outcome])
    if isinstance(condition, Value) and _spares_much(m, condition, arms):
        condition = m.builder.decide(condition)
    return _go(m, arms[m.choose(condition)])


def _spares_much(m: Machine, condition: Value, arms: tuple[int, int]) -> bool:
    """Whether to guard a test of an integer input, and leave a large arm until a call takes it.

    Once the test has come out both ways, both arms are captured.
    """
    sizes = m.inputs.sizes
    if sizes.fullgraph or m.handed_over or m.state.scope is not MAIN:
        return False
    if not m.inputs.oracle.is_switch(condition):
        return False
    outcome, frame = bool(m.builder.examples[condition]), m.frame
    taken, other = (
        _reached(frame.program, frame.index, arms[way]) for way in (outcome, not outcome)
    )
    is_large = len(other - taken) >= _LARGE_ARM
    return is_large and sizes.is_steady(("arm", m.state.location), outcome, 1)


def _reached(program: Program, branch: int, arm: int) -> set[int]:
    """The instructions that an arm leads to before it comes back to its branch."""
    edges = [() if index == branch else later for index, later in enumerate(program.edges)]
    return flow.reachable(edges, [arm])


@handles(Opcode.JUMP_IF_NONE, Opcode.JUMP_IF_NOT_NONE)
def jump_on_none(m: Machine, target: int) -> int:
    instruction = m.frame.instruction
    is_none = m.choose(predicates.identical(m, m.pop(), None), guard=False)
    return _go(
        m,
        target if is_none == (instruction.op is Opcode.JUMP_IF_NONE) else instruction.successors[0],
    )


def _go(m: Machine, target: int) -> int:
    """Nothing is gained by capturing the building of an exception, so Python takes over early."""
    m.state.raising = target in m.frame.program.only_raising
    return target


@handles(Opcode.RAISE)
def raise_exception(m: Machine, _: int) -> None:
    raise Decline(reasons.RAISES)


@handles(Opcode.GET_ITER)
def get_iterator(m: Machine, _: None) -> Control | None:
    iterator = iteration.start_any(m, m.pop())
    if m.maybe_unbound and type(iterator) is Ref:
        _drop_overwritten(m, iterator)
    return m.deliver(iterator)


def _drop_overwritten(m: Machine, iterator: Ref) -> None:
    """Forget the unbound locals of a resumed frame that a loop is sure to assign before any use.

    A guard that they are unbound would fail on the next trip of the loop around this one.
    """
    frame, found = m.frame, m.state.heap[iterator]
    header = frame.instruction.successors[0]
    if type(found) is not RangeIteratorObject or header not in frame.program.loops or m.hints.kept:
        return
    live = frame.program.live(frame.program.instructions[header].successors[0])
    unbound = [
        name
        for name in frame.program.live(header) - live
        if type(item := frame.locals.get(name)) is GuardedInput and m.peek(item) is UNBOUND
    ]
    runs = found.has_more(m) if unbound else False
    if runs is True or (isinstance(runs, Value) and m.inputs.oracle.settle(runs)):
        for name in unbound:
            del frame.locals[name]


@handles(Opcode.FOR_ITER)
def advance(m: Machine, target: int) -> Control | int | None:
    iterator = m.frame.stack[-1]
    if iteration.is_generator(m, iterator):
        if generators.resume(m, ref_of(iterator)):
            return Control.MOVED
    else:
        condition = iteration.has_more(m, iterator)
        # A guard on the number of trips would make a compile for each length.
        if m.choose(condition, guard=False):
            m.push(iteration.take(m, iterator))
            return None
        _note_first_exit(m, iterator)
        iteration.exhaust(m, iterator)
    m.pop()
    return target


def _note_first_exit(m: Machine, iterator: Symbol) -> None:
    """See empty_loops.py. A range is often empty, as in a triangular loop."""
    rolled = m.frame.loops[-1] if m.frame.loops else None
    if rolled and rolled.location == m.state.location and not rolled.has_trips:
        if any(found.is_over_container(m) for _, found in iteration.beneath(m, iterator)):
            m.first_exits[m.state] = rolled


@handles(Opcode.RETURN)
def return_value(m: Machine, _: None) -> Control:
    if len(m.state.frames) > 1:
        functions.leave(m, m.pop())
        return Control.MOVED
    if m.state.scope is not MAIN:
        return Control.RETURNED
    exits.finish(m, m.pop())
    return Control.ENDED


@handles(Opcode.YIELD)
def yield_value(m: Machine, _: None) -> Control:
    generators.suspend(m, m.pop())
    return Control.MOVED


@handles(Opcode.ENTER_WITH)
def enter_with(m: Machine, _: None) -> None:
    manager = m.pop()
    m.frame.stack += kind_of(m, manager).enter(m, manager)
