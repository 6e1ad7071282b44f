"""Warm timing: the best of several rounds, in which the functions take turns."""

import math
import time
from collections.abc import Callable
from typing import Any

from benchmarks.workload import Function

Arguments = Callable[[], tuple[Any, ...]]

FEWEST_ROUNDS = 3
SHORTEST_SAMPLE = 1e-3  # seconds; quicker calls are timed several at once
MOST_CALLS = 200


def warm_seconds(entrants: list[tuple[Function, Arguments]], budget: float) -> list[float]:
    """Seconds per call of each entrant. Every call gets arguments of its own, built untimed."""
    best = [math.inf] * len(entrants)
    deadline = time.perf_counter() + budget
    rounds = 0
    while rounds < FEWEST_ROUNDS or time.perf_counter() < deadline:
        for i, (function, arguments) in enumerate(entrants):
            calls = max(1, min(MOST_CALLS, int(SHORTEST_SAMPLE / best[i])))
            best[i] = min(best[i], _sample(function, [arguments() for _ in range(calls)]))
        rounds += 1
    return best


def _sample(function: Function, calls: list[tuple[Any, ...]]) -> float:
    start = time.perf_counter()
    for args in calls:
        function(*args)
    return (time.perf_counter() - start) / len(calls)
