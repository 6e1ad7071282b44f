"""The passes stand in an order that gives each what it needs."""

from itertools import product

import pytest

from guardjit.compiler.backend.pipeline import stages
from guardjit.compiler.passes.properties import Misordered, Property, check_order


def sequence(*choices):
    return [each for passes in stages(*choices).values() for each in passes]


@pytest.mark.parametrize("choices", [*product([False, True], repeat=3)])
def test_every_pipeline_ends_in_a_plan(choices):
    holding = check_order(sequence(*choices), Property.REACHABLE)
    assert Property.DEPENDENCES | Property.OWNERSHIP | Property.STORAGE in holding


def test_a_pass_that_lacks_what_it_needs_is_named():
    passes = [each for each in sequence(False, False, False) if each.name != "isolate_operands"]
    with pytest.raises(Misordered, match="fuse needs ISOLATED"):
        check_order(passes, Property.REACHABLE)


def test_a_pass_that_comes_too_late_is_named():
    passes = sequence(False, False, False)
    with pytest.raises(Misordered, match="box_shared_views must run before FUSED"):
        check_order([*passes, passes[0]], Property.REACHABLE)
