"""Turns run-time checks that keep failing into feedback for the next compile."""

import weakref
from collections.abc import Callable

from guardjit import _cache
from guardjit.compiler import reasons
from guardjit.compiler.bytecode import Program
from guardjit.compiler.capture.state.profiles import outline_of
from guardjit.compiler.capture_frame import EntryHandle
from guardjit.compiler.ir.graph import Origin
from guardjit.compiler.reasons import Reason
from guardjit.compiler.tiering import parameters
from guardjit.compiler.tiering.continuations import ContinuationTable

_RAISING = (reasons.WILL_RAISE, reasons.OUT_OF_RANGE, reasons.RAISES)


def hot_exit_handler(table: ContinuationTable, entry: EntryHandle) -> Callable[..., None]:
    """Make what a plan calls when one of its checks keeps failing."""
    # Weak, so that a reset forgets the feedback even while an entry is held.
    remembered, program = weakref.ref(table), table.program

    def react(origin: Origin, reason: Reason, *missed: object) -> None:
        if reason in _RAISING and not _may_be_caught(origin, program):
            return  # Such a call ends there however it is compiled.
        place, known = f"{origin.file}:{origin.line}", remembered()
        if known is not None and _learn(known, origin, reason, missed):
            entry.record("exit", reason.message, reason.hint, place)
            entry.invalidate(f"a check at {place} kept failing: {reason.message}")
        else:
            text = f"{reasons.KEEPS_LEAVING.message}; here {reason.message}"
            entry.record("exit", text, reasons.KEEPS_LEAVING.hint, place)

    return lambda *failure: _cache.call_unhooked(react, *failure)


def _learn(
    table: ContinuationTable, origin: Origin, reason: Reason, missed: tuple[object, ...]
) -> bool:
    """Note a check that keeps failing. Gives whether another compile would differ."""
    if reason is reasons.DENSE_BREAKS:
        table.feedback.calls_out = False
        return True
    if reason is reasons.INTERRUPTED:
        return False  # A break after the load would let threads switch before its store.
    table.hot_exits += 1
    if table.hot_exits > parameters.MOST_HOT_EXITS:
        return False
    if reason is reasons.OVERLAP and not table.feedback.separate_writes:
        table.feedback.separate_writes = True
    elif reason is reasons.ITEM_TYPE:
        table.feedback.misses.setdefault(origin.key, []).extend(map(outline_of, missed))
    elif reason is reasons.RUNS_CODE and origin.key not in table.feedback.runs_code:
        table.feedback.runs_code.add(origin.key)
    elif reason is reasons.EMPTY_LOOP:
        table.feedback.empty_loops.add(origin.key)
    elif reason is reasons.SHARED_CONTAINER and not table.feedback.shares_containers:
        table.feedback.shares_containers = True
    elif origin.key is not None:
        table.feedback.breaks.add(origin.key)
    else:
        return False
    return True


def _may_be_caught(origin: Origin, program: Program) -> bool:
    """An origin's key has an instruction index for each frame; only the outermost is at hand."""
    key = origin.key
    if not isinstance(key, tuple) or len(key) > 1 or key[0] < 0:  # Those of callees are negative.
        return True
    return bool(program.instructions[key[0]].handler)
