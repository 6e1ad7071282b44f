"""The misses of a compiler given to `specialize` or `auto`."""

import _thread
import operator
from collections.abc import Callable, Hashable
from types import CodeType
from typing import Any

from guardjit.cache.client import LARGEST_COUNT, Answer, Client, Miss, new_tag, warn
from guardjit.cache.shelf import Shelf
from guardjit.errors import RecompileWarning
from guardjit.guards.describe import describe, type_name
from guardjit.guards.frame import Frame
from guardjit.guards.manager import GuardManager, Note

Compiler = Callable[[Frame], Callable[..., Any] | None]


class OutsideClient(Client):
    """Owns its shelves, where the collector can see them. Their code objects only link to them."""

    __slots__ = ("_compiling", "_shelves", "_sweep_at", "compiler")

    def __init__(self, compiler: Compiler, max_entries: int, after: int | None = None) -> None:
        self.compiler = compiler
        self.max_entries = max_entries
        self.hooked = after is not None
        self._shelves: set[Shelf] = set()
        self._sweep_at = 2
        self._compiling: dict[int, tuple[Miss, ...]] = {}  # By thread, outermost first.
        self._open(new_tag(), False, 0, min(after or 0, LARGEST_COUNT), None)

    def _new_shelf(self, code: CodeType) -> Shelf:
        if len(self._shelves) >= self._sweep_at:
            self._shelves -= {shelf for shelf in self._shelves.copy() if shelf.code is None}
            self._sweep_at = 2 * len(self._shelves) + 2
        name = getattr(self.compiler, "__name__", None) or type_name(type(self.compiler))
        made = Shelf(code, str(name), backs_off=False)
        shelf = made._open(code, self.tag, False)
        self._shelves.add(shelf)
        return shelf

    def _turn_key(self, shelf: Shelf) -> Hashable:
        return id(shelf)

    def _compile(self, miss: Miss, has_turn: bool) -> Answer:
        thread = _thread.get_ident()
        outer = self._compiling.get(thread, ())
        if any(_is_same_call(miss, other) for other in outer):
            return None  # The compiler is trying out the very call that it is compiling.
        cause = self._diagnose(miss)
        manager = GuardManager(miss.function, miss.code, miss.arguments, may_hold=True)
        try:
            self._compiling[thread] = (*outer, miss)
            compiled = self.compiler(Frame(manager, miss.code))
            if compiled is not None and not callable(compiled):
                raise TypeError(
                    f"the compiler of {miss.shelf.name} returned {describe(compiled)}: "
                    "return a callable, or None to run the original"
                )
            manager.place = f"{miss.code.co_filename}:{miss.code.co_firstlineno}"
            return self._publish(miss, manager, compiled, cause, self.max_entries)
        finally:
            if outer:
                self._compiling[thread] = outer
            else:
                self._compiling.pop(thread, None)
            manager.close()

    def _diagnose(self, miss: Miss) -> str:
        shelf, failure = miss.shelf, miss.nearest_failure()
        if len(shelf.entries()) >= self.max_entries and RecompileWarning not in shelf.warned:
            shelf.warned.add(RecompileWarning)
            text = self._limit_message(miss, failure, "the least recently used are evicted")
            hint = "Guard less, forward the value instead, or raise max_entries."
            shelf.record(Note("limit", text, hint, ""))
            warn(f"{text} {hint}", RecompileWarning)
        if failure:
            shelf.failures.append(failure.guard.subject)
        return miss.cause(failure)


def _is_same_call(left: Miss, right: Miss) -> bool:
    return left.shelf is right.shelf and all(map(operator.is_, left.arguments, right.arguments))
