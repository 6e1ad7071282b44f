"""The order of the passes, and what a plan does about floating-point conditions."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from guardjit import settings
from guardjit.backend.conditions import Warner
from guardjit.codegen import sites
from guardjit.codegen.sites import Site, Tables
from guardjit.ir import ops
from guardjit.ir.graph import Graph
from guardjit.ir.verifier import verify, verify_ownership
from guardjit.passes.aliasing import Aliasing
from guardjit.passes.buffers import add_buffers
from guardjit.passes.control import simplify_control
from guardjit.passes.dead_code import remove_dead
from guardjit.passes.facts import mark_fast, mark_unwritten
from guardjit.passes.flag_checks import check_flags
from guardjit.passes.forwarding import overwrites_to_values, unify_views
from guardjit.passes.fusion import fuse
from guardjit.passes.hazards import mark_hazards
from guardjit.passes.hoisting import hoist_in_blocks
from guardjit.passes.identity import box_shared_views
from guardjit.passes.isolation import isolate_broadcasts, isolate_operands
from guardjit.passes.loads import carry_recurrences, reuse_loads
from guardjit.passes.loop_invariants import hoist_from_loops
from guardjit.passes.memory import plan_memory
from guardjit.passes.ownership import place_ownership
from guardjit.passes.selects import branches_to_selects
from guardjit.passes.slicing import push_views
from guardjit.passes.vectorizing import vectorize

Pass = Callable[[Graph], None]


class Request(NamedTuple):
    """What `build` was asked for. The callables have effects, and are called only if need be."""

    fastmath: bool
    separate_writes: bool
    lenient: Callable[[], bool]
    function: Callable[[], int]


class Choices(NamedTuple):
    """All that a plan depends on besides its graph."""

    fastmath: bool
    separate_writes: bool
    reads_flags: bool = False
    function: int = -1
    checks_flags: bool = False
    restart: Site | None = None


def choose(graph: Graph, request: Request) -> Choices:
    """A plan reports floating-point conditions as it ends, unless a report could raise.

    Then Python must redo the operation. A plan that changes nothing outside can decide that as it
    ends, and restart. Any other needs to know beforehand, and to check as it goes.
    """
    nodes, choices = list(graph.nodes()), Choices(request.fastmath, request.separate_writes)
    choices = choices._replace(restart=_restart(graph))  # Also for when memory runs out.
    if not any(node.op.raises_flags(node) for node in nodes):
        return choices
    choices = choices._replace(reads_flags=True, function=request.function())
    if choices.restart:
        return choices
    is_strict = any(node.attrs.get("errstate") == "strict" for node in nodes)
    return choices._replace(checks_flags=is_strict or not request.lenient())


def _restart(graph: Graph) -> Site | None:
    """The first checkpoint, as a site over the arguments themselves, if it stays good."""
    effects = [node for node in graph.nodes() if ops.is_effect(node)]
    aliasing = Aliasing(graph) if effects else None
    if aliasing and any(e.op is ops.CALL or aliasing.is_visible(e.args[0]) for e in effects):
        return None
    first = next(node for node in graph.nodes() if node.op.needed and node.op is not ops.JUMP)
    if first.op is not ops.CHECKPOINT or first.exit is None:
        return None
    inputs = [value.args[0] if value.op is ops.UNBOX else value for value in first.exit.values]
    if any(value.op is not ops.INPUT for value in inputs):
        return None
    recipe = first.exit.recipe
    return Site(
        [(sites.OBJECT, None, v.attrs["index"]) for v in inputs], recipe.steps, recipe.result
    )


def new_tables(graph: Graph, choices: Choices) -> Tables:
    tables = Tables()
    tables.reads_flags, tables.checks_flags = choices.reads_flags, choices.checks_flags
    tables.restart = tables.add(choices.restart) if choices.restart else -1
    indices = [node.attrs["index"] for node in graph.nodes() if node.op is ops.INPUT]
    tables.argument_count = max([choices.function, *indices]) + 1
    tables.function, tables.warn = choices.function, Warner(graph)
    return tables


def lower(graph: Graph, choices: Choices) -> Iterator[str]:
    """Run the passes, pausing to name each stage that the graph reaches."""
    fusing: list[Pass] = [
        box_shared_views,
        *[mark_fast] * choices.fastmath,
        *[check_flags] * choices.checks_flags,
        branches_to_selects,
        reuse_loads,
        hoist_from_loops,
        remove_dead,
        lambda graph: vectorize(graph, choices.fastmath),
        carry_recurrences,
        simplify_control,
        unify_views,
        overwrites_to_values,
        mark_unwritten,
        hoist_in_blocks,
        remove_dead,
        push_views,
        isolate_operands,
        lambda graph: fuse(graph, choices.separate_writes),
        isolate_broadcasts,
        remove_dead,
        mark_hazards,
    ]
    stages: dict[str, list[Pass]] = {
        "fused": fusing,
        "ownership": [add_buffers, place_ownership],
        "plan": [plan_memory],
    }
    for stage, passes in stages.items():
        for run in passes:
            run(graph)
            if settings.STRICT:
                verify(graph)
        if settings.STRICT and stage == "ownership":
            verify_ownership(graph)
        yield stage


def prepare(graph: Graph) -> None:
    """Tidy a graph as capture left it."""
    simplify_control(graph)
    if settings.STRICT:
        verify(graph)
