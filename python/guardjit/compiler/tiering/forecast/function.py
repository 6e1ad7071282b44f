"""Foresees a waiting function's time as Python, from the loops that are running.

Only a loop with one way out counts, apart from exceptions: the end of its iterator, or a comparison
whose sides come steadily closer. These are looked at in the frame, and never changed or kept.
"""

import collections
import itertools
import sys
from collections.abc import Hashable, Iterator
from types import CodeType, FrameType

from guardjit import _cache
from guardjit.compiler.bytecode import Opcode, Program, program_of
from guardjit.compiler.bytecode.stack import VISIBLE
from guardjit.compiler.tiering import parameters
from guardjit.compiler.tiering.forecast import bounds
from guardjit.compiler.tiering.forecast.trips import count_trips

_MOST_LOOPS = 64  # Whose progress is remembered. Most of them will have ended.

Ending = int | bounds.Test  # The stack position of a loop's iterator, or its condition.


class Forecast:
    def __init__(self) -> None:
        self.total = 0  # The time as Python that is expected in all, in nanoseconds.
        # By loop: how much was left and the time so far, whenever the former fell.
        self._progress: dict[Hashable, collections.deque[tuple[float, int]]] = {}

    def observe(self, python_time: int, frame: FrameType | None, own: list[Ending] | None) -> None:
        """Look at the loops of a frame and its callers. A continuation comes with its `own`."""
        if python_time < parameters.FORECAST_AFTER:
            return
        if len(self._progress) > _MOST_LOOPS:
            self._progress.clear()
        for loop, left in _remainders(frame, own):
            if not left >= 0:
                continue
            seen = self._progress.get(loop)
            if seen is None or left > seen[-1][0]:
                seen = collections.deque(maxlen=parameters.FORECAST_SAMPLES + 1)
            if not seen or left < seen[-1][0]:
                seen.append((left, python_time))
            self._progress[loop] = seen
            if len(seen) == seen.maxlen:
                paces = [(t1 - t0) / (n0 - n1) for (n0, t0), (n1, t1) in itertools.pairwise(seen)]
                ahead = min(paces) * left * parameters.FORESEEN
                if type(left) is float:  # A distance, which is only taken to go on falling.
                    is_steady = max(paces) < parameters.STEADY_PACE * min(paces)
                    ahead = min(ahead, parameters.LONGEST_FORECAST) if is_steady else 0
                self.total = max(self.total, seen[-1][1] + int(ahead))

    def observe_running(self, python_time: int, codes: list[CodeType]) -> None:
        """The same from the innermost frame of this thread that runs one of some code objects."""
        frame: FrameType | None = sys._getframe()
        while frame and not any(frame.f_code is code for code in codes):
            frame = frame.f_back
        self.observe(python_time, frame, None)


def _remainders(
    frame: FrameType | None, own: list[Ending] | None
) -> Iterator[tuple[Hashable, float]]:
    """For each running loop, its trips to come or its distance from its bound."""
    for depth in range(parameters.FORECAST_FRAMES):
        if frame is None:
            return
        for place, ending in enumerate(_endings_of(frame) if own is None else own):
            if isinstance(ending, int):
                yield id(iterator := _cache.stack_item(frame, ending)), count_trips(iterator)
            else:
                yield (depth, place, id(frame.f_code)), bounds.distance(ending, frame)
        frame, own = frame.f_back, None


def endings(program: Program, indices: list[int]) -> list[Ending]:
    """Those of the loops that are around all these instructions, and have only one."""
    around = [header for header, loop in program.loops.items() if loop.body.issuperset(indices)]
    found = [_ending(program, header) for header in around if indices]
    return [ending for ending in found if ending is not None]


def _endings_of(frame: FrameType) -> list[Ending]:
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
    return endings(program, candidates)


def _ending(program: Program, header: int) -> Ending | None:
    body, returning = program.loops[header].body, program.leading_to(frozenset([Opcode.RETURN]))
    ways_out = {i for i in body for to in program.edges[i] if to not in body and to in returning}
    if program.instructions[header].op is Opcode.FOR_ITER:
        top = max(n for n, slot in enumerate(program.stacks[header]) if slot in VISIBLE)
        return top if ways_out <= {header} else None
    # CPython may have copied the condition to the end of the body.
    tests = [bounds.comparison_before(program, jump) for jump in ways_out]
    return tests[0] if tests and tests.count(tests[0]) == len(tests) else None
