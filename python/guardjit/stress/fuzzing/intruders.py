"""Other code that reads and writes the state of a random program while it runs.

An error callback runs at places that the program decides, so all that it sees and does must be as
in the plain run. A signal handler can run anywhere. It therefore checks only what holds between
any two instructions, and makes only changes whose sum does not depend on when they come.
"""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from guardjit.stress.fuzzing.inputs import Box

_STEP = 10**9  # What the handler adds, which is more than a program ever counts.
_INTERVAL = 0.0001

# Each counter is one behind the one before it, or equal, wherever this is interrupted.
TICK = "tally.count += 1; tally.marks[0] += 1; tally.table['n'] += 1; tally.items[0] += 1"


@dataclass
class Tally:
    count: int = 0
    marks: Any = field(default_factory=lambda: np.zeros(1, np.int64))
    table: dict[str, int] = field(default_factory=lambda: {"n": 0})
    items: list[int] = field(default_factory=lambda: [0])

    def add(self, amount: int) -> None:
        self.count += amount
        self.marks[0] += amount
        self.table["n"] += amount
        self.items[0] += amount

    def read(self) -> list[int]:
        return [self.count, int(self.marks[0]), self.table["n"], self.items[0]]


@contextmanager
def error_callback(box: Box, notes: list[object], tally: Tally) -> Iterator[None]:
    """What the callback sees goes into `notes`, which the trial compares."""

    def callback(kind: str, flags: int) -> None:
        notes.append((kind, repr(box.total), tally.read()))
        notes.append(0.25)
        box.total = len(notes) % 5
        tally.add(100)

    with np.errstate(call=callback):
        yield


@contextmanager
def signal_handler(box: Box, notes: list[object], tally: Tally) -> Iterator[None]:
    """Afterwards the handler's additions are taken off, so a lost one leaves a wrong count."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    seen: list[list[int]] = []
    is_over = False

    def handle(*_: object) -> None:
        if not is_over:
            seen.append(tally.read())
            tally.count += _STEP
            tally.table["n"] += _STEP
            tally.items[0] += _STEP
            signal.setitimer(signal.ITIMER_REAL, _INTERVAL)

    previous = signal.signal(signal.SIGALRM, handle)
    timer = signal.setitimer(signal.ITIMER_REAL, _INTERVAL)
    try:
        yield
    finally:
        is_over = True
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
        signal.setitimer(signal.ITIMER_REAL, *timer)
    tally.add(-_STEP * len(seen))
    tally.marks[0] += _STEP * len(seen)  # NumPy's `+=` on an element is left alone.
    for number, (count, marks, *others) in enumerate(seen):
        counters = [count - number * _STEP, marks, *[other - number * _STEP for other in others]]
        in_order = counters == sorted(counters, reverse=True) and counters[0] - counters[-1] <= 1
        assert in_order, f"the handler saw {counters}"


INTRUDERS = {"callbacks": error_callback, "signals": signal_handler}
