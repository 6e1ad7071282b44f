"""What a loop's bytecode tells in advance. Each right guess saves an attempt."""

from collections.abc import Iterator

from guardjit.compiler.bytecode import Loop, Opcode
from guardjit.compiler.capture.state.paths import Place, Space, SymbolicFrame
from guardjit.compiler.capture.state.permanence import is_inert
from guardjit.compiler.capture.state.profiles import is_instance_class
from guardjit.compiler.capture.state.symbols import GuardedInput, Symbol
from guardjit.compiler.ir.types import number_type

_RESIZING = ("append", "extend", "insert", "pop", "remove")
_LOADS = (Opcode.LOAD_ATTR, Opcode.LOAD_ITEM)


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


def reloaded(frame: SymbolicFrame) -> Iterator[str]:
    """The locals that follow a chain in the loop at which a frame stands."""
    instructions = frame.program.instructions
    for index in frame.program.loops[frame.index].body:
        if instructions[index].op is Opcode.STORE_LOCAL and instructions[index - 1].op in _LOADS:
            yield instructions[index].arg


def growing(frame: SymbolicFrame) -> Iterator[Symbol]:
    """The objects that are resized in that loop, or changed at an index that varies."""
    instructions, loop = frame.program.instructions, frame.program.loops[frame.index]
    for index in sorted(loop.body):
        step, before = instructions[index], instructions[index - 1]
        if step.op in (Opcode.LIST_APPEND, Opcode.DICT_ADD):
            place = step.depth - step.arg - (2 if step.op is Opcode.DICT_ADD else 1)
            yield from frame.stack[place : place + 1]
        elif step.op is Opcode.STORE_ITEM:
            # The key is a plain variable, or a tuple of them.
            count = before.arg if before.op is Opcode.BUILD_TUPLE else 0
            owner, *parts = instructions[max(index - 2 - count, 0) : index - bool(count)]
            if all(each.op is Opcode.LOAD_LOCAL for each in (owner, *parts)):
                if owner.arg not in loop.assigned and any(p.arg in loop.assigned for p in parts):
                    yield frame.locals.get(owner.arg)
        elif step.op is Opcode.LOAD_ATTR and step.arg in _RESIZING:
            if before.op is Opcode.LOAD_LOCAL and before.arg not in loop.assigned:
                yield frame.locals.get(before.arg)
