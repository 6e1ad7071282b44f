"""Decides whether a Python function is inlined, or captured once and called.

Inlining is the rule, as it lets work fuse and objects stay virtual. A function is called if it is
recursive, if its copies would make up much of the graph, or if the graph is too long otherwise.
"""

from guardjit.compiler import reasons
from guardjit.compiler.capture.state import models
from guardjit.compiler.capture.state.flattening import Layout
from guardjit.compiler.capture.state.hints import Restart
from guardjit.compiler.capture.state.machine import Machine
from guardjit.compiler.capture.state.paths import State, SymbolicFrame
from guardjit.compiler.capture.state.symbols import Location, Ref
from guardjit.compiler.ir import ops
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.reasons import Decline

_DEEPEST = 16  # Inlined frames.
_MOST_RECURSIVE_COPIES = 40  # Of a function whose recursion is driven by constants.
_CHEAP_RESTART = 800  # Instructions. After more, it costs less to keep a few copies.
# In nodes:
_IN_KERNEL = 5  # What one counts for that is emitted in the loops of a kernel.
_SMALL = 40  # A function of this size is always inlined,
_SMALL_IN_LOOP = 150  # and of this size in a rolled loop.
_MOST_COPIED = 300  # The copies of a larger one may come to this much.


def count_nodes(m: Machine, nodes: list[Value]) -> None:
    """Charge new nodes to each function that is being inlined."""
    count = sum(
        [
            _IN_KERNEL if node.op is ops.WRITE or (node.is_array and node.op.is_new) else 1
            for node in nodes
        ]
    )
    for frame in m.state.frames[1:]:
        m.inlined_nodes[frame.program] += count


def start_of(m: Machine, frame: SymbolicFrame) -> State:
    """The state in which a callee begins: its frame alone, and all the stores that are known."""
    alone = SymbolicFrame(frame.code, frame.program, frame.function, dict(frame.locals))
    return with_frame(m.state, alone)


def with_frame(state: State, frame: SymbolicFrame) -> State:
    made = State([frame], state.block)
    made.heap, made.stores = state.heap, state.stores
    made.escaped, made.boxed = state.escaped, state.boxed
    return made


def should_call(m: Machine, frame: SymbolicFrame) -> bool:
    """Decide for a frame that is about to be entered. Declines if neither way is open."""
    state, program, called = m.state, frame.program, m.hints.called
    repeats = [other for other in state.frames if other.program is program]
    # Recursion is followed only as long as what is known when compiling drives it.
    must_call = len(state.frames) >= _DEEPEST or any(f.forks != state.forks for f in repeats)
    copies, nodes = m.inlined_copies[program], m.inlined_nodes[program]
    is_unrolled_far = bool(repeats) and copies > _MOST_RECURSIVE_COPIES
    is_copied_much = nodes > _MOST_COPIED and nodes > copies * _small(state)
    is_hinted = called.get(program, 0) > _small(state) or program in m.hints.recursive
    is_large = program in m.hints.recursive or called.get(program, 0) >= _MOST_COPIED
    if must_call or is_hinted or is_unrolled_far or is_copied_much:
        if (obstacle := _obstacle(m, frame, must_call or is_unrolled_far or is_large)) is None:
            if repeats:
                m.hints.recursive.add(program)
            if not is_hinted and (not must_call or len(repeats) > 1):
                called[program] = _MOST_COPIED if repeats else nodes // copies
                if repeats or m.hints.steps <= _CHEAP_RESTART:
                    raise Restart  # Without the copies made so far.
            return True
        if must_call:
            raise obstacle
    m.inlined_copies[program] += 1
    return False


def call_more(m: Machine) -> bool:
    """For a graph that is too long: have more functions called, if any is left to call."""
    hints = m.hints
    large = [
        program
        for program in m.inlined_copies
        if m.inlined_nodes[program] > _MOST_COPIED > hints.called.get(program, 0)
        and program not in hints.uncallable
    ]
    hints.called.update(dict.fromkeys(large, _MOST_COPIED))
    return bool(large)


def _small(state: State) -> int:
    return _SMALL_IN_LOOP if any(frame.loops for frame in state.frames) else _SMALL


def _obstacle(m: Machine, frame: SymbolicFrame, is_needed: bool) -> Decline | None:
    """Why the function cannot be called from here, if there is a reason.

    If the call `is_needed`, the objects that both sides could change are first moved to the heap.
    """
    name = frame.code.co_qualname
    if frame.program in m.hints.uncallable:
        return Decline(*m.hints.uncallable[frame.program])
    if any(outer.code is models.sort.__code__ for outer in m.state.frames):
        return Decline(reasons.TOO_DEEP, name)  # It might read the list that is being sorted.
    if frame.hidden or m.state.uncommitted or m.state.location in m.hints.inlined:
        return Decline(reasons.TOO_DEEP, name)
    shared: list[Location] = []
    refusal = Decline(reasons.TOO_DEEP, f"{name} shares an object that its caller made")
    for ref in Layout(start_of(m, frame)).homes:
        if is_needed and m.state.heap[ref].slots() is not None:
            continue  # It is among the `shared_objects`.
        if ref in m.state.escaped or (parts := m.state.heap[ref].shared_parts(ref)) is None:
            return refusal
        shared += [part.location for part in parts]
    if is_needed and not all(map(m.hints.on_heap.__contains__, shared)):
        m.hints.on_heap.update(dict.fromkeys(shared))
        raise Restart
    return refusal if shared else None


def shared_objects(m: Machine, frame: SymbolicFrame) -> list[Ref]:
    """The virtual lists, dicts and instances that a callee can reach, and so must be built."""
    homes = Layout(start_of(m, frame)).homes
    return [ref for ref in homes if m.state.heap[ref].slots() is not None]
