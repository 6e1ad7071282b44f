"""The report as text."""

import statistics
from collections import Counter
from collections.abc import Iterator

from benchmarks.harness.records import AGREEING, Measurement
from benchmarks.harness.summary import means, split

_ROW = "{:26} {:6} {:9} {:10} {:>9} {:>9} {:>10} {:>10}  {}"
HEADER = _ROW.format(
    "workload", "size", "contender", "result", "speed-up", "warm", "first call", "peak", "note"
)


def row(found: Measurement) -> str:
    trial = found.trial
    coverage = {None: "", True: "whole", False: "not whole: "}[found.whole]
    return _ROW.format(
        trial.workload,
        trial.size,
        trial.contender,
        found.outcome,
        f"{found.speedup:.2f}x" if found.outcome in AGREEING else "-",
        _duration(found.warm_seconds),
        _duration(found.first_call_seconds),
        "-" if found.peak_bytes is None else f"{found.peak_bytes / 2**20:.1f} MiB",
        coverage + found.note,
    ).rstrip()


def summary(measurements: list[Measurement], hits: list[Measurement]) -> Iterator[str]:
    """Means at each size, then a line for each contender."""
    by_size = split(measurements, "size")
    for size, headings in means(measurements).items():
        yield ""
        yield f"{f'geometric mean, {size}':26}" + "".join(f"{c:>10}" for c in headings["overall"])
        for heading, figures in headings.items():
            yield f"{heading:26}" + "".join(f"{figure:9.2f}x" for figure in figures.values())
        for contender, own in split(by_size[size], "contender").items():
            yield f"  {contender}: {'; '.join(_tally(own))}"
    if hits:
        costs = (f"{found.trial.contender} {_duration(found.warm_seconds)}" for found in hits)
        yield ""
        yield "hit cost (a + b on one element): " + ", ".join(costs)


def _tally(own: list[Measurement]) -> Iterator[str]:
    outcomes = Counter(found.outcome for found in own)
    yield ", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common())
    if any(found.whole is not None for found in own):
        yield f"{sum(bool(found.whole) for found in own)} of {len(own)} whole"
    if first_calls := [found.first_call_seconds for found in own if found.first_call_seconds]:
        yield f"median first call {_duration(statistics.median(first_calls))}"
    slowest = min(own, key=lambda found: found.speedup)
    if slowest.speedup < 1:
        yield f"worst {slowest.trial.workload} {slowest.speedup:.2f}x"


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    for unit, scale in (("s", 1.0), ("ms", 1e-3), ("us", 1e-6)):
        if seconds >= scale:
            return f"{seconds / scale:.1f} {unit}"
    return f"{seconds / 1e-9:.0f} ns"
