"""The misses of the built-in compiler, which must never refuse a call."""

import sys
import time
from collections.abc import Callable, Hashable
from types import CodeType

from guardjit import _cache, settings
from guardjit.cache import compile_lock
from guardjit.cache.client import LARGEST_COUNT, Answer, Client, Miss, new_tag, warn
from guardjit.cache.entry_list import BackOff, EntryList
from guardjit.cache.interrupts import defer_interrupts
from guardjit.compiler import headroom, reasons
from guardjit.compiler.capture_frame import CaptureFrame, rounds_to_nearest
from guardjit.compiler.options import Options
from guardjit.compiler.tiering import parameters
from guardjit.compiler.tiering.budget import Budget, NoBudget, Postponed
from guardjit.compiler.work import Compiling
from guardjit.errors import CompileWarning, RecompileWarning, Unsupported
from guardjit.guards.lowering import Failure
from guardjit.guards.manager import GuardManager, Note

BuiltInCompiler = Callable[[CaptureFrame, Options], object]

# All the functions that share a code object together keep at least this many entries.
_ENTRIES_PER_CODE = 512

_BACK_OFF = BackOff(
    parameters.UNUSED_ENTRIES_TOLERATED, parameters.FIRST_PAUSE, parameters.LONGEST_PAUSE
)

_tags: dict[Hashable, int] = {}


class BuiltInClient(Client):
    """Its entries hold no user object, so code objects own them and functions share them."""

    __slots__ = ("_compiler", "_has_waited", "budget", "options")

    def __init__(
        self,
        compiler: BuiltInCompiler,
        options: Options,
        after: int | None = None,
        budget: Budget | None = None,
    ) -> None:
        """A client of the hook has `after`. Unless it has a `budget`, each code has its own."""
        self.budget = NoBudget() if after == 0 else budget or (Budget() if after is None else None)
        self._has_waited = False
        self._compiler = compiler
        self.options = options
        self.max_entries = min(options.max_entries, LARGEST_COUNT)
        self.hooked = after is not None
        nested = None
        if options.nested:
            inner = Options(options.backend, dynamic=options.dynamic, fastmath=options.fastmath)
            nested = BuiltInClient(compiler, inner, parameters.HOOK_THRESHOLD)
        tag = _tags.setdefault((compiler, options.effect()), new_tag())
        self._open(tag, True, self.max_entries, min(after or 0, LARGEST_COUNT), nested)

    def reset(self) -> None:
        self._has_waited = False
        if self.budget is not None:
            self.budget.reset()

    def _refuse(self, miss: Miss) -> None:
        # A call that would have been warm but for the budget cannot be told from a new case.
        if not self._has_waited and not miss.entry_list.has_waited:
            super()._refuse(miss)

    def _new_entry_list(self, code: CodeType) -> EntryList:
        chosen = zip(Options._fields, self.options.effect(), Options(), strict=False)
        options = ", ".join(f"{name}={value!r}" for name, value, usual in chosen if value != usual)
        return EntryList(code, f"compile({options})", _BACK_OFF)._open(code, self.tag, True)

    def _lock_key(self, entry_list: EntryList) -> Hashable:
        return compile_lock.PROCESS_WIDE

    def _compile(self, miss: Miss, locked: bool) -> Answer:
        return defer_interrupts(self._compile_uninterrupted, miss) if locked else None

    def _compile_uninterrupted(self, miss: Miss) -> Answer:
        with Compiling():
            return self._compile_locked(miss)

    def _compile_locked(self, miss: Miss) -> Answer:
        if miss.stats.held >= self.max_entries:
            self._report_limit(miss, miss.nearest_failure())
            return None
        manager = GuardManager(miss.function, miss.code, miss.arguments, may_hold=False)
        modules = len(sys.modules)
        try:
            frame = CaptureFrame(manager, miss.code, miss.eager)
            frame.budget = self.budget
            compiled, fault = self._run_compiler(frame)
            if failure := miss.nearest_failure():
                miss.entry_list.failures.append(failure.guard.subject)
            room = max(_ENTRIES_PER_CODE, self.max_entries)
            entry, forwarded = self._publish(miss, manager, compiled, miss.cause(failure), room)
            frame.handle().connect(entry)
        except Postponed as postponed:
            miss.entry_list.seconds += time.perf_counter() - manager.started
            self._has_waited = not self.hooked
            note = Note("waiting", postponed.text, reasons.OVER_BUDGET.hint, "")
            miss.entry_list.wait(note, postponed.pause)
            return postponed.call
        except (RecursionError, MemoryError):
            return None  # Nothing is wrong with the function: a later call may have the room.
        finally:
            manager.close()
            if len(sys.modules) > modules:
                compile_lock.wait_first_at_fork()
        if fault and CompileWarning not in miss.entry_list.warned:
            miss.entry_list.warned.add(CompileWarning)
            warn(f"{miss.entry_list.name} runs as Python: {fault}", CompileWarning)
        return entry, forwarded

    def _run_compiler(self, frame: CaptureFrame) -> tuple[object, str]:
        """What the compiler returned, or None and its fault."""
        if _cache.is_skipped(frame.code):
            frame.record("fallback", "guardjit.skip was applied to it")
            return None, ""
        # Before the compiler is even imported, as its own constants would be rounded otherwise.
        if not rounds_to_nearest():
            frame.guard_environment({})
            frame.record("fallback", reasons.ROUNDING_MODE.message, reasons.ROUNDING_MODE.hint)
            return None, ""
        try:
            with headroom.for_compiling(frame.code):
                return self._compiler(frame, self.options), ""
        except (Unsupported, Postponed, RecursionError, MemoryError):
            raise
        except Exception as error:
            if settings.STRICT:
                raise
            fault = f"guardjit's compiler failed with {type(error).__name__}: {error}"
        frame.rollback(frame.mark()._replace(forwards=0, notes=0))
        frame.record("fallback", fault, "This is a bug: GUARDJIT_STRICT=1 shows its traceback.")
        return None, fault

    def _report_limit(self, miss: Miss, failure: Failure | None) -> None:
        if miss.stats.warned:
            return
        miss.stats.warned = 1
        text = self._limit_message(miss, failure, "new cases run as Python")
        hint = "Keep that value the same, pass dynamic=True for sizes, or raise max_entries."
        miss.entry_list.record(Note("limit", text, hint, ""))
        if not self.hooked:  # Nobody asked for this function by name, or can raise its limit.
            warn(f"{text} {hint}", RecompileWarning)
