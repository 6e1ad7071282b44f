"""The passes that gather array operations into kernels, on printed graphs."""

import pytest

from graph_text import (
    ONE_VECTOR,
    TWO_VECTORS,
    X,
    assert_pass,
    assert_same_meaning,
    assert_unchanged,
)
from guardjit.compiler.passes.fusion.dependences import mark_dependences
from guardjit.compiler.passes.fusion.forwarding import overwrites_to_values, unify_views
from guardjit.compiler.passes.fusion.grouping import fuse
from guardjit.compiler.passes.fusion.isolation import isolate_broadcasts, isolate_operands
from guardjit.compiler.passes.fusion.slicing import push_views

SLICE = "axes=(((0, 1),),), whole=False"
SUM = "how='add', axes=(0,), pairwise=1"
# Fusion drops snapshots, so these begin without one.
BARE, BARE_PAIR = (text.replace("snapshot | exit=['%0']", "") for text in (ONE_VECTOR, TWO_VECTORS))


def test_equal_views_become_one_and_a_write_to_itself_goes():
    views = f"%a: float64[5] = view %x, 1 | {SLICE}\n%b: float64[5] = view %x, 1 | {SLICE}\n"
    assert_pass(
        unify_views,
        views + "%c: float64[5] = add %a, %b\nwrite %a, %b\nleave %c, %b",
        views + "%c: float64[5] = add %a, %a\nleave %c, %b",
    )


def test_overwriting_a_new_array_makes_another_unless_it_has_a_view():
    made = "%a: float64[%n] = negative %x\n"
    becomes = made + "%b: float64[%n] = astype %x\nleave %b"
    assert_pass(overwrites_to_values, made + "write %a, %x\nleave %a", becomes)
    viewed = made + f"%v: float64[5] = view %a, 1 | {SLICE}\nwrite %a, %x\nleave %v"
    assert_unchanged(overwrites_to_values, viewed)


def test_only_the_slice_that_is_used_is_computed_unless_the_rest_may_warn():
    made = f"%a: float64[%n] = negative %x\n%v: float64[5] = view %a, 1 | {SLICE}\n"
    before = made + "%b: float64[5] = square %v\nleave %b"
    becomes = f"""
        %w: float64[5] = view %x, 1 | {SLICE}
        %c: float64[5] = negative %w
        %b: float64[5] = square %c
        leave %b"""
    assert_pass(push_views, before, made + becomes)
    assert_unchanged(push_views, before.replace("negative", "sqrt"))


def test_a_routine_gets_a_copy_of_what_it_might_overwrite():
    mask = "%m: bool[%n] = greater %x, 0.0\n"
    assert_pass(
        isolate_operands,
        mask + "expand %x, %m, %y\nleave %x",
        mask + "%c: float64[%n] = astype %y\nexpand %x, %m, %c\nleave %x",
        start=TWO_VECTORS,
    )


def test_a_broadcast_of_the_target_is_copied_small():
    repeated = "%r: float64[9 strides=0 gaps] = view %x, 0 | axes=((),), whole=False"
    target = f"%t: float64[9] = view %x, 0 | {SLICE}"
    assert_pass(
        isolate_broadcasts,
        f"""
        {repeated}
        {target}
        kernel
          %a: float64[9] = add %t, %r
          write %t, %a
        leave %x""",
        f"""
        {repeated}
        {target}
        %one: float64[1] = view %r, 0 | axes=((),), whole=False
        kernel
          %copy: float64[1] = astype %one
        %s: float64[9 strides=0 gaps] = view %copy, 0 | axes=((),), whole=False
        kernel
          %a: float64[9] = add %t, %s
          write %t, %a
        leave %x""",
    )


def test_a_reduction_fuses_with_what_feeds_it_and_ends_the_kernel():
    before = f"""
        %a: float64[%n] = sqrt %x
        %s: np.float64 = reduce %a | {SUM}
        %b: float64[%n] = divide %a, %s
        leave %b"""
    becomes = f"""
        kernel
          %a: float64[%n] = sqrt %x
          %s: np.float64 = reduce %a | {SUM}
        kernel
          %b: float64[%n] = divide %a, %s
        leave %b"""
    assert_pass(fuse, before, becomes, start=BARE)
    assert_same_meaning(ONE_VECTOR + before, X)


TWO_WRITES = """
    snapshot | exit=['%0']
    %a: float64[%n] = sqrt %x
    write %x, %a
    %b: float64[%n] = add %x, %y
    write %y, %b
    leave %y"""


def test_kernels_merge_across_a_write_behind_a_test_for_overlap():
    becomes = """
        %apart: bool = disjoint %y, %x
        check %apart | reason='overlap', exit=['%0']
        kernel | apart=True, exit=['%0']
          %a: float64[%n] = sqrt %x
          %kept: float64[%n] = astype %a
          write %x, %kept
          %b: float64[%n] = add %kept, %y
          write %y, %b
        leave %y"""
    assert_pass(fuse, TWO_WRITES, becomes, start=BARE_PAIR)


def test_separate_writes_need_no_test():
    becomes = """
        kernel | exit=['%0']
          %a: float64[%n] = sqrt %x
          write %x, %a
        kernel
          %b: float64[%n] = add %x, %y
          write %y, %b
        leave %y"""
    run = fuse.using(separate_writes=True)
    assert_pass(run, TWO_WRITES, becomes, start=BARE_PAIR, given=(X, X))


@pytest.mark.parametrize(
    ("source", "marks"),
    [
        ("%x, 2", " | direction=1"),
        ("%x, 0", " | direction=-1"),
        ("%y, 2", " | hazards=(0,)"),
        ("%new, 2", ""),
    ],
)
def test_a_write_learns_what_it_may_overlap(source, marks):
    text = f"""
        %new: float64[%n] = negative %y
        %from: float64[30] = view {source} | {SLICE}
        %to: float64[30] = view %x, 1 | {SLICE}
        kernel
          %a: float64[30] = negative %from
          write %to, %a{{}}
        leave %x"""

    assert_pass(mark_dependences, text.format(""), text.format(marks), start=TWO_VECTORS)
