"""Lets a compile begin if the budget covers it, and otherwise runs the call as Python."""

import contextlib
from collections.abc import Iterator

from guardjit import _cache
from guardjit.cache.client import calling_frame
from guardjit.compiler import reasons
from guardjit.compiler.bytecode import Role, point
from guardjit.compiler.capture_frame import CaptureFrame
from guardjit.compiler.options import Options
from guardjit.compiler.tiering import clock, parameters
from guardjit.compiler.tiering.budget import Attempt, Budget, NoBudget, Postponed
from guardjit.compiler.tiering.continuations import ContinuationTable
from guardjit.compiler.tiering.states import EntryPoint
from guardjit.compiler.work import OverBudget


@contextlib.contextmanager
def metered(
    frame: CaptureFrame, table: ContinuationTable, where: EntryPoint, options: Options
) -> Iterator[None]:
    """Charge the compile in this block to its budget. Raises `OverBudget` if it cannot fit."""
    offered = NoBudget() if frame.eager or options.fullgraph else frame.budget
    budget = table.waiting.choose_budget(offered if isinstance(offered, Budget) else None)
    funds, price = table.waiting.funds(), table.price_at(where)
    # A generator is refused at its first instruction, and has no continuation to wait in.
    if funds < price and not table.program.is_generator:
        raise OverBudget(price, table.waiting.price)
    frame.meter = attempt = Attempt(budget, funds)
    attempt.charge(parameters.PRICE_OF_ATTEMPT)
    try:
        yield
    finally:
        attempt.end()
    where.price = table.waiting.price = 0
    table.waiting.last_cost = attempt.spent


def postpone_call(frame: CaptureFrame, table: ContinuationTable, over: OverBudget) -> Postponed:
    """Run a call as Python, timed, and with OSR entries in its loops."""
    waiting = table.waiting
    text = _begin_waiting(table, table.start, over)
    pause = waiting.pace(table.start, waiting.python_time)
    waiting.forecast.observe(waiting.python_time, calling_frame(), None)
    if waiting.time_in_call() >= 0:  # It is recursive, and the outer call is timed.
        return Postponed(text, None, pause)
    # The original would not find that code. A short call cannot afford the miss that does.
    if pause <= parameters.MOST_MISSES_TO_ENTER and table.is_entered_in_loops():
        pause = 0
    waiting.note_sample(pause)
    values = [frame.argument(i).peek() for i in range(len(frame.parameters))]
    values += [_cache.UNBOUND] * (len(table.program.locals) - len(values))
    call = _cache.Resume(None, point(0, Role.ONWARD), frame.function.peek(), tuple(values))
    return Postponed(text, waiting.stopwatch.time(call), pause)


def postpone_set_up(frame: CaptureFrame, table: ContinuationTable) -> Postponed:
    """The same for a call that could be afforded, but has only its loops worth compiling."""
    postponed = postpone_call(frame, table, OverBudget(parameters.LEAST_RETRY))
    postponed.text = "it breaks before its first loop, so the first call compiles only its loops"
    return postponed


def postpone_osr_entry(table: ContinuationTable, index: int, over: OverBudget) -> Postponed:
    """Let the continuation go on as Python."""
    where = table.osr_point(index)
    text = _begin_waiting(table, where, over)
    # Asking would shut out the compiled cases for long. They lose arrivals only to frequent misses.
    arrivals = table.waiting.pace(where, clock.now()) if where.has_compiled else 0
    table.set_waiting(index, True, arrivals)
    return Postponed(text)


def _begin_waiting(table: ContinuationTable, where: EntryPoint, over: OverBudget) -> str:
    waiting = table.waiting
    # One case is likely to cost as much as the last.
    least = max(waiting.last_cost, parameters.LEAST_RETRY)
    where.price, waiting.price = max(over.price, least), max(over.price_in_loop, least)
    waiting.budget.charge(parameters.PRICE_OF_ATTEMPT)
    table.make_loops_ask()
    if where is table.start:
        table.watch_loops()
    waiting.has_begun = True
    balance = max(waiting.funds(), 0)
    needed = max(where.price - balance, 0) / parameters.SHARE_OF_PYTHON
    return (
        f"{reasons.OVER_BUDGET.message}: the next try needs {where.price / 1e9:.2f} s and "
        f"{balance / 1e9:.2f} s is left, which takes about {needed / 1e9:.1f} s more as Python"
    )
