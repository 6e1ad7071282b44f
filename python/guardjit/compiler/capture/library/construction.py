"""Makes instances, named tuples, partials and error states, which stay virtual."""

import functools
import itertools
import types
from collections.abc import Sequence

import numpy as np

from guardjit.compiler import reasons
from guardjit.compiler.bytecode import Opcode, Program
from guardjit.compiler.capture.objects import classes, dicts, frames, iterators
from guardjit.compiler.capture.opcodes import calls
from guardjit.compiler.capture.opcodes.calls import Keywords, stands_for
from guardjit.compiler.capture.opcodes.variables import read_cell
from guardjit.compiler.capture.state.inputs import is_permanent
from guardjit.compiler.capture.state.machine import Control, Machine, handles, will_raise
from guardjit.compiler.capture.state.paths import Mode
from guardjit.compiler.capture.state.symbols import (
    MISSING,
    ErrorExit,
    ErrorState,
    GuardedInput,
    Instance,
    Named,
    Partial,
    Super,
    Symbol,
)
from guardjit.compiler.ir import ops
from guardjit.compiler.ir.materialisation import Make
from guardjit.compiler.reasons import Decline

_CONDITIONS = frozenset(["all", "divide", "over", "under", "invalid"])
_LENIENT = ("ignore", "warn", None)
_STRICT = ("raise", "call", "print", "log")


def _refusal(m: Machine, kind: Symbol) -> Decline:
    return Decline(reasons.UNKNOWN_CALL, m.describe(kind))


def _may_return_a_value(program: Program) -> bool:
    return any(
        step.op is Opcode.RETURN
        and (
            index in program.merges or before.op is not Opcode.LOAD_CONST or before.arg is not None
        )
        for index, (before, step) in enumerate(itertools.pairwise(program.instructions), 1)
    )


def _may_be_abstract(m: Machine, kind: GuardedInput) -> bool:
    names = classes.lookup(m, kind, "__abstractmethods__")
    if names is MISSING:
        return False
    return m.type_of(names) is not frozenset or bool(names.source.stored_length() > 0)


def construct(m: Machine, kind: Symbol, args: Sequence[Symbol], kwargs: Keywords) -> Symbol:
    """Call a class of the user's."""
    metaclass, python = m.type_of(kind), classes.specialise(m, kind)
    if (
        type(kind) is not GuardedInput
        or classes.lookup(m, metaclass, "__call__") is not vars(type)["__call__"]
    ):
        raise _refusal(m, kind)
    if not classes.is_plain_metaclass(metaclass) or _may_be_abstract(m, kind):
        raise _refusal(m, kind)
    if classes.lookup(m, kind, "__del__") is not MISSING:
        raise Decline(reasons.UNKNOWN_CALL, f"{m.describe(kind)}, which has a __del__")
    bases = [base for base in classes.order(m, kind)[:-1] if is_permanent(base)]
    plain = classes.inherits(m, kind, "__init__", object)
    if bases == [tuple] and plain:
        new = classes.lookup(m, kind, "__new__")
        if m.type_of(new) is staticmethod:
            return calls.call(
                m, m.inputs.guarded(new.source.attr("__func__")), (kind, *args), kwargs
            )
    if bases or not classes.inherits(m, kind, "__new__", object):
        raise _refusal(m, kind)
    made = m.new(Instance(kind, fixed=()))
    if plain:
        if args or kwargs:
            raise will_raise(TypeError, f"as {python.__name__}() takes no arguments")
        return made
    initialise = classes.lookup(m, kind, "__init__")
    if m.type_of(initialise) is not types.FunctionType:
        raise _refusal(m, kind)
    stack = m.frame.stack
    if frames.enter(m, initialise, (made, *args), kwargs) is not Control.MOVED:
        raise _refusal(m, kind)
    stack.append(made)
    m.frame.mode = Mode.INITIALISE
    m.frame.hidden |= _may_return_a_value(m.frame.program)  # A continuation would not check it.
    return Control.MOVED


calls.CALLEES[type] = construct


@stands_for(tuple.__new__)
def new_tuple(m: Machine, kind: Symbol, content: Symbol, /) -> Symbol:
    python = classes.specialise(m, kind) if issubclass(m.type_of(kind), type) else object
    if python is tuple or not issubclass(python, tuple) or python.__dictoffset__:
        m.refuse("tuple.__new__", kind)
    return Named(kind, *iterators.items_of(m, content))


@stands_for(object.__init__)
def initialise_nothing(m: Machine, owner: Symbol, /) -> Symbol:
    return None


@stands_for(types.SimpleNamespace)
def new_namespace(m: Machine, /, **attributes: Symbol) -> Symbol:
    return m.new(Instance(types.SimpleNamespace, *attributes.values(), fixed=tuple(attributes)))


@stands_for(functools.partial)
def new_partial(m: Machine, function: Symbol, /, *args: Symbol, **keywords: Symbol) -> Symbol:
    if classes.lookup(m, classes.class_of(m, function), "__call__") is MISSING:
        raise will_raise(TypeError, "as the first argument is not callable")
    return Partial(function, args, *keywords.values(), fixed=tuple(keywords))


@stands_for(super)
def new_super(m: Machine, after: Symbol = MISSING, owner: Symbol = MISSING, /) -> Symbol:
    frame = m.frame
    if after is MISSING and "__class__" in frame.program.free and frame.code.co_argcount:
        first = frame.program.locals[0]
        after = read_cell(m, "__class__")
        owner = (
            read_cell(m, first)
            if first in frame.program.cells
            else frame.locals.get(first, MISSING)
        )
    if owner is MISSING or not issubclass(m.type_of(after), type):
        raise Decline(reasons.UNKNOWN_CALL, "super")
    kind = owner if issubclass(m.type_of(owner), type) else classes.class_of(m, owner)
    if not classes.is_subclass(m, kind, after):
        raise will_raise(TypeError, "in super()")
    return Super(after, owner)


@stands_for(np.errstate)
def new_error_state(m: Machine, /, **modes: Symbol) -> Symbol:
    chosen = {name: dicts.constant(m, mode) for name, mode in modes.items() if name in _CONDITIONS}
    if len(chosen) < len(modes) or not all(mode in _LENIENT + _STRICT for mode in chosen.values()):
        raise Decline(reasons.UNKNOWN_CALL, "np.errstate with these arguments")
    return ErrorState(np.errstate, *chosen.values(), fixed=tuple(chosen))


@handles(Opcode.ENTER_WITH)
def enter_with(m: Machine, _: None) -> None:
    manager = m.pop()
    if type(manager) is not ErrorState or any(v is manager for v in m.frame.locals.values()):
        raise Decline(reasons.UNKNOWN_STATEMENT, f"with {m.describe(manager)}")
    modes = manager.entries()
    # Python's own floats leak the underflow flag, so only Python can tell whose it is.
    hides_underflow = (modes.get("under") or modes.get("all")) != "warn"
    is_lenient = hides_underflow and all(chosen in _LENIENT for chosen in modes.values())
    mode = "lenient" if is_lenient else "strict"
    made = m.builder.call(Make(np.errstate, **modes))
    m.builder.call(Make(np.errstate.__enter__, made), None, ops.ERRSTATE, strict=not is_lenient)
    m.push(ErrorExit(made, fixed=mode))
    m.push(None)


def _leave_with(m: Machine, exit: ErrorExit, args: Sequence[Symbol], kwargs: Keywords) -> Symbol:
    call = Make(np.errstate.__exit__, exit.parts[0], None, None, None)
    m.builder.call(call, None, ops.ERRSTATE, strict=exit.fixed == "strict")
    return None


calls.CALLEES[ErrorExit] = _leave_with
