"""The built-in classes whose instances stay virtual: partials, `super`, namespaces and so on."""

import functools
import types

import numpy as np

from guardjit.compiler import reasons
from guardjit.compiler.capture.objects import classes, constants, iteration
from guardjit.compiler.capture.objects.callables.partials import VirtualPartial
from guardjit.compiler.capture.objects.calls import stands_for
from guardjit.compiler.capture.objects.containers.named_tuples import VirtualNamedTuple
from guardjit.compiler.capture.objects.instances import Instance
from guardjit.compiler.capture.objects.namespaces.supers import Super
from guardjit.compiler.capture.objects.numeric import error_states
from guardjit.compiler.capture.objects.numeric.error_states import ErrorState
from guardjit.compiler.capture.opcodes.variables import read_cell
from guardjit.compiler.capture.state.machine import Machine, will_raise
from guardjit.compiler.capture.state.symbols import MISSING, Symbol
from guardjit.compiler.reasons import Decline

_CONDITIONS = frozenset(["all", "divide", "over", "under", "invalid"])
_STRICT = ("raise", "call", "print", "log")


@stands_for(tuple.__new__)
def new_tuple(m: Machine, kind: Symbol, content: Symbol, /) -> Symbol:
    python = classes.specialise(m, kind) if issubclass(m.type_of(kind), type) else object
    if python is tuple or not issubclass(python, tuple) or python.__dictoffset__:
        m.refuse("tuple.__new__", kind)
    return VirtualNamedTuple(kind, tuple(iteration.items_of(m, content)))


@stands_for(object.__init__)
def initialise_nothing(m: Machine, owner: Symbol, /) -> Symbol:
    return None


@stands_for(types.SimpleNamespace)
def new_namespace(m: Machine, /, **attributes: Symbol) -> Symbol:
    return m.new(Instance(types.SimpleNamespace, attributes))


@stands_for(functools.partial)
def new_partial(m: Machine, function: Symbol, /, *args: Symbol, **keywords: Symbol) -> Symbol:
    if classes.lookup(m, classes.class_of(m, function), "__call__") is MISSING:
        raise will_raise(TypeError, "as the first argument is not callable")
    return VirtualPartial(function, args, keywords)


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
    chosen = {
        name: constants.value_of(m, mode) for name, mode in modes.items() if name in _CONDITIONS
    }
    if len(chosen) < len(modes) or not all(
        mode in error_states.LENIENT + _STRICT for mode in chosen.values()
    ):
        raise Decline(reasons.UNKNOWN_CALL, "np.errstate with these arguments")
    return ErrorState(chosen)
