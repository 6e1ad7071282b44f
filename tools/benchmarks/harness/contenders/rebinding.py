"""Gives a peer the same source: copies of a function and its callees with other globals."""

import types
from collections.abc import Callable, Iterator
from typing import Any

from benchmarks.workload import Function


def rebound(
    function: Function, wrap: Callable[[Function], Function], replaced: dict[str, Any]
) -> Function:
    """Apply `wrap` to a copy of the function and of each global function that it reaches."""
    namespace = function.__globals__ | replaced
    visited = set()

    def copy(original: Function) -> Function:
        for name in _names(original.__code__):
            callee = function.__globals__.get(name)
            if isinstance(callee, types.FunctionType) and name not in visited:
                visited.add(name)
                namespace[name] = copy(callee)
        code, defaults = original.__code__, original.__defaults__
        twin = types.FunctionType(code, namespace, None, defaults, original.__closure__)
        twin.__kwdefaults__ = original.__kwdefaults__
        return wrap(twin)

    return copy(function)


def with_functions(
    args: tuple[Any, ...], convert: Callable[[Function], Function]
) -> tuple[Any, ...]:
    return tuple(convert(arg) if isinstance(arg, types.FunctionType) else arg for arg in args)


def _names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names(constant)
