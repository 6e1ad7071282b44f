"""Counts the work that a graph takes over from Python. The cost model puts a price on it."""

from collections import defaultdict

from guardjit.compiler.capture.state.paths import State

# The kinds of work. Each has a row in tiering/costs.py.
INSTRUCTION = "instruction"
SCALAR_OPERATION = "scalar operation"
CALL_OUT = "call-out"
ARRAY_OPERATION = "array operation"
DRAW = "draw"  # Made natively from one of NumPy's generators.
WRAPPER = "wrapper"  # The Python around one of NumPy's routines, besides the array operation.
KEPT_CALL = "kept call"  # Of a NumPy function that the graph calls as Python would.
CALL = "call"  # Of a compiled function.
HEAP_ACCESS = "heap access"  # A load, store or search that is an operation of the graph.
ALLOCATION = "allocation"
HEAP_CALL = "heap call"  # Of a container's own method.


class SavedWork:
    def __init__(self) -> None:
        # By kind, and by the number of rolled loops around it.
        self.counts: dict[tuple[str, int], int] = defaultdict(int)
        self.loops = 0

    @property
    def operations(self) -> int:
        return self.total(ARRAY_OPERATION) + self.total(SCALAR_OPERATION) + self.loops

    def total(self, kind: str) -> int:
        return sum([count for (counted, _), count in self.counts.items() if counted == kind])

    def add(self, state: State, kind: str) -> None:
        self.counts[kind, loops_around(state)] += 1


def loops_around(state: State) -> int:
    count = state.scope.loops
    for frame in state.frames:
        count += len(frame.loops)
    return count
