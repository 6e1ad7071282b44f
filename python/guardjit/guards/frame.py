"""A call that missed the cache, as a compiler sees it."""

from collections.abc import Callable
from types import CodeType

from guardjit.guards.describe import describe
from guardjit.guards.manager import ABSENT, GuardManager
from guardjit.guards.source import Key, Source, node_of
from guardjit.guards.strict_source import StrictSource
from guardjit.guards.symbolic import SymInt


class Frame:
    """The call being compiled. It and its sources work only until the compiler returns."""

    __module__ = "guardjit"
    __slots__ = ("_code", "_manager")

    _source_type: type[Source] = StrictSource

    def __init__(self, manager: GuardManager, code: CodeType) -> None:
        self._manager = manager
        self._code = code

    def __repr__(self) -> str:
        return f"<Frame of {self._code.co_qualname}>"

    @property
    def code(self) -> CodeType:
        """The code object of the function that was called."""
        return self._code

    @property
    def function(self) -> Source:
        """The function that was called, without its decorator."""
        self._manager.check_open()
        return self._input(0)

    def local(self, name: str) -> Source:
        """A parameter, by name."""
        self._manager.check_open()
        if name not in self._manager.parameters:
            raise self._unknown("parameter", name, self._manager.parameters)
        return self._input(1 + self._manager.parameters.index(name))

    def global_(self, name: str) -> Source:
        """A global or a builtin, as the function would look it up."""
        source = self._input(0)._named("Global", name, name)
        if self._manager.value(source._node) is ABSENT:
            self._manager.require_absent(source._node)
            raise self._unknown("global or builtin", name, ())
        return source

    def cell(self, name: str) -> Source:
        """The value of a variable that the function closes over."""
        self._manager.check_open()
        if name not in self._code.co_freevars:
            raise self._unknown("free variable", name, self._code.co_freevars)
        index = self._code.co_freevars.index(name)
        cell = self._input(0)._child("ClosureCell", f"<cell {name}>", number=index)
        return cell._child("Contents", name)

    def forward(self, source: Source | SymInt) -> int:
        """Pass the current value of `source` to the compiled callable, after the parameters.

        Returns its position among the callable's arguments.
        """
        return self._manager.forward(self._existing(source)._node)

    def guard_key(self, fn: Callable[..., Key], *sources: Source | SymInt) -> Key:
        """Guard that `fn(*values)`, called at each lookup, stays equal to what it is now.

        With no sources, this guards whatever state `fn` reads.
        """
        if not callable(fn):
            raise TypeError(f"guard_key() takes a function and its sources, not {describe(fn)}")
        manager = self._manager
        nodes = tuple(self._existing(source)._node for source in sources)
        listed = ", ".join(node.text for node in nodes)
        values = manager.node("Tuple", f"({listed})", nodes, constant=())
        text = f"{getattr(fn, '__name__', 'key')}({listed})"
        call = self._source_type(
            manager, manager.node("ApplyToAll", text, (values,), fn, key=id(fn))
        )
        return call._guard_result(lambda: fn(*manager.value(values)))

    def _existing(self, source: Source | SymInt) -> Source:
        found = self._source_type(self._manager, node_of(source, self._manager))
        found._read()
        return found

    def _input(self, index: int) -> Source:
        return self._source_type(self._manager, self._manager.inputs[index])

    def _unknown(self, kind: str, name: str, known: tuple[str, ...]) -> NameError:
        if name in self._manager.parameters:
            advice = f"it is a parameter, so use frame.local({name!r})"
        elif name in self._code.co_freevars:
            advice = f"it is a free variable, so use frame.cell({name!r})"
        elif known:
            advice = f"it has {', '.join(known)}; for a global use frame.global_(name)"
        else:
            advice = "use local() for a parameter, cell() for a free variable, global_() otherwise"
        return NameError(f"{self._code.co_qualname} has no {kind} {name!r}: {advice}")
