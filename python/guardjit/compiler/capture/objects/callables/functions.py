"""Python functions, and entering and leaving their inlined frames."""

import inspect
import os
from collections.abc import Sequence
from types import CodeType, FunctionType

import numpy as np

from guardjit._cache import is_skipped
from guardjit.compiler import reasons
from guardjit.compiler.bytecode import Program, program_of
from guardjit.compiler.capture.objects import boxing, calls, iteration
from guardjit.compiler.capture.objects.containers import dicts, sequences
from guardjit.compiler.capture.objects.containers.sequence_iterators import SequenceIterator
from guardjit.compiler.capture.objects.instances import PythonObject
from guardjit.compiler.capture.objects.iterators.generators import GeneratorObject, Suspension
from guardjit.compiler.capture.objects.protocol import kind_of, represents
from guardjit.compiler.capture.state import inlining, models
from guardjit.compiler.capture.state.machine import Control, Machine, Outcome, will_raise
from guardjit.compiler.capture.state.paths import Mode, SymbolicFrame
from guardjit.compiler.capture.state.symbols import (
    MISSING,
    GuardedInput,
    Keywords,
    Symbol,
    source_of,
)
from guardjit.compiler.reasons import Decline
from guardjit.guards.places import installed_package, is_own_file

_ASYNCHRONOUS = inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR | inspect.CO_ITERABLE_COROUTINE
_STANDARD = os.path.dirname(os.__file__) + os.sep
_INTERNAL = ("<frozen ", os.path.dirname(np.__file__) + os.sep)


@represents(FunctionType)
class FunctionObject(PythonObject):
    """A function that is a guarded input, or a model."""

    def code(self, m: Machine, this: Symbol) -> CodeType:
        """The function's code, under a guard."""
        code = (
            this.source.code().guard_identity()
            if type(this) is GuardedInput
            else m.peek(this).__code__
        )
        assert isinstance(code, CodeType)
        return code

    def defaults(self, m: Machine, this: Symbol, by_name: bool) -> Symbol:
        """`__kwdefaults__` or `__defaults__`."""
        if type(this) is FunctionType:
            return this.__defaults__
        source = source_of(this)
        return m.resolve(m.inputs.guarded(source.kwdefaults() if by_name else source.defaults()))

    def call(self, m: Machine, this: Symbol, args: Sequence[Symbol], kwargs: Keywords) -> Outcome:
        code = self.code(m, this)
        shortcut = calls.shortcut(code)
        result = MISSING if shortcut is None else shortcut(m, code, args, kwargs)
        return enter(m, this, args, kwargs) if result is MISSING else result


def _kind(m: Machine, function: Symbol) -> FunctionObject:
    kind = kind_of(m, function)
    assert isinstance(kind, FunctionObject)
    return kind


def code_of(m: Machine, function: Symbol) -> CodeType:
    """The code of a Python function, under a guard."""
    return _kind(m, function).code(m, function)


def _is_internal(code: CodeType) -> bool:
    """Whether code belongs to the standard library, NumPy or guardjit, which are not inlined."""
    path = code.co_filename
    if path.startswith(_STANDARD) and "-packages" not in path[len(_STANDARD) :]:
        return not calls.is_inlined(code)
    return path.startswith(_INTERNAL) or is_own_file(path)


def _is_foreign(code: CodeType, root: CodeType) -> bool:
    """Whether code is from some other installed package, and so is inlined whole or not at all."""
    return installed_package(code.co_filename) not in (None, installed_package(root.co_filename))


def enter(m: Machine, function: Symbol, args: Sequence[Symbol], kwargs: Keywords) -> Outcome:
    """Call a Python function: gives a generator, or MOVED once its frame is the innermost."""
    code = code_of(m, function)
    program = program_of(code)
    if not models.is_model(code):
        _admit(code, program)
    variables = _bind(m, function, code, args, kwargs)
    if program.is_generator:
        if ".0" in variables:  # A generator expression takes its iterator as it is made.
            variables[".0"] = iteration.start(m, variables[".0"])
        return m.new(GeneratorObject(Suspension(code, program, 0, (), False), function, variables))
    frame = SymbolicFrame(code, program, function, variables)
    frame.hidden = models.is_model(code) or _is_foreign(code, m.state.frames[0].code)
    frame.forks = m.state.forks
    frame.work = m.saved_work.operations
    frame.is_called = not models.is_model(code) and inlining.should_call(m, frame)
    for ref in inlining.shared_objects(m, frame) if frame.is_called else ():
        boxing.escape(m, ref)
    m.state.frames.append(frame)
    return Control.MOVED


def _admit(code: CodeType, program: Program) -> None:
    name = code.co_qualname
    if is_skipped(code):
        raise Decline(reasons.SKIPPED_CALL, name)
    if code.co_flags & _ASYNCHRONOUS or _is_internal(code):
        raise Decline(reasons.UNKNOWN_CALL, name)
    if program.inspects_frame:
        raise Decline(reasons.READS_FRAME, name)
    if program.is_generator and any(step.handler for step in program.instructions):
        raise Decline(reasons.UNKNOWN_CALL, f"{name}, a generator with `try` or `with`")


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
    defaults = _kind(m, function).defaults(m, function, isinstance(key, str))
    if defaults is None:
        return MISSING
    if isinstance(key, str):
        return dicts.get(m, defaults, key)
    items = sequences.items(m, defaults)
    return items[key] if -key <= len(items) else MISSING


def leave(m: Machine, result: Symbol) -> None:
    """Return from the innermost frame to its caller."""
    if m.frame.mode is Mode.INITIALISE and m.type_of(result) is not type(None):
        raise will_raise(TypeError, "as __init__ returns a value")
    frame = m.state.frames.pop()
    caller = m.frame.instruction
    if frame.mode is Mode.DRAIN:
        assert frame.subject is not None
        m.put(frame.subject, SequenceIterator(result, 0, True, drained_at=m.state.location))
    elif frame.mode is Mode.ITERATE:
        m.pop()
        m.state.move(caller.arg)
    else:
        if frame.mode is Mode.PUSH:
            m.push(result)
        m.state.move(caller.successors[0])
