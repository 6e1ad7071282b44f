"""One compile: capture, weigh what was captured, and build it or leave it to Python."""

import copy
import importlib
from collections.abc import Callable
from types import CodeType
from typing import Any

from guardjit import _cache, settings
from guardjit.compiler import reasons
from guardjit.compiler.capture import Break, Captured, Feedback, Start, capture
from guardjit.compiler.capture_frame import CaptureFrame
from guardjit.compiler.ir.printer import show
from guardjit.compiler.options import Options
from guardjit.compiler.reasons import Decline, Reason
from guardjit.compiler.tiering import cost_model, fallbacks
from guardjit.compiler.tiering.continuations import Routes, entrance_of, routes_of
from guardjit.compiler.tiering.feedback import hot_exit_handler
from guardjit.errors import Unsupported

Compiled = Callable[..., Any] | None


def compile_frame(frame: CaptureFrame, options: Options) -> Compiled:
    """Compile a function from its entry, or from the gate that `frame.code` stands for."""
    entrance = entrance_of(frame.code)
    if entrance is None:
        return _compile_entry(frame, options)
    code = entrance.original()
    assert code is not None, "the trampoline holds the code that it is running"
    return _compile_gate(frame, code, entrance.index, options)


def _compile_entry(frame: CaptureFrame, options: Options) -> Compiled:
    if not options.fullgraph and fallbacks.screen(frame):
        return None
    routes = routes_of(frame.code)
    if not options.fullgraph and fallbacks.has_lost(frame, routes.experience):
        return None
    try:
        if options.fullgraph:
            captured = _capture_whole(frame, routes.experience.feedback, options)
        else:
            captured = capture(frame, None, routes.experience.feedback, options)
    except Decline as decline:
        fallbacks.leave(frame, routes.experience, decline)
        return None
    breaks = _ordinary(captured)
    if options.fullgraph or _is_worth_building(captured, resumed=False):
        routes.experience.has_compiled = True
        is_certain = not breaks and not cost_model.is_in_doubt(frame, captured)
        if options.fullgraph or options.backend == "numpy" or is_certain:
            return _build(frame, routes, captured, options)
        frame.forward(frame.function())  # The plan must know all the arguments that it will get.
        return fallbacks.audition(frame, routes, _build(frame, routes, captured, options))
    if not routes.experience.waited_in_vain and any(routes.has_work_after(b.index) for b in breaks):
        fallbacks.loosen(frame, routes.experience)
        _note_breaks(frame, routes, captured)
        return fallbacks.audition(frame, routes, fallbacks.start_as_python(frame, routes))
    fallbacks.leave(frame, routes.experience, _no_gain(captured))
    _record(frame, breaks)
    return None


def _compile_gate(frame: CaptureFrame, code: CodeType, index: int, options: Options) -> Compiled:
    routes = routes_of(code)
    names = routes.program.locals
    values = [frame.argument(i) for i in range(len(frame.parameters))]
    variables, stack = dict(zip(names, values, strict=False)), tuple(values[len(names) :])
    start = Start(code, index, frame.function(), variables, stack)
    try:
        captured = capture(frame, start, routes.experience.feedback, options)
    except Decline as decline:
        _pass_gate(frame, routes, index, decline)
        return None
    if _is_worth_building(captured, resumed=True):
        routes.note_compiled(index, frame.handle())
        return _build(frame, routes, captured, options)
    _pass_gate(frame, routes, index, _no_gain(captured))
    _note_breaks(frame, routes, captured)
    return None


def _pass_gate(frame: CaptureFrame, routes: Routes, index: int, why: Decline) -> None:
    """Run this case as Python up to the next gate; and every case, if none has ever paid here."""
    if not routes.has_paid(index):
        frame.clear()
        routes.close(index)
    frame.at(frame.code.co_filename, frame.code.co_firstlineno)
    frame.record("plain", str(why), why.reason.hint)


def _capture_whole(frame: CaptureFrame, feedback: Feedback, options: Options) -> Captured:
    """Raise `Unsupported` for a break, unless only the lesson of a run-time exit makes it."""
    untaught = copy.copy(feedback)
    untaught.breaks = set()
    try:
        captured = capture(frame, None, untaught, options)
    except Decline as decline:
        code = frame.code
        raise _unsupported(
            code.co_filename, code.co_firstlineno, decline.reason, decline.detail
        ) from None
    if breaks := _ordinary(captured):
        raise _unsupported(breaks[0].filename, breaks[0].line, breaks[0].reason, breaks[0].detail)
    if not feedback.breaks:
        return captured
    frame.clear()
    return capture(frame, None, feedback, options)


def _unsupported(filename: str, line: int, reason: Reason, detail: str) -> Unsupported:
    return Unsupported(f"{filename}:{line}: {Decline(reason, detail)}. {reason.hint}")


def _ordinary(captured: Captured) -> list[Break]:
    """The breaks, less those on paths that only raise."""
    return [found for found in captured.breaks if not found.raises]


def _is_worth_building(captured: Captured, resumed: bool) -> bool:
    return cost_model.pays(captured, resumed) or any(
        map(cost_model.callee_goes_on, _ordinary(captured))
    )


def _no_gain(captured: Captured) -> Decline:
    has_work = captured.array_operations > 0
    return Decline(reasons.BREAKS_COST_MORE if has_work else reasons.NOTHING_TO_GAIN)


def _record(frame: CaptureFrame, breaks: list[Break]) -> None:
    for reason, detail, filename, line in dict.fromkeys(found[:4] for found in breaks):
        frame.record("break", str(Decline(reason, detail)), reason.hint, f"{filename}:{line}")


def _note_breaks(frame: CaptureFrame, routes: Routes, captured: Captured) -> None:
    _record(frame, _ordinary(captured))
    for found in captured.breaks:
        if not found.raises or not captured.returns:
            routes.expect_break(found.index)


def _build(
    frame: CaptureFrame, routes: Routes, captured: Captured, options: Options
) -> Callable[..., Any]:
    # LLVM is loaded only now that something needs it.
    backend = importlib.import_module("guardjit.compiler.backend")
    _note_breaks(frame, routes, captured)
    if settings.logs("graph"):
        settings.log("graph", show(captured.graph))

    def lenient() -> bool:
        return bool(frame.root(_cache).guard_key(backend.errors_are_lenient))

    compiled: Callable[..., Any] = backend.build(
        captured.graph,
        name=options.backend,
        fastmath=options.fastmath,
        separate_writes=routes.experience.feedback.separate_writes,
        lenient=lenient,
        function=lambda: frame.forward(frame.function()),
        on_hot_exit=hot_exit_handler(routes.experience, routes.program, frame.handle()),
    )
    return compiled
