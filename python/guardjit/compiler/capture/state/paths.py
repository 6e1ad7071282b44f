"""The state of one path through the function: frames, objects and known stores."""

from __future__ import annotations

from collections.abc import Hashable
from enum import Enum, auto
from types import CodeType
from typing import Any, NamedTuple

from guardjit.compiler.bytecode import Instruction, Program
from guardjit.compiler.capture.state.symbols import GuardedInput, Location, Record, Ref, Symbol
from guardjit.compiler.ir.graph import Block, Exit, Value


class Mode(Enum):
    """What becomes of the result of a frame."""

    __hash__ = object.__hash__  # That of `Enum` runs Python.

    PUSH = auto()  # It goes on the caller's stack.
    DISCARD = auto()  # The caller's stack is complete without it.
    INITIALISE = auto()  # The same, but it must be None.
    ITERATE = auto()  # The frame is a generator, advanced by the caller's FOR_ITER.
    DRAIN = auto()  # It is a list of what an iterator held, and the caller tries again.


class SymbolicFrame:
    """A running function. An outer frame stands at the instruction that is in progress."""

    __slots__ = (
        "code", "forks", "function", "hidden", "index", "is_called", "locals", "loops", "mode",
        "program", "raised", "stack", "subject", "work",
    )  # fmt: skip

    def __init__(
        self, code: CodeType, program: Program, function: Symbol, variables: dict[str, Symbol]
    ) -> None:
        self.code = code
        self.program = program
        self.function = function
        self.locals = variables
        self.index = 0
        self.stack: list[Symbol] = []
        self.mode = Mode.PUSH
        self.subject: Ref | None = None  # The iterator, for ITERATE and DRAIN.
        self.hidden = False  # Python cannot take over while this frame is running.
        self.is_called = False  # It has just been entered, and is not to be inlined.
        self.raised: Location = ()  # Where the exception that it is handling came from.
        self.loops: tuple[Any, ...] = ()  # The rolled loops that it is in, outermost first.
        self.forks = 0  # Those of the state when it was called.
        self.work = 0  # That of the machine when it was called.

    @property
    def instruction(self) -> Instruction:
        return self.program.instructions[self.index]

    def copy(self) -> SymbolicFrame:
        twin = SymbolicFrame(self.code, self.program, self.function, dict(self.locals))
        twin.index, twin.stack, twin.loops = self.index, list(self.stack), self.loops
        twin.mode, twin.subject, twin.raised = self.mode, self.subject, self.raised
        twin.hidden, twin.forks, twin.work = self.hidden, self.forks, self.work
        return twin


class Space(Enum):
    """The kinds of place that a store can change."""

    __hash__ = object.__hash__  # That of `Enum` runs Python.

    ATTRIBUTE = auto()
    CLASS = auto()
    ITEM = auto()  # Of a dict, which may be the globals of a module.
    CELL = auto()


class Place(NamedTuple):
    space: Space
    owner: GuardedInput
    key: Hashable

    # As in a dict, hashes are compared first: `==` alone finds a dtype equal to its name, and
    # gives an array for a NumPy number and a tuple.
    def __eq__(self, other: object) -> bool:
        return hash(self) == hash(other) and tuple.__eq__(self, other) is True

    def __hash__(self) -> int:
        return tuple.__hash__(self)


class Scope(NamedTuple):
    """The function of the graph that a path is in."""

    number: int = -1  # Among the callees. The main function has none.
    offset: int = 0  # Sets its locations apart, in the same way in every compile.
    loops: int = 0  # The rolled loops and recursions around its first call.


MAIN = Scope()


class State:
    """The dicts are replaced and never changed, so that states can share them."""

    __slots__ = (
        "fallback", "answers", "block", "snapshot", "closing", "forks", "frames", "heap",
        "raising", "stores", "escaped", "boxed", "uncommitted", "scope",
    )  # fmt: skip

    def __init__(self, frames: list[SymbolicFrame], block: Block) -> None:
        self.frames = frames
        self.scope = MAIN
        self.heap: dict[Ref, Record] = {}
        self.stores: dict[Place, Any] = {}  # What each holds.
        self.uncommitted: tuple[Place, ...] = ()  # See deopt/transactions.py.
        self.escaped: dict[Ref, Value] = {}  # The real objects for records that were stored.
        self.boxed: dict[int, tuple[Value, Symbol]] = {}  # The same for immutable ones, by id.
        self.block = block
        self.snapshot: Exit | None = None
        self.fallback: State | None = None  # The last snapshot, if nothing was written since.
        self.answers: tuple[Any, ...] = ()  # The arms taken and the loads made in the instruction.
        self.forks = 0  # How many run-time branches lead here.
        self.raising = False  # Nothing lies ahead but a `raise`.
        self.closing = False  # It has just jumped back to the header of a loop.

    @property
    def location(self) -> Location:
        if len(self.frames) == 1:
            return (self.frames[0].index + self.scope.offset,)
        indices = [frame.index for frame in self.frames]
        indices[0] += self.scope.offset
        return tuple(indices)

    def copy(self) -> State:
        twin = State([frame.copy() for frame in self.frames], self.block)
        twin.heap, twin.stores, twin.scope = self.heap, self.stores, self.scope
        twin.escaped, twin.boxed, twin.uncommitted = self.escaped, self.boxed, self.uncommitted
        twin.snapshot, twin.fallback, twin.forks = self.snapshot, self.fallback, self.forks
        return twin

    def move(self, target: int) -> None:
        """Go to another instruction of the innermost frame."""
        frame = self.frames[-1]
        loop = frame.program.loops.get(target)
        self.closing = loop is not None and frame.index in loop.body
        frame.index = target
        while frame.loops and target not in frame.loops[-1].loop.body:
            frame.loops = frame.loops[:-1]
