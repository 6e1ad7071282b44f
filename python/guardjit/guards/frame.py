"""A call that missed the cache, as a compiler sees it."""

from types import CodeType

from guardjit.guards.manager import ABSENT, GuardManager
from guardjit.guards.source import Source, node_of
from guardjit.guards.strict_source import StrictSource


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

    def forward(self, source: Source) -> int:
        """Pass the current value of `source` to the compiled callable, after the parameters.

        Returns its position among the callable's arguments.
        """
        node = node_of(source, self._manager)
        source._read()
        return self._manager.forward(node)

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
