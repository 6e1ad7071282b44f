"""Foresees a waiting function's time as Python, from the `for` loops that are running.

Only a loop that nothing but an exception can end early counts. Its iterator is looked at in the
frame, and never advanced or kept.
"""

import collections
import itertools
from collections.abc import Iterator
from types import FrameType

from guardjit import _cache
from guardjit.compiler.bytecode import Opcode, Program, program_of
from guardjit.compiler.bytecode.stack import VISIBLE
from guardjit.compiler.tiering import parameters
from guardjit.compiler.tiering.forecast.trips import UNKNOWN, count_trips


class Forecast:
    def __init__(self) -> None:
        self.total = 0  # The time as Python that is expected in all, in nanoseconds.
        # By iterator: the trips that were left and the time so far, whenever the former fell.
        self._progress: dict[int, collections.deque[tuple[int, int]]] = {}

    def observe(self, python_time: int, frame: FrameType | None, slots: list[int] | None) -> None:
        """Look at the loops of a frame and its callers. A continuation comes with its `slots`."""
        if python_time < parameters.FORECAST_AFTER:
            return
        known, self._progress = self._progress, {}
        for iterator in self._iterators(frame, slots):
            if (left := count_trips(iterator)) == UNKNOWN:
                continue
            seen = known.get(id(iterator))
            if seen is None or left > seen[-1][0]:
                seen = collections.deque(maxlen=parameters.FORECAST_SAMPLES + 1)
            if not seen or left < seen[-1][0]:
                seen.append((left, python_time))
            self._progress[id(iterator)] = seen
            if len(seen) == seen.maxlen:
                trip = min((t1 - t0) / (n0 - n1) for (n0, t0), (n1, t1) in itertools.pairwise(seen))
                self.total = max(self.total, seen[-1][1] + int(trip * left * parameters.FORESEEN))

    def _iterators(self, frame: FrameType | None, slots: list[int] | None) -> Iterator[object]:
        for _ in range(parameters.FORECAST_FRAMES):
            if frame is None:
                return
            for slot in _slots_of(frame) if slots is None else slots:
                yield _cache.stack_item(frame, slot)
            frame, slots = frame.f_back, None


def iterator_slots(program: Program, indices: list[int]) -> list[int]:
    """The stack positions of the iterators of the loops that are around all these instructions."""
    return [
        max(n for n, slot in enumerate(program.stacks[header]) if slot in VISIBLE)
        for header, loop in program.loops.items()
        if indices and loop.body.issuperset(indices) and _runs_to_its_end(program, header)
    ]


def _slots_of(frame: FrameType) -> list[int]:
    code = frame.f_code
    if len(code.co_code) > parameters.LONGEST_FORECAST_CODE or frame.f_lasti < 0:
        return []
    if any(type(constant) is _cache.Prologue for constant in code.co_consts):
        return []  # A continuation, which has no program.
    program = program_of(code)
    if not program.loops:
        return []
    here = next(itertools.islice(code.co_positions(), frame.f_lasti // 2, None), None)
    candidates = [i for i, group in enumerate(program.groups) if group.main.position == here]
    return iterator_slots(program, candidates)


def _runs_to_its_end(program: Program, header: int) -> bool:
    body, instructions = program.loops[header].body, program.instructions
    ways_out = [to for i in body - {header} for to in program.edges[i] if to not in body]
    return instructions[header].op is Opcode.FOR_ITER and not any(
        instructions[later].op is Opcode.RETURN for to in ways_out for later in program.ahead(to)
    )
