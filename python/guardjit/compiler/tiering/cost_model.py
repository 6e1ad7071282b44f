"""Whether compiling can gain anything: guessed before a capture, and reckoned after it."""

import sys
from collections.abc import Iterable
from itertools import islice
from types import CodeType, ModuleType

import numpy as np

from guardjit.compiler.bytecode import Opcode, Program, program_of
from guardjit.compiler.capture import Break, Captured
from guardjit.compiler.capture_frame import CaptureFrame, CaptureSource

# Nanoseconds, roughly: what compiled code saves on an operation, and what a way in or out costs.
_ARRAY_SAVING = 400
_SCALAR_SAVING = 25
_CROSSING = 450
_SECOND_CROSSING = 300  # Between two breaks of a loop, the continuation's function is used again.
_GUARD, _FORWARD = 12, 25
_DOUBTFUL_GUARD_COST = 1200
# Arithmetic on a few numbers gains less than the guards and the boxing cost.
_LEAST_SCALAR_SAVING = 500

_ITEMS_LOOKED_AT = 16
_ARRAY_TYPES = (np.ndarray, np.generic, np.ufunc)


def pays(captured: Captured, resumed: bool) -> bool:
    """Whether a graph saves more than it costs to enter and leave."""
    if captured.loops:
        return True
    saving = captured.array_operations * _ARRAY_SAVING + captured.scalar_operations * _SCALAR_SAVING
    cost = (0, _CROSSING, _CROSSING + _SECOND_CROSSING)[resumed + (not captured.returns)]
    return saving > cost + (0 if captured.array_operations else _LEAST_SCALAR_SAVING)


def guard_cost(frame: CaptureFrame) -> int:
    """Nanoseconds, roughly, that the guards and forwarded values so far add to each call."""
    mark = frame.mark()
    return _GUARD * mark.guards + _FORWARD * mark.forwards


def is_in_doubt(frame: CaptureFrame, captured: Captured) -> bool:
    """Whether an entry handles so many Python objects that only timing can tell if it pays."""
    return captured.slow_calls > 0 or guard_cost(frame) > _DOUBTFUL_GUARD_COST


def callee_goes_on(found: Break) -> bool:
    """Whether a break is in an inlined function with work ahead, which only an exit can reach."""
    return any(_has_work(program_of(code), index) for code, index in found.inlined)


def _has_work(program: Program, index: int) -> bool:
    arithmetic = [i for i in program.ahead(index) if program.instructions[i].op is Opcode.BINARY]
    in_loop = any(not loop.body.isdisjoint(arithmetic) for loop in program.loops.values())
    return in_loop or len(arithmetic) >= 3


def is_bare(code: CodeType) -> bool:
    """Whether the code is so plain that it needs no look at its arguments."""
    program = program_of(code)
    return program.is_generator or not program.computes_from(0)


def may_meet_arrays(frame: CaptureFrame) -> bool:
    """Guess, without running any of the user's code, whether a call will touch NumPy."""
    code = frame.code
    sources = [frame.argument(position) for position in range(len(frame.parameters))]
    sources += [frame.cell(name) for name in code.co_freevars]
    instructions = program_of(code).instructions
    sources += [frame.global_(i.arg) for i in instructions if i.op is Opcode.LOAD_GLOBAL]
    attributes = {i.arg for i in instructions if i.op is Opcode.LOAD_ATTR}
    return any(
        _is_numpy(part)
        for source in dict.fromkeys(sources)
        if source.exists()
        for part in (source.peek(), *_parts(source, attributes))
    )


def has_numeric_loop(code: CodeType) -> bool:
    """Whether some loop over numbers does arithmetic, which gains even with no array in sight."""
    program = program_of(code)
    counts = "range" in code.co_names
    return any(
        (counts or program.instructions[header].op is not Opcode.FOR_ITER)
        and any(program.instructions[index].op is Opcode.BINARY for index in loop.body)
        for header, loop in program.loops.items()
    )


def _is_numpy(value: object) -> bool:
    kind = type(value)
    if kind is ModuleType:
        return value is np or value is sys.modules.get("numpy.linalg")
    return issubclass(kind, _ARRAY_TYPES) or kind is type(np.sum)


def _parts(source: CaptureSource, attributes: set[str]) -> Iterable[object]:
    """The first items of a container, or those attributes of an object that the code names."""
    value = source.peek()
    if issubclass(type(value), tuple):
        return islice(tuple.__iter__(value), _ITEMS_LOOKED_AT)
    if type(value) is list or type(value) is dict:
        return list(islice(value.values() if type(value) is dict else value, _ITEMS_LOOKED_AT))
    return [held.peek() for name in attributes if (held := source.own_attr(name)).exists()]
