"""Loops that may be vectorised, on arrays that overlap by address or by mapping one file twice."""

import mmap
import tempfile
from typing import Any

import numpy as np

import guardjit
from guardjit.stress.scenarios import Run, scenario

_NUMBERS = (0.0, -0.0, 1.0, -1.0, 0.25)


def _clipped(a: Any, b: Any, c: Any) -> None:
    for i in range(len(a)):
        a[i] = np.clip(b[i], c[i], 0.0)


def _swapped(a: Any, b: Any, c: Any) -> None:
    for i in range(len(a)):
        a[i], b[i] = b[i] * 0.5 - c[i], a[i]


def _sliced(a: Any, b: Any, c: Any) -> None:
    a[:] = b * 0.5 + c
    c[:] = a * 0.5 - b


def _outcome(function: Any, data: bytes, places: list[tuple[int, slice]]) -> bytes:
    with tempfile.TemporaryFile() as file:
        file.write(data)
        file.flush()
        wholes = [np.frombuffer(mmap.mmap(file.fileno(), 0)) for _ in range(2)]
    wholes.append(wholes[0].copy())
    function(*[wholes[which][part] for which, part in places])
    return b"".join([whole.tobytes() for whole in wholes])


@scenario()
def aliased_loops(run: Run) -> None:
    plain = run.rng.choice([_clipped, _swapped, _sliced])
    compiled = guardjit.compile(plain, dynamic=True)
    for _ in range(8):
        size = run.rng.randint(2, 300)
        data = np.array(run.rng.choices(_NUMBERS, k=3 * size)).tobytes()
        starts = run.rng.choices([0, 1, 2, size, 2 * size], k=3)
        places = [(run.rng.randrange(3), slice(start, start + size)) for start in starts]
        run.check(_outcome(compiled, data, places), _outcome(plain, data, places), plain.__name__)
        run.count("aliased calls")
        run.disturb()
