"""Turns a captured graph into the callable of a cache entry."""

from collections.abc import Callable
from typing import Any

from guardjit._runtime import errors_are_lenient
from guardjit.compiler.backend.native import HotExit, build_native
from guardjit.compiler.backend.pipeline import Request
from guardjit.compiler.backend.reference import Interpreter
from guardjit.compiler.ir.graph import Graph

__all__ = ["build", "errors_are_lenient"]


def build(
    graph: Graph,
    *,
    name: str = "native",
    fastmath: bool = False,
    separate_writes: bool = False,
    lenient: Callable[[], bool] = lambda: errors_are_lenient(None),
    function: Callable[[], int] = lambda: -1,
    recheck: Callable[[], int] = lambda: -1,
    on_hot_exit: HotExit = lambda origin, reason: None,
    level: Callable[[int], int] = lambda lines: 2,
) -> Callable[..., Any]:
    """`lenient` must guard its answer, and `function` forward the running function and say where.

    `recheck` does the same for the callable that runs the guards again. Each is called only if
    the code depends on it. `level` chooses LLVM's level for so many lines of text.
    """
    if name == "numpy":
        return Interpreter(graph)
    return build_native(
        graph, Request(fastmath, separate_writes, lenient, function, recheck), on_hot_exit, level
    )
