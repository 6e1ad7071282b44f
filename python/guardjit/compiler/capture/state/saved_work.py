"""Counts the work that a graph takes over from Python."""

from guardjit.compiler.capture.state.paths import State

# Nanoseconds, roughly, that compiled code saves.
INSTRUCTION, SCALAR_OPERATION, ARRAY_OPERATION = 3, 25, 400
LIST_CALLS = {"item": -15, "change": -45, "length": -70}
SCALAR_DRAW = -15
_TRIPS = 30  # What a rolled loop is taken to run.


class Ledger:
    def __init__(self) -> None:
        self.array_operations = self.scalar_operations = self.loops = self.slow_calls = 0
        self.saving = 0

    @property
    def work(self) -> int:
        return self.array_operations + self.scalar_operations + self.loops

    def enter(self, state: State, saving: int) -> None:
        self.array_operations += saving == ARRAY_OPERATION
        self.scalar_operations += saving == SCALAR_OPERATION
        depth = sum([len(frame.loops) for frame in state.frames])
        self.slow_calls += saving < 0 < depth
        self.saving += saving * _TRIPS**depth
