"""The scenarios of the stress tool. Any function in this package marked `@scenario` is one."""

import collections
import gc
import importlib
import pkgutil
import random
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import guardjit


class Failure(AssertionError):
    pass


class Run:
    """One playing of a scenario, which should take well under a second."""

    def __init__(self, seed: int, undisturbed: bool) -> None:
        self.rng = random.Random(seed)
        # If not, other threads are resetting the cache, so only results can be checked, not counts.
        self.undisturbed = undisturbed
        self.counts: collections.Counter[str] = collections.Counter()

    def count(self, what: str, amount: int = 1) -> None:
        self.counts[what] += amount

    def check(self, got: object, want: object, what: str = "result") -> None:
        self.count("checks")
        if type(got) is not type(want) or got != want:
            raise Failure(f"{what}: got {got!r}, and the model says {want!r}")

    def disturb(self, chance: float = 0.05) -> None:
        """Now and then, reset the cache or force a collection."""
        if self.rng.random() >= chance:
            return
        if self.rng.random() < 0.5:
            guardjit.reset()
            self.count("resets")
        else:
            gc.collect(self.rng.choices([0, 1, 2], [20, 5, 1])[0])
            self.count("collections")

    def on_threads(self, count: int, work: Callable[["Run"], None]) -> None:
        """Call `work` on several threads at once, each with a run of its own."""
        runs = [Run(self.rng.getrandbits(64), undisturbed=False) for _ in range(count)]
        with ThreadPoolExecutor(count) as pool:
            list(pool.map(work, runs))
        self.count("threads", count)
        for run in runs:
            self.counts.update(run.counts)


Play = Callable[[Run], None]


class Scenario(NamedTuple):
    name: str
    play: Play
    alone: bool


_SCENARIOS: dict[str, Scenario] = {}


def scenario(*, alone: bool = False) -> Callable[[Play], Play]:
    """`alone`: never played beside others, since it changes something for the whole process."""

    def register(play: Play) -> Play:
        _SCENARIOS[play.__name__] = Scenario(play.__name__, play, alone)
        return play

    return register


def load_scenarios() -> dict[str, Scenario]:
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return dict(_SCENARIOS)
