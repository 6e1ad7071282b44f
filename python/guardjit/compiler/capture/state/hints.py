"""What one attempt at a capture learns for the next, and the signals that end an attempt."""

from collections.abc import Hashable
from typing import NamedTuple

from guardjit.compiler.bytecode import Program
from guardjit.compiler.capture.state.paths import Place, State
from guardjit.compiler.capture.state.profiles import Profiles
from guardjit.compiler.capture.state.symbols import GuardedInput, Location, Ref
from guardjit.compiler.capture_frame import CaptureSource
from guardjit.compiler.ir.graph import Origin, Value
from guardjit.compiler.ir.types import Number
from guardjit.compiler.reasons import GENERATOR_ESCAPES, Reason


class LastingHints(NamedTuple):
    """Those hints that name no input, and so hold for a later capture of the same code."""

    on_heap: tuple[Location | int, ...] = ()
    unrolled: tuple[tuple[Location, bool], ...] = ()
    dynamic_fields: frozenset[str] = frozenset()
    called: tuple[tuple[Program, int], ...] = ()
    recursive: frozenset[Program] = frozenset()


class Hints:
    """Each entry makes later attempts more general, so there are only so many attempts."""

    def __init__(self) -> None:
        self.inputs: dict[CaptureSource, GuardedInput] = {}
        # By loop header: the paths of the leaves that vary, and which of their extents do.
        self.varying: dict[Location, dict[Hashable, set[int]]] = {}
        self.carried: dict[Location, list[Place]] = {}  # The places that a loop stores to.
        # By loop header: the variables with a run-time type.
        self.tagged: dict[Location, dict[Hashable, tuple[Number, ...]]] = {}
        self.unrolled: dict[Location, bool] = {}  # Overrides the usual choice for a loop.
        # The objects that are never virtual or unrolled: by where they are made, or an input's id.
        self.on_heap: dict[Location | int, None] = {}
        self.dynamic_fields: set[str] = set()  # Loaded and stored at run time, on every instance.
        self.dynamic_classes: set[type] = set()  # The same for all the fields of their instances.
        self.long_inputs: dict[GuardedInput, bool] = {}  # Whether a loop over each one is rolled.
        self.profiles = Profiles()
        self.specialised_strings: set[Hashable] = set()  # Those that are needed as constants.
        # Where Python must take over early: why, and the place of the cause if it is elsewhere.
        self.breaks: dict[Location, tuple[Reason, str, Origin | None]] = {}
        self.resized = False  # A size that an earlier compile fixed has changed.
        self.kept: dict[Location, set[str]] = {}  # By call: dead locals that are treated as live.
        self.called: dict[Program, int] = {}  # Functions that are not inlined, with their sizes.
        self.passed: dict[Program, set[Hashable]] = {}  # The paths of the arguments that vary.
        self.nested_results: set[Program] = set()  # Those whose tuples are built as they return.
        self.recursive: set[Program] = set()  # These are not inlined either.
        self.uncallable: dict[Program, tuple[Reason, str]] = {}  # Those that must be, and why.
        self.inlined: set[Location] = set()  # Calls whose callee must be inlined.
        self.merges_nan = False  # A NaN from outside, such as `math.nan`, has met other floats.
        self.stores_merged_float = False
        self.searches_floats = False  # A container is searched for one that has no object.
        self.searches_merged_float = False
        self.steps = 0

    @property
    def keeps_nans_apart(self) -> bool:
        """Whether a NaN from outside stays the object that it is, on a path of its own."""
        return self.merges_nan and self.stores_merged_float

    def nan_rules(self) -> tuple[bool, bool]:
        """An attempt stands only if these were the same when it began."""
        return self.keeps_nans_apart, self.searches_merged_float

    def lasting(self) -> LastingHints:
        return LastingHints(
            tuple(self.on_heap),
            tuple(self.unrolled.items()),
            frozenset(self.dynamic_fields),
            tuple(self.called.items()),
            frozenset(self.recursive),
        )

    def resume(self, earlier: LastingHints) -> None:
        self.on_heap.update(dict.fromkeys(earlier.on_heap))
        self.unrolled.update(earlier.unrolled)
        self.dynamic_fields.update(earlier.dynamic_fields)
        self.called.update(earlier.called)
        self.recursive.update(earlier.recursive)

    def live(self, state: State, depth: int) -> frozenset[str]:
        frame = state.frames[depth]
        live = frame.program.live(frame.index)
        return live.union(self.kept.get(state.location[:depth], ())) if self.kept else live


class Restart(Exception):
    """A hint has been added, and the attempt is not worth finishing."""


class NeedsHeap(Restart):
    """A virtual object must be on the heap. If no other path knows it, it can be built here."""

    def __init__(self, ref: Ref) -> None:
        self.ref = ref


class TooLong(Exception):
    """The function is past the limits on size, and runs as Python."""


class Abandon(Exception):
    """A hint has been added, and the present path is not worth finishing."""


class Unresumable(Exception):
    """Python could not take over from this state, because of what began at `location`."""

    def __init__(self, location: Location, reason: Reason = GENERATOR_ESCAPES) -> None:
        self.location = location
        self.reason = reason


class Fork(Exception):
    """The present instruction must be run again in each arm of a branch on `condition`."""

    def __init__(self, condition: Value) -> None:
        self.condition = condition


class Drain(Exception):
    """The present instruction must be run again once the items of `iterator` are known.

    It raises an exception, and takes no more, as soon as there are over `most`.
    """

    def __init__(self, iterator: Ref, most: int | None = None) -> None:
        self.iterator = iterator
        self.most = most
