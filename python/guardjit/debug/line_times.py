"""The time that one thread spends on each line that runs as Python."""

import collections
import contextlib
import os
import sys
import sysconfig
import time
from collections.abc import Iterator
from types import FrameType

from guardjit import _cache, settings

COMPILING = ("", 0)

_PACKAGE = os.path.dirname(os.path.dirname(__file__))
_LIBRARIES = (_PACKAGE, "<frozen ", *map(sysconfig.get_path, ("stdlib", "purelib", "platlib")))


class LineTimes:
    """A library's time goes to the line that called it, unless it is in `own_file`."""

    def __init__(self, own_file: str) -> None:
        self.nanoseconds: collections.Counter[tuple[str, int]] = collections.Counter()
        self.overhead = 0  # Of the measuring itself.
        self._own_file = own_file
        self._current: tuple[str, int] | None = None
        self._since = 0

    @contextlib.contextmanager
    def tracing(self) -> Iterator[None]:
        """Measure, unless a debugger or a coverage tool is tracing this thread already."""
        if sys.gettrace() is not None:
            yield
            return
        _cache.set_switches(settings.DISABLE, True)
        _cache.trace_lines(self._on_line)
        try:
            yield
        finally:
            _cache.trace_lines(None)
            _cache.set_switches(settings.DISABLE, settings.UNDER_TRACE)
            self.switch_to(None)

    def switch_to(self, line: tuple[str, int] | None) -> None:
        now = time.perf_counter_ns()
        if self._current is not None:
            self.nanoseconds[self._current] += now - self._since
        self._current, self._since = line, now

    def _on_line(self, frame: FrameType | None) -> None:
        began = time.perf_counter_ns()
        if frame is None:
            self.switch_to(COMPILING)
        elif (name := frame.f_code.co_filename) == self._own_file or not name.startswith(
            _LIBRARIES
        ):
            self.switch_to((name, frame.f_lineno or frame.f_code.co_firstlineno))
        else:
            self.switch_to(None if self._current == COMPILING else self._current)
        self._since = time.perf_counter_ns()
        self.overhead += self._since - began
