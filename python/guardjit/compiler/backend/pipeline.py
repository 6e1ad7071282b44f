"""The order of the passes, and what a plan does about floating-point conditions."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from guardjit import settings
from guardjit.cache.interrupts import check_interrupts
from guardjit.compiler.analysis.aliasing import Aliasing
from guardjit.compiler.analysis.kernel_groups import may_be_long
from guardjit.compiler.backend.conditions import Warner
from guardjit.compiler.codegen import sites
from guardjit.compiler.codegen.sites import SpillSite, Tables
from guardjit.compiler.ir import calls, heap, ops
from guardjit.compiler.ir.graph import Graph, Value
from guardjit.compiler.ir.verifier import verify, verify_calls, verify_ownership
from guardjit.compiler.passes.fusion.dependences import mark_dependences
from guardjit.compiler.passes.fusion.forwarding import overwrites_to_values, unify_views
from guardjit.compiler.passes.fusion.grouping import fuse
from guardjit.compiler.passes.fusion.isolation import isolate_broadcasts, isolate_operands
from guardjit.compiler.passes.fusion.selections import fuse_selections
from guardjit.compiler.passes.fusion.slicing import push_views
from guardjit.compiler.passes.fusion.sweeps import fuse_sweeps
from guardjit.compiler.passes.loops.loads import carry_recurrences, reuse_loads
from guardjit.compiler.passes.loops.loop_invariants import hoist_from_loops
from guardjit.compiler.passes.loops.memoisation import memoise_calls
from guardjit.compiler.passes.loops.vectorizing import vectorize
from guardjit.compiler.passes.memory.borrowing import borrow_loads
from guardjit.compiler.passes.memory.buffers import add_buffers
from guardjit.compiler.passes.memory.exits import KeptExits, prune_exits
from guardjit.compiler.passes.memory.ownership import place_ownership
from guardjit.compiler.passes.memory.planning import plan_memory
from guardjit.compiler.passes.properties import Pass, check_order
from guardjit.compiler.passes.scalar.annotations import mark_fast, mark_signed_zeros, mark_unwritten
from guardjit.compiler.passes.scalar.checks import expect_natural_indices, remove_checks
from guardjit.compiler.passes.scalar.compared_moduli import cheapen_compared_moduli
from guardjit.compiler.passes.scalar.control_flow import simplify_control
from guardjit.compiler.passes.scalar.dead_code import remove_dead
from guardjit.compiler.passes.scalar.flag_checks import check_flags
from guardjit.compiler.passes.scalar.hoisting import hoist_in_blocks
from guardjit.compiler.passes.scalar.identity import box_shared_views
from guardjit.compiler.passes.scalar.if_conversion import convert_ifs
from guardjit.compiler.passes.scalar.revalidation import place_revalidations
from guardjit.compiler.passes.scalar.strength_reduction import reduce_divisions


class Request(NamedTuple):
    """What `build` was asked for. The callables have effects, and are called only if need be."""

    fastmath: bool
    separate_writes: bool
    lenient: Callable[[], bool]
    function: Callable[[], int]
    recheck: Callable[[], int]


class Choices(NamedTuple):
    """All that a plan depends on besides its graph."""

    fastmath: bool
    separate_writes: bool
    reads_flags: bool = False
    function: int = -1
    checks_flags: bool = False
    restart: SpillSite | None = None
    kept_exits: KeptExits = KeptExits.LONG
    recheck: int = -1


def choose(graph: Graph, request: Request) -> Choices:
    """A plan reports floating-point conditions as it ends, unless a report could raise.

    Then Python must redo the operation. A plan that changes nothing outside can decide that as it
    ends, and restart. Any other needs to know beforehand, and to check as it goes.
    """
    nodes, choices = list(graph.all_nodes()), Choices(request.fastmath, request.separate_writes)
    choices = choices._replace(restart=_restart(graph))  # Also for when memory runs out.
    if any("boundary" in node.attrs for node in nodes):
        choices = choices._replace(kept_exits=KeptExits.ALL)
    elif choices.restart:
        choices = choices._replace(kept_exits=KeptExits.NONE)
    if not any(node.op.raises_flags(node) for node in nodes):
        return choices
    choices = choices._replace(reads_flags=True, function=request.function())
    if choices.restart:
        return choices
    is_strict = any(node.op is ops.ERRSTATE and node.attrs["strict"] for node in nodes)
    return choices._replace(checks_flags=is_strict or not request.lenient())


def revalidates(lowered: Graph) -> bool:
    """Whether the plan may go on after other code has run, and so needs to run its guards again."""
    steps = [node for block in lowered.blocks for node in block.nodes]
    if any(
        n.op.runs_code or n.op is heap.REVALIDATE or (n.op.exits and n.op.needs_gil) for n in steps
    ):
        return True
    return sum(may_be_long(node) for node in steps if node.op is not ops.EMPTY) > 1


def _restart(graph: Graph) -> SpillSite | None:
    """The first snapshot, as a site over the arguments themselves, if it stays good."""
    effects = [node for node in graph.nodes() if ops.is_effect(node)]
    aliasing = Aliasing(graph) if effects else None
    if aliasing and any(not e.op.has_target or aliasing.is_visible(e.args[0]) for e in effects):
        return None
    first = next(node for node in graph.nodes() if node.op.needed and node.op is not ops.JUMP)
    if first.op is not ops.SNAPSHOT or first.exit is None:
        return None
    inputs = [value.args[0] if value.op is ops.UNBOX else value for value in first.exit.values]
    if any(value.op is not ops.INPUT for value in inputs):
        return None
    materialisation = first.exit.materialisation
    return SpillSite(
        [(sites.OBJECT, None, v.attrs["index"]) for v in inputs],
        materialisation.steps,
        materialisation.result,
    )


def new_tables(graph: Graph, choices: Choices) -> Tables:
    tables = Tables()
    tables.reads_flags, tables.checks_flags = choices.reads_flags, choices.checks_flags
    tables.restart = tables.add(choices.restart) if choices.restart else -1
    indices = [node.attrs["index"] for node in graph.all_nodes() if node.op is ops.INPUT]
    tables.argument_count = max([choices.function, choices.recheck, *indices]) + 1
    tables.recheck = choices.recheck
    tables.function, tables.warn = choices.function, Warner(graph)
    return tables


@cache
def stages(
    fastmath: bool,
    checks_flags: bool,
    separate_writes: bool,
    kept_exits: KeptExits = KeptExits.LONG,
) -> dict[str, list[Pass]]:
    """The passes that lead from a prepared graph to each stage in turn."""
    fusing = [
        box_shared_views,
        place_revalidations,
        *[mark_fast] * fastmath,
        *[check_flags] * checks_flags,
        remove_checks,
        reuse_loads,
        convert_ifs,
        hoist_from_loops,
        remove_dead,
        memoise_calls,
        vectorize.using(reassociate=fastmath),
        carry_recurrences,
        simplify_control,
        unify_views,
        overwrites_to_values,
        *[fuse_sweeps] * (not separate_writes),
        reduce_divisions,
        mark_unwritten,
        hoist_in_blocks,
        remove_dead,
        cheapen_compared_moduli,
        fuse_selections,
        push_views,
        mark_signed_zeros,
        isolate_operands,
        fuse.using(separate_writes=separate_writes),
        isolate_broadcasts,
        prune_exits.using(kept=kept_exits),
        expect_natural_indices,
        remove_dead,
        mark_dependences,
    ]
    found = {
        "fused": fusing,
        "ownership": [add_buffers, place_ownership, borrow_loads],
        "plan": [plan_memory],
    }
    check_order([simplify_control, *[each for passes in found.values() for each in passes]])
    return found


def lower(graph: Graph, choices: Choices) -> Iterator[str]:
    """Run the passes, pausing to name each stage that the graph reaches."""
    chosen = stages(
        choices.fastmath, choices.checks_flags, choices.separate_writes, choices.kept_exits
    )
    for stage, passes in chosen.items():
        for function in (graph, *graph.functions):
            for run in passes:
                check_interrupts()
                run(function)
                if settings.STRICT:
                    verify(function)
            if settings.STRICT and stage == "ownership":
                verify_ownership(function)
        if settings.STRICT:
            verify_calls(graph)
        yield stage


def prepare(graph: Graph) -> None:
    """Tidy a graph as capture left it."""
    for function in (graph, *graph.functions):
        simplify_control(function)
        if settings.STRICT:
            verify(function)
    callees = [node for function in graph.functions for node in function.nodes()]
    if not any(map(_may_expose, callees)):
        for node in graph.all_nodes():
            if node.op is calls.INVOKE:
                node.attrs["quiet"] = True


def _may_expose(node: Value) -> bool:
    """Whether other code may run at the node, and go unchecked."""
    if node.op in (ops.POLL, calls.INVOKE):
        return False
    return node.op.runs_code or node.op.needs_gil or may_be_long(node) or ops.is_counted(node)
