"""The wider Frame and Source that the built-in compiler gets.

The reads added here run no user code, and its guards never hold a user's object strongly.
"""

import builtins
import struct
import weakref
from collections.abc import Callable, Iterable, Mapping
from types import CodeType, FunctionType
from typing import TYPE_CHECKING, Any, Protocol, Self

from guardjit import _cache
from guardjit.cache.interrupts import check_interrupts
from guardjit.compiler.work import Meter
from guardjit.guards.describe import describe
from guardjit.guards.frame import Frame
from guardjit.guards.lowering import lower
from guardjit.guards.manager import ABSENT, CannotHold, GuardManager, Mark, Note
from guardjit.guards.source import Source, node_of
from guardjit.guards.symbolic import SymInt, require_fit
from guardjit.guards.values import NO_PATTERN, pattern_of

__all__ = [
    "CannotHold",
    "CaptureFrame",
    "CaptureSource",
    "EntryHandle",
    "Mark",
    "rounds_to_nearest",
]

_SIZED: tuple[Any, ...] = (tuple, list, dict, str, bytes, set, frozenset)


class CaptureSource(Source):
    __slots__ = ()

    _keys_are_pure = True

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CaptureSource) and self._node is other._node

    def __hash__(self) -> int:
        return hash(self._node)

    def exists(self) -> bool:
        """Whether there is anything to read, with no guard."""
        return self._manager.value(self._node) is not ABSENT

    def guard_exists(self) -> bool:
        """Guard that there is something to read, or that there is not."""
        if not self.exists():
            self._manager.require_absent(self._node)
            return False
        if self._node.operands:
            self._manager.require(self._node, f"exists({self})", str(self), "something")
        return True

    def type(self) -> Self:
        return self._child("Type", f"type({self})")

    def type_attr(self, name: str) -> Self:
        """Of a class: what its method resolution order holds, with no descriptor run."""
        return self._named("TypeAttribute", name, f"{self}.{name}")

    def own_attr(self, name: str) -> Self:
        """What the instance's own dict or slot holds. No `__dict__` is made for it."""
        return self._named("OwnAttribute", name, f"{self}.{name}")

    def attribute_storage(self) -> Self:
        """The instance's `__dict__` if one has been made, or else the instance.

        Two objects share their attributes exactly when this is the same for both.
        """
        return self._child("Storage", f"storage({self})")

    def stored_item(self, key: object) -> Self:
        """An item of a dict, list or tuple, whatever a subclass overrides."""
        return self._indexed("StoredItem", key)

    def stored_length(self) -> SymInt:
        """The length of a built-in container, whatever a subclass overrides."""
        value = self._read()
        for base in _SIZED:
            if issubclass(builtins.type(value), base):
                length = base.__len__(value)
                return self._symbol("StoredLength", f"len({self})", length.__index__)
        raise TypeError(f"{self} is not a built-in container")

    def guard_keys(self) -> tuple[Any, ...]:
        """Guard the keys of a dict and their order."""
        keys = (*dict.keys(self._read()),)  # Unlike `tuple`, this takes them under one lock.
        if (pattern := pattern_of(keys)) is NO_PATTERN:
            raise CannotHold(f"the keys of {self} are not all plain values")
        self._check("Keys", pattern, f"tuple({self})", "==", describe(keys))
        return keys

    def method_self(self) -> Self:
        return self._child("MethodSelf", f"{self}.__self__")

    def method_function(self) -> Self:
        return self._child("MethodFunction", f"{self}.__func__")

    def code(self) -> Self:
        return self._child("Code", f"{self}.__code__")

    def defaults(self) -> Self:
        return self._child("Defaults", f"{self}.__defaults__")

    def kwdefaults(self) -> Self:
        return self._child("KwDefaults", f"{self}.__kwdefaults__")

    def globals(self) -> Self:
        return self._child("Globals", f"{self}.__globals__")

    def global_(self, name: str) -> Self:
        """Of a function: the global or builtin that it sees."""
        running, function = self._manager.value(self._manager.inputs[0]), self._read()
        text = name
        if builtins.type(function) is FunctionType and function is not running:
            is_shadowed = name in self._manager.parameters
            if is_shadowed or function.__globals__ is not running.__globals__:
                module = dict.get(function.__globals__, "__name__")
                text = f"{module if builtins.type(module) is str else self}.{name}"
        return self._named("Global", name, text)

    def closure_cell(self, index: int) -> Self:
        name = self._read().__code__.co_freevars[index]
        return self._child("ClosureCell", f"<cell {name} of {self}>", number=index)

    def contents(self) -> Self:
        """Of a cell: what is in it."""
        text = str(self)
        variable = f"<{text[6:]}" if text.startswith("<cell ") else f"{text}.cell_contents"
        return self._child("Contents", variable)

    def compiled_function(self) -> Self | None:
        """The function inside a `guardjit.compile` wrapper; None, unguarded, for anything else."""
        value = self._read()
        if builtins.type(value) is not _cache.Dispatcher or value._inlinable is None:
            return None
        self.guard_type()
        function = self._named("Attribute", "_inlinable", f"{self}.__wrapped__")
        function.guard_type()
        return function

    def guard_fits_int64(self) -> bool:
        """Guard that an integer fits in 64 bits, or that it does not."""
        integer = self.integer()
        if integer.node in self._manager.too_wide:
            verdict = self._apply(_fits_int64, f"-2**63 <= {self} < 2**63")
            verdict._check("Is", False, f"({verdict})", "is", "False")
            return False
        require_fit(self._manager, integer.node)
        return True


def rounds_to_nearest(tiny: float = 2.0**-60) -> bool:
    return 1.0 + tiny == 1.0 - tiny


def _fits_int64(value: int) -> bool:
    return -(2**63) <= value < 2**63


class Handled(Protocol):
    """What a handle needs of an entry."""

    @property
    def hits(self) -> int: ...
    @property
    def _callable(self) -> Any: ...
    def _invalidate(self, cause: str) -> None: ...
    def _record(self, note: Note) -> None: ...


class EntryHandle:
    """Lets compiled code reach the entry that holds it. Does nothing once the entry is gone."""

    __slots__ = ("_entry",)

    def __init__(self) -> None:
        self._entry: Callable[[], Handled | None] = lambda: None

    def connect(self, entry: Handled) -> None:
        self._entry = weakref.ref(entry)

    @property
    def hits(self) -> int:
        entry = self._entry()
        return 0 if entry is None else entry.hits

    @property
    def callable(self) -> Any:
        entry = self._entry()
        return None if entry is None else entry._callable

    def invalidate(self, reason: str) -> None:
        if (entry := self._entry()) is not None:
            _cache.call_unhooked(entry._invalidate, reason)

    def record(self, kind: str, reason: str, hint: str = "", place: str = "") -> None:
        if (entry := self._entry()) is not None:
            _cache.call_unhooked(entry._record, Note(kind, reason, hint, place))


class CaptureFrame(Frame):
    __slots__ = ("_handle", "budget", "eager", "meter")

    _source_type = CaptureSource

    def __init__(self, manager: GuardManager, code: CodeType, eager: bool = False) -> None:
        super().__init__(manager, code)
        self.eager = eager  # The user asked for this compile, whatever it costs.
        self.budget: object = None  # The caller's, which only tiering looks into.
        self.meter = Meter()
        self._handle = EntryHandle()
        self.at(code.co_filename, code.co_firstlineno)

    @classmethod
    def of(cls, function: Any, *arguments: object, code: CodeType | None = None) -> Self:
        """A frame outside any cache, for the bound `arguments`."""
        code = code or function.__code__
        return cls(GuardManager(function, code, arguments, may_hold=False), code)

    def passes(self, *arguments: object, function: FunctionType | None = None) -> bool:
        """Whether the guards so far pass for other bound arguments."""
        guards, _ = lower(self._manager)
        return guards.first_failure(function or self.function.peek(), arguments) is None

    if TYPE_CHECKING:

        @property
        def function(self) -> CaptureSource: ...
        def local(self, name: str) -> CaptureSource: ...
        def cell(self, name: str) -> CaptureSource: ...
        def _input(self, index: int) -> CaptureSource: ...

    @property
    def parameters(self) -> tuple[str, ...]:
        return self._manager.parameters

    def argument(self, index: int) -> CaptureSource:
        return self._input(1 + index)

    def global_(self, name: str) -> CaptureSource:
        return self.function.global_(name)

    def root(self, value: object) -> CaptureSource:
        """A source for an object that no path from the frame need lead to."""
        return CaptureSource(self._manager, self._manager.root(value))

    def recheck(self) -> CaptureSource:
        """For `forward`: a callable that says, during a call, whether the guards still pass and
        would forward the same objects.
        """
        return CaptureSource(self._manager, self._manager.recheck)

    def at(self, filename: str, line: int | None) -> None:
        """Name the line that needs the guards that follow. This is a safe point for interrupts."""
        check_interrupts()
        self._manager.place = f"{filename}:{line or self._code.co_firstlineno}"

    def forward(self, source: Source | SymInt) -> int:
        """The position of the value among the callable's arguments, which is added if it is new."""
        manager = self._manager
        node = node_of(source, manager)
        passed = manager.inputs[1:] + manager.forwards
        return passed.index(node) if node in passed else super().forward(source)

    def guard_same(self, left: Source, right: Source) -> bool:
        """Guard that two sources are one object, or that they are not."""
        same = left._read() is right._read()
        if left._node is not right._node:
            subject = f"{left} is {right}"
            check = self._manager.node("Same", subject, (left._node, right._node), number=same)
            condition = subject if same else f"{left} is not {right}"
            self._manager.require(check, condition, subject, str(same))
        return same

    def guard_distinct(self, sources: Iterable[Source]) -> bool:
        """Guard that no two of `sources` are one object. If two are, guard nothing."""
        listed = list(sources)
        if len({id(source._read()) for source in listed}) < len(listed):
            return False
        if len(listed) == 2:
            self.guard_same(*listed)
        elif len(listed) > 2:
            names = ", ".join(map(str, listed))
            nodes = tuple(source._node for source in listed)
            check = self._manager.node("Distinct", f"distinct({names})", nodes)
            self._manager.require(check, check.text, check.text, "different objects")
        return True

    def guard_environment(self, words: Mapping[int, int]) -> None:
        """Guard whether arithmetic rounds to nearest, and the words at some static addresses."""
        table = b"".join([struct.pack("PP", *pair) for pair in sorted(words.items())])
        subject = "the rounding mode and NumPy's inner loops"
        check = self._manager.node("Environment", subject, (), table, rounds_to_nearest(), table)
        self._manager.require(check, subject, subject, "no change")

    def mark(self) -> Mark:
        return self._manager.mark()

    def rollback(self, mark: Mark) -> None:
        """Forget the guards, forwards and records made since `mark`. Sources stay usable."""
        self._manager.rollback(mark)

    def clear(self) -> None:
        self.rollback(Mark(0, 0, 0))

    def record(self, kind: str, reason: str, hint: str = "", place: str = "") -> None:
        """Give `explain` a "break", a "call" or a "fallback" to tell of."""
        self._manager.notes.append(Note(kind, reason, hint, place or self._manager.current_place()))

    def record_once(self, kind: str, reason: str, hint: str) -> None:
        if Note(kind, reason, hint, self._manager.current_place()) not in self._manager.notes:
            self.record(kind, reason, hint)

    def handle(self) -> EntryHandle:
        return self._handle
