"""Calling a symbol, and the tables of handlers for the functions that are not inlined."""

import inspect
import sys
import types
from collections.abc import Callable, Sequence
from types import CodeType
from typing import Any, TypeVar

from guardjit.compiler import reasons
from guardjit.compiler.capture.objects import classes
from guardjit.compiler.capture.objects.index import INDEX
from guardjit.compiler.capture.objects.protocol import kind_for, kind_of
from guardjit.compiler.capture.state.machine import Control, Machine, Outcome
from guardjit.compiler.capture.state.paths import Mode
from guardjit.compiler.capture.state.symbols import (
    MISSING,
    GuardedInput,
    Keywords,
    Record,
    Ref,
    Symbol,
    Unknown,
)
from guardjit.compiler.reasons import Decline

_Handler = TypeVar("_Handler", bound=Callable[..., Outcome])
_HEAP_TYPE = 1 << 9

# Handlers take the machine, then the arguments as the function that they stand for would.
FUNCTIONS: dict[int, Callable[..., Outcome]] = {}  # By the address of a permanent function.
METHODS: dict[tuple[type, str], Callable[..., Outcome]] = {}
# These go by the file and qualified name of a function in the standard library, and not by what its
# name holds now, which the program may have replaced.
SHORTCUTS: dict[tuple[str | None, str], Callable[..., Outcome]] = {}
INLINED: set[tuple[str | None, str]] = set()

_LIBRARIES = sys.stdlib_module_names | {"guardjit", "numpy"}


def _is_original(function: object) -> bool:
    """False for what a program has put in the place of a library's function or class."""
    if isinstance(function, types.FunctionType):
        module = function.__globals__.get("__name__")
    elif isinstance(function, type):
        module = function.__module__
    else:
        return not type(function).__flags__ & _HEAP_TYPE
    return str(module).partition(".")[0] in _LIBRARIES


def stands_for(*functions: object) -> Callable[[_Handler], _Handler]:
    """Enter the handler of some built-in functions in the table."""

    def register(handler: _Handler) -> _Handler:
        FUNCTIONS.update({id(function): handler for function in filter(_is_original, functions)})
        return handler

    return register


def method_of(kind: type, *names: str) -> Callable[[_Handler], _Handler]:
    """Enter the handler of some methods of a built-in type in the table."""

    def register(handler: _Handler) -> _Handler:
        METHODS.update({(kind, name): handler for name in names})
        return handler

    return register


def shortcut_for(module: types.ModuleType, *names: str) -> Callable[[_Handler], _Handler]:
    """Enter a handler that is tried before a Python function is inlined.

    It takes the machine, the code, the arguments and the keywords, and gives the result or MISSING.
    """

    def register(handler: _Handler) -> _Handler:
        SHORTCUTS.update({(module.__file__, name): handler for name in names})
        return handler

    return register


def function_handler(function: object, name: str) -> Callable[..., Outcome] | None:
    INDEX.load(name)
    return FUNCTIONS.get(id(function))


def method_handler(kind: type, name: str) -> Callable[..., Outcome] | None:
    INDEX.load(name)
    return METHODS.get((kind, name))


def shortcut(code: CodeType) -> Callable[..., Outcome] | None:
    INDEX.load(code.co_qualname.partition(".")[0])
    return SHORTCUTS.get((code.co_filename, code.co_qualname))


def is_inlined(code: CodeType) -> bool:
    """Whether this code of the standard library is captured like the user's own."""
    INDEX.load(code.co_qualname.partition(".")[0])
    return (code.co_filename, code.co_qualname) in INLINED


def call(m: Machine, callee: Symbol, args: Sequence[Symbol], kwargs: Keywords) -> Outcome:
    """The result of a call, or MOVED if a frame was entered that will give it."""
    callee = m.resolve(callee)
    if isinstance(callee, GuardedInput | Ref | Record):
        return kind_of(m, callee).call(m, callee, args, kwargs)
    # A constant that can be called is a function or class of a library, whatever its type.
    return kind_for(types.BuiltinFunctionType).call(m, callee, args, kwargs)


def call_model(m: Machine, model: Callable[..., Any], *args: Symbol) -> Outcome:
    """Inline a function of `models`."""
    return call(m, model, args, {})


def call_for_effect(m: Machine, callee: Symbol, args: Sequence[Symbol]) -> Control | None:
    """Finish an instruction that leaves nothing on the stack with a call."""
    depth = len(m.state.frames)
    if call(m, callee, args, {}) is not Control.MOVED:
        return None
    if m.state.frames[depth].mode is Mode.PUSH:
        m.state.frames[depth].mode = Mode.DISCARD
    return Control.MOVED


def invoke(
    m: Machine, handler: Callable[..., Outcome], name: str, args: Sequence[Symbol], kwargs: Keywords
) -> Outcome:
    """Call a handler, if it takes these arguments."""
    code, given = handler.__code__, 1 + len(args)
    first = max(given, code.co_posonlyargcount) if given <= code.co_argcount else code.co_argcount
    names = code.co_varnames[first : code.co_argcount + code.co_kwonlyargcount]
    needed = code.co_varnames[given : code.co_argcount - len(handler.__defaults__ or ())]
    too_many = given > code.co_argcount and not code.co_flags & inspect.CO_VARARGS
    unknown = not code.co_flags & inspect.CO_VARKEYWORDS and not kwargs.keys() <= set(names)
    if too_many or unknown or not kwargs.keys() >= set(needed):
        raise Decline(reasons.UNKNOWN_CALL, f"{name} with these arguments")
    return handler(m, *args, **kwargs)


def is_function(m: Machine, item: Symbol) -> bool:
    """Whether this is a Python function, compiled or not, and so becomes a method in a class."""
    if m.type_of(item) is types.FunctionType:
        return True
    return type(item) is GuardedInput and item.source.compiled_function() is not None


def special(m: Machine, owner: Symbol, name: str) -> Symbol:
    """The method that a class of the user's has for an operator, or MISSING."""
    kind = m.type_of(owner)
    if kind is Unknown or type(owning := classes.class_of(m, owner)) is not GuardedInput:
        return MISSING
    found = classes.lookup(m, owning, name)
    return found if found is not MISSING and is_function(m, found) else MISSING
