"""Everything that a compiled NumPy function reads keeps changing, or dies."""

from typing import Any

import numpy as np

import guardjit
from scenarios import Run, scenario

MODULE = """
SCALE, TABLE, OPTIONS = 2.0, np.ones(7), {"shift": 1}
class Model:
    gain = 3.0
    def apply(self, x):
        return x * self.gain
model = Model()
def helper(x, k=1.0):
    return x + k
def f(x):
    return abs(model.apply(helper(x)) * SCALE + TABLE) + OPTIONS["shift"]
"""

CHANGES = [
    "SCALE = {n}.5",
    "SCALE = {n}",
    "TABLE[{n} % 7] = {n}",
    "TABLE = np.arange(7, dtype=np.float32) + {n}",
    "OPTIONS['shift'] = -{n}",
    "type(model).gain = {n} / 4",
    "model.gain = {n}.0",
    "model = type('Model', (), dict(gain={n}.0, apply=lambda self, x: x - self.gain))()",
    "type(model).apply = lambda self, x: x * x + {n}",
    "helper.__defaults__ = ({n}.0,)",
    "helper.__code__ = (lambda x, k=0: x * k + {n}).__code__",
    "def helper(x, k={n}): return k - x",
    "abs = np.negative",
    "globals().pop('abs', None)",
]


@scenario()
def changing_world(run: Run) -> None:
    names: dict[str, Any] = {"np": np}
    exec(MODULE, names)
    compiled = guardjit.compile(names["f"], fullgraph=True)
    x = np.linspace(-2, 3, 7)
    for _ in range(8):
        change = run.rng.choice(CHANGES).format(n=run.rng.randint(1, 99))
        exec(change, names)
        want = names["f"](x)
        for _ in range(2):
            got = compiled(x)
            run.check((got.dtype, got.tobytes()), (want.dtype, want.tobytes()), change)
        run.count("changes")
    if run.undisturbed:
        run.check(guardjit.cache_info(compiled).fallbacks, 0, "calls that ran as Python")
