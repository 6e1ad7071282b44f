"""Runs every path through a function, in an order that lets paths meet again."""

from collections.abc import Iterator
from contextlib import suppress

from guardjit.compiler import reasons
from guardjit.compiler.bytecode import Opcode
from guardjit.compiler.capture import callees, empty_loops, loops, widening
from guardjit.compiler.capture.deopt import breaks, call_outs, escapes, exits
from guardjit.compiler.capture.objects import calls, references
from guardjit.compiler.capture.objects.containers import strings
from guardjit.compiler.capture.objects.index import INDEX
from guardjit.compiler.capture.opcodes import exceptions
from guardjit.compiler.capture.state import inlining, merging, models, saved_work
from guardjit.compiler.capture.state.hints import (
    Abandon,
    Drain,
    Fork,
    NeedsHeap,
    Restart,
    TooLong,
    Unresumable,
)
from guardjit.compiler.capture.state.machine import HANDLERS, Control, Machine
from guardjit.compiler.capture.state.paths import Mode, State, SymbolicFrame
from guardjit.compiler.capture.state.symbols import Location
from guardjit.compiler.ir.graph import Origin, Value
from guardjit.compiler.reasons import Decline
from guardjit.compiler.work import Work

MOST_STEPS = 10_000  # In one attempt.
_MOST_NODES = 5_000
_MOST_HEADERS = 60
_WEIGH_EVERY = 50
_FEW_FORKS = 3  # On tags. After so many, paths meet in the middle of a line.
# These make no node that can exit, so a snapshot can wait until they have tidied the stack.
_SILENT = frozenset(
    [Opcode.NOP, Opcode.POP, Opcode.JUMP, Opcode.STORE_LOCAL, Opcode.LOAD_CONST, Opcode.RETURN]
)
_FORK_ON_TYPES = frozenset([Opcode.BINARY, Opcode.LOAD_ITEM, Opcode.LOAD_ATTR])
# Where a check stood for a branch that only raises, the handler makes the branch instead.
_BRANCHES = frozenset([Opcode.JUMP_IF_TRUE, Opcode.JUMP_IF_FALSE])

Position = tuple[float, ...]


def _position(state: State) -> Position:
    """Reverse post-order through all frames. A jump back ranks as the end of its loop.

    Callees come before their callers.
    """
    ranks: list[float] = [frame.program.rank[frame.index] for frame in state.frames]
    if state.closing:
        frame = state.frames[-1]
        body, rank = frame.program.loops[frame.index].body, frame.program.rank
        ranks[-1] = max([rank[index] for index in body]) + 1 / (2 + ranks[-1])
    return (-state.scope.number, *ranks)


class Interpreter:
    """Always advances the earliest paths, so that none passes a place where another will come."""

    def __init__(self, m: Machine, may_call_out: bool) -> None:
        self.m = m
        self._may_call_out = may_call_out
        self._ready: list[State] = []  # These run on before anything is merged.
        self._waiting: dict[Position, list[State]] = {}
        self._steps = 0
        self._remade: set[Location] = set()
        self._forks = 0  # Those of the paths that last met.
        self._meter = m.inputs.guards.meter
        self._metered = {Work.INSTRUCTION: 0, Work.NODE: 0, Work.GUARD: 0}

    def run(self) -> None:
        self._wait(self.m.state)
        while self._ready or self._waiting:
            if self._ready:
                with suppress(Abandon):
                    self._follow(self._ready.pop())
            else:
                self._ready += reversed(list(self._meet(self._waiting.pop(min(self._waiting)))))

    def report_work(self) -> int:
        """Tell the meter what has been done since the last report. Gives the graph's size."""
        m = self.m
        nodes = sum([len(block.nodes) for block in m.builder.graph.blocks])
        totals = self._steps, nodes, m.inputs.guards.mark().guards
        for (kind, known), total in zip(self._metered.items(), totals, strict=True):
            self._meter.add(kind, max(total - known, 0))
            self._metered[kind] = total
        return nodes

    def _wait(self, state: State) -> None:
        state.block, state.snapshot = self.m.builder.block, self.m.builder.state
        self._add([state])

    def _add(self, states: list[State]) -> None:
        for state in states:
            self._waiting.setdefault(_position(state), []).append(state)

    def _switch(self, state: State) -> None:
        m = self.m
        m.state, m.builder.block, m.builder.state = state, state.block, state.snapshot

    def _meet(self, arrivals: list[State]) -> Iterator[State]:
        m = self.m
        arrivals = empty_loops.prune(m, arrivals) if m.first_exits else arrivals
        self._switch(arrivals[0])
        self._forks = min([state.forks for state in arrivals])
        m.locate()
        values = sum([len(frame.locals) for frame in arrivals[0].frames])
        self._meter.add(Work.MERGED_VALUE, values * len(arrivals) * (len(arrivals) > 1))
        if len(arrivals) > 1:
            widening.at_join(m, arrivals)
        states = merging.merge(m, arrivals)
        versions = states[: merging.MOST_VERSIONS]
        headers = [s for s in versions if s.frames[-1].index in s.frames[-1].program.loops]
        loops.begin(m, headers)
        for state in states:
            self._switch(state)
            with suppress(Abandon):
                try:
                    if state not in versions:
                        raise Decline(reasons.TOO_MANY_VERSIONS)
                    found = loops.arrive(m) if state in headers else state
                except Decline as decline:
                    if decline.reason is reasons.TOO_MANY_VERSIONS:
                        strings.specialise(m, strings.in_progress(m))
                    breaks.leave(m, decline.reason, decline.detail)
                    continue
                if found is not None:
                    found.closing = False
                    yield found

    def _follow(self, state: State) -> None:
        """Run one path until it ends, forks, or comes to a place where it may meet another."""
        self._switch(state)
        while True:
            depth, step = len(state.frames), state.frames[-1].instruction
            self.m.has_tested_tag = False
            if not self._step(state):
                return
            frame = state.frames[-1]
            if frame.is_called:
                return self._add(callees.call(self.m))
            if state.raising:
                continue
            if frame.index in frame.program.loops:
                return self._wait(state)
            if self._ready or self._waiting:
                boundary = len(state.frames) < depth or frame.instruction.line != step.line
                # The arms for numbers of several types would multiply along a formula.
                may_meet = self.m.has_tested_tag or step.op in _FORK_ON_TYPES
                boundary |= may_meet and state.forks >= self._forks + _FEW_FORKS
                if boundary or frame.index in frame.program.merges:
                    if self._ready or min(self._waiting) <= _position(state):
                        return self._wait(state)

    def _step(self, state: State) -> bool:
        """Run one instruction. Gives whether the path goes on."""
        m, frame = self.m, state.frames[-1]
        instruction, origin = frame.instruction, m.locate()
        if state.uncommitted:
            escapes.commit(m)
        if exits.leave_region(m):
            return False
        is_unchecked = bool(m.unchecked) and references.has_unchecked_result(m)
        if is_unchecked or instruction.op not in _SILENT:
            exits.keep_snapshot_current(m)
        mark, stack, heap, stores = m.builder.mark(), frame.stack[:], state.heap, state.stores
        escaped, boxed = state.escaped, state.boxed
        uncommitted = state.uncommitted
        m.answered, m.next_fallback, m.operands = 0, None, stack
        try:
            self._admit(origin, frame)
            if is_unchecked:
                references.check_result(m)
            flow = HANDLERS[instruction.op](m, instruction.arg)
            if state.escaped and state.heap is not heap:
                escapes.write_through(m, heap)
        except (Decline, Fork, Drain, Unresumable, NeedsHeap) as signal:
            frame.stack, state.heap, state.stores = stack, heap, stores
            state.escaped, state.boxed, state.uncommitted = escaped, boxed, uncommitted
            if isinstance(signal, Fork):
                self._fork(state, signal.condition)
                return False
            m.builder.roll_back(mark)
            return self._build(signal) if isinstance(signal, NeedsHeap) else self._recover(signal)
        state.answers = ()
        if flow is Control.RETURNED:
            self._add(callees.give_back(m))
            return False
        if len(state.frames) > 1 and (added := mark.block.nodes[mark.length :]):
            inlining.count_nodes(m, added)
        if m.builder.state is not mark.snapshot:
            state.fallback = m.next_fallback
        if not isinstance(flow, Control):
            state.move(instruction.successors[0] if flow is None else flow)
        return flow is not Control.ENDED

    def _admit(self, origin: Origin, frame: SymbolicFrame) -> None:
        m = self.m
        if not models.is_model(frame.code):  # The builtin runs no instructions either.
            m.count(saved_work.INSTRUCTION)
        self._steps += 1
        m.hints.steps += 1
        if self._steps % _WEIGH_EVERY == 0:
            self._weigh()
        if m.state.raising:
            raise Decline(reasons.RAISES)
        if origin.key in m.hints.breaks:
            raise Decline(*m.hints.breaks[m.state.location][:2])
        op, failing = frame.instruction.op, m.feedback.breaks
        if failing and op not in _BRANCHES and (origin in failing or origin.key in failing):
            raise Decline(reasons.SPECULATION, "a check here failed again and again")
        if op not in HANDLERS:
            INDEX.load(op.name)
        if op not in HANDLERS:
            raise Decline(reasons.UNKNOWN_STATEMENT, op.name)

    def _weigh(self) -> None:
        """Give up a capture whose graph would take too long to compile."""
        m = self.m
        nodes = self.report_work()
        headers = sum([len(rolled.versions) for rolled in m.rolled_loops])
        share = max(self._steps / MOST_STEPS, nodes / _MOST_NODES, headers / _MOST_HEADERS)
        if share > 1 + len(m.callees):  # The limits are for each function.
            if inlining.call_more(m):
                raise Restart
            if not any(m.hints.unrolled.values()):
                raise TooLong
            m.hints.unrolled = dict.fromkeys(m.hints.unrolled, False)
            raise Restart
        # Unrolling may yet be undone, so only a graph without it is sure to be built.
        self._meter.check(0 if any(m.hints.unrolled.values()) else nodes)

    def _build(self, signal: NeedsHeap) -> bool:
        """Have the instruction run again, with the object on the heap."""
        m, ref = self.m, signal.ref
        others = [*self._ready, *[state for group in self._waiting.values() for state in group]]
        others += [v.layout.state for rolled in m.rolled_loops for v in rolled.versions]
        if any(ref in state.heap for state in others) or m.state.uncommitted:
            raise signal
        if ref in m.state.heap:  # Or else the instruction makes it, and will now heed the hint.
            widening.as_heap_object(m, ref, build=True)
            if not references.heap_object(m, ref):
                raise signal
        elif ref.location != m.state.location or ref.location in self._remade:
            raise signal
        self._remade.add(ref.location)
        m.state.answers = ()
        return True

    def _recover(self, signal: Decline | Drain | Unresumable) -> bool:
        m = self.m
        if isinstance(signal, Unresumable):
            exits.break_earlier(m, signal.location, signal.reason)
        if isinstance(signal, Decline):
            if signal.reason not in breaks.RAISING:
                strings.prefer_constants(m, m.frame.stack)
            if signal.reason is reasons.NOT_CONSTANT:
                m.prefer_unrolling()
                strings.specialise(m, strings.in_progress(m))
            if exceptions.catch(m, signal):
                return True
            if self._may_call_out and call_outs.attempt(m, signal.reason, signal.detail):
                return True
            breaks.leave(m, signal.reason, signal.detail)
            return False
        m.state.answers = ()
        calls.call_model(m, models.collect, signal.iterator, signal.most)
        m.frame.mode, m.frame.subject = Mode.DRAIN, signal.iterator
        return True

    def _fork(self, state: State, condition: Value) -> None:
        arms = self.m.builder.branch(condition)
        for block, answer in reversed(list(zip(arms, (True, False), strict=True))):
            arm = state.copy()
            arm.block, arm.snapshot = block, self.m.builder.state
            arm.answers, arm.forks = (*state.answers, answer), state.forks + 1
            self._ready.append(arm)
