"""What may be spent on compiling: an allowance, and a share of what the code has run or saved."""

from collections.abc import Callable

from guardjit import _cache
from guardjit.compiler.tiering import clock, parameters
from guardjit.compiler.work import Meter, OverBudget, Work


class Budget:
    """That of one decorated function. All amounts are in nanoseconds.

    Threads that race here lose an update at worst.
    """

    time_in_all_compiles = 0  # By the clock, in this process.
    share_of_clock = 0.0  # What it earns from any time that passes, in compiled code too.

    def __init__(self, allowance: int | None = None) -> None:
        self.allowance = parameters.ALLOWANCE if allowance is None else allowance
        self.reset()

    def reset(self) -> None:
        self.spent = self.earned = 0
        self._timed_price = self._timed = 0
        self._savings: dict[Callable[[], int | None], int] = {}

    def charge(self, price: int) -> None:
        self.spent += price

    def note_time(self, price: int, took: int) -> None:
        """Learn how long work of some price takes here."""
        Budget.time_in_all_compiles += took
        self._timed_price += price
        self._timed += took

    def earn(self, python_time: int) -> None:
        """Take a share of time that was spent as Python."""
        self.earned += int(python_time * parameters.SHARE_OF_PYTHON)

    def earn_from(self, savings: Callable[[], int | None]) -> None:
        """Follow what some compiled code has earned in all. That is None once the code is gone."""
        self._savings[savings] = 0

    def balance(self, to_come: int = 0) -> int:
        """What is left, if so much more time is sure to be spent as Python."""
        for savings, known in self._savings.copy().items():
            if (total := savings()) is None:
                self._savings.pop(savings, None)
            elif total > known:
                self.earned += total - known
                self._savings[savings] = total
        earned = self.earned + to_come * parameters.SHARE_OF_PYTHON
        # Time is earned and work is spent, so a slow or busy machine buys less with it.
        slowness = max(1.0, self._timed / (self._timed_price + parameters.PRICE_OF_LOADING))
        return self.allowance + int(earned / slowness) - self.spent


class ProgramBudget(Budget):
    """One for all the functions of a program. It earns from the clock, whatever is running."""

    share_of_clock = parameters.SHARE_OF_PYTHON

    def __init__(self) -> None:
        super().__init__(parameters.PROGRAM_ALLOWANCE)

    def reset(self) -> None:
        super().reset()
        self.foreseen_end = 0  # The running time that the program is sure to reach, as Python.
        self._began = clock.now() - Budget.time_in_all_compiles
        self._paused_at: int | None = None

    def set_running(self, is_running: bool) -> None:
        """The time between a notebook's cells, or between `auto()` blocks, earns nothing."""
        so_far = self.running_time()
        self._began = clock.now() - Budget.time_in_all_compiles - so_far
        self._paused_at = None if is_running else so_far

    def earn(self, python_time: int) -> None:
        """The clock has counted that time."""

    def running_time(self) -> int:
        if (paused_at := self._paused_at) is not None:
            return paused_at
        return max(0, clock.now() - Budget.time_in_all_compiles - self._began)

    def balance(self, to_come: int = 0) -> int:
        return super().balance(max(self.running_time() + to_come, self.foreseen_end))


class NoBudget(Budget):
    """For code that the user wants compiled whatever it costs."""

    def earn_from(self, savings: Callable[[], int | None]) -> None:
        pass

    def balance(self, to_come: int = 0) -> int:
        return 2**62


class Attempt(Meter):
    """Charges one compile to a budget, and stops it at a limit."""

    def __init__(self, budget: Budget, limit: int) -> None:
        self.budget, self.limit, self.spent = budget, limit, 0
        self._began = clock.now()
        self._spent_before_retry = self._nodes = 0

    def add(self, kind: Work, count: int = 1) -> None:
        self.charge(parameters.PRICES[kind] * count)

    def charge(self, price: int) -> None:
        self.spent += price
        self.budget.spent += price

    def end(self) -> None:
        self.budget.note_time(self.spent, clock.now() - self._began)

    def check(self, nodes: int) -> None:
        self._nodes = nodes
        # Stopping wastes what has been spent, so as much may be overdrawn to finish.
        credit = min(self.spent, parameters.OVERDRAFT)
        self._require(max(0, nodes * parameters.EXPECTED_PRICE_OF_NODE - credit))

    def retry(self, repeats: int) -> None:
        again = self.spent - self._spent_before_retry
        again += self._nodes * parameters.EXPECTED_PRICE_OF_NODE
        price = max(0, again * repeats - parameters.OVERDRAFT)
        if repeats > 1 and self.spent + price > self.limit:
            # Once the loop is under way its types have settled, and one copy will do.
            raise OverBudget(self.spent + again * repeats, again)
        self._require(price)
        self._spent_before_retry, self._nodes = self.spent, 0

    def _require(self, price: int) -> None:
        if self.spent + price > self.limit:
            # The true price is unknown. Growth by a factor bounds what all the retries waste.
            step = min(parameters.LEAST_RETRY_STEP, 10 * self.spent)
            raise OverBudget(max(int(self.limit * parameters.RETRY_GROWTH), self.limit + step))


class Postponed(Exception):
    """The answer to a miss that must wait for the budget. No entry is made."""

    def __init__(self, text: str, call: _cache.Resume | None = None, pause: int = 0) -> None:
        self.text = text
        self.call = call  # Runs this call as Python, in place of the original.
        self.pause = pause  # The misses that are to run the original without asking.
