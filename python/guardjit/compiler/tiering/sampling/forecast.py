"""How much longer the program will run, judged by the progress of its loops over ranges."""

import time
from types import CodeType

from guardjit.compiler.tiering import parameters


class Forecast:
    """A loop may stop early, so a forecast is capped, and is used up as time passes."""

    def __init__(self) -> None:
        self._first_visits: dict[int, tuple[int, int]] = {}  # The time, and the trips left.
        self._end = 0

    def note(self, code: CodeType, trips_left: int, now: int) -> None:
        """A running loop has been visited, after `now` nanoseconds of sampled time."""
        clock = time.thread_time_ns()
        then, trips_then = self._first_visits.get(id(code), (0, -1))
        if not 0 <= trips_left <= trips_then or clock < then:
            self._first_visits[id(code)] = clock, trips_left
        elif trips_left < trips_then:
            ahead = trips_left * (clock - then) // (trips_then - trips_left)
            self._end = max(self._end, now + min(ahead, parameters.LONGEST_FORECAST))

    def time_left(self, now: int) -> int:
        return max(self._end - now, 0)
