"""Everything that compiled code or a guard reads keeps changing, or dies."""

import copy
import gc
from collections.abc import Callable
from typing import Any

import numpy as np

import guardjit
from guardjit.stress.scenarios import Run, scenario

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


@scenario()
def changing_keys(run: Run) -> None:
    """A key is, or holds, the very object that changes."""
    keys: list[Callable[[Any], object]] = [
        lambda table: table,
        dict.items,
        lambda table: ("tag", [table]),
    ]
    key = run.rng.choice(keys)

    def compiler(frame: guardjit.Frame) -> Callable[[Any], Any]:
        source = frame.local("table")
        source.guard_key(key)
        seen = copy.deepcopy(source.peek())
        return lambda table: seen

    contents: Any = guardjit.specialize(compiler, max_entries=100)(lambda table: None)
    table: dict[int, list[int]] = {}
    for _ in range(40):
        items = table.setdefault(run.rng.randrange(3), [])
        items[:] = run.rng.choices([0, 1], k=run.rng.randrange(2))
        run.check(contents(table), table, "contents under a mutable key")
        run.disturb()


PARTICLES = """
class Particle:
    drag = 0.5
    def __init__(self):
        self.x, self.v = 0.0, 1.0
    def step(self):
        self.x += self.v * self.drag
a, b = Particle(), Particle()
def f(x):
    a.step()
    b.step()
    return x * a.x + b.x
"""

STORAGE_CHANGES = [
    "a.drag = {n}.0",
    "b.drag = 1.0; del b.drag",
    "Particle.drag = {n} / 8",
    "a.step = lambda: None",
    "a, b = Particle(), Particle()",
    "b = a",
    "vars(a)",
    "b.__dict__ = a.__dict__",
]


@scenario()
def instance_storage(run: Run) -> None:
    """Attributes are shadowed and shared, and instances get dicts only as in plain Python."""
    plain: dict[str, Any] = {}
    compiled: dict[str, Any] = {}

    def outcome(names: dict[str, Any], change: str) -> object:
        exec(change, names)
        result = names["f"](np.arange(5.0)).tolist()
        held = gc.get_referents(names["a"], names["b"])
        return result, sum(type(each) is dict for each in held)

    exec(PARTICLES, plain)
    exec(PARTICLES, compiled)
    compiled["f"] = guardjit.compile(compiled["f"])
    for change in ["pass", *run.rng.choices(STORAGE_CHANGES, k=6)]:
        change = change.format(n=run.rng.randint(1, 9))
        run.check(outcome(compiled, change), outcome(plain, change), change)
        run.count("changes")
