"""Where each of a point's values lives in a real frame. cpp/resume/frame_map.h reads these."""

from types import CodeType
from typing import NamedTuple

from guardjit.compiler.bytecode.instructions import Opcode
from guardjit.compiler.bytecode.program import Program
from guardjit.compiler.bytecode.stack import VISIBLE, Saved, Slot, Stack, name_at

# What stands for a slot that holds none of the values.
_CODES = {Slot.NULL: -1, Slot.METHOD: -2, Slot.SELF: -3, Slot.INDEX: -4}


class FrameMap(NamedTuple):
    """The values are one for each of the program's locals, then the normalised stack."""

    size: int  # how many values there are
    locals: tuple[int, ...]  # for each place in the frame but those of free variables
    stack: tuple[int, ...]  # for each slot
    iterators: tuple[int, ...]  # the values that only a `for` loop can see


def frame_map(code: CodeType, program: Program, index: int, stack: Stack) -> FrameMap:
    """Map a frame that stands near instruction `index` with the given real stack."""
    number = {name: n for n, name in enumerate(program.locals)}
    names = list(program.locals[: len({*code.co_varnames, *code.co_cellvars})])
    places = tuple(number[name_at(place, stack, names)] for place in range(len(names)))
    size, slots = len(number), []
    for slot in stack:
        if isinstance(slot, Saved):
            slots.append(number[slot.outer])
        elif slot in VISIBLE:
            slots.append(size)
            size += 1
        else:
            slots.append(_CODES[slot])
    headers = [program.instructions[h] for h, loop in program.loops.items() if index in loop.body]
    iterators = [
        len(number) + header.depth - 1 for header in headers if header.op is Opcode.FOR_ITER
    ]
    return FrameMap(size, places, tuple(slots), tuple(n for n in iterators if n < size))


def osr_key(code: CodeType, program: Program, index: int, label: object) -> CodeType:
    """Make the key of an OSR entry: a code object, never run, that owns its cache entries.

    Its parameters are the point's values, so guards can name them as they do a function's. Its
    last constant is `label`.
    """
    instruction = program.instructions[index]
    names = (*program.locals, *_stack_names(program, index))
    return _BLANK.replace(
        co_argcount=len(names),
        co_nlocals=len(names),
        co_varnames=names,
        co_consts=(*_BLANK.co_consts, label),
        co_freevars=code.co_freevars,
        co_name=code.co_name,
        co_qualname=f"{code.co_qualname} from line {instruction.line}",
        co_filename=code.co_filename,
        co_firstlineno=instruction.line,
    )


def _stack_names(program: Program, index: int) -> list[str]:
    """What guards and reports call the values on the stack."""
    here = program.instructions[index]
    names = [f"<operand {n + 1} on line {here.line}>" for n in range(here.depth)]
    for header, loop in program.loops.items():
        start = program.instructions[header]
        if start.op is Opcode.FOR_ITER and index in loop.body and start.depth <= here.depth:
            name = f"<loop on line {start.line}>"
            names[start.depth - 1] = name if name not in names else f"<inner {name[1:]}"
    return names


_BLANK = (lambda: None).__code__
