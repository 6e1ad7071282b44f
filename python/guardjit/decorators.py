"""`compile`, `specialize`, `skip` and `prepare`."""

import functools
import importlib
from collections.abc import Callable
from types import FunctionType, MethodType
from typing import Any, Literal, TypeVar, cast, overload

from guardjit import _cache, settings
from guardjit.cache.binding import bind_call
from guardjit.cache.entry import CacheEntry
from guardjit.cache.interrupts import defer_interrupts
from guardjit.cache.outside import Compiler, OutsideClient
from guardjit.compiler.capture_frame import CaptureFrame
from guardjit.compiler.client import BuiltInClient, BuiltInCompiler
from guardjit.compiler.options import Options, check_count
from guardjit.compiler.tiering.budget import Budget
from guardjit.compiler.work import Compiling
from guardjit.guards.describe import describe
from guardjit.wrapper import wrap

Function = TypeVar("Function", bound=Callable[..., Any])


@functools.cache
def load_compiler() -> BuiltInCompiler:
    """Import the built-in compiler, which a program that never uses it should not pay for."""
    driver = defer_interrupts(importlib.import_module, "guardjit.compiler.driver")
    return cast(BuiltInCompiler, driver.compile_frame)


def _load_ahead() -> None:
    with Compiling():
        load_compiler()


def compile_frame(frame: CaptureFrame, options: Options) -> object:
    return load_compiler()(frame, options)


def client_for_hook(after: int, budget: Budget | None = None) -> BuiltInClient:
    """Load the built-in compiler, for functions that have no decorator."""
    if not settings.DISABLE:
        # Or the first miss might be inside an import.
        _cache.call_unhooked(defer_interrupts, _load_ahead)
    return BuiltInClient(compile_frame, Options(), after, budget)


@overload
def compile(
    fn: Function,
    *,
    backend: Literal["native", "numpy"] = ...,
    fullgraph: bool = ...,
    dynamic: bool | None = ...,
    fastmath: bool = ...,
    nested: bool = ...,
    max_entries: int = ...,
) -> Function: ...
@overload
def compile(
    fn: None = None,
    *,
    backend: Literal["native", "numpy"] = ...,
    fullgraph: bool = ...,
    dynamic: bool | None = ...,
    fastmath: bool = ...,
    nested: bool = ...,
    max_entries: int = ...,
) -> Callable[[Function], Function]: ...
def compile(
    fn: Any = None,
    *,
    backend: str = "native",
    fullgraph: bool = False,
    dynamic: bool | None = None,
    fastmath: bool = False,
    nested: bool = False,
    max_entries: int = 64,
) -> Any:
    """Make a function that uses NumPy faster, and change nothing else about it.

    backend: "numpy" runs the captured graph one NumPy call at a time.
    fullgraph: raise `Unsupported` where part of the function would have to run as Python.
    dynamic: True keeps sizes symbolic, False specialises on them, None chooses.
    fastmath: allow results that differ from NumPy's in their last bits.
    nested: also compile the Python functions that uncaptured code calls often.
    max_entries: how many cases to compile before new ones run as Python.
    """
    options = Options(backend, fullgraph, dynamic, fastmath, nested, max_entries)
    options.validate()

    def decorate(target: Any) -> Any:
        if isinstance(target, MethodType):
            return MethodType(decorate(target.__func__), target.__self__)
        function = target
        if isinstance(target, _cache.Dispatcher) and target._inlinable is not None:
            function = target._inlinable
        if nested:
            load_compiler()
        return wrap(_python_function("compile", function), BuiltInClient(compile_frame, options))

    return decorate if fn is None else decorate(fn)


def specialize(compiler: Compiler, *, max_entries: int = 64) -> Callable[[Function], Function]:
    """Put your own compiler behind a function.

    On a miss, `compiler(frame)` returns a callable, or None to run the original. It is used for
    every later call that passes the guards which the compiler recorded by reading the `Frame`.
    Beyond `max_entries`, the least recently used entry is evicted.
    """
    check_compiler(compiler)
    check_count("max_entries", max_entries, least=1)

    def decorate(fn: Any) -> Any:
        if isinstance(fn, MethodType):
            return MethodType(decorate(fn.__func__), fn.__self__)
        return wrap(
            _python_function("specialize(compiler)", fn), OutsideClient(compiler, max_entries)
        )

    return decorate


def skip(fn: Function) -> Function:
    """Never compile or inline `fn`. The functions that it calls stay eligible."""
    function = fn.__func__ if isinstance(fn, MethodType) else fn
    if isinstance(function, _cache.Dispatcher):
        function = function._function
    _cache.skip(_python_function("skip", function).__code__)
    return fn


def prepare(fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> CacheEntry:
    """The entry that this call of a decorated function would hit, compiled if need be.

    The call is not made, and counts as neither a hit nor a miss.
    """
    call = bind_call("prepare", fn, args, kwargs)
    if not isinstance(call.callee, _cache.Dispatcher):
        raise TypeError(
            f"prepare() takes a decorated function, and {call.function.__qualname__} is not one: "
            "pass what guardjit.compile or guardjit.specialize returned"
        )
    return _cache.call_unhooked(call.callee._client.prepare, call.callee._stats, call)


def check_compiler(compiler: object) -> None:
    if not callable(compiler):
        raise TypeError(
            f"a compiler is a function that takes a guardjit.Frame, not {describe(compiler)}"
        )


def _python_function(decorator: str, target: object) -> FunctionType:
    if isinstance(target, FunctionType):
        return target
    if isinstance(target, staticmethod | classmethod | property):
        advice = f"put it below @{type(target).__name__}"
    elif isinstance(target, _cache.Dispatcher):
        advice = "this one is decorated already, so pass its __wrapped__"
    elif isinstance(target, type):
        advice = "decorate the methods of the class"
    elif callable(target):
        advice = "call it from a def or a lambda, and decorate that"
    else:
        advice = "put it above a def, and give any options by keyword"
    raise TypeError(
        f"guardjit.{decorator} takes a function written in Python, not {describe(target)}: {advice}"
    )
