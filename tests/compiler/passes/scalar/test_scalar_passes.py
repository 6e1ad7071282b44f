"""The passes over control flow, checks and single numbers, on printed graphs."""

from graph_text import assert_pass, assert_unchanged, counted_loop
from guardjit.compiler.passes.scalar.annotations import mark_fast, mark_signed_zeros, mark_unwritten
from guardjit.compiler.passes.scalar.control_flow import simplify_control
from guardjit.compiler.passes.scalar.dead_code import remove_dead
from guardjit.compiler.passes.scalar.flag_checks import check_flags
from guardjit.compiler.passes.scalar.hoisting import hoist_in_blocks
from guardjit.compiler.passes.scalar.identity import box_shared_views
from guardjit.compiler.passes.scalar.if_conversion import convert_ifs


def test_dead_work_goes_unless_it_may_warn():
    assert_pass(
        remove_dead,
        """
        %a: float64[%n] = negative %x
        %b: float64[%n] = sqrt %x
        leave %x""",
        """
        %b: float64[%n] = sqrt %x
        leave %x""",
    )


def test_an_unused_node_that_may_exit_stays():
    text = "%m: int = int.checked_add %n, 1 | reason='overflow', exit=['%0']\nleave %x"
    assert_unchanged(remove_dead, text)


def test_a_parameter_with_one_value_goes_and_its_blocks_join():
    before = "jump %x, block1\nblock1(%p: float64[%n]):\nleave %p"
    assert_pass(simplify_control, before, "leave %x")


def test_a_branch_on_a_constant_goes():
    before = "branch False, block1, block2\nblock1:\nleave %x\nblock2:\nleave %n"
    assert_pass(simplify_control, before, "leave %n")


def test_a_check_moves_above_a_write_and_takes_the_earlier_exit():
    assert_pass(
        hoist_in_blocks,
        """
        %m: int = size %0 | axis=0
        write %x, 0.0
        snapshot | exit=['%0', '%x']
        %ok: bool = int.less 3, %m
        check %ok | reason='out-of-range', exit=['%0', '%x']
        leave %x""",
        """
        %m: int = size %0 | axis=0
        %ok: bool = int.less 3, %m
        check %ok | reason='out-of-range', exit=['%0']
        write %x, 0.0
        snapshot | exit=['%0', '%x']
        leave %x""",
    )


def test_flags_are_checked_before_a_write_that_cannot_be_redone():
    text = """
        %a: float64[%n] = sqrt %x
        {}
        write %x, %a
        leave %x"""
    check = "check_flags | reason='floating-point', exit=['%0']"
    assert_pass(check_flags, text.format(""), text.format(check))
    assert_unchanged(check_flags, text.format("").replace("sqrt", "negative"))


CHOICE = """
      jump 0, block1
    block1(%i: int):
      %more: bool = int.less %i, %n
      branch %more, block2, block6
    block2:
      %v: np.float64 = load %x, %i
      %big: np.bool = greater %v, float64(1.5)
      branch %big, block3, block4
    block3:
      %w: np.float64 = negative %v
      jump %w, block5
    block4:
      jump %v, block5
    block5(%r: np.float64):
      store %x, %r, %i
      %next: int = int.add %i, 1
      jump %next, block1
    block6:
      leave %x"""


def test_cheap_arms_in_a_loop_become_a_select():
    body = """
        %v: np.float64 = load %x, %i
        %big: np.bool = greater %v, float64(1.5)
        %w: np.float64 = negative %v
        %r: np.float64 = where %big, %w, %v
        store %x, %r, %i"""
    assert_pass(convert_ifs, CHOICE, counted_loop(body))


def test_an_arm_that_may_warn_stays_behind_its_branch():
    assert_unchanged(convert_ifs, CHOICE.replace("negative", "square"))


def test_a_view_that_leaves_under_two_names_is_boxed_once():
    view = "%v: float64[3] = view %x, 1 | axes=(((0, 1),),), whole=False"
    assert_pass(
        box_shared_views,
        f"""
          {view}
          jump %v, block1
        block1(%p: float64[3]):
          leave %p, %v""",
        f"""
          {view}
          %b: object = box %v | materialisation='$0', reason='will-raise', exit=['%0']
          %u: float64[3] = unbox %b
          jump %u, block1
        block1(%p: float64[3]):
          leave %p, %b""",
    )
    assert_unchanged(box_shared_views, f"{view}\nleave %v")


def test_only_an_array_that_nothing_writes_is_unwritten():
    text = """
        %a: float64[%n] = negative %x{}
        %b: float64[%n] = negative %x
        store %b, 1.0, 0
        leave %a, %b"""
    assert_pass(mark_unwritten, text.format(""), text.format(" | unwritten=True"))


def test_fastmath_marks_ufuncs_and_not_indices():
    text = """
        %a: float64[%n] = square %x{}
        %m: int = int.add %n, 1
        leave %a, %m"""
    assert_pass(mark_fast, text.format(""), text.format(" | fast=True"))


def test_an_extreme_is_marked_only_if_it_could_be_either_zero():
    text = """
        %a: float64[%n] = absolute %x | unwritten=True
        %s: np.float64 = reduce %a | how='maximum', axes=(0,), pairwise=0
        %t: np.float64 = reduce %x | how='maximum', axes=(0,), pairwise=0{}
        leave %s, %t"""
    assert_pass(mark_signed_zeros, text.format(""), text.format(", signed_zeros=True"))
