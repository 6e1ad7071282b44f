"""How much longer the program will run, judged by the progress of its `for` loops."""

import gc
import operator
from collections.abc import Hashable
from types import GeneratorType
from typing import Any

from guardjit.compiler.tiering import parameters
from guardjit.compiler.tiering.sampling import outline

_CONTAINERS: list[Any] = [range(0), [], (), {}, {}.values(), {}.items()]
_SIZED = [type(iter(each)) for each in _CONTAINERS]


def count_trips(iterator: Any) -> int:
    """Give the items left in an iterator, or -1. None of the user's code is run.

    A generator, such as a progress bar, is counted by the loop in which it is suspended.
    """
    kind = type(iterator)
    if any(kind is sized for sized in _SIZED):
        return operator.length_hint(iterator)
    if kind is enumerate:
        return count_trips(iterator.__reduce__()[1][0])
    if kind is zip:
        return min(map(count_trips, iterator.__reduce__()[1]), default=0)
    if kind is GeneratorType and iterator.gi_suspended:
        code, offset = iterator.gi_code, iterator.gi_frame.f_lasti // 2
        nests = [nest for nest in outline.nests_of(code) if nest.start <= offset < nest.end]
        parts = gc.get_referents(iterator)
        counts = [count_trips(part) for part in parts if type(part) is not GeneratorType]
        known = [count for count in counts if count >= 0]
        if len(known) == 1 and nests and outline.runs_to_its_end(code, nests[0]):
            return known[0]
    return -1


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
