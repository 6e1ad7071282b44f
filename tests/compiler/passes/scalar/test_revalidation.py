"""Checks for other code, and exits for allocations, stay only where they are needed."""

import pytest

from graph_text import ONE_VECTOR, after, counted_loop, operations
from guardjit.compiler.passes.fusion.grouping import fuse
from guardjit.compiler.passes.memory.exits import KeptExits, prune_exits
from guardjit.compiler.passes.scalar.revalidation import place_revalidations

LINES = {
    "work": "%a: float64[%n] = sqrt %x",
    "more": "%b: float64[%n] = negative %x",
    "load": "revalidate | key='count', reason='interrupted', exit=['%0']",
    "store": "store_field %0, %n | key='count', materialisation='$0', reason='store-declined',"
    " exit=['%0']",
    "draw": "%d: object = call_generator %0 | materialisation='$0', reason='will-raise',"
    " exit=['%0']",
    "snapshot": "snapshot | exit=['%0']",
}


def count_checks(text):
    blocks = operations(after(ONE_VECTOR + text, place_revalidations))
    return sum(names.count("revalidate") for names in blocks)


@pytest.mark.parametrize(
    ("steps", "checks"),
    [
        ("load store work", 0),
        ("work load", 1),
        ("work load more", 0),
        ("work load more store", 1),
        ("work store snapshot load", 0),
        ("draw snapshot", 1),
    ],
)
def test_a_load_is_checked_only_after_other_code_may_have_run(steps, checks):
    assert count_checks("\n".join([*map(LINES.get, steps.split()), "leave %x"])) == checks


@pytest.mark.parametrize(("steps", "checks"), [("load work", 0), ("load store work", 1)])
def test_a_loop_checks_only_the_places_that_it_stores_to(steps, checks):
    assert count_checks(counted_loop("\n".join(map(LINES.get, steps.split())))) == checks


@pytest.mark.parametrize(
    ("kept", "size", "has_exit"),
    [("NONE", "%n", False), ("LONG", "%n", True), ("LONG", "3", False), ("ALL", "3", True)],
)
def test_exits_are_pruned(kept, size, has_exit):
    text = f"{ONE_VECTOR}%e: float64[{size}] = empty\nleave %e"
    graph = after(text, fuse, prune_exits.using(kept=KeptExits[kept]))
    assert bool(graph.blocks[0].nodes[-2].exit) == has_exit
