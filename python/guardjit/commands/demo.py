"""Checks and times a script and a few functions, and shows an entry and an invalidation."""

import gc
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from guardjit.debug.explanation import explain
from guardjit.debug.inspection import cache_entries
from guardjit.decorators import compile

Array = np.ndarray[Any, np.dtype[np.float64]]

_REPEATS, _WARM_UP = 7, 0.2  # Within those seconds, hot code has been rebuilt at level 2.


def smoothstep(x: Array, low: float, high: float) -> Any:
    t = np.clip((x - low) / (high - low), 0.0, 1.0)
    return t * t * (3.0 - 2.0 * t)


def distance(x: Array, y: Array) -> Any:
    return np.sqrt(np.sum((x - y) ** 2))


def diffuse(grid: Array, steps: int) -> Any:
    u = grid.copy()
    for _ in range(steps):
        u[1:-1, 1:-1] = 0.25 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2])
    return u


def moving_average(x: Array, weight: float) -> Any:
    out = np.empty_like(x)
    level = x[0]
    for i in range(len(x)):
        level += weight * (x[i] - level)
        out[i] = level
    return out


def demo() -> int:
    """Print the tour; the exit code is 1 if any result differs from NumPy's."""
    verdicts = [_compare_whole_program()]
    # Once it has freed so large a block, glibc keeps the pages of smaller ones. Otherwise most of
    # NumPy's time here would go to faulting in its temporaries.
    np.empty(30 * 2**20, np.uint8)
    random = np.random.default_rng(0)
    x, y = random.random((2, 200_000))
    cases: list[tuple[Callable[..., Any], tuple[Any, ...]]] = [
        (smoothstep, (x, 0.2, 0.8)),
        (distance, (x, y)),
        (diffuse, (random.random((200, 200)), 20)),
        (moving_average, (x[:50_000], 0.1)),
    ]
    print(f"{'function':16}{'first call':>12}{'NumPy':>12}{'guardjit':>12}{'speed-up':>10}  result")
    compiled = [compile(function) for function, _ in cases]
    verdicts += [_compare(*case, fast) for case, fast in zip(cases, compiled, strict=True)]

    print("\nA cache entry, with the guards that each call must pass:\n")
    print(cache_entries(compiled[0])[0])
    print("\nAn entry goes when something that it depends on dies:\n")
    print(_invalidation(x))
    return 0 if all(verdicts) else 1


def _compare_whole_program() -> bool:
    print("A script with no decorator, from start to exit, compiling included:\n")
    outputs = []
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(Path(__file__).with_name("demo_program.py"), Path(folder, "disks.py"))
        for words in (["disks.py"], ["-m", "guardjit", "run", "disks.py"]):
            start = time.perf_counter()
            outputs.append(subprocess.check_output([sys.executable, *words], cwd=folder, text=True))
            seconds = time.perf_counter() - start
            print(f"python {' '.join(words):26}{seconds:5.2f} s   {outputs[-1].strip()}")
    print()
    return outputs[0] == outputs[1]


def _compare(
    plain: Callable[..., Any], arguments: tuple[Any, ...], fast: Callable[..., Any]
) -> bool:
    first = _seconds(fast, arguments)
    got, want = fast(*arguments), plain(*arguments)
    same = (type(got), got.dtype, got.shape, got.tobytes()) == (
        type(want), want.dtype, want.shape, want.tobytes()
    )  # fmt: skip
    warm = time.perf_counter() + _WARM_UP
    while time.perf_counter() < warm:
        fast(*arguments)
    before, after = (min(_seconds(f, arguments) for _ in range(_REPEATS)) for f in (plain, fast))
    times = "".join(f"{seconds * 1e3:9.2f} ms" for seconds in (first, before, after))
    print(f"{plain.__name__:16}{times}{before / after:9.1f}x  {'same bits' if same else 'DIFFERS'}")
    return same


def _seconds(function: Callable[..., Any], arguments: tuple[Any, ...]) -> float:
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def _invalidation(x: Array) -> object:
    class Lens:
        gain = 2.0

    @compile
    def magnify(x: Array, lens: Any) -> Any:
        return x * lens.gain + 1.0

    magnify(x, Lens())
    magnify(x, Lens())
    del Lens
    gc.collect()
    return explain(magnify)
