"""Runs NumPy while compiling without letting a warning out, and without silencing other threads."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np


class Listener:
    """Stands in for the message pattern of a warnings filter, and matches on one thread only."""

    def __init__(self) -> None:
        self.thread: int | None = threading.get_ident()
        self.heard = False

    def match(self, message: str) -> bool:
        if threading.get_ident() != self.thread:
            return False
        self.heard = True
        return True

    def note(self, condition: str, flags: int) -> None:
        self.heard = True


@contextmanager
def quietly() -> Iterator[Listener]:
    """Swallow warnings and floating-point conditions. The listener tells whether any came."""
    listener = Listener()
    entry = ("ignore", listener, Warning, None, 0)
    # Where filters belong to a context, only this private function finds the list in force.
    filters: Any = getattr(warnings, "_get_filters", lambda: warnings.filters)()
    filters.insert(0, entry)
    try:
        with np.errstate(all="call", call=listener.note):
            yield listener
    finally:
        listener.thread = None  # Another thread may have copied the list meanwhile.
        with suppress(ValueError):
            filters.remove(entry)
