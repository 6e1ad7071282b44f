"""A function that waits for its budget: how its time is measured, and how often it asks again."""

from guardjit import _cache
from guardjit.compiler.tiering import clock, parameters
from guardjit.compiler.tiering.budget import Budget, NoBudget
from guardjit.compiler.tiering.states import EntryPoint


class Waiting:
    """Of one code object. Functions that share the code wait together, on the first's budget."""

    def __init__(self) -> None:
        self.budget: Budget = NoBudget()  # That of the latest compile.
        self.has_begun = False
        self.stopwatch = _cache.Stopwatch()
        self.python_time = 0  # So far, with an estimate for the calls that were not timed.
        self._collected = 0
        self._sampled_at: int | None = None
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
        return self.budget.balance()

    def time_in_call(self) -> int:
        """For how long the present call has run as Python, or -1 if none is being timed."""
        return self.stopwatch.read()[1]

    def note_sample(self, untimed_calls: int) -> None:
        """The call that begins now is timed, and stands for so many that follow it."""
        self._sampled_at, self._untimed_calls = clock.now(), untimed_calls

    def pace(self, point: EntryPoint) -> int:
        """Give the arrivals that may pass without asking, so that asking costs next to nothing."""
        interval, point.asked_at = self.python_time - point.asked_at, self.python_time
        point.times_asked += 1
        if point.times_asked > parameters.UNPACED_REQUESTS:
            wanted = (point.stride + 1) * parameters.REQUEST_INTERVAL // max(interval, 1)
            point.stride = min(max(wanted - 1, 0), 2 * point.stride + 1, parameters.LONGEST_STRIDE)
        return point.stride

    def _collect(self) -> None:
        total, lap = self.stopwatch.read()
        measured, self._collected = total - self._collected, total
        if self._sampled_at is not None and lap < 0:
            elapsed = clock.now() - self._sampled_at
            measured = max(measured, min(measured * (1 + self._untimed_calls), elapsed))
        self._sampled_at = None
        self.python_time += measured
        self.budget.earn(measured)
