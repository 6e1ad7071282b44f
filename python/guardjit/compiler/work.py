"""The work of a compile, counted in units that do not depend on the machine."""

import time
from enum import Enum, auto


class Work(Enum):
    """Each kind has a price in tiering/parameters.py."""

    INSTRUCTION = auto()  # Interpreted by capture.
    MERGED_VALUE = auto()  # A variable of one path, where paths meet.
    NODE = auto()  # Added to a graph.
    GUARD = auto()
    LOWERED_NODE = auto()  # Taken through the passes.
    LINE = auto()  # Of LLVM text, written.
    COPIED_INSTRUCTION = auto()  # Into a continuation.


class OverBudget(BaseException):
    """Stops a compile, which would cost at least `price`. It is no fault of the code at hand."""

    def __init__(self, price: int) -> None:
        self.price = price


class Meter:
    """What the compiler tells of its work. This one has no limit; others raise `OverBudget`."""

    def add(self, kind: Work, count: int = 1) -> None:
        """Count work that has been done."""

    def check(self, nodes: int) -> None:
        """Stop here, unless there is enough left to build a graph of this size."""


class Compiling:
    """Marks a block as compiling, and sums the processor time of all such blocks."""

    seconds = 0.0

    def __enter__(self) -> None:
        self._began = time.thread_time()

    def __exit__(self, *exception: object) -> None:
        Compiling.seconds += time.thread_time() - self._began
