"""Entries of a function that are reviewed once they are warm, and dropped if they do not pay."""

import weakref
from collections.abc import Callable

from guardjit import _cache
from guardjit.compiler.bytecode import Role, point
from guardjit.compiler.capture_frame import CaptureFrame
from guardjit.compiler.tiering import cost_model, parameters
from guardjit.compiler.tiering.continuations import ContinuationTable
from guardjit.compiler.tiering.signatures import case_of
from guardjit.compiler.tiering.states import Event


def timed(
    frame: CaptureFrame, table: ContinuationTable, compiled: Callable[..., object]
) -> _cache.TimedEntry:
    """Have an entry A/B timed against Python, and dropped if it is the slower."""
    count, position, unbound = _argument_layout(frame, table)
    remembered, entry, top = weakref.ref(table.start), frame.handle(), point(0, Role.PLAIN)

    def run_plain(*arguments: object) -> _cache.Resume:
        return _cache.Resume(None, top, arguments[position], arguments[:count] + unbound)

    def drop(*arguments: object) -> None:
        start = remembered()
        if start is not None and len(start.slower_cases) < parameters.MOST_SLOWER_CASES:
            start.slower_cases.append(case_of(arguments[:count]))
            entry.invalidate("it was timed, and Python was faster")

    rules, overhead = parameters.CALL_TIMING, cost_model.guard_cost(frame)
    return _cache.TimedEntry(compiled, run_plain, drop, rules, overhead, parameters.LAST_TIMED_CALL)


def start_as_python(frame: CaptureFrame, table: ContinuationTable) -> Callable[..., _cache.Resume]:
    """Make an entry that runs a continuation from the top, so that OSR entries can be reached."""
    count, position, unbound = _argument_layout(frame, table)
    top, deadline = point(0, Role.ONWARD), parameters.CALLS_TO_REACH_COMPILED_CODE
    remembered, entry, calls = weakref.ref(table), frame.handle(), 0

    def review() -> None:
        known = remembered()
        is_frozen = _cache.add_frozen(0) > 0  # There the next call's miss would be an error.
        if known is not None and not is_frozen and not known.has_compiled_osr_entry():
            known.start.on(Event.GIVE_UP)
            entry.invalidate("nothing after its first break was worth compiling")

    def start(*arguments: object) -> _cache.Resume:
        nonlocal calls
        calls += 1
        if calls == deadline:
            _cache.call_unhooked(review)
        return _cache.Resume(None, top, arguments[position], arguments[:count] + unbound)

    return start


def _argument_layout(
    frame: CaptureFrame, table: ContinuationTable
) -> tuple[int, int, tuple[object, ...]]:
    """The number of parameters, the function's place among the arguments, and the other locals."""
    count = len(frame.parameters)
    unbound = (_cache.UNBOUND,) * (len(table.program.locals) - count)
    return count, frame.forward(frame.function), unbound
