"""The clock behind every tiering decision, in Python and in C++. Tests replace it."""

import contextlib
from collections.abc import Callable, Iterator

from guardjit import _cache


def now() -> int:
    """Read the clock, in nanoseconds. Only differences mean anything."""
    return _cache.read_clock()


@contextlib.contextmanager
def simulated(step: int = 0) -> Iterator[Callable[[int], None]]:
    """Replace real time, for all threads, and give a function that lets nanoseconds pass.

    Each reading of the clock also advances it by `step`.
    """
    previous = _cache.simulate_clock(step)
    try:
        yield _cache.advance_clock
    finally:
        _cache.simulate_clock(previous)
