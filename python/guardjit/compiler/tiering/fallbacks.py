"""Entries that run a call as Python. Any guards are right for those, so they get cheap ones."""

import weakref
from collections.abc import Callable

from guardjit import _cache
from guardjit.compiler import reasons
from guardjit.compiler.bytecode import Role, point
from guardjit.compiler.capture_frame import CaptureFrame
from guardjit.compiler.reasons import Decline
from guardjit.compiler.tiering import cost_model
from guardjit.compiler.tiering.continuations import Routes, routes_of
from guardjit.compiler.tiering.feedback import Experience
from guardjit.compiler.tiering.signatures import case_of, guard_case

# While no case of a function has paid, so many keep exact guards, and so many the argument types.
_EXACT_CASES = 3
_TYPED_CASES = 8
_MOST_GUARD_COST = 500  # Nanoseconds. Dearer guards give way to an outline of the arguments.

# Calls after which a function that starts as Python must have reached something worth compiling.
_CALLS_TO_PAY = 32

_MOST_LOST_CASES = 16


def screen(frame: CaptureFrame) -> bool:
    """Turn away, with no capture, a frame from the hook that shows no sign of numeric work.

    Whatever it calls is offered by the hook in turn, so no more than the inlining is lost.
    """
    code = frame.code
    state = _cache.extra_state(code)
    if state is None or state.calls == 0:
        return False
    if cost_model.may_meet_arrays(frame) or cost_model.has_numeric_loop(code):
        return False
    if cost_model.is_bare(code):
        _cache.hide_from_hook(code)
    experience = routes_of(code).experience
    experience.plain_cases = max(experience.plain_cases, _EXACT_CASES)
    if experience.has_compiled:
        _guard_types(frame)
    leave(frame, experience, Decline(reasons.NOTHING_TO_GAIN))
    return True


def leave(frame: CaptureFrame, experience: Experience, why: Decline) -> None:
    """Record that the original is to run."""
    loosen(frame, experience)
    experience.overlong_cases += why.reason is reasons.TOO_LONG
    if why.reason is reasons.TOO_LONG and experience.overlong_cases > 1:
        # Finding that out is slow, so similar calls do not try again.
        _guard_outline(frame)
    frame.at(frame.code.co_filename, frame.code.co_firstlineno)
    frame.record("fallback", str(why), why.reason.hint)


def loosen(frame: CaptureFrame, experience: Experience) -> None:
    """Widen the guards step by step, so that such cases cannot use up the function's entries."""
    frame.rollback(frame.mark()._replace(forwards=0))
    experience.plain_cases += 1
    if cost_model.guard_cost(frame) > _MOST_GUARD_COST:
        _guard_outline(frame)
    if experience.has_compiled or experience.plain_cases <= _EXACT_CASES:
        return
    frame.clear()
    if experience.plain_cases <= _TYPED_CASES:
        _guard_types(frame)


def _guard_outline(frame: CaptureFrame) -> None:
    frame.clear()
    guard_case(frame, case_of([frame.argument(i).peek() for i in range(len(frame.parameters))]))


def _guard_types(frame: CaptureFrame) -> None:
    for position in range(len(frame.parameters)):
        frame.argument(position).guard_type()


def has_lost(frame: CaptureFrame, experience: Experience) -> bool:
    """Leave a call to the original if one like it was timed and found faster that way."""
    if not any(guard_case(frame, case) for case in experience.lost_cases):
        return False
    reason = reasons.BREAKS_COST_MORE
    frame.record("fallback", reason.message, reason.hint)
    return True


def audition(
    frame: CaptureFrame, routes: Routes, compiled: Callable[..., object]
) -> _cache.Audition:
    """Have an entry timed against Python once it is warm, and dropped if it loses."""
    count, position, unbound = _entry_layout(frame, routes)
    remembered, entry, top = weakref.ref(routes), frame.handle(), point(0, Role.PLAIN)

    def run_plain(*arguments: object) -> _cache.Resume:
        return _cache.Resume(None, top, arguments[position], arguments[:count] + unbound)

    def lose(*arguments: object) -> None:
        known = remembered()
        if known is not None and len(known.experience.lost_cases) < _MOST_LOST_CASES:
            known.experience.lost_cases.append(case_of(arguments[:count]))
            entry.invalidate("it was timed, and Python was faster")

    return _cache.Audition(compiled, run_plain, lose, cost_model.guard_cost(frame))


def start_as_python(frame: CaptureFrame, routes: Routes) -> Callable[..., _cache.Resume]:
    """Make an entry that runs a continuation from the top, so that later gates can be reached."""
    count, position, unbound = _entry_layout(frame, routes)
    top = point(0, Role.ONWARD)
    remembered, entry, calls = weakref.ref(routes), frame.handle(), 0

    def review() -> None:
        known = remembered()
        is_frozen = _cache.add_frozen(0) > 0  # There the next call's miss would be an error.
        if known is not None and not is_frozen and not known.any_has_paid():
            known.experience.waited_in_vain = True
            entry.invalidate("nothing after its first break was worth compiling")

    def start(*arguments: object) -> _cache.Resume:
        nonlocal calls
        calls += 1
        if calls == _CALLS_TO_PAY:
            _cache.call_unhooked(review)
        return _cache.Resume(None, top, arguments[position], arguments[:count] + unbound)

    return start


def _entry_layout(frame: CaptureFrame, routes: Routes) -> tuple[int, int, tuple[object, ...]]:
    """The number of parameters, the function's place among the arguments, and the other locals."""
    count = len(frame.parameters)
    unbound = (_cache.UNBOUND,) * (len(routes.program.locals) - count)
    return count, frame.forward(frame.function()), unbound
