"""What the driver remembers of one code object from compile to compile."""

import weakref
from collections.abc import Callable

from guardjit import _cache
from guardjit.compiler import reasons
from guardjit.compiler.bytecode import Program
from guardjit.compiler.capture import Feedback
from guardjit.compiler.capture_frame import EntryHandle
from guardjit.compiler.ir.graph import Origin
from guardjit.compiler.reasons import Reason
from guardjit.compiler.tiering.signatures import Case

_MOST_LESSONS = 8
_RAISING = (reasons.WILL_RAISE, reasons.OUT_OF_RANGE, reasons.RAISES)


class Experience:
    """Holds no code object and nothing of the user's."""

    def __init__(self) -> None:
        self.feedback = Feedback()
        self.hot_exits = 0
        self.has_compiled = False  # Some case of the function's entry was worth it.
        self.plain_cases = 0
        self.overlong_cases = 0
        self.lost_cases: list[Case] = []  # Timed with their breaks, and slower than Python.
        self.waited_in_vain = False  # Nothing after the first break turned out to be worth it.

    def learn(self, origin: Origin, reason: Reason) -> bool:
        """Note a check that keeps failing. Gives whether another compile would differ."""
        self.hot_exits += 1
        if self.hot_exits > _MOST_LESSONS:
            return False
        if reason is reasons.OVERLAP and not self.feedback.separate_writes:
            self.feedback.separate_writes = True
        elif origin.key is not None:
            self.feedback.breaks.add(origin.key)
        else:
            return False
        return True


def hot_exit_handler(
    experience: Experience, program: Program, entry: EntryHandle
) -> Callable[[Origin, Reason], None]:
    """Make what a plan calls when one of its checks keeps failing."""
    # Weak, so that a reset forgets the feedback even while an entry is held.
    remembered = weakref.ref(experience)

    def react(origin: Origin, reason: Reason) -> None:
        if reason in _RAISING and not _may_be_caught(origin, program):
            return  # Such a call ends there however it is compiled.
        place, known = f"{origin.file}:{origin.line}", remembered()
        if known is not None and known.learn(origin, reason):
            entry.record("exit", reason.message, reason.hint, place)
            entry.invalidate(f"a check at {place} kept failing: {reason.message}")
        else:
            text = f"{reasons.KEEPS_LEAVING.message}; here {reason.message}"
            entry.record("exit", text, reasons.KEEPS_LEAVING.hint, place)

    return lambda origin, reason: _cache.call_unhooked(react, origin, reason)


def _may_be_caught(origin: Origin, program: Program) -> bool:
    """An origin's key has an instruction index for each frame; only the outermost is at hand."""
    key = origin.key
    return not isinstance(key, tuple) or len(key) > 1 or bool(program.instructions[key[0]].handler)
