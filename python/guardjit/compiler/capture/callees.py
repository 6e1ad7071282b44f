"""Functions that are captured once for each signature, and called.

A callee is built in the same attempt as its callers. Each new type of result that it returns is an
*outcome*, for which every call so far gets another arm. So a recursive call can be made before
anything is known of its result, and its path goes on once the base case has been captured.
"""

import zlib
from collections.abc import Hashable, Iterator
from typing import NoReturn

from guardjit.compiler import reasons
from guardjit.compiler.bytecode import Program, Role
from guardjit.compiler.capture import widening
from guardjit.compiler.capture.deopt import exits
from guardjit.compiler.capture.deopt.handover import hand_over
from guardjit.compiler.capture.objects import boxing
from guardjit.compiler.capture.objects.callables import functions
from guardjit.compiler.capture.state import flattening, inlining, merging, saved_work, stores
from guardjit.compiler.capture.state.flattening import Layout
from guardjit.compiler.capture.state.hints import Restart, Unresumable
from guardjit.compiler.capture.state.machine import Machine
from guardjit.compiler.capture.state.paths import Scope, State, SymbolicFrame
from guardjit.compiler.capture.state.signatures import Signature
from guardjit.compiler.capture.state.symbols import GuardedInput, Location, Symbol
from guardjit.compiler.ir import calls, heap, ops
from guardjit.compiler.ir.graph import Block, Graph, Value
from guardjit.compiler.ir.types import INT, OBJECT
from guardjit.compiler.reasons import Decline

_MOST_SIGNATURES = 8  # Of one function.
_FEW_OUTCOMES = 3  # After these, a virtual object that is returned is built.
_MOST_OUTCOMES = 8
_DEEPEST_TUPLE = 2  # Of a result. A deeper one is taken for a tree.
_MOST_INSTRUCTIONS = 1 << 20  # No code that is captured has so many.


class Callee:
    def __init__(self, number: int, program: Program, signature: Signature, start: Block) -> None:
        self.number = number
        self.program = program
        self.signature = signature
        self.start = start
        self.outcomes: list[Signature] = []
        self.sites: list[CallSite] = []


class CallSite:
    """A call, with a chain of tests of its outcome."""

    def __init__(self, state: State, call: Value, rest: Block) -> None:
        self.state = state  # The callee's frame is the innermost.
        self.call = call
        self.rest = rest  # Where the outcomes go that have no arm yet.
        self.last_test: Value | None = None
        # If Python cannot take over at the call: why. Then an exit in the callee is dropped, and
        # Python redoes the call from the fallback snapshot, so the callee must not write.
        self.obstacle: Location | None = None


def _give_up(m: Machine, program: Program, detail: str) -> NoReturn:
    m.hints.uncallable[program] = reasons.TOO_DEEP, detail
    raise Restart


def call(m: Machine) -> list[State]:
    """Call the innermost frame, which has just been entered. Gives the paths that go on."""
    state, builder, frame = m.state, m.builder, m.frame
    frame.is_called = False
    m.count(saved_work.CALL)
    exits.keep_snapshot_current(m)
    frame.function = _first_name(m, frame.function)
    start = inlining.start_of(m, frame)
    flattening.strip(m.hints, start)
    callee, operands, is_new = _find(m, Layout(start))
    builder.emit(heap.REVALIDATE, (), reason=reasons.INTERRUPTED)  # The callee reads the inputs.
    frames = len(state.frames) - 1
    node = builder.emit(calls.INVOKE, operands, INT, callee=callee.number, frames=frames)
    builder.state = None
    left, rest = builder.branch(builder.constant(m.ints.less(node, 0)))
    site = CallSite(state, node, rest)
    builder.enter(left)
    _leave_after(m, site, builder.emit(calls.RESULT, (node,), OBJECT, index=0))
    callee.sites.append(site)
    if is_new:
        return [_begin(m, callee)]
    return [_add_arm(m, site, callee, number) for number in range(len(callee.outcomes))]


def _first_name(m: Machine, function: Symbol) -> Symbol:
    """Each caller reaches a function by a source of its own, but all should share its code."""
    if type(function) is GuardedInput:
        starts = [callee.signature.layout.state.frames[0] for callee in m.callees]
        for other in [frame.function for frame in (*starts, *m.state.frames)]:
            if type(other) is GuardedInput and m.peek(other) is m.peek(function):
                stores.same(m, other, function)
                return other
    return function


def _leave_after(m: Machine, site: CallSite, frames: Value) -> None:
    state = site.state
    try:
        m.builder.leave(*hand_over(m, state, Role.SIDE, complete=False, callee=frames))
        state.fallback = None
    except Unresumable as obstacle:
        if state.fallback is None:
            m.hints.inlined.add(state.location[:-1])
            raise Restart from None
        site.obstacle = obstacle.location
        resume, effects = hand_over(m, state.fallback, Role.SIDE, complete=False)
        resume.args = (frames, *resume.args[1:])
        m.builder.leave(resume, effects)


def _find(m: Machine, layout: Layout) -> tuple[Callee, list[Symbol], bool]:
    """A callee that takes the state, the operands to pass, and whether it is new."""
    frame = m.frame
    known: list[Callee] = [callee for callee in m.callees if callee.program is frame.program]
    for callee in known:
        if (operands := callee.signature.operands(m, layout)) is not None:
            return callee, list(operands), False
    earlier = [callee.signature for callee in known]
    merging.move_lists_to_heap(m, [layout, *[signature.layout for signature in earlier]])
    if len(known) >= _MOST_SIGNATURES:
        _give_up(m, frame.program, f"{frame.code.co_qualname} has too many types of arguments")
    is_recursive = frame.program in m.hints.recursive

    hinted = m.hints.passed.setdefault(frame.program, set())

    def varies(leaf: Symbol, path: Hashable) -> bool:
        if path in hinted:
            return True
        # A recursive call that passes an input on probably always does. A constant integer of any
        # other call may be an axis.
        if type(leaf) is GuardedInput:
            return not is_recursive and type(m.peek(leaf)) not in (int, bool)
        return type(leaf) is not bool and (is_recursive or type(leaf) is not int)

    signature = Signature(m, layout, varies, earlier)
    passed = signature.passed_paths()
    if is_recursive and not passed <= hinted:
        hinted |= passed
        if any(
            e.layout.structure == layout.structure and e.passed_paths() < passed for e in earlier
        ):
            raise Restart  # So that one function serves both calls.
    start = m.builder.new_block(m.builder.graph.blocks[0])
    m.callees.append(Callee(len(m.callees), frame.program, signature, start))
    return m.callees[-1], list(signature.operands(m, layout) or ()), True


def _begin(m: Machine, callee: Callee) -> State:
    builder, code = m.builder, m.frame.code
    is_recursive = callee.program in m.hints.recursive
    m.saved_work.loops += is_recursive
    loops = saved_work.loops_around(m.state) + is_recursive
    name = zlib.crc32(
        f"{code.co_filename}:{code.co_firstlineno}:{code.co_qualname}".encode("unicode_escape")
    )
    builder.enter(callee.start)
    m.state = state = callee.signature.receive(
        m, lambda index, kind: builder.emit(calls.ARGUMENT, (), kind, index=index)
    )
    state.scope = Scope(callee.number, -(1 + name) * _MOST_INSTRUCTIONS, loops)
    m.locate()
    exits.snapshot(m)
    builder.emit(calls.CHECK_DEPTH, (), reason=reasons.TOO_DEEP)
    builder.emit(ops.POLL, (exits.recheck(m),), reason=reasons.INTERRUPTED)
    state.block, state.snapshot = builder.block, builder.state
    return state


def give_back(m: Machine) -> list[State]:
    """Return from a callee, whose result is on the stack. Gives the paths that can now go on."""
    state, frame = m.state, m.frame
    callee: Callee = m.callees[state.scope.number]
    holder = SymbolicFrame(frame.code, frame.program, None, {})
    is_varied = len(callee.outcomes) >= _FEW_OUTCOMES
    frame.stack[-1] = widening.as_heap_object(m, frame.stack[-1], build=is_varied)
    holder.stack = [_pop_result(m)]
    layout = Layout(inlining.with_frame(state, holder))
    name = frame.code.co_qualname
    if state.uncommitted or not callee.signature.layout.homes.keys().isdisjoint(layout.homes):
        _give_up(m, frame.program, f"{name} gives back an object that its caller made")
    for number, outcome in enumerate(callee.outcomes):
        if (operands := outcome.operands(m, layout)) is not None:
            m.builder.emit(calls.RETURN, operands, outcome=number)
            return []
    merging.move_lists_to_heap(m, [layout, *[outcome.layout for outcome in callee.outcomes]])
    if _depth(holder.stack[0]) > _DEEPEST_TUPLE and frame.program in m.hints.recursive:
        m.hints.nested_results.add(frame.program)
        raise Restart
    if (number := len(callee.outcomes)) >= _MOST_OUTCOMES:
        _give_up(m, frame.program, f"{name} has too many types of result")
    outcome = Signature(m, layout, lambda leaf, path: True, callee.outcomes)
    m.builder.emit(calls.RETURN, outcome.operands(m, layout) or (), outcome=number)
    callee.outcomes.append(outcome)
    return [_add_arm(m, site, callee, number) for site in callee.sites]


def _pop_result(m: Machine) -> Symbol:
    program = m.frame.program
    if program not in m.hints.nested_results or type(m.frame.stack[-1]) is not tuple:
        return m.pop()
    exits.keep_snapshot_current(m)
    try:
        return boxing.escape_tuple(m, m.pop(), program)
    except Decline:
        _give_up(m, program, f"{m.frame.code.co_qualname} gives tuples that cannot be built")


def _depth(item: Symbol) -> int:
    return 1 + max(map(_depth, item), default=0) if type(item) is tuple else 0


def _add_arm(m: Machine, site: CallSite, callee: Callee, number: int) -> State:
    """The path on which a call has an outcome."""
    builder = m.builder
    m.state = state = site.state.copy()
    builder.enter(site.rest)
    m.locate()
    arm, rest = builder.branch(builder.constant(m.ints.equal(site.call, number)))
    site.last_test, site.rest = site.rest.nodes[-1], rest
    builder.enter(arm)
    returned = callee.outcomes[number].receive(
        m, lambda index, kind: builder.emit(calls.RESULT, (site.call,), kind, index=index)
    )
    flattening.renew_refs(returned)
    state.heap, state.stores = state.heap | returned.heap, returned.stores
    state.escaped, state.boxed = state.escaped | returned.escaped, state.boxed | returned.boxed
    functions.leave(m, returned.frames[0].stack[0])
    state.block, state.snapshot = arm, None
    return state


def close(m: Machine) -> None:
    """End the chains of tests, now that every outcome is known."""
    for callee in m.callees:
        for site in callee.sites:
            if site.last_test is not None:
                site.last_test.args = [m.builder.constant(True)]
            m.builder.enter(site.rest)
            m.builder.leave(None)  # Never reached.


def separate(m: Machine, graph: Graph) -> bool:
    """Move the callees to functions of their own. False if a hint has been added instead."""
    if m.callees:
        calls.separate(graph, [callee.start for callee in m.callees])
    wrong = [
        site.obstacle
        for callee in m.callees
        for site in callee.sites
        if site.obstacle is not None and any(map(_is_seen, _reached(graph, callee.number)))
    ]
    for location in wrong:
        m.hints.breaks.setdefault(location, (reasons.GENERATOR_ESCAPES, "", None))
    return not wrong


def _reached(graph: Graph, number: int) -> Iterator[Value]:
    """The nodes of a function and of all that it calls, less the calls themselves."""
    numbers = [number]
    for current in numbers:
        for node in graph.functions[current].nodes():
            if node.op is not calls.INVOKE:
                yield node
            elif node.attrs["callee"] not in numbers:
                numbers.append(node.attrs["callee"])


def _is_seen(node: Value) -> bool:
    """Whether the node changes anything that its function has not made."""
    return ops.is_effect(node) and not (node.op.has_target and ops.root(node.args[0]).op.is_new)
