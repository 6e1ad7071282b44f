"""Warns of floating-point conditions as if from the user's function, so that filters apply."""

import functools
import warnings
from types import FunctionType

from guardjit.compiler.ir.graph import Graph, Origin

# In NumPy's order and words, each with the operations that are likeliest to have met it.
_CONDITIONS = (
    (1, "divide by zero", ("divide", "log", "remainder", "power", "reciprocal")),
    (2, "overflow", ("exp", "power", "multiply", "square")),
    (4, "underflow", ("exp", "power", "multiply", "square")),
    (8, "invalid value", ("sqrt", "log", "arc", "divide", "power")),
)


class Warner:
    """The flags do not say which operation raised them, so this names a likely one."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    @functools.cached_property
    def _suspects(self) -> list[tuple[str, Origin]]:
        return [(n.op.name, n.origin) for n in self._graph.all_nodes() if n.op.raises_flags(n)]

    def __call__(self, function: FunctionType | None, flags: int) -> None:
        for flag, condition, likely in _CONDITIONS:
            if flags & flag:
                found = (s for word in likely for s in self._suspects if word in s[0])
                name, origin = next(found, self._suspects[0])
                _warn(f"{condition} encountered in {name.rpartition('.')[2]}", origin, function)


def _warn(message: str, origin: Origin, function: FunctionType | None) -> None:
    names = function.__globals__ if function else {}
    registry = names.setdefault("__warningregistry__", {})
    module = names.get("__name__", "<string>")
    warnings.warn_explicit(message, RuntimeWarning, origin.file, origin.line, module, registry)
