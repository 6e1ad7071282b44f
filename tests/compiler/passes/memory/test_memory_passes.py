"""The passes that give arrays memory and count references, on printed graphs."""

from graph_text import ONE_VECTOR, after, assert_pass
from guardjit.compiler.ir.verifier import verify_ownership
from guardjit.compiler.passes.memory.buffers import add_buffers
from guardjit.compiler.passes.memory.ownership import place_ownership
from guardjit.compiler.passes.memory.planning import plan_memory


def test_only_a_result_that_is_used_outside_its_kernel_gets_memory():
    assert_pass(
        add_buffers,
        """
        kernel
          %a: float64[%n] = negative %x
          %b: float64[%n] = square %a
        leave %b""",
        """
        %m: float64[%n] = empty
        kernel %x, %n, %m
          %a: float64[%n] = negative %x
          %b: float64[%n] = square %a
          write %m, %b | private=True
        leave %m""",
    )


def test_a_temporary_is_managed_and_released_after_its_last_use():
    assert_pass(
        place_ownership,
        """
        %t: float64[%n] = empty
        write %t, %x
        %r: float64[%n] = empty
        write %r, %t
        leave %r""",
        """
        %t: float64[%n] = empty | managed=True
        write %t, %x
        %r: float64[%n] = empty
        write %r, %t
        release %t
        leave %r | materialisation='$0', unwind=['%r']""",
    )


def test_a_value_passed_twice_is_retained_and_an_unused_one_released():
    before = """
          %a: float64[3] = empty
          write %a, 1.0
          jump %a, %a, block1
        block1(%p: float64[3]; %q: float64[3]):
          leave %p"""
    becomes = """
          %a: float64[3] = empty
          write %a, 1.0
          retain %a
          jump %a, %a, block1
        block1(%p: float64[3]; %q: float64[3]):
          release %q
          leave %p | materialisation='$0', unwind=['%p']"""
    assert_pass(place_ownership, before, becomes)
    verify_ownership(after(ONE_VECTOR + becomes))


def test_arrays_share_a_slot_unless_alive_together_and_small_ones_go_on_the_stack():
    text = """
        %a: float64[%n] = empty | managed=True{}
        %b: float64[%n] = empty | managed=True{}
        release %a
        %c: float64[%n] = empty | managed=True{}
        %d: float64[3] = empty | managed=True{}
        release %b
        release %c
        release %d
        leave %x"""
    becomes = text.format(", slot=0", ", slot=1", ", slot=0", ", stack=True")
    assert_pass(plan_memory, text.format(*[""] * 4), becomes)
