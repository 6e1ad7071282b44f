"""A cheap look, before any capture, for signs of numeric work in a frame that the hook offers."""

import sys
from collections.abc import Iterable
from types import CodeType, ModuleType

import numpy as np

from guardjit import _cache
from guardjit.compiler.bytecode import Opcode, program_of
from guardjit.compiler.capture.state.profiles import first_items
from guardjit.compiler.capture_frame import CaptureFrame, CaptureSource
from guardjit.compiler.tiering import parameters

_ARRAY_TYPES = (np.ndarray, np.generic, np.ufunc)


def rejects(frame: CaptureFrame) -> bool:
    """Whether a frame came from the hook and shows no sign of numeric work.

    Whatever it calls is offered by the hook in turn, so no more than the inlining is lost.
    """
    state = _cache.extra_state(frame.code)
    if state is None or state.calls == 0:
        return False
    return not _may_meet_arrays(frame) and not _has_numeric_loop(frame.code)


def is_bare(code: CodeType) -> bool:
    """Whether the code is so plain that it needs no look at its arguments."""
    program = program_of(code)
    return program.is_generator or not program.computes_from(0)


def _may_meet_arrays(frame: CaptureFrame) -> bool:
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


def _has_numeric_loop(code: CodeType) -> bool:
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
        return first_items(tuple.__iter__(value), parameters.SCREENED_ITEMS)
    if type(value) is list or type(value) is dict:
        items = value.values() if type(value) is dict else value
        return first_items(items, parameters.SCREENED_ITEMS)
    return [held.peek() for name in attributes if (held := source.own_attr(name)).exists()]
