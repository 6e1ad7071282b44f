"""What a loop's bytecode tells in advance. Each right guess saves an attempt."""

from guardjit.compiler.bytecode import Loop, Opcode
from guardjit.compiler.capture.deopt import exits
from guardjit.compiler.capture.objects import boxing
from guardjit.compiler.capture.objects.containers.virtual_lists import VirtualList
from guardjit.compiler.capture.state.machine import Machine
from guardjit.compiler.capture.state.paths import Place, Space, SymbolicFrame
from guardjit.compiler.capture.state.permanence import is_inert
from guardjit.compiler.capture.state.profiles import is_instance_class
from guardjit.compiler.capture.state.symbols import GuardedInput, Ref, Symbol
from guardjit.compiler.ir.types import number_type


def numeric_fields_assigned(frame: SymbolicFrame, loop: Loop) -> list[Place]:
    """A guess at what the loop carries: the fields that it assigns through an unchanging local."""
    instructions, places = frame.program.instructions, []
    for index in sorted(loop.body):
        # `owner.name += ...` begins by copying the owner.
        is_update = instructions[index - 1].op is Opcode.COPY
        load, store = instructions[index - 1 - is_update], instructions[index]
        wanted = Opcode.LOAD_ATTR if is_update else Opcode.STORE_ATTR
        if store.op is not wanted or load.op is not Opcode.LOAD_LOCAL:
            continue
        owner = None if load.arg in loop.assigned else frame.locals.get(load.arg)
        if type(owner) is not GuardedInput or not owner.source.exists():
            continue
        kind, field = type(owner.source.peek()), owner.source.own_attr(store.arg)
        if is_inert(kind) and is_instance_class(kind) and field.exists():
            if number_type(field.peek()) is not None:
                places.append(Place(Space.ATTRIBUTE, owner, store.arg))
    return list(dict.fromkeys(places))


def build_growing_lists(m: Machine, loop: Loop) -> None:
    """On entry to a rolled loop: put on the heap the new lists to which each trip appends."""
    state = m.state
    around = [rolled for frame in state.frames for rolled in frame.loops]
    if any(rolled.short and rolled.location not in m.hints.unrolled for rolled in around):
        return  # Unrolling is tried first.
    for ref in _appended_to(m.frame, loop):
        if type(ref) is not Ref or ref.location[:-1] != state.location[:-1]:
            continue
        found = state.heap[ref]
        if type(found) is not VirtualList or found.stored_items() != ():
            continue
        # On any other path from where it was made, the list would stay virtual.
        made = ref.location[-1] - state.location[-1] + loop.header
        if 0 <= made < loop.header and all(
            _is_straight(m.frame, i) for i in range(made, loop.header)
        ):
            m.hints.on_heap[ref.location] = None
            exits.keep_snapshot_current(m)
            boxing.escape(m, ref)


def _is_straight(frame: SymbolicFrame, index: int) -> bool:
    program = frame.program
    is_meeting = index in program.merges or index in program.loops
    return not is_meeting and tuple(program.instructions[index].successors) == (index + 1,)


def _appended_to(frame: SymbolicFrame, loop: Loop) -> list[Symbol]:
    """The receivers of the appends that come before the first branch in a loop's body."""
    instructions, found, index = frame.program.instructions, [], loop.header + 1
    while index in loop.body and _is_straight(frame, index):
        before, present = instructions[index - 1], instructions[index]
        if present.op is Opcode.LIST_APPEND and present.arg <= len(frame.stack):
            found.append(frame.stack[-present.arg])
        elif present.op is Opcode.LOAD_ATTR and present.arg == "append":
            if before.op is Opcode.LOAD_LOCAL and before.arg not in loop.assigned:
                found.append(frame.locals.get(before.arg))
        index += 1
    return found
