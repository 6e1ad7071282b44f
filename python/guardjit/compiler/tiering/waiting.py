"""A function that waits for its budget: how its time is measured, and how often it asks again."""

from guardjit import _cache
from guardjit.compiler.tiering import clock, parameters
from guardjit.compiler.tiering.budget import Budget, NoBudget
from guardjit.compiler.tiering.forecast.function import Forecast
from guardjit.compiler.tiering.states import EntryPoint


class Waiting:
    """Of one code object. Functions that share the code wait together, on the first's budget."""

    def __init__(self) -> None:
        self.budget: Budget = NoBudget()  # That of the latest compile.
        self.has_begun = False
        self.price = 0  # Of the latest compile that had to wait, until one is made.
        self.last_cost = 0  # Of the latest compile that was made.
        self.stopwatch = _cache.Stopwatch()
        self.python_time = 0  # So far, with an estimate for the calls that were not timed.
        self.forecast = Forecast()
        self._collected = 0
        self._compiling = Budget.time_in_all_compiles
        self._sampled_at = self._before_sample = 0
        self._untimed_calls = 0

    def choose_budget(self, offered: Budget | None) -> Budget:
        """Give the budget for a compile. If the caller has none, the code has one of its own."""
        is_private = type(self.budget) is Budget
        if offered is None:
            self.budget = self.budget if is_private else Budget()
        elif not (self.has_begun and is_private and type(offered) is Budget):
            self.budget = offered
        return self.budget

    def funds(self) -> int:
        """What a compile may cost now."""
        if self.has_begun:
            self._collect()
        return self.budget.balance(max(0, self.forecast.total - self.python_time))

    def time_in_call(self) -> int:
        """For how long the present call has run as Python, or -1 if none is being timed."""
        return self.stopwatch.read()[1]

    def has_ended_calls(self) -> bool:
        """Whether a call before the present one was timed."""
        total, lap = self.stopwatch.read()
        return total > lap

    def note_sample(self, untimed_calls: int) -> None:
        """The call that begins now is timed, and stands for so many that follow it."""
        self._sampled_at, self._untimed_calls = clock.now(), untimed_calls
        self._before_sample = self._collected

    def pace(self, point: EntryPoint, now: int, aim: int = parameters.MISS_INTERVAL) -> int:
        """Give the arrivals that may pass without asking, so that asking costs next to nothing."""
        interval, point.asked_at = now - point.asked_at, now
        point.times_asked += 1
        if point.times_asked > parameters.UNPACED_REQUESTS:
            wanted = (point.stride + 1) * aim // max(interval, 1)
            point.stride = min(max(wanted - 1, 0), 2 * point.stride + 1, parameters.LONGEST_STRIDE)
        return point.stride

    def _collect(self) -> None:
        total, lap = self.stopwatch.read()
        measured, self._collected = total - self._collected, total
        if self._untimed_calls and lap < 0:
            sample, elapsed = total - self._before_sample, clock.now() - self._sampled_at
            measured += max(0, min(sample * self._untimed_calls, elapsed - sample))
            self._untimed_calls = 0
        # A callee may have been compiled meanwhile, which must not pay for more of the same.
        measured = max(0, measured - (Budget.time_in_all_compiles - self._compiling))
        self._compiling = Budget.time_in_all_compiles
        self.python_time += measured
        self.budget.earn(measured)
