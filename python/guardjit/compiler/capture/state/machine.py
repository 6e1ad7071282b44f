"""What the handler of an instruction works with, and the table of handlers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from enum import Enum, auto
from types import NoneType
from typing import Any, NamedTuple, NoReturn, TypeAlias, TypeVar, cast

from guardjit.compiler import reasons
from guardjit.compiler.bytecode import Opcode, Program
from guardjit.compiler.capture.state import models
from guardjit.compiler.capture.state.heap_accesses import HeapAccesses
from guardjit.compiler.capture.state.hints import Fork, Hints, Restart
from guardjit.compiler.capture.state.inputs import Inputs
from guardjit.compiler.capture.state.interface import Break, Feedback
from guardjit.compiler.capture.state.paths import State, SymbolicFrame
from guardjit.compiler.capture.state.profiles import Slot
from guardjit.compiler.capture.state.saved_work import SavedWork
from guardjit.compiler.capture.state.symbols import (
    GuardedInput,
    Record,
    Ref,
    Symbol,
    TaggedUnion,
    Unknown,
)
from guardjit.compiler.ir.graph import Exit, Origin, Value
from guardjit.compiler.ir.integers import Truth
from guardjit.compiler.ir.types import Number
from guardjit.compiler.reasons import Decline

_PLAIN_TYPES = (NoneType, bool, int, float, complex, list, tuple)
_MOST_CHOICES = 32  # In one instruction, which is run again for each.


class Control(Enum):
    """Handlers give one of these, an index to jump to, or None for the next instruction."""

    MOVED = auto()  # A frame was entered or left, and the state is where it should be.
    ENDED = auto()  # The path has left the graph.
    RETURNED = auto()  # A function that was called has its result on the stack.


# What an operation gives: its result, or MOVED if it entered a frame that will give the result.
Outcome: TypeAlias = "Symbol | Control"
_Record = TypeVar("_Record", bound=Record)


_Made = TypeVar("_Made")


class Birth(NamedTuple):
    """The snapshots in force when an object was built. Neither of them knows of it."""

    snapshot: Exit | None
    fallback: State | None


class Machine:
    """One attempt at a capture, standing at one instruction of one path."""

    def __init__(self, inputs: Inputs, hints: Hints, feedback: Feedback, state: State) -> None:
        self.inputs = inputs
        self.guards = inputs.guards
        self.builder = inputs.builder
        self.ints = inputs.builder.ints
        self.hints = hints
        self.feedback = feedback
        self.state = state
        self.answered = 0  # How many of the state's answers the instruction has used.
        self.next_fallback: State | None = None  # The fallback snapshot after a write, if any.
        # With either of these set, the attempt goes on only to learn more.
        self.invalidated = False  # A guess was wrong, so some paths may not exist.
        self.incomplete = False  # A path was abandoned.
        self.maybe_unbound: set[Symbol] = set()
        self.handed_over: set[Symbol] = set()  # The values of a frame that is resumed.
        self.profiles = hints.profiles
        self.accesses = HeapAccesses(inputs, hints)
        self.born: dict[Value, Birth] = {}
        self.built: list[Symbol] = []  # Immutable objects, kept so that no other takes their ids.
        # The results whose types the next instruction checks.
        self.unchecked: dict[Value, tuple[Symbol, Slot]] = {}
        self.operands: list[Symbol] = []  # The stack as the present instruction found it.
        self.breaks: list[Break] = []
        self.rolled_loops: list[Any] = []  # Every rolled loop.
        # The paths that have left a loop over a container before any trip, with that loop.
        self.first_exits: dict[State, Any] = {}
        self.callees: list[Any] = []  # The functions that are called.
        self.inlined_copies: Counter[Program] = Counter()
        self.inlined_nodes: Counter[Program] = Counter()  # In all of a function's copies.
        self.copied_lines = 0  # About how many were captured again for another version.
        self.has_tested_tag = False  # In the present instruction.
        self.returns = False
        self.has_handlers = False  # Some snapshot is marked as the boundary of a `try` or `with`.
        self.saved_work = SavedWork()

    @property
    def frame(self) -> SymbolicFrame:
        return self.state.frames[-1]

    def close(self) -> None:
        """Let go of the user's objects and code at once, as loops and the builder make cycles."""
        for rolled in self.rolled_loops:
            rolled.versions.clear()
        self.callees.clear()
        self.first_exits.clear()
        self.inputs.close()

    def count(self, kind: str) -> None:
        self.saved_work.add(self.state, kind)

    def locate(self) -> Origin:
        """Mark the nodes and guards that follow as coming from the user's present line."""
        state, last = self.state, self.builder.origin
        frame = state.frames[-1]
        if models.is_model(frame.code):
            frame = next(f for f in reversed(state.frames) if not models.is_model(f.code))
        file, line = frame.code.co_filename, frame.instruction.line
        if line != last.line or file != last.file:
            self.guards.at(file, line)
        self.builder.origin = origin = Origin(file, line, frame.code.co_name, state.location)
        return origin

    # The stack.

    def push(self, item: Symbol) -> None:
        self.state.frames[-1].stack.append(item)

    def pop(self) -> Symbol:
        return self.state.frames[-1].stack.pop()

    def pop_many(self, count: int) -> list[Symbol]:
        stack = self.state.frames[-1].stack
        split = len(stack) - count
        items = stack[split:]
        del stack[split:]
        return items

    def deliver(self, result: Outcome) -> Control | None:
        """Finish an instruction with a result, unless a frame was entered to compute it."""
        if isinstance(result, Control):
            return result
        self.push(result)
        return None

    # Objects.

    def new(self, record: Record) -> Ref:
        ref = Ref(self.state.location)
        self.put(ref, record)
        return ref

    def put(self, ref: Ref, record: Record) -> None:
        self.state.heap = {**self.state.heap, ref: record}

    def resolve(self, item: Symbol) -> Symbol:
        """An input number or array as a value, and an input constant as itself.

        A tagged union becomes the number that it holds, with a branch on its tag.
        """
        if type(item) is GuardedInput:
            return self.inputs.resolve(item)
        if type(item) is not TaggedUnion:
            return item
        self.has_tested_tag = True
        for tag, number in enumerate(item.numbers[:-1]):
            if self.choose(self.ints.equal(item.tag, tag)):
                return number
        return item.numbers[-1]

    def view(self, item: Symbol) -> Symbol:
        """`resolve`, and for a reference the record that it names."""
        found = self.state.heap[item] if type(item) is Ref else self.resolve(item)
        if isinstance(found, Record):
            found.check_usable()
        return found

    def record(self, item: Symbol, kind: type[_Record]) -> _Record:
        """`view` of a symbol that can only be a record of this class."""
        found = self.view(item)
        assert isinstance(found, kind)
        return found

    def array(self, item: Symbol) -> Value:
        """`resolve` of a symbol whose class is that of an array."""
        found = self.resolve(item)
        assert type(found) is Value
        return found

    def type_of(self, item: Symbol) -> type:
        """The class of the object, under a guard."""
        if type(item) is GuardedInput:
            return self.inputs.type_of(item)
        if type(item) is Value:
            if isinstance(item.type, Number):
                return item.type.box
            return item.array.box if item.is_array else Unknown
        if type(item) is not Ref and not isinstance(item, Record):
            return type(item)
        found = self.view(item)
        return self.peek(found.class_symbol()) if isinstance(found, Record) else self.type_of(found)

    def peek(self, item: Symbol) -> Any:
        """The present object for a guarded input or a constant. This adds no guard."""
        return item.source.peek() if type(item) is GuardedInput else item

    def describe(self, item: Symbol) -> str:
        """A name for a message."""
        if type(item) is GuardedInput:
            return str(item.source)
        if isinstance(item, Record) and (name := item.describe(self.describe)) is not None:
            return name
        return str(item.__name__ if callable(item) else self.type_of(item).__name__)

    def refuse(self, operation: str, *operands: Symbol) -> NoReturn:
        kinds = [self.type_of(operand) for operand in operands]
        detail = f"{operation} of {' and '.join(kind.__name__ for kind in kinds)}"
        # A profile may have None where this place never meets it. That path must cost nothing.
        raises = NoneType in kinds and all(kind in _PLAIN_TYPES for kind in kinds)
        raise Decline(reasons.WILL_RAISE if raises else reasons.UNKNOWN_OPERATION, detail)

    # Decisions.

    def choose(self, condition: Truth, guard: bool = True) -> bool:
        """The outcome of a test: known, guarded, or found by running the instruction in each arm.

        So an instruction must make all its choices before it writes or enters a frame.
        """
        if self.answered < len(self.state.answers):
            return bool(self._replay(is_choice=True))
        outcome = self.settled(condition) if guard else self.builder.recall(condition)
        if not isinstance(outcome, bool):
            if sum([type(answer) is bool for answer in self.state.answers]) >= _MOST_CHOICES:
                raise Decline(reasons.TOO_LONG, f"over {_MOST_CHOICES} items are compared")
            raise Fork(outcome)
        self.state.answers += (outcome,)
        self.answered += 1
        return outcome

    def once(self, make: Callable[[], _Made]) -> _Made:
        """What `make` gave before the instruction branched, or else what it gives now.

        The arms of a test of something that was loaded must not load it again.
        """
        if self.answered == len(self.state.answers):
            self.state.answers += (make(),)
            assert type(self.state.answers[-1]) is not bool, "a bool stands for a choice"
        return cast(_Made, self._replay(is_choice=False))

    def _replay(self, is_choice: bool) -> object:
        answer = self.state.answers[self.answered]
        if (type(answer) is bool) != is_choice:
            # Another path has since moved a container that this one read to the heap.
            raise Restart
        self.answered += 1
        return answer

    def settled(self, condition: Truth) -> Truth:
        """A test's outcome if it is known or depends on sizes alone, or else the test."""
        condition = self.builder.recall(condition)
        if isinstance(condition, Value) and self.inputs.oracle.on_sizes(condition):
            return self.builder.decide(condition)
        return condition

    def prefer_unrolling(self, if_cheap: bool = False) -> None:
        """Start again with the innermost short loop unrolled, if the path is in one.

        `if_cheap` says that it would only keep a container off the heap.
        """
        for frame in reversed(self.state.frames):
            for rolled in reversed(frame.loops):
                if if_cheap and not rolled.is_cheap_to_unroll(self):
                    return
                if rolled.short and rolled.location not in self.hints.unrolled:
                    self.hints.unrolled[rolled.location] = True
                    raise Restart


Handler: TypeAlias = Callable[[Machine, Any], Control | int | None]
HANDLERS: dict[Opcode, Handler] = {}
_Handler = TypeVar("_Handler", bound=Handler)


def handles(*instructions: Opcode) -> Callable[[_Handler], _Handler]:
    """Enter the handler of some instructions in the table."""

    def register(handler: _Handler) -> _Handler:
        HANDLERS.update(dict.fromkeys(instructions, handler))
        return handler

    return register


class Certain(Decline):
    """Python would raise just this class of exception."""

    exception: type[BaseException]


def will_raise(exception: type[BaseException], detail: object = "") -> Certain:
    certain = Certain(reasons.WILL_RAISE, f"{exception.__name__} {detail}".rstrip())
    certain.exception = exception
    return certain
