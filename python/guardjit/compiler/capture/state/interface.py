"""What the driver gives to a capture, and what it gets back."""

from collections.abc import Hashable
from types import CodeType
from typing import NamedTuple

from guardjit.compiler.capture.state.hints import LastingHints
from guardjit.compiler.capture.state.profiles import Outline
from guardjit.compiler.capture.state.saved_work import SavedWork
from guardjit.compiler.capture_frame import CaptureSource
from guardjit.compiler.ir.graph import Graph
from guardjit.compiler.reasons import Reason


class Start(NamedTuple):
    """A place in the middle of a function, with a source for each value of its frame."""

    code: CodeType
    index: int  # type: ignore[assignment]
    function: CaptureSource
    locals: dict[str, CaptureSource]
    stack: tuple[CaptureSource, ...]


class Feedback:
    """What earlier compiles of one code object have shown. It holds no object of the user's."""

    def __init__(self) -> None:
        self.sizes: dict[Hashable, int | None] = {}  # The size last fixed, or None once freed.
        self.resizes: dict[int, int] = {}  # By start: the compiles that met a changed size.
        self.specialised: dict[Hashable, set[Hashable]] = {}  # The values that a guard has fixed.
        self.breaks: set[Hashable] = set()  # The origins of checks that keep failing.
        self.separate_writes = False
        self.unfinished = LastingHints()  # What the last capture that overran had learnt.
        # If only some running loops have been found hot: their instructions. The rest stays Python.
        self.region: frozenset[int] | None = None
        self.misses: dict[Hashable, list[Outline]] = {}  # By load: the items that failed its check.
        self.runs_code: set[Hashable] = set()  # Where hashing or comparing has met the user's code.
        self.empty_loops: set[Hashable] = set()  # Where a container has often been empty.
        self.shares_containers = False  # A guarded list or dict was changed under another name.
        self.results: dict[int, object] = {}  # By call that Python makes: an example of its result.
        self.calls_out = True  # Until call-outs prove too close together to pay.


class Break(NamedTuple):
    """A place where the graph hands over to Python. `index` is in the outermost frame."""

    reason: Reason
    detail: str
    filename: str
    line: int
    index: int  # type: ignore[assignment]
    raises: bool  # The path only raises an exception, so no speed is lost on it.
    inlined: tuple[tuple[CodeType, int], ...] = ()  # The code and index of the other frames.
    is_call_out: bool = False  # The same graph goes on after it.


class Captured(NamedTuple):
    """A graph, and a measure of the work in it."""

    graph: Graph
    breaks: list[Break]
    returns: bool
    work: SavedWork
    largest_array: int  # The elements of the largest input, in the call that was captured.
