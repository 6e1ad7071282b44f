"""Entering and leaving the frames of inlined functions and generators."""

import inspect
import os
from collections.abc import Callable, Sequence
from types import CodeType, FunctionType
from typing import Any, NamedTuple

import numpy as np

from guardjit._cache import is_skipped
from guardjit.compiler import reasons
from guardjit.compiler.bytecode import Program, program_of
from guardjit.compiler.capture.objects import dicts, iterators, lists
from guardjit.compiler.capture.state import models
from guardjit.compiler.capture.state.machine import Control, Machine, will_raise
from guardjit.compiler.capture.state.paths import Mode, SymbolicFrame
from guardjit.compiler.capture.state.symbols import (
    MISSING,
    Closure,
    Cursor,
    Generator,
    GuardedInput,
    Ref,
    Symbol,
)
from guardjit.compiler.reasons import Decline

_DEEPEST = 16
_ASYNCHRONOUS = inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR | inspect.CO_ITERABLE_COROUTINE
_STANDARD = os.path.dirname(os.__file__) + os.sep
_INTERNAL = (
    "<frozen ",
    os.path.dirname(np.__file__) + os.sep,
    os.path.dirname(os.path.dirname(reasons.__file__)) + os.sep,
)


class Suspension(NamedTuple):
    """What is fixed about a generator that is not running."""

    code: CodeType
    program: Program
    index: int  # type: ignore[assignment]
    names: tuple[str, ...]
    loops: tuple[Any, ...]
    started: bool


def _is_internal(code: CodeType) -> bool:
    """Whether code belongs to the standard library, NumPy or guardjit, which are not inlined."""
    path = code.co_filename
    if path.startswith(_STANDARD) and "-packages" not in path[len(_STANDARD) :]:
        return True
    return path.startswith(_INTERNAL)


def _is_foreign(code: CodeType, root: CodeType) -> bool:
    """Whether code is from some other installed package, and so is inlined whole or not at all."""
    head, mark, tail = code.co_filename.partition("-packages" + os.sep)
    return bool(mark) and not root.co_filename.startswith(head + mark + tail.partition(os.sep)[0])


def code_of(m: Machine, function: Symbol) -> CodeType:
    """The code of a Python function, under a guard."""
    if type(function) is GuardedInput:
        code = function.source.code().guard_identity()
    else:
        code = m.peek(m.view(function).parts[1]) if type(function) is Ref else function.__code__
    assert isinstance(code, CodeType)
    return code


def enter(
    m: Machine,
    function: Symbol,
    args: Sequence[Symbol],
    kwargs: dict[str, Symbol],
) -> Symbol:
    """Call a Python function: gives a generator, or MOVED once its frame is the innermost."""
    code = code_of(m, function)
    program = program_of(code)
    if not models.is_model(code):
        _admit(m, code, program)
    variables = _bind(m, function, code, args, kwargs)
    if program.is_generator:
        if ".0" in variables:  # A generator expression takes its iterator as it is made.
            variables[".0"] = iterators.start(m, variables[".0"])
        fixed = Suspension(code, program, 0, tuple(variables), (), False)
        return m.new(Generator(function, tuple(variables.values()), (), fixed=fixed))
    frame = SymbolicFrame(code, program, function, variables)
    frame.hidden = models.is_model(code) or _is_foreign(code, m.state.frames[0].code)
    frame.forks = m.state.forks
    frame.work = m.ledger.work
    m.state.frames.append(frame)
    return Control.MOVED


def enter_model(m: Machine, model: Callable[..., Any], *args: Symbol) -> Symbol:
    return enter(m, model, args, {})


def _admit(m: Machine, code: CodeType, program: Program) -> None:
    name, state = code.co_qualname, m.state
    if is_skipped(code):
        raise Decline(reasons.SKIPPED_CALL, name)
    if code.co_flags & _ASYNCHRONOUS or _is_internal(code):
        raise Decline(reasons.UNKNOWN_CALL, name)
    if program.inspects_frame:
        raise Decline(reasons.READS_FRAME, name)
    if program.is_generator and any(step.handler for step in program.instructions):
        raise Decline(reasons.UNKNOWN_CALL, f"{name}, a generator with `try` or `with`")
    # Recursion is followed only as long as what is known when compiling drives it.
    repeats = [frame for frame in state.frames if frame.code is code]
    if len(state.frames) >= _DEEPEST or any(frame.forks != state.forks for frame in repeats):
        raise Decline(reasons.TOO_DEEP, name)


def _bind(
    m: Machine, function: Symbol, code: CodeType, args: Sequence[Symbol], kwargs: dict[str, Symbol]
) -> dict[str, Symbol]:
    count, flags = code.co_argcount, code.co_flags
    names = code.co_varnames[: count + code.co_kwonlyargcount]
    collectors = iter(code.co_varnames[len(names) :])
    bound = dict(zip(names[:count], args, strict=False))
    extra = {}
    for name, value in kwargs.items():
        if name not in names[code.co_posonlyargcount :]:
            extra[name] = value
        elif bound.setdefault(name, MISSING) is MISSING:
            bound[name] = value
        else:
            raise _bad_call(code)
    for position, name in enumerate(names):
        if name not in bound:
            bound[name] = _default(m, function, position - count if position < count else name)
            if bound[name] is MISSING:
                raise _bad_call(code)
    if flags & inspect.CO_VARARGS:
        bound[next(collectors)] = tuple(args[count:])
    elif len(args) > count:
        raise _bad_call(code)
    if flags & inspect.CO_VARKEYWORDS:
        bound[next(collectors)] = dicts.new(m, extra)
    elif extra:
        raise _bad_call(code)
    return bound


def _bad_call(code: CodeType) -> Decline:
    return will_raise(TypeError, f"in the call of {code.co_qualname}")


def _default(m: Machine, function: Symbol, key: int | str) -> Symbol:
    """The default of a parameter: by name if it is keyword-only, else counted from the end."""
    by_name = isinstance(key, str)
    if type(function) is GuardedInput:
        source = function.source.kwdefaults() if by_name else function.source.defaults()
        defaults = m.resolve(m.inputs.guarded(source))
    elif type(function) is FunctionType:
        defaults = function.__defaults__
    else:
        closure: Closure = m.view(function)
        defaults = closure.entries().get("kwdefaults" if by_name else "defaults")
    if defaults is None:
        return MISSING
    if isinstance(key, str):
        return dicts.get(m, defaults, key)
    items = lists.items(m, defaults)
    return items[key] if -key <= len(items) else MISSING


def resume(m: Machine, generator: Ref) -> None:
    """Run a generator until it yields or returns."""
    record = m.view(generator)
    if len(m.state.frames) >= 2 * _DEEPEST:
        raise Decline(reasons.TOO_DEEP)
    function, values, stack = record.parts
    code, program, index, names, loops, started = record.fixed
    frame = SymbolicFrame(code, program, function, dict(zip(names, values, strict=True)))
    frame.index, frame.stack, frame.loops = index, list(stack), loops
    frame.mode, frame.subject, frame.hidden = Mode.ITERATE, generator, True
    frame.forks = m.state.forks
    m.put(generator, Generator(fixed=None))
    m.state.frames.append(frame)
    if started:
        frame.stack.append(None)
        m.state.move(frame.instruction.successors[0])


def suspend(m: Machine, item: Symbol) -> None:
    """Hand an item from the innermost frame, a generator, to the loop that advances it."""
    frame = m.state.frames.pop()
    assert frame.subject is not None
    live = frame.program.live(frame.index)
    names = tuple(sorted(name for name in frame.locals if name in live))
    fixed = Suspension(frame.code, frame.program, frame.index, names, frame.loops, True)
    values = tuple([frame.locals[name] for name in names])
    m.put(frame.subject, Generator(frame.function, values, tuple(frame.stack), fixed=fixed))
    m.push(item)
    m.state.move(m.frame.instruction.successors[0])


def leave(m: Machine, result: Symbol) -> None:
    """Return from an inlined frame."""
    if m.frame.mode is Mode.INITIALISE and m.type_of(result) is not type(None):
        raise will_raise(TypeError, "as __init__ returns a value")
    frame = m.state.frames.pop()
    caller = m.frame.instruction
    if frame.mode is Mode.DRAIN:
        assert frame.subject is not None
        m.put(frame.subject, Cursor(result, 0, fixed=m.state.location))
    elif frame.mode is Mode.ITERATE:
        m.pop()
        m.state.move(caller.arg)
    else:
        if frame.mode is Mode.PUSH:
            m.push(result)
        m.state.move(caller.successors[0])
