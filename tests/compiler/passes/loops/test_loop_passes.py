"""The passes over loops, on printed graphs."""

import pytest

from graph_text import (
    ONE_VECTOR,
    TWO_VECTORS,
    X,
    Y,
    after,
    assert_pass,
    assert_same_meaning,
    assert_unchanged,
    counted_loop,
    operations,
)
from guardjit.compiler.passes.loops.loads import carry_recurrences, reuse_loads
from guardjit.compiler.passes.loops.loop_invariants import hoist_from_loops
from guardjit.compiler.passes.loops.vectorizing import vectorize

TWO_LOADS = """
    %a: np.float64 = load %x, 0
    {}
    %b: np.float64 = load %x, 0
    %c: np.float64 = add %a, %b
    leave %c"""


def test_a_load_is_reused_across_what_cannot_write_it():
    between = "%t: float64[3] = empty\nstore %t, 1.0, 0"
    becomes = f"%a: np.float64 = load %x, 0\n{between}\n%c: np.float64 = add %a, %a\nleave %c"
    assert_pass(reuse_loads, TWO_LOADS.format(between), becomes)


@pytest.mark.parametrize(
    "between", ["store %y, 9.0, 0", "poll | reason='interrupted', exit=['%0']"]
)
def test_a_load_is_made_again_after_an_alias_is_written_or_other_code_runs(between):
    assert_unchanged(reuse_loads, TWO_LOADS.format(between), start=TWO_VECTORS, given=(X, X))


def test_invariant_work_leaves_the_loop_unless_it_may_warn():
    text = "%a: np.float64 = load %x, 0\n{}" + counted_loop("{}\nstore %x, %b, %i")
    quiet, loud = "%b: np.float64 = negative %a", "%b: np.float64 = sqrt %a"
    assert_pass(hoist_from_loops, text.format("", quiet), text.format(quiet, ""))
    assert_unchanged(hoist_from_loops, text.format("", loud))


CHECKED = (
    ONE_VECTOR
    + "%1: object = input | index=1\n%stop: int = unbox %1"
    + counted_loop(
        """
        %ok: bool = int.within %i, %n
        check %ok | reason='out-of-range', exit=['%i']
        store %x, 0.0, %i""",
        stop="%stop",
    )
)


def test_an_index_that_follows_the_counter_is_checked_once():
    before, _, body, _ = operations(after(CHECKED, hoist_from_loops))
    assert "check" in before and "check" not in body


@pytest.mark.parametrize("stop", [-1, 0, 1, 37])
def test_a_hoisted_check_passes_whenever_the_loop_would(stop):
    assert_same_meaning(CHECKED, X, stop)


RECURRENCE = counted_loop(
    """
    %j: int = int.subtract %i, 1
    %a: np.float64 = load %x, %j
    %b: np.float64 = negative %a
    store %x, %b, %i""",
    first=1,
)


def test_an_element_is_carried_from_trip_to_trip():
    assert_pass(
        carry_recurrences,
        RECURRENCE,
        """
          %entered: bool = int.less 1, %n
          branch %entered, block1, block2
        block1:
          %first: np.float64 = load %x, 0
          jump 1, %first, block3
        block2:
          jump 1, float64(0.0), block3
        block3(%i: int; %a: np.float64):
          %more: bool = int.less %i, %n
          branch %more, block4, block5
        block4:
          %j: int = int.subtract %i, 1
          %b: np.float64 = negative %a
          store %x, %b, %i
          %next: int = int.add %i, 1
          jump %next, %b, block3
        block5:
          leave %x""",
    )


def test_a_recurrence_is_not_vectorised():
    assert_unchanged(vectorize, RECURRENCE)


@pytest.mark.parametrize("given", [(X, Y), (X, X)], ids=["apart", "aliased"])
def test_independent_trips_become_one_kernel_behind_a_test_for_overlap(given):
    body = """
        %a: np.float64 = load %y, %i
        %b: np.float64 = negative %a
        store %x, %b, %i"""
    assert_pass(
        vectorize,
        counted_loop(body, stop=30),
        f"""
          branch True, block1, block2
        block1:
          %from: float64[30] = view %y, 0 | axes=(((0, 1),),), whole=False
          %to: float64[30] = view %x, 0 | axes=(((0, 1),),), whole=False
          %apart: bool = disjoint %to, %from
          branch %apart, block3, block4
        block2:
          jump 0, block5
        block3:
          kernel | apart=True
            %p: float64[30] = astype %from
            %q: float64[30] = negative %p | as_scalars=True
            %r: float64[30] = astype %q
            write %to, %r
          jump 30, block5
        block4:
          jump 0, block5
        block5(%i: int):
          %more: bool = int.less %i, 30
          branch %more, block6, block7
        block6:
          {body}
          %next: int = int.add %i, 1
          jump %next, block5
        block7:
          leave %x""",
        start=TWO_VECTORS,
        given=given,
    )
