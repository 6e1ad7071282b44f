"""A capture: attempts at the function, until one finishes without adding a hint."""

from contextlib import closing

from guardjit.compiler import reasons
from guardjit.compiler.bytecode import program_of
from guardjit.compiler.capture import callees, library, loops
from guardjit.compiler.capture.deopt import call_outs, exits
from guardjit.compiler.capture.interpreter import MOST_STEPS, Interpreter
from guardjit.compiler.capture.objects.iterators import resumption
from guardjit.compiler.capture.state.hints import Hints, Restart, TooLong
from guardjit.compiler.capture.state.inputs import Inputs, Sizes
from guardjit.compiler.capture.state.interface import Captured, Feedback, Start
from guardjit.compiler.capture.state.machine import Machine
from guardjit.compiler.capture.state.paths import State, SymbolicFrame
from guardjit.compiler.capture.state.symbols import Symbol, source_of
from guardjit.compiler.capture_frame import CaptureFrame
from guardjit.compiler.options import Options
from guardjit.compiler.reasons import Decline
from guardjit.compiler.work import OverBudget

_MOST_ATTEMPTS = 40
_MOST_STEPS = 30_000  # No attempt is begun after so many instructions in all.


def capture(
    frame: CaptureFrame, start: Start | None, feedback: Feedback, options: Options
) -> Captured:
    """The graph of a function from its entry, or from `start`, with its guards added to `frame`."""
    # An instruction takes two bytes, and the caches that follow it a few times as many.
    if len((start.code if start else frame.code).co_code) > 6 * MOST_STEPS:
        raise Decline(reasons.TOO_LONG)
    library.load_for_imported_modules()
    if start is not None:
        call_outs.note_result(feedback, start)
    with closing((hints := Hints()).profiles):
        hints.resume(feedback.unfinished)
        try:
            return _attempts(frame, start, feedback, options, hints)
        except OverBudget:
            feedback.unfinished = hints.lasting()
            raise


def _attempts(
    frame: CaptureFrame, start: Start | None, feedback: Feedback, options: Options, hints: Hints
) -> Captured:
    may_call_out = feedback.calls_out and options.backend == "native" and not options.fullgraph
    sizes = Sizes(feedback, hints, start.index if start else -1, options)
    for _ in range(_MOST_ATTEMPTS):
        if hints.steps > _MOST_STEPS:
            break
        inputs = Inputs(frame, hints, sizes)
        state = State([_first_frame(inputs, start)], inputs.builder.block)
        m = Machine(inputs, hints, feedback, state)
        try:
            captured = _attempt(m, start is not None, may_call_out)
            repeats = loops.copies_to_come(m) if m.invalidated and not m.incomplete else 0
        except TooLong:
            break
        except RecursionError:
            raise Decline(reasons.TOO_DEEP) from None
        finally:
            m.close()
        if captured is not None:
            return captured
        frame.clear()
        frame.meter.retry(repeats)
    raise Decline(reasons.TOO_LONG)


def _first_frame(inputs: Inputs, start: Start | None) -> SymbolicFrame:
    guards = inputs.guards
    if start is None:
        given = {name: guards.argument(i) for i, name in enumerate(guards.parameters)}
        start = Start(guards.code, 0, guards.function, given, ())
    variables: dict[str, Symbol] = {
        name: inputs.guarded(source) for name, source in start.locals.items()
    }
    frame = SymbolicFrame(
        start.code, program_of(start.code), inputs.guarded(start.function), variables
    )
    frame.index, frame.stack = start.index, [inputs.guarded(source) for source in start.stack]
    return frame


def _attempt(m: Machine, resumed: bool, may_call_out: bool) -> Captured | None:
    frame = m.frame
    if frame.program.is_generator:
        raise Decline(reasons.UNKNOWN_STATEMENT, "yield or await")
    m.locate()
    m.profiles.begin_attempt()
    scope = m.inputs.guarded(source_of(frame.function).globals())
    interpreter = Interpreter(m, may_call_out)
    try:
        exits.snapshot(m)
        if resumed:
            m.maybe_unbound.update(frame.locals.values())
            m.handed_over.update(frame.locals.values(), frame.stack)
            frame.stack = [resumption.take_back(m, item) for item in frame.stack]
        interpreter.run()
    except Restart:
        m.incomplete = True
        return None
    finally:
        interpreter.report_work()
    if not m.accesses.settle() or m.invalidated or m.incomplete:
        return None
    m.accesses.add_checks(scope)
    callees.close(m)
    graph = m.builder.finish()
    if not callees.separate(m, graph):
        return None
    return Captured(graph, m.breaks, m.returns, m.saved_work, m.inputs.largest_array)
