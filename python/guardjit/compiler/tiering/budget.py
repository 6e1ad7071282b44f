"""What may be spent on compiling: an allowance, and a share of what the code has run or saved."""

from collections.abc import Callable

from guardjit import _cache
from guardjit.compiler.tiering import clock, parameters
from guardjit.compiler.work import Meter, OverBudget, Work


class Budget:
    """That of one decorated function. All amounts are in nanoseconds.

    Threads that race here lose an update at worst.
    """

    def __init__(self, allowance: int | None = None) -> None:
        self.allowance = parameters.ALLOWANCE if allowance is None else allowance
        self.reset()

    def reset(self) -> None:
        self.spent = self.earned = 0
        self._savings: dict[Callable[[], int | None], int] = {}

    def charge(self, price: int) -> None:
        self.spent += price

    def earn(self, python_time: int) -> None:
        """Take a share of time that was spent as Python."""
        self.earned += int(python_time * parameters.SHARE_OF_PYTHON)

    def earn_from(self, savings: Callable[[], int | None]) -> None:
        """Follow what some compiled code has earned in all. That is None once the code is gone."""
        self._savings[savings] = 0

    def balance(self) -> int:
        for savings, known in self._savings.copy().items():
            if (total := savings()) is None:
                self._savings.pop(savings, None)
            elif total > known:
                self.earned += total - known
                self._savings[savings] = total
        return self.allowance + self.earned - self.spent


class ProgramBudget(Budget):
    """One for all the functions of a program. It earns from the clock, whatever is running."""

    def __init__(self) -> None:
        super().__init__(parameters.PROGRAM_ALLOWANCE)

    def reset(self) -> None:
        super().reset()
        self._began = clock.now()

    def earn(self, python_time: int) -> None:
        """The clock has counted that time."""

    def balance(self) -> int:
        running = max(0, clock.now() - self._began - self.spent)
        return super().balance() + int(running * parameters.SHARE_OF_PYTHON)


class NoBudget(Budget):
    """For code that the user wants compiled whatever it costs."""

    def earn_from(self, savings: Callable[[], int | None]) -> None:
        pass

    def balance(self) -> int:
        return 2**62


class Attempt(Meter):
    """Charges one compile to a budget, and stops it at a limit."""

    def __init__(self, budget: Budget, limit: int) -> None:
        self.budget, self.limit, self.spent = budget, limit, 0

    def add(self, kind: Work, count: int = 1) -> None:
        self.charge(parameters.PRICES[kind] * count)

    def charge(self, price: int) -> None:
        self.spent += price
        self.budget.spent += price

    def check(self, nodes: int) -> None:
        if self.spent + nodes * parameters.EXPECTED_PRICE_OF_NODE > self.limit:
            # The true price is unknown. Growth by a factor bounds what all the retries waste.
            raise OverBudget(self.limit * parameters.RETRY_GROWTH)


class Postponed(Exception):
    """The answer to a miss that must wait for the budget. No entry is made."""

    def __init__(self, text: str, call: _cache.Resume | None = None, pause: int = 0) -> None:
        self.text = text
        self.call = call  # Runs this call as Python, in place of the original.
        self.pause = pause  # The misses that are to run the original without asking.
