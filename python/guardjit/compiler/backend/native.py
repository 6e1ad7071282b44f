"""The "native" back end: one function of machine code for the whole graph."""

from collections.abc import Callable, Sequence
from typing import Any

from guardjit import _runtime, settings
from guardjit.cache.interrupts import check_interrupts
from guardjit.compiler.backend import pipeline, thread_limits
from guardjit.compiler.backend.pipeline import Choices, Request
from guardjit.compiler.codegen.context import SYMBOL_PREFIX
from guardjit.compiler.codegen.function import Timing, write_plan
from guardjit.compiler.ir.building.editing import copy
from guardjit.compiler.ir.graph import Graph
from guardjit.compiler.ir.text.drawing import draw
from guardjit.compiler.ir.text.printer import show
from guardjit.compiler.llvm import engine

HotExit = Callable[..., None]  # Takes an origin, a reason, and any item that failed the check.

_IMPORTS = {SYMBOL_PREFIX + name: address for name, address in _runtime.SYMBOLS.items()}

thread_limits.apply()


class Blueprint:
    """A captured graph and the choices made for it, from which any later stage can be redone."""

    def __init__(self, graph: Graph, choices: Choices, code: Any = None) -> None:
        self._graph, self._choices = graph, choices
        self.machine_code: engine.MachineCode = code  # Of a plan that has been built.

    @property
    def summary(self) -> str:
        """For `explain`."""
        code = self.machine_code
        rebuilt = f", rebuilt in {code.seconds_optimising:.3f} s" * (code.seconds_optimising > 0)
        return f"machine code at level {code.level}{rebuilt}"

    def lowered(self, until: str = "plan") -> Graph:
        graph = copy(self._graph)
        if until != "graph":
            next(stage for stage in pipeline.lower(graph, self._choices) if stage == until)
        return graph

    def draw(self, inputs: Sequence[str]) -> str:
        return draw(self.lowered(), inputs)

    def dump(self, stage: str) -> str:
        if stage not in ("llvm", "asm"):
            return show(self.lowered(stage))
        tables = pipeline.new_tables(self._graph, self._choices)
        text, _ = write_plan(self.lowered(), tables, self._choices.fastmath)
        return text if stage == "llvm" else engine.assembly(text)

    def build(
        self,
        lowered: Graph,
        on_hot_exit: HotExit,
        timing: Timing | None = None,
        level: Callable[[int], int] = lambda lines: 2,
    ) -> Callable[..., Any]:
        tables = pipeline.new_tables(self._graph, self._choices)
        text, name = write_plan(lowered, tables, self._choices.fastmath, timing)
        imports = {symbol: address for symbol, address in _IMPORTS.items() if symbol in text}
        check_interrupts()
        code = engine.MachineCode(text, name, imports, settings.STRICT, level(text.count("\n")))
        details = Blueprint(self._graph, self._choices, code)
        checks = tables.checks
        return _runtime.make_plan(
            code.address, code, tables, lambda i, *missed: on_hot_exit(*checks[i], *missed), details
        )


def build_native(
    graph: Graph, request: Request, on_hot_exit: HotExit, level: Callable[[int], int]
) -> Callable[..., Any]:
    pipeline.prepare(graph)
    choices = pipeline.choose(graph, request)
    lowered = Blueprint(graph, choices).lowered()
    if pipeline.revalidates(lowered):
        choices = choices._replace(recheck=request.recheck())
    return Blueprint(graph, choices).build(lowered, on_hot_exit, level=level)
