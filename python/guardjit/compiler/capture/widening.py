"""Forgets what is known of an object when compiling, so that one version of the code serves.

A guarded input, a virtual object and a heap object cannot meet in a parameter until all are heap
objects. Without this, all the code that follows would be captured once for each.
"""

from collections.abc import Iterator, Sequence

from guardjit.compiler.bytecode import Opcode
from guardjit.compiler.capture.deopt import exits
from guardjit.compiler.capture.objects import boxing, references
from guardjit.compiler.capture.state import profiles
from guardjit.compiler.capture.state.machine import Machine
from guardjit.compiler.capture.state.paths import State, SymbolicFrame
from guardjit.compiler.capture.state.symbols import GuardedInput, HeapObject, Ref, Symbol
from guardjit.compiler.reasons import Decline

_FEW_INPUTS = 2  # So many may meet and keep their own versions, in which their fields are known.
_RESIZING = ("append", "extend", "insert", "pop", "remove")
_LOADS = (Opcode.LOAD_ATTR, Opcode.LOAD_ITEM)


def _is_object(item: Symbol) -> bool:
    """Whether this is a guarded input that could as well be a heap object."""
    if type(item) is not GuardedInput or not item.source.exists():
        return False
    kind = profiles.kind_of_object(item.source.peek())
    return kind.python is list or (kind.detail is None and profiles.is_instance_class(kind.python))


def as_heap_object(m: Machine, item: Symbol, build: bool = False) -> Symbol:
    """A virtual object is changed only if it may be built. Most symbols stay as they are."""
    if _is_object(item):
        return references.hold(m, item)
    if build and type(item) is Ref and m.state.heap[item].slots() is not None:
        exits.keep_snapshot_current(m)
        mark, heap, escaped = m.builder.mark(), m.state.heap, m.state.escaped
        try:
            boxing.escape(m, item)
        except Decline:
            m.builder.roll_back(mark)
            m.state.heap, m.state.escaped = heap, escaped
    return item


def at_join(m: Machine, states: Sequence[State]) -> None:
    """Widen the inputs that meet a heap object, or several other inputs, in one variable."""
    depth = len(states[0].frames) - 1
    frames = [state.frames[-1] for state in states]
    if any(frame.program is not frames[0].program for frame in frames):
        return
    for name in sorted(m.hints.live(states[0], depth)):
        column = [frame.locals.get(name) for frame in frames]
        if len(distinct := {id(item): item for item in column}) == 1:
            continue
        inputs = sum(map(_is_object, distinct.values()))
        if inputs > _FEW_INPUTS or (inputs and any(map(_is_on_heap, states, column))):
            for frame in frames:
                if _is_object(item := frame.locals.get(name)):
                    frame.locals[name] = references.hold(m, item)


def _is_on_heap(state: State, item: Symbol) -> bool:
    return type(state.heap[item] if type(item) is Ref else item) is HeapObject


def before_loop(m: Machine, builds: bool) -> None:
    """Do at once what the bytecode of a rolled loop shows that its later trips would call for."""
    state, frame = m.state, m.frame
    for name in sorted(m.hints.live(state, len(state.frames) - 1).intersection(_reloaded(frame))):
        if _is_object(item := frame.locals.get(name)):
            frame.locals[name] = references.hold(m, item)
    m.builder.state = state.snapshot
    for item in _growing(frame) if builds and not state.uncommitted else ():
        if type(item) is Ref and state.heap[item].slots() == []:
            as_heap_object(m, item, build=True)
    state.snapshot = m.builder.state


def _reloaded(frame: SymbolicFrame) -> Iterator[str]:
    """The locals that follow a chain in the loop at which a frame stands."""
    instructions = frame.program.instructions
    for index in frame.program.loops[frame.index].body:
        if instructions[index].op is Opcode.STORE_LOCAL and instructions[index - 1].op in _LOADS:
            yield instructions[index].arg


def _growing(frame: SymbolicFrame) -> Iterator[Symbol]:
    """The objects that are resized in that loop."""
    instructions, loop = frame.program.instructions, frame.program.loops[frame.index]
    for index in sorted(loop.body):
        step, before = instructions[index], instructions[index - 1]
        if step.op in (Opcode.LIST_APPEND, Opcode.DICT_ADD):
            place = step.depth - step.arg - (2 if step.op is Opcode.DICT_ADD else 1)
            yield from frame.stack[place : place + 1]
        elif step.op is Opcode.LOAD_ATTR and step.arg in _RESIZING:
            if before.op is Opcode.LOAD_LOCAL and before.arg not in loop.assigned:
                yield frame.locals.get(before.arg)
