"""The table of native handlers, and the names by which NumPy's functions are found in it.

A handler takes the builder and then the arguments of the function that it stands for. It accepts
nothing that NumPy would refuse, and declines what it cannot do exactly.
"""

import sys
from collections.abc import Callable
from types import BuiltinFunctionType, FunctionType
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from guardjit.compiler import reasons
from guardjit.compiler.reasons import Decline

Tree: TypeAlias = Any
_Function = TypeVar("_Function", bound=Callable[..., Tree])

_DISPATCHER = type(np.sum)
_PREFIXES = {"numpy": "", "_operator": "operator.", "builtins": "builtins."}
_CLASSES = (np.dtype, np.finfo, np.iinfo, np.ndarray)


class Handler(NamedTuple):
    """`folds` says that on constants alone the result is worth working out when compiling."""

    build: Callable[..., Tree]
    folds: bool


HANDLERS: dict[str, Handler] = {}


def handles(*names: str, folds: bool = False) -> Callable[[_Function], _Function]:
    """Enter a handler under names such as "sum", "linalg.norm" or "ndarray.sum"."""

    def enter(build: _Function) -> _Function:
        for name in names:
            assert name not in HANDLERS, f"{name} has two handlers"
            HANDLERS[name] = Handler(build, folds)
        return build

    return enter


def unhandled(detail: str) -> Decline:
    """What a handler raises to leave the operation to a call of NumPy itself."""
    return Decline(reasons.NUMPY_USE, detail)


def bind(build: Callable[..., Tree], name: str, /, *args: Tree, **kwargs: Tree) -> Tree:
    """Call a handler, and decline if it does not take these arguments."""
    try:
        return build(*args, **kwargs)
    except TypeError as error:
        assert error.__traceback__ is not None
        if error.__traceback__.tb_next is not None:  # Not from binding the arguments.
            raise
        raise unhandled(f"these arguments of {name}") from None


def name_of(function: Any) -> str | None:
    """The name of a library function in the tables. Look-alikes and wrappers have none."""
    kind = type(function)
    if kind is BuiltinFunctionType and type(function.__self__) is np.ufunc:
        return f"ufunc.{function.__name__}"
    if kind is FunctionType:
        if not str(function.__globals__.get("__name__")).startswith("numpy."):
            return None
    elif kind is not _DISPATCHER and kind is not BuiltinFunctionType:
        return next((cls.__name__ for cls in _CLASSES if cls is function), None)
    module, name = function.__module__, function.__name__
    if type(module) is not str or not (module in _PREFIXES or module.startswith("numpy.")):
        return None
    if module not in sys.modules or vars(sys.modules[module]).get(name) is not function:
        return None
    return _PREFIXES.get(module, module.removeprefix("numpy.") + ".") + str(name)
