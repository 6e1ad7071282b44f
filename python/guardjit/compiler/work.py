"""The work of a compile, counted in units that do not depend on the machine."""

import _thread
import gc
import sys
import time
from enum import Enum, auto

from guardjit.compiler.collector import freeze_modules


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

    def __init__(self, price: int, price_in_loop: int | None = None) -> None:
        self.price = price
        self.price_in_loop = price_in_loop or price  # Of code for a loop that is under way.


class Meter:
    """What the compiler tells of its work. This one has no limit; others raise `OverBudget`."""

    def add(self, kind: Work, count: int = 1) -> None:
        """Count work that has been done."""

    def check(self, nodes: int) -> None:
        """Stop here, unless there is enough left to build a graph of this size."""

    def retry(self, repeats: int) -> None:
        """Capture begins again, and will do the last attempt's work so many times if that is known.

        Stop if that is sure to overrun. More than once means copies of a loop for its first trips.
        """


class Compiling:
    """Marks a block as compiling, and sums the processor time of all such blocks.

    The block must be free of interrupts. It makes many objects and little garbage, so the
    collector is paused, unless there is another thread that could see or change that.
    """

    seconds = 0.0
    _thread_state = _thread._local()  # Its `depth` counts the blocks that are open.

    def __enter__(self) -> None:
        self._began, self._modules = time.thread_time(), len(sys.modules)
        self._depth = getattr(self._thread_state, "depth", 0)
        self._thread_state.depth = self._depth + 1
        self._pauses = gc.isenabled() and not _thread._count()
        if self._pauses:
            gc.disable()

    def __exit__(self, *exception: object) -> None:
        if self._pauses:
            try:
                if len(sys.modules) > self._modules:
                    freeze_modules(list(sys.modules)[self._modules :])
            finally:
                gc.enable()
        self._thread_state.depth = self._depth
        if not self._depth:
            Compiling.seconds += time.thread_time() - self._began
