"""The two levels of machine code: which one a unit starts at, and when it is rebuilt."""

import functools
import threading
from typing import Any

from guardjit import _cache
from guardjit.compiler.capture import Captured
from guardjit.compiler.capture_frame import CaptureFrame, EntryHandle
from guardjit.compiler.ir import ops
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.materialisation import CALL, DICT, LIST
from guardjit.compiler.tiering import cost_model, parameters
from guardjit.compiler.tiering.budget import Attempt
from guardjit.compiler.work import OverBudget, Work

QUICK, OPTIMISED = 0, 2

_NEVER = 2**62
_PLAIN_STATE = (
    _cache.Resume,
    _cache.RangeIterator,
    range,
    slice,
    _cache.SequenceIterator,
    _cache.ZipIterator,
    getattr,
    setattr,
)

# Its `is_set` says that a call has left its code, and that this thread's next unit is the way back.
_reentry = threading.local()


def price_of(lines: int, level: int) -> int:
    """What LLVM takes to turn so much text into machine code."""
    for_module, for_line = parameters.PRICES_OF_LEVELS[level]
    return for_module + for_line * lines


class Unit:
    """A captured graph on its way to machine code, which is charged to the frame's meter."""

    def __init__(self, frame: CaptureFrame, captured: Captured) -> None:
        assert isinstance(frame.meter, Attempt)
        self._attempt, self._entry = frame.meter, frame.handle()
        self._is_hot = vars(_reentry).pop("is_set", False) or frame.eager
        self._gain = cost_model.least_gain(frame, captured)
        self._is_bound_by_calls = cost_model.is_bound_by_calls(captured)
        nodes = list(captured.graph.all_nodes())
        polls = [node for node in nodes if node.op is ops.POLL]
        self._may_leave = all(map(_is_easy_to_reenter, polls))
        self._may_run_long = bool(polls or captured.graph.functions) or (
            captured.largest_array >= parameters.ARRAY_WORTH_LEVEL_2
        )
        self._tiny = (
            parameters.TINY_UNIT_WITH_CALLS if captured.graph.functions else parameters.TINY_UNIT
        )
        attempt = self._attempt
        price = attempt.spent + len(nodes) * parameters.EXPECTED_PRICE_OF_NODE
        if price > attempt.limit + parameters.OVERDRAFT:
            raise OverBudget(price + parameters.OVERDRAFT)  # The estimate may be low.
        attempt.add(Work.LOWERED_NODE, len(nodes))

    def first_level(self, lines: int) -> int:
        """Choose the level for so much LLVM text."""
        attempt = self._attempt
        attempt.add(Work.LINE, lines)
        left = attempt.limit - attempt.spent
        if price_of(lines, QUICK) > left + parameters.LAST_OVERDRAFT:
            raise OverBudget(attempt.spent + price_of(lines, QUICK))
        # A function with many tiny cases needs the rest of its allowance for those to come.
        is_tiny = lines <= self._tiny and left >= parameters.RESERVE
        fits = price_of(lines, OPTIMISED) <= left + parameters.OVERDRAFT
        level = OPTIMISED if (is_tiny and self._may_run_long) or (self._is_hot and fits) else QUICK
        attempt.charge(price_of(lines, level))
        return level

    def watch(self, plan: Any) -> None:
        """Have the plan report its hot exits, earn for the budget, and be rebuilt once hot."""
        plan.watch_exits(parameters.HOT_FAILURES, parameters.HOT_ONE_IN)
        budget, (for_time, for_run) = self._attempt.budget, self._gain
        for_time -= budget.share_of_clock
        budget.earn_from(functools.partial(_savings, self._entry, for_time, for_run))
        if plan.machine_code.level == QUICK:
            # If level 2 gains little, what another case would cost is kept back.
            reserve = self._attempt.spent * self._is_bound_by_calls
            review = Promotion(plan.machine_code, self._attempt, self._may_leave, reserve)
            plan.review_after(review.threshold(), review)


def _savings(entry: EntryHandle, for_time: float, for_run: int) -> int | None:
    if (plan := entry.callable) is None:
        return None
    nanoseconds, runs = plan.usage
    return int(max(nanoseconds * for_time, runs * for_run))


def _is_easy_to_reenter(poll: Value) -> bool:
    """Objects that an exit has to make would be guarded inputs from then on, and dearer."""
    assert poll.exit is not None
    steps = poll.exit.materialisation.steps
    made = [steps[step.operands[0]].constant for step in steps if step.kind == CALL]
    is_plain = all(any(each is kind for kind in _PLAIN_STATE) for each in made)
    return is_plain and not any(step.kind in (LIST, DICT) for step in steps)


class Promotion:
    """Reviews a plan at level 0 as its running time grows. The plan owns this."""

    def __init__(self, code: Any, attempt: Attempt, may_leave: bool, reserve: int) -> None:
        self._code, self._budget = code, attempt.budget
        self._price = price_of(code.lines, OPTIMISED)
        self._price_of_reentry = attempt.spent + self._price
        self._may_leave, self._reserve = may_leave, reserve
        self._has_begun = self._has_returned = False

    def threshold(self) -> int:
        """The running time at which the plan is hot."""
        return int(self._price * parameters.HOT_SHARE_OF_PRICE)

    def __call__(self, running_time: int, time_in_call: int) -> tuple[int, int, bool]:
        """Give the time of the next review, the code to run from now on, and whether to leave."""
        return _cache.call_deferring_interrupts(self._review, running_time, time_in_call)

    def _review(self, running_time: int, time_in_call: int) -> tuple[int, int, bool]:
        code, later = self._code, running_time + parameters.REVIEW_INTERVAL
        is_due = self._is_wanted(running_time, time_in_call) and self._can_pay(running_time)
        self._has_returned |= not time_in_call
        if not self._has_begun and is_due and code.start_optimising():
            self._has_begun = True
            self._budget.charge(self._price)
        if code.is_optimising():
            return later, 0, False
        # A call that is under way cannot change its code, but can leave for an OSR entry.
        may_leave = self._may_leave and time_in_call > 0
        leaves = may_leave and self._prepare_reentry(time_in_call)
        is_settled = self._has_begun and (leaves or not may_leave)
        return _NEVER if is_settled else later, code.address, leaves

    def _is_wanted(self, running_time: int, time_in_call: int) -> bool:
        """A rebuild serves only later calls. With no sign of any, it must be cheap beside this."""
        is_repeated = self._has_returned or 0 < 2 * time_in_call < running_time
        return is_repeated or running_time >= self._price * parameters.OVERDUE_FACTOR

    def _can_pay(self, running_time: int) -> bool:
        overdue = max(self._price * parameters.OVERDUE_FACTOR, parameters.LONG_CALL)
        if self._budget.share_of_clock:  # Such a budget is sure to cover it in the end.
            overdue = _NEVER
        return running_time >= overdue or self._budget.balance() >= self._price + self._reserve

    def _prepare_reentry(self, time_in_call: int) -> bool:
        if time_in_call < max(
            parameters.LONG_CALL, self._price_of_reentry * parameters.REENTRY_FACTOR
        ):
            return False
        price = self._price_of_reentry * parameters.REENTRY_MARGIN
        if _cache.add_frozen(0) > 0 or self._budget.balance() < price:
            return False
        _reentry.is_set = True
        return True
