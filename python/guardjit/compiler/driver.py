"""One compile: capture, ask the tiering policy, and build the graph or leave it to Python."""

import copy
import importlib
from collections.abc import Callable
from types import CodeType
from typing import Any

from guardjit import _cache, _runtime, settings
from guardjit.compiler import reasons
from guardjit.compiler.analysis.invariance import calls_in_loops
from guardjit.compiler.capture import Break, Captured, Feedback, Start, capture
from guardjit.compiler.capture_frame import CaptureFrame
from guardjit.compiler.elementwise import installation
from guardjit.compiler.ir.graph import Graph
from guardjit.compiler.ir.text.printer import show
from guardjit.compiler.options import Options
from guardjit.compiler.reasons import Decline, Reason
from guardjit.compiler.tiering import admission, fallbacks, osr, policy, promotion, provisional
from guardjit.compiler.tiering.continuations import ContinuationTable, table_of
from guardjit.compiler.tiering.cost_model import ordinary_breaks, watch_call_outs
from guardjit.compiler.tiering.feedback import hot_exit_handler
from guardjit.compiler.tiering.policy import Decision
from guardjit.compiler.tiering.states import EntryPoint, Event
from guardjit.compiler.work import OverBudget
from guardjit.errors import Unsupported

Compiled = Callable[..., Any] | None


def compile_frame(frame: CaptureFrame, options: Options) -> Compiled:
    """Compile a function from its start, or from the OSR entry whose key is `frame.code`."""
    location = osr.location_of(frame.code)
    if location is None:
        return _compile_start(frame, options)
    code = location.original()
    assert code is not None, "the trampoline holds the code that it is running"
    return _compile_osr_entry(frame, code, location.index, options)


def _compile_start(frame: CaptureFrame, options: Options) -> Compiled:
    if not policy.should_capture(frame, options):
        return None
    table = table_of(frame.code)
    table.confine(None)
    try:
        with admission.metered(frame, table, table.start, options):
            return _capture_start(frame, table, options)
    except OverBudget as over:
        raise admission.postpone_call(frame, table, over) from None


def _capture_start(frame: CaptureFrame, table: ContinuationTable, options: Options) -> Compiled:
    try:
        if options.fullgraph:
            captured = _capture_whole(frame, table.feedback, options)
        else:
            captured = capture(frame, None, table.feedback, options)
        policy.reject_if_slower(captured, options)
    except Decline as decline:
        fallbacks.leave(frame, table.start, decline)
        return None
    match policy.decide(frame, table, table.start, captured, options):
        case Decision.COMPILE:
            return _build(frame, table, table.start, captured, options)
        case Decision.COMPILE_AND_TIME:
            frame.forward(frame.function)  # The plan must know all the arguments it will get.
            return provisional.timed(
                frame, table, _build(frame, table, table.start, captured, options)
            )
        case Decision.START_AS_PYTHON:
            fallbacks.loosen(frame, table.start)
            _note_breaks(frame, table, captured)
            return provisional.timed(frame, table, provisional.start_as_python(frame, table))
        case Decision.WAIT_FOR_LOOP:
            raise admission.postpone_set_up(frame, table)
        case Decision.RUN_AS_PYTHON:
            fallbacks.leave(frame, table.start, policy.why_unprofitable(captured))
            _record(frame, ordinary_breaks(captured))
            return None


def _compile_osr_entry(
    frame: CaptureFrame, code: CodeType, index: int, options: Options
) -> Compiled:
    table = table_of(code)
    try:
        with admission.metered(frame, table, table.osr_point(index), options):
            compiled = _capture_osr_entry(frame, code, index, options)
    except OverBudget as over:
        raise admission.postpone_osr_entry(table, index, over) from None
    table.set_waiting(index, False)
    return compiled


def _capture_osr_entry(
    frame: CaptureFrame, code: CodeType, index: int, options: Options
) -> Compiled:
    table = table_of(code)
    point, names = table.osr_point(index), table.program.locals
    values = [frame.argument(i) for i in range(len(frame.parameters))]
    variables, stack = dict(zip(names, values, strict=False)), tuple(values[len(names) :])
    start = Start(code, index, frame.function, variables, stack)
    try:
        captured = capture(frame, start, table.feedback, options)
        policy.reject_if_slower(captured, options)
    except Decline as decline:
        fallbacks.pass_osr_entry(frame, table, index, decline)
        return None
    if policy.decide(frame, table, point, captured, options) is Decision.COMPILE:
        return _build(frame, table, point, captured, options)
    fallbacks.pass_osr_entry(frame, table, index, policy.why_unprofitable(captured))
    _note_breaks(frame, table, captured)
    return None


def _capture_whole(frame: CaptureFrame, feedback: Feedback, options: Options) -> Captured:
    """Raise `Unsupported` for a break, unless only feedback from a side exit causes it."""
    without_breaks = copy.copy(feedback)
    without_breaks.breaks, without_breaks.misses, without_breaks.runs_code = set(), {}, set()
    without_breaks.shares_containers = False
    try:
        captured = capture(frame, None, without_breaks, options)
    except Decline as decline:
        code = frame.code
        raise _unsupported(
            code.co_filename, code.co_firstlineno, decline.reason, decline.detail
        ) from None
    if breaks := ordinary_breaks(captured):
        raise _unsupported(breaks[0].filename, breaks[0].line, breaks[0].reason, breaks[0].detail)
    if not (feedback.breaks or feedback.misses or feedback.runs_code or feedback.shares_containers):
        return captured
    frame.clear()
    return capture(frame, None, feedback, options)


def _unsupported(filename: str, line: int, reason: Reason, detail: str) -> Unsupported:
    return Unsupported(f"{filename}:{line}: {Decline(reason, detail)}. {reason.hint}")


def _record(frame: CaptureFrame, breaks: list[Break]) -> None:
    for reason, detail, filename, line in dict.fromkeys(found[:4] for found in breaks):
        frame.record("break", str(Decline(reason, detail)), reason.hint, f"{filename}:{line}")


def _note_breaks(
    frame: CaptureFrame, table: ContinuationTable, captured: Captured, is_built: bool = False
) -> None:
    _record(frame, ordinary_breaks(captured))
    for found in captured.breaks:
        if is_built and found.is_call_out:
            continue  # Otherwise one side exit would compile the function again from each.
        if not found.raises or not captured.returns:
            table.expect_break(found.index)


def _note_calls(frame: CaptureFrame, graph: Graph) -> None:
    reason = reasons.CALL_IN_LOOP
    for origin, name in calls_in_loops(graph):
        frame.record(
            "call", str(Decline(reason, name)), reason.hint, f"{origin.file}:{origin.line}"
        )


def _build(
    frame: CaptureFrame,
    table: ContinuationTable,
    point: EntryPoint,
    captured: Captured,
    options: Options,
) -> Callable[..., Any]:
    unit = promotion.Unit(frame, captured)
    # LLVM is loaded only now that something needs it.
    backend = importlib.import_module("guardjit.compiler.backend")
    _note_breaks(frame, table, captured, is_built=True)
    _note_calls(frame, captured.graph)
    watch_call_outs(captured)
    frame.guard_environment(installation.loop_pointers(captured.graph.inner_loops))
    if settings.logs("graph"):
        settings.log("graph", show(captured.graph))

    def lenient() -> bool:
        return bool(frame.root(_cache).guard_key(backend.errors_are_lenient))

    compiled: Callable[..., Any] = backend.build(
        captured.graph,
        name=options.backend,
        fastmath=options.fastmath,
        separate_writes=table.feedback.separate_writes,
        lenient=lenient,
        function=lambda: frame.forward(frame.function),
        recheck=lambda: frame.forward(frame.recheck()),
        on_hot_exit=hot_exit_handler(table, frame.handle()),
        level=unit.first_level,
    )
    point.on(Event.COMPILE)
    point.latest = frame.handle()
    if isinstance(compiled, _runtime.Plan):
        unit.watch(compiled)
    return compiled
