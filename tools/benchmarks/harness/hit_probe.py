"""The cost of a hit: a warm call that has next to nothing to compute."""

from typing import Any

from benchmarks.workload import Workload, vectors


def hit_probe(a: Any, b: Any) -> Any:
    return a + b


HIT_PROBE = Workload("probe", "tiny", hit_probe, vectors(2), 1, 1, 1)
