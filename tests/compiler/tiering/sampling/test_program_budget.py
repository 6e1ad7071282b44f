"""A program's budget counts each moment once, and covers all that is compiled."""

import types

import pytest

import guardjit
from guardjit import whole_program
from guardjit.compiler.tiering import clock, parameters
from guardjit.compiler.tiering.budget import Attempt, Budget, ProgramBudget
from guardjit.compiler.tiering.promotion import Promotion

pytestmark = pytest.mark.may_not_compile

SECOND = 10**9


def test_time_that_was_foreseen_earns_nothing_more_when_it_passes():
    with clock.simulated() as advance:
        budget = ProgramBudget()
        budget.foreseen_end = 2 * SECOND
        ahead = budget.balance()
        advance(2 * SECOND)
        assert budget.balance() == ahead > parameters.PROGRAM_ALLOWANCE
        advance(SECOND)
        assert budget.balance() > ahead


@pytest.mark.parametrize("kind, starts", [(Budget, True), (ProgramBudget, False)])
def test_an_overdue_rebuild_waits_only_for_a_budget_that_is_sure_to_grow(kind, starts):
    started = []
    code = types.SimpleNamespace(
        lines=20_000,
        address=0,
        start_optimising=lambda: started.append(True) or True,
        is_optimising=lambda: False,
    )
    with clock.simulated() as advance:
        review = Promotion(code, Attempt(kind(), 0), False, 0)
        review(4 * SECOND, 0)
        assert bool(started) is starts
        advance(10 * SECOND)
        review(10 * SECOND, 0)
    assert started == [True]


def test_only_the_time_inside_blocks_or_cells_earns():
    with clock.simulated() as advance:
        whole_program.session().reset()
        for _ in range(2):
            advance(3600 * SECOND)
            with guardjit.auto():
                advance(SECOND)
        assert whole_program.session().selection.budget.running_time() == 2 * SECOND
    whole_program.reset()
