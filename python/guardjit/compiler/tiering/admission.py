"""Lets a compile begin if the budget covers it, and otherwise runs the call as Python."""

from guardjit import _cache
from guardjit.compiler import reasons
from guardjit.compiler.bytecode import Role, point
from guardjit.compiler.capture_frame import CaptureFrame
from guardjit.compiler.options import Options
from guardjit.compiler.tiering import parameters
from guardjit.compiler.tiering.budget import Attempt, Budget, NoBudget, Postponed
from guardjit.compiler.tiering.continuations import ContinuationTable
from guardjit.compiler.tiering.states import EntryPoint
from guardjit.compiler.work import OverBudget


def admit(
    frame: CaptureFrame, table: ContinuationTable, where: EntryPoint, options: Options
) -> Attempt:
    """Give the meter for a compile. Raises `OverBudget` if it is known not to fit."""
    offered = NoBudget() if frame.eager or options.fullgraph else frame.budget
    budget = table.waiting.choose_budget(offered if isinstance(offered, Budget) else None)
    funds, price = table.waiting.funds(), table.price_at(where)
    # A generator is refused at its first instruction, and has no continuation to wait in.
    if funds < price and not table.program.is_generator:
        raise OverBudget(price)
    attempt = Attempt(budget, funds)
    attempt.charge(parameters.PRICE_OF_ATTEMPT)
    return attempt


def postpone_call(frame: CaptureFrame, table: ContinuationTable, price: int) -> Postponed:
    """Run a call as Python, timed, and with OSR entries in its loops."""
    waiting = table.waiting
    text, pause = _begin_waiting(table, table.start, price), waiting.pace(table.start)
    if waiting.time_in_call() >= 0:  # It is recursive, and the outer call is timed.
        return Postponed(text, None, pause)
    if table.has_compiled_osr_entry():  # The original would not find it.
        pause = 0
    waiting.note_sample(pause)
    values = [frame.argument(i).peek() for i in range(len(frame.parameters))]
    values += [_cache.UNBOUND] * (len(table.program.locals) - len(values))
    call = _cache.Resume(None, point(0, Role.ONWARD), frame.function.peek(), tuple(values))
    return Postponed(text, waiting.stopwatch.time(call), pause)


def postpone_osr_entry(table: ContinuationTable, index: int, price: int) -> Postponed:
    """Let the continuation go on as Python."""
    where = table.osr_point(index)
    text = _begin_waiting(table, where, price)
    table.set_waiting(index, True)
    # A gate would shut out the compiled cases too, so there the misses are paced instead.
    return Postponed(text, None, table.waiting.pace(where) if where.has_compiled else 0)


def _begin_waiting(table: ContinuationTable, where: EntryPoint, price: int) -> str:
    waiting, where.price = table.waiting, max(price, parameters.LEAST_RETRY)
    if where is table.start:
        table.watch_loops()
    waiting.has_begun = True
    balance = max(waiting.budget.balance(), 0)
    needed = max(where.price - balance, 0) / parameters.SHARE_OF_PYTHON
    return (
        f"{reasons.OVER_BUDGET.message}: the next try needs {where.price / 1e9:.2f} s and "
        f"{balance / 1e9:.2f} s is left, which takes about {needed / 1e9:.1f} s more as Python"
    )
