"""Value specialisation: the present value of a symbol, under a guard."""

from collections.abc import Callable
from typing import Any

from guardjit.compiler import reasons
from guardjit.compiler.capture.objects.protocol import VirtualObject
from guardjit.compiler.capture.state.machine import Machine, will_raise
from guardjit.compiler.capture.state.symbols import GuardedInput, Symbol
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.reasons import Decline
from guardjit.guards.values import is_self_contained


def value_of(m: Machine, item: Symbol) -> Any:
    """The present value of a number, a string or a tuple of them."""
    item = m.view(item)
    if type(item) is Value and not item.is_array:
        return m.builder.fix(item)
    if type(item) is tuple:
        return tuple([value_of(m, part) for part in item])
    if isinstance(item, VirtualObject):
        return item.as_constant(m)
    if type(item) is GuardedInput and m.type_of(item) in (str, bytes):
        raise Decline(reasons.NOT_CONSTANT, f"{item.source} is long, or keeps changing")
    if is_self_contained(m.peek(item)):
        return item.source.guard_value() if type(item) is GuardedInput else item
    raise Decline(reasons.NOT_CONSTANT, f"a {m.type_of(item).__name__} as a key or an option")


def fold(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Call a pure function of constants. An exception from it is certain at run time too."""
    try:
        return function(*args, **kwargs)
    except Exception as error:
        raise will_raise(type(error)) from None
