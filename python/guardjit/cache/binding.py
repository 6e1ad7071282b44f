"""Binds a call's arguments without making the call."""

import inspect
from collections.abc import Callable
from types import FunctionType, MethodType
from typing import Any, NamedTuple

from guardjit import _cache
from guardjit.guards.describe import describe


class BoundCall(NamedTuple):
    callee: FunctionType | _cache.Dispatcher  # With no method around it.
    function: FunctionType
    arguments: tuple[Any, ...]  # One for each parameter.


def bind_call(
    asker: str, fn: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> BoundCall:
    """`asker` is the public function to name in an error."""
    while isinstance(fn, MethodType):
        args, fn = (fn.__self__, *args), fn.__func__
    if not isinstance(fn, FunctionType | _cache.Dispatcher):
        raise TypeError(
            f"{asker}() takes a function or method and its arguments, not {describe(fn)}"
        )
    function: Any = fn._function if isinstance(fn, _cache.Dispatcher) else fn
    arguments = _cache.bind(function, (*args, *kwargs.values()), tuple(kwargs))
    if arguments is None:
        signature = inspect.signature(function, follow_wrapped=False)
        raise TypeError(f"these arguments do not fit {function.__qualname__}{signature}")
    return BoundCall(fn, function, arguments)
