"""Entries that run a call as Python. Any guards are right for those, so they get cheap ones."""

from guardjit import _cache
from guardjit.compiler import reasons
from guardjit.compiler.capture_frame import CaptureFrame
from guardjit.compiler.reasons import Decline
from guardjit.compiler.tiering import cost_model, parameters, screening
from guardjit.compiler.tiering.continuations import ContinuationTable
from guardjit.compiler.tiering.signatures import case_of, guard_case
from guardjit.compiler.tiering.states import EntryPoint


def leave(frame: CaptureFrame, start: EntryPoint, why: Decline) -> None:
    """Record that the original is to run."""
    loosen(frame, start)
    start.overlong_cases += why.reason is reasons.TOO_LONG
    if why.reason is reasons.TOO_LONG and start.overlong_cases > 1:
        # Finding that out is slow, so similar calls do not try again.
        _guard_outline(frame)
    _record(frame, "fallback", why)


def leave_screened(frame: CaptureFrame, start: EntryPoint) -> None:
    """Leave to the original a frame that screening has rejected."""
    if screening.is_bare(frame.code):
        _cache.hide_from_hook(frame.code)
    start.plain_cases = max(start.plain_cases, parameters.EXACT_CASES)
    if start.has_compiled:
        _guard_types(frame)
    leave(frame, start, Decline(reasons.NOTHING_TO_GAIN))


def leave_if_slower(frame: CaptureFrame, start: EntryPoint) -> bool:
    """Leave a call to the original if one like it was timed and found faster that way."""
    if not any(guard_case(frame, case) for case in start.slower_cases):
        return False
    reason = reasons.BREAKS_COST_MORE
    frame.record("fallback", reason.message, reason.hint)
    return True


def pass_osr_entry(frame: CaptureFrame, table: ContinuationTable, index: int, why: Decline) -> None:
    """Run this case as Python up to the next OSR entry; and all, if none has compiled here."""
    if not table.osr_point(index).has_compiled:
        frame.clear()
        table.close(index)
    _record(frame, "plain", why)


def loosen(frame: CaptureFrame, start: EntryPoint) -> None:
    """Widen the guards step by step, so that such cases cannot use up the function's entries."""
    frame.rollback(frame.mark()._replace(forwards=0))
    start.plain_cases += 1
    if cost_model.guard_cost(frame) > parameters.MOST_FALLBACK_GUARD_COST:
        _guard_outline(frame)
    if start.has_compiled or start.plain_cases <= parameters.EXACT_CASES:
        return
    frame.clear()
    if start.plain_cases <= parameters.TYPED_CASES:
        _guard_types(frame)


def _record(frame: CaptureFrame, kind: str, why: Decline) -> None:
    frame.at(frame.code.co_filename, frame.code.co_firstlineno)
    frame.record(kind, str(why), why.reason.hint)


def _guard_outline(frame: CaptureFrame) -> None:
    frame.clear()
    guard_case(frame, case_of([frame.argument(i).peek() for i in range(len(frame.parameters))]))


def _guard_types(frame: CaptureFrame) -> None:
    for position in range(len(frame.parameters)):
        frame.argument(position).guard_type()
