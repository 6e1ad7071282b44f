"""Calls: finds what is being called, and inlines it or hands it to a handler."""

import functools
import inspect
import types
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

from guardjit.compiler import lowering, reasons
from guardjit.compiler.bytecode import Call, Opcode
from guardjit.compiler.capture.library import loggers, random
from guardjit.compiler.capture.objects import arithmetic, classes, dicts, frames, iterators, lists
from guardjit.compiler.capture.state import models
from guardjit.compiler.capture.state.machine import Control, Machine, handles, will_raise
from guardjit.compiler.capture.state.paths import Mode
from guardjit.compiler.capture.state.symbols import (
    MISSING,
    Bound,
    GuardedInput,
    MemberKey,
    Method,
    Partial,
    Record,
    Ref,
    Symbol,
    Unknown,
)
from guardjit.compiler.reasons import Decline

Keywords: TypeAlias = dict[str, Symbol]
_Handler = TypeVar("_Handler", bound=Callable[..., Symbol])

# Handlers take the machine, then the arguments as the function that they stand for would.
FUNCTIONS: dict[int, Callable[..., Symbol]] = {}  # By the address of a permanent function.
METHODS: dict[tuple[type, str], Callable[..., Symbol]] = {}
# These take the machine, the callee, the arguments and the keywords.
CALLEES: dict[type, Callable[[Machine, Any, Sequence[Symbol], Keywords], Symbol]] = {}


def stands_for(*functions: object) -> Callable[[_Handler], _Handler]:
    """Enter the handler of some built-in functions in the table."""

    def register(handler: _Handler) -> _Handler:
        FUNCTIONS.update({id(function): handler for function in functions})
        return handler

    return register


def method_of(kind: type, *names: str) -> Callable[[_Handler], _Handler]:
    def register(handler: _Handler) -> _Handler:
        METHODS.update({(kind, name): handler for name in names})
        return handler

    return register


def call(m: Machine, callee: Symbol, args: Sequence[Symbol], kwargs: Keywords) -> Symbol:
    """The result of a call, or MOVED if a frame was entered that will give it."""
    callee = m.resolve(callee)
    if isinstance(callee, Record) and type(callee) in CALLEES:
        return CALLEES[type(callee)](m, callee, args, kwargs)
    if type(callee) not in (GuardedInput, Ref) and not isinstance(callee, Record):
        return _call_constant(m, callee, args, kwargs)
    kind = m.type_of(callee)
    if kind is types.FunctionType:
        return _call_function(m, callee, args, kwargs)
    if type(callee) is GuardedInput and (inner := unwrap(m, callee)) is not callee:
        return call(m, inner, args, kwargs)
    if issubclass(kind, type):
        return CALLEES[type](m, callee, args, kwargs)
    found = classes.lookup(m, classes.class_of(m, callee), "__call__")
    if type(found) is GuardedInput and is_function(m, found):
        return call(m, found, (callee, *args), kwargs)
    raise Decline(reasons.UNKNOWN_CALL, m.describe(callee))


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


def unwrap(m: Machine, callee: GuardedInput) -> Symbol:
    """What an outside method, partial or compiled function is made of."""
    kind, source, outside = m.type_of(callee), callee.source, m.inputs.guarded
    if (drawing := random.as_method(m, callee)) is not None:
        return drawing
    if kind is types.MethodType:
        return Bound(outside(source.method_function()), outside(source.method_self()))
    if kind is functools.partial:
        args = tuple(lists.items(m, outside(source.attr("args"))))
        keywords = dicts.entries(m, outside(source.attr("keywords")))
        return Partial(
            outside(source.attr("func")), args, *keywords.values(), fixed=tuple(keywords)
        )
    if kind is types.BuiltinMethodType and type(source.peek().__self__) in (list, dict):
        return Method(outside(source.attr("__self__")), fixed=source.attr("__name__").guard_value())
    inner = source.compiled_function()
    return callee if inner is None else outside(inner)


def invoke(m: Machine, handler: Any, name: str, args: Sequence[Symbol], kwargs: Keywords) -> Symbol:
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


def _call_constant(m: Machine, callee: Any, args: Sequence[Symbol], kwargs: Keywords) -> Symbol:
    if not callable(callee):
        m.refuse("a call", callee)
    name = getattr(callee, "__name__", "")
    if id(callee) in FUNCTIONS:
        return invoke(m, FUNCTIONS[id(callee)], name, args, kwargs)
    if type(callee) is types.FunctionType and models.is_model(callee.__code__):
        return frames.enter(m, callee, args, kwargs)
    if lowering.knows(callee):
        return arithmetic.call(m, callee, args, kwargs)
    if type(callee) is types.MethodDescriptorType and args:
        if m.type_of(args[0]) is callee.__objclass__:
            return call(m, Method(args[0], fixed=name), args[1:], kwargs)
    raise Decline(reasons.UNKNOWN_CALL, name)


def _call_function(
    m: Machine, function: Symbol, args: Sequence[Symbol], kwargs: Keywords
) -> Symbol:
    result = loggers.answer(m, frames.code_of(m, function), args, kwargs)
    return frames.enter(m, function, args, kwargs) if result is MISSING else result


def _call_partial(m: Machine, partial: Partial, args: Sequence[Symbol], kwargs: Keywords) -> Symbol:
    function, first = partial.parts[:2]
    if any(type(i) is GuardedInput and m.type_of(i).__name__ == "_PlaceholderType" for i in first):
        raise Decline(reasons.UNKNOWN_CALL, "a partial with a placeholder")
    return call(m, function, (*first, *args), partial.entries() | kwargs)


def _call_method(m: Machine, method: Method, args: Sequence[Symbol], kwargs: Keywords) -> Symbol:
    (owner,), name = method.parts, method.fixed
    kind = m.type_of(owner)
    handler = METHODS.get((kind, name)) if type(kind) is type else None
    if handler is not None:
        return invoke(m, handler, name, (owner, *args), kwargs)
    if arithmetic.is_numeric(kind):
        return arithmetic.method(m, owner, name, args, kwargs)
    if type(owner) is GuardedInput and random.is_generator(kind):
        return random.draw(m, method, args, kwargs)
    raise Decline(reasons.UNKNOWN_CALL, m.describe(method))


CALLEES[Bound] = lambda m, it, args, kwargs: call(m, it.parts[0], (it.parts[1], *args), kwargs)
CALLEES[Partial] = _call_partial
CALLEES[Method] = _call_method


def call_for_effect(m: Machine, callee: Symbol, args: Sequence[Symbol]) -> Control | None:
    """Finish an instruction that leaves nothing on the stack with a call."""
    depth = len(m.state.frames)
    if call(m, callee, args, {}) is not Control.MOVED:
        return None
    if m.state.frames[depth].mode is Mode.PUSH:
        m.state.frames[depth].mode = Mode.DISCARD
    return Control.MOVED


@handles(Opcode.CALL)
def call_with_values(m: Machine, shape: Call) -> Control | None:
    values = m.pop_many(shape.count)
    split = shape.count - len(shape.keywords)
    keywords = dict(zip(shape.keywords, values[split:], strict=True))
    return m.deliver(call(m, m.pop(), values[:split], keywords))


@handles(Opcode.CALL_UNPACKED)
def call_unpacked(m: Machine, has_keywords: bool) -> Control | None:
    keywords: Keywords = {}
    if has_keywords:
        if m.type_of(mapping := m.pop()) is not dict:
            m.refuse("unpacking", mapping)
        keywords = dicts.entries(m, mapping)
        if any(isinstance(name, MemberKey) for name in list[object](keywords)):
            m.refuse("unpacking", mapping)
        if not all(type(name) is str for name in keywords):
            raise will_raise(TypeError, "as a keyword is not a string")
    args = iterators.items_of(m, m.pop())
    return m.deliver(call(m, m.pop(), args, keywords))
