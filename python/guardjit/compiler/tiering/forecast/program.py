"""How much longer the program will run, judged by the progress of its `for` loops."""

from collections.abc import Hashable

from guardjit.compiler.tiering import parameters


class Forecast:
    """Times are in nanoseconds."""

    def __init__(self) -> None:
        self._first_visits: dict[Hashable, tuple[int, int]] = {}  # The time, and the trips left.
        self._ends: dict[Hashable, int] = {}

    def note(self, loop: Hashable, trips_left: int, now: int) -> None:
        """A loop that runs to its end has been visited. The count is negative if it is unknown."""
        then, trips_then = self._first_visits.get(loop, (0, -1))
        if not 0 <= trips_left <= trips_then:
            self._first_visits[loop] = now, trips_left
        elif trips_then - trips_left >= parameters.FORECAST_SAMPLES:
            ahead = parameters.FORESEEN * trips_left * (now - then) / (trips_then - trips_left)
            self._ends[loop] = now + min(int(ahead), parameters.LONGEST_FORECAST)

    def time_left(self, now: int) -> int:
        return max([now, *self._ends.values()]) - now
