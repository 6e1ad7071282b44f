"""NumPy's inner loops and the rounding mode change between calls; compiles meet huge sizes."""

import contextlib
import tracemalloc
from typing import Any

import numpy as np

import guardjit
from guardjit.stress.loop_swapping import DOWNWARD, constant_loop, replaced_loop, rounding
from guardjit.stress.scenarios import Run, scenario

UFUNCS = (np.add, np.multiply, np.sin, np.sqrt)
UNTAKEN = (
    "np.median(x[:, None] - x)",
    "np.linalg.inv(np.outer(x, x) + np.eye(n))",
    "np.kron(x, x)",
    "np.geomspace(1, 2, n * n)",
    "np.sort(np.tile(x, n).reshape(n, n, order='F'))",
)


@scenario(alone=True)  # NumPy's loops belong to the whole process.
def changing_loops_and_rounding(run: Run) -> None:
    compiled: Any = guardjit.compile(lambda x: np.sqrt(np.sin(x) * x + 9) / 3 - x.sum())
    x = np.linspace(0.5, 3, 50)
    for _ in range(5):
        ufunc = run.rng.choice(UFUNCS)
        replacement = replaced_loop(ufunc, constant_loop(ufunc))
        changes: list[Any] = [contextlib.nullcontext(), rounding(DOWNWARD), replacement]
        with run.rng.choice(changes):
            got, want = compiled(x), compiled.__wrapped__(x)
        run.check(got.tobytes(), want.tobytes())
        run.count("changes")


@scenario(alone=True)  # It measures the allocations of the whole process.
def huge_path_not_taken(run: Run) -> None:
    source = f"lambda x, n: {run.rng.choice(UNTAKEN)} if x[0] < 0 else x * 2"
    compiled = guardjit.compile(eval(source, {"np": np}), fullgraph=True, backend="numpy")
    x = np.ones(run.rng.randint(5_000, 20_000))
    tracemalloc.start()
    try:
        got, peak = compiled(x, len(x)), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    run.check(got.tobytes(), (x * 2).tobytes())
    run.check(peak < 50_000_000, True, f"a peak of {peak} bytes for {source}")
