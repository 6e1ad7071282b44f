"""Single passes, on printed graphs."""

import numpy as np
import pytest

from graph_text import after, assert_pass, assert_same_meaning, graph_of, operations
from guardjit.compiler.ir.printer import show
from guardjit.compiler.ir.verifier import Malformed, verify, verify_ownership
from guardjit.compiler.passes.fusion.grouping import fuse
from guardjit.compiler.passes.loops.loop_invariants import hoist_from_loops
from guardjit.compiler.passes.memory.buffers import add_buffers
from guardjit.compiler.passes.memory.ownership import place_ownership
from guardjit.compiler.passes.memory.planning import plan_memory
from guardjit.compiler.passes.scalar.control_flow import simplify_control
from guardjit.compiler.passes.scalar.dead_code import remove_dead
from guardjit.compiler.passes.scalar.hoisting import hoist_in_blocks

ONE_VECTOR = """
block0:
  %0: object = input | index=0
  %n: int = size %0 | axis=0
  %x: float64[%n] = unbox %0
  snapshot | exit=['%0']
"""
X = np.linspace(1.0, 2.0, 37)


def test_dead_work_goes_unless_it_may_warn():
    assert_pass(
        remove_dead,
        ONE_VECTOR
        + """\
  %a: float64[%n] = negative %x
  %b: float64[%n] = sqrt %x
  leave %x""",
        becomes=ONE_VECTOR + "  %b: float64[%n] = sqrt %x\n  leave %x",
    )


def test_a_parameter_with_one_value_goes_and_its_blocks_join():
    assert_pass(
        simplify_control,
        ONE_VECTOR + "  jump %x, block1\nblock1(%p: float64[%n]):\n  leave %p",
        becomes=ONE_VECTOR + "  leave %x",
    )


def test_a_check_moves_above_a_write_and_takes_the_earlier_exit():
    graph = after(
        ONE_VECTOR
        + """\
  write %x, 0.0
  snapshot | exit=['%0', '%x']
  %ok: bool = int.less 3, %n
  check %ok | reason='out-of-range', exit=['%0', '%x']
  leave %x""",
        hoist_in_blocks,
    )
    names = operations(graph)[0]
    assert names.index("check") < names.index("write")
    assert len(graph.blocks[0].nodes[names.index("check")].exit.values) == 1


COUNTED_LOOP = (
    ONE_VECTOR
    + """\
  %1: object = input | index=1
  %stop: int = unbox %1
  jump 0, 0.0, block1
block1(%i: int; %total: float):
  snapshot | exit=['%i']
  %more: bool = int.less %i, %stop
  branch %more, block2, block3
block2:
  %ok: bool = int.within %i, %n
  check %ok | reason='out-of-range', exit=['%i']
  %item: np.float64 = load %x, %i
  %last: float = astype %item
  %next: int = int.add %i, 1
  jump %next, %last, block1
block3:
  leave %total"""
)


def test_an_index_that_follows_the_counter_is_checked_once():
    before, _, body, _ = operations(after(COUNTED_LOOP, hoist_from_loops))
    assert "check" in before and "check" not in body


@pytest.mark.parametrize("stop", [-1, 0, 1, 37])
def test_a_hoisted_check_passes_whenever_the_loop_would(stop):
    assert_same_meaning(COUNTED_LOOP, X, stop)


CHAIN = (
    ONE_VECTOR
    + """\
  %a: float64[%n] = multiply %x, %x
  %s: np.float64 = reduce %a | how='add', axes=(0,), pairwise=1
  %b: float64[%n] = divide %a, %s
  %t: np.float64 = reduce %b | how='add', axes=(0,), pairwise=1
  %c: float64[%n] = divide %b, %t
  %u: np.float64 = reduce %c | how='add', axes=(0,), pairwise=1
  %d: float64[%n] = divide %c, %u
  leave %d"""
)


def test_a_reduction_fuses_with_what_feeds_it_and_ends_the_kernel():
    kernels = [step for step in operations(after(CHAIN, fuse))[0] if isinstance(step, list)]
    assert kernels[0] == ["multiply", "reduce"] and kernels[-1] == ["divide"]
    assert_same_meaning(CHAIN, X)


def test_temporaries_are_managed_and_the_result_is_not():
    graph = after(CHAIN, fuse, remove_dead, add_buffers, place_ownership, plan_memory)
    verify_ownership(graph)
    *temporaries, result = [node for node in graph.nodes() if node.op.name == "empty"]
    assert temporaries and all(node.attrs["managed"] for node in temporaries)
    assert "managed" not in result.attrs


OWNED = """
block0:
  %0: object = input | index=0
  %flag: bool = unbox %0
  %a: float64[3] = empty
  %b: float64[3] = empty
  branch %flag, block1, block2
block1:
  jump %a, %a, block3
block2:
  jump %b, %a, block3
block3(%p: float64[3]; %q: float64[3]):
  leave %p"""


def test_a_value_passed_twice_is_retained_and_an_unused_one_released():
    graph = after(OWNED, place_ownership)
    verify_ownership(graph)
    assert operations(graph)[1:] == [["release", "retain", "jump"], ["jump"], ["release", "leave"]]


@pytest.mark.parametrize("lost", ["retain", "release"])
def test_the_verifier_finds_a_missing_count(lost):
    lines = show(after(OWNED, place_ownership)).splitlines()
    lines.remove(next(line for line in lines if lost in line))
    with pytest.raises(Malformed):
        verify_ownership(graph_of("\n".join(lines)))


def test_the_verifier_finds_a_use_that_a_path_misses():
    with pytest.raises(Malformed, match="not defined on every path"):
        text = OWNED.replace("block2:", "block2:\n  %c: float64[3] = empty")
        verify(graph_of(text.replace("leave %p", "leave %c")))


def test_every_stage_parses_back():
    graph = graph_of(CHAIN)
    for run in (fuse, remove_dead, add_buffers, place_ownership, plan_memory):
        run(graph)
        assert show(graph_of(show(graph))) == show(graph)
