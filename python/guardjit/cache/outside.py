"""The misses of a compiler given to `specialize` or `auto`."""

import _thread
import operator
from collections.abc import Callable, Hashable
from types import CodeType

from guardjit.cache.client import LARGEST_COUNT, Answer, Client, Miss, new_tag, warn
from guardjit.cache.entry_list import EntryList
from guardjit.cache.futures import Compiled, Pending, check_compiled, is_future
from guardjit.errors import RecompileWarning
from guardjit.guards.describe import type_name
from guardjit.guards.frame import Frame
from guardjit.guards.manager import GuardManager, Note

Compiler = Callable[[Frame], "Compiled | Pending"]


class OutsideClient(Client):
    """Owns its entry lists, where the collector can see them. Code objects link to them weakly."""

    __slots__ = ("_compiling", "_entry_lists", "_sweep_at", "compiler")

    def __init__(self, compiler: Compiler, max_entries: int, after: int | None = None) -> None:
        self.compiler = compiler
        self.max_entries = max_entries
        self.hooked = after is not None
        self._entry_lists: set[EntryList] = set()
        self._sweep_at = 2
        self._compiling: dict[int, tuple[Miss, ...]] = {}  # By thread, outermost first.
        self._open(new_tag(), False, 0, min(after or 0, LARGEST_COUNT), None)

    def _new_entry_list(self, code: CodeType) -> EntryList:
        if len(self._entry_lists) >= self._sweep_at:
            self._entry_lists -= {
                entry_list for entry_list in self._entry_lists.copy() if entry_list.code is None
            }
            self._sweep_at = 2 * len(self._entry_lists) + 2
        name = getattr(self.compiler, "__name__", None) or type_name(type(self.compiler))
        made = EntryList(code, str(name))
        entry_list = made._open(code, self.tag, False)
        self._entry_lists.add(entry_list)
        return entry_list

    def _lock_key(self, entry_list: EntryList) -> Hashable:
        return id(entry_list)

    def _compile(self, miss: Miss, locked: bool) -> Answer:
        thread = _thread.get_ident()
        outer = self._compiling.get(thread, ())
        if any(_is_same_call(miss, other) for other in outer):
            return None  # The compiler is trying out the very call that it is compiling.
        cause = self._diagnose(miss)
        manager = GuardManager(miss.function, miss.code, miss.arguments, may_hold=True)
        try:
            self._compiling[thread] = (*outer, miss)
            compiled = self.compiler(Frame(manager, miss.code))
            if not is_future(compiled):
                check_compiled(compiled, f"the compiler of {miss.entry_list.name}")
            manager.place = f"{miss.code.co_filename}:{miss.code.co_firstlineno}"
            return self._publish(miss, manager, compiled, cause, self.max_entries)
        finally:
            if outer:
                self._compiling[thread] = outer
            else:
                self._compiling.pop(thread, None)
            manager.close()

    def _diagnose(self, miss: Miss) -> str:
        entry_list, failure = miss.entry_list, miss.nearest_failure()
        if (
            len(entry_list.entries()) >= self.max_entries
            and RecompileWarning not in entry_list.warned
        ):
            entry_list.warned.add(RecompileWarning)
            text = self._limit_message(miss, failure, "the least recently used are evicted")
            hint = "Guard less, forward the value instead, or raise max_entries."
            entry_list.record(Note("limit", text, hint, ""))
            warn(f"{text} {hint}", RecompileWarning)
        if failure:
            entry_list.failures.append(failure.guard.subject)
        return miss.cause(failure)


def _is_same_call(left: Miss, right: Miss) -> bool:
    return left.entry_list is right.entry_list and all(
        map(operator.is_, left.arguments, right.arguments)
    )
