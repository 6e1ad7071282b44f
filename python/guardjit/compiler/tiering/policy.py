"""The decisions of one compile: whether to capture, and what to do with the graph."""

from enum import Enum, auto

from guardjit.compiler import reasons
from guardjit.compiler.bytecode import Program
from guardjit.compiler.capture import Captured
from guardjit.compiler.capture_frame import CaptureFrame
from guardjit.compiler.options import Options
from guardjit.compiler.reasons import Decline
from guardjit.compiler.tiering import cost_model, fallbacks, osr, parameters, screening
from guardjit.compiler.tiering.continuations import ContinuationTable, table_of
from guardjit.compiler.tiering.states import EntryPoint


class Decision(Enum):
    COMPILE = auto()
    COMPILE_AND_TIME = auto()  # The cost model cannot tell, so A/B timing has the last word.
    START_AS_PYTHON = auto()  # In a continuation, so that OSR entries further on can be reached.
    RUN_AS_PYTHON = auto()
    WAIT_FOR_LOOP = auto()  # This call starts as Python, and the next one decides again.


def should_capture(frame: CaptureFrame, options: Options) -> bool:
    """Decide at the start of a function. If not, the frame is left guarded as a fallback."""
    if options.fullgraph:
        return True
    if screening.rejects(frame):
        fallbacks.leave_screened(frame, table_of(frame.code).start)
        return False
    return not fallbacks.leave_if_slower(frame, table_of(frame.code).start)


def reject_if_slower(captured: Captured, options: Options) -> None:
    """Raise `Decline` for a graph whose own work is slower than Python's."""
    if not options.fullgraph and cost_model.net_saving(captured) < 0:
        raise Decline(reasons.CALLS_COST_MORE)


def decide(
    frame: CaptureFrame,
    table: ContinuationTable,
    point: EntryPoint,
    captured: Captured,
    options: Options,
) -> Decision:
    """Decide what becomes of a graph that was captured from an entry point."""
    if point is not table.start:
        is_profitable = cost_model.is_profitable(captured, resumed=True)
        return Decision.COMPILE if is_profitable else Decision.RUN_AS_PYTHON
    if options.fullgraph:
        return Decision.COMPILE
    if not frame.eager and not table.waiting.has_begun and _only_sets_up(table.program, captured):
        return Decision.WAIT_FOR_LOOP
    if cost_model.is_profitable(captured, resumed=False):
        is_doubtful = cost_model.is_uncertain(frame, captured) or cost_model.may_lose_to_numpy(
            captured
        )
        is_timed = options.backend != "numpy" and is_doubtful
        return Decision.COMPILE_AND_TIME if is_timed else Decision.COMPILE
    breaks = cost_model.ordinary_breaks(captured)
    if not point.is_given_up and any(osr.has_work_after(table.program, b.index) for b in breaks):
        return Decision.START_AS_PYTHON
    return Decision.RUN_AS_PYTHON


def _only_sets_up(program: Program, captured: Captured) -> bool:
    """Whether a long function breaks before its first loop.

    It may well be called once. Each piece before the loop would take a capture and a continuation
    from the budget that the loop needs.
    """
    is_long = len(program.instructions) >= parameters.LONG_FUNCTION
    if not is_long or captured.work.loops or cost_model.has_large_arrays(captured):
        return False
    breaks = cost_model.ordinary_breaks(captured)
    return any(not program.ahead(found.index).isdisjoint(program.loops) for found in breaks)


def why_unprofitable(captured: Captured) -> Decline:
    """Give the reason that `explain` shows for a graph that was not compiled."""
    # What lies beyond a break has not been seen, and may be all the work.
    has_work = cost_model.has_array_work(captured) or cost_model.ordinary_breaks(captured)
    return Decline(reasons.BREAKS_COST_MORE if has_work else reasons.NOTHING_TO_GAIN)
