"""The record of one benchmark, and the decorator that declares one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

Function = Callable[..., Any]
Builder = Callable[[np.random.Generator, int], tuple[Any, ...]]

SIZES = ("small", "usual", "large")

# A group says where plain NumPy spends its time.
GROUPS = (
    "elementwise",  # temporaries and memory traffic
    "transcendental",  # the maths library
    "reduction",  # reductions fed by elementwise work or broadcasts
    "tiny",  # NumPy's cost per call
    "stencil",  # shifted slices, stepped through time
    "scalar-loop",  # the interpreter
    "slice-loop",  # Python loops around small array operations
    "indexed",  # gathers, scatters and masks
    "library",  # BLAS, FFT and sorting: little to win, and nothing may be lost
    "messy",  # logging, containers and handlers around the array work
)


@dataclass(frozen=True)
class Workload:
    """A plain function and a builder of its arguments. `large` is ten times `usual`'s work."""

    suite: str
    group: str
    function: Function
    build: Builder
    small: int
    usual: int
    large: int

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def field(self) -> str:
        return self.function.__module__.rpartition(".")[2]

    def arguments(self, size: str) -> tuple[Any, ...]:
        """Fresh arguments, equal on every call."""
        return self.build(np.random.default_rng(0), getattr(self, size))


REGISTERED: dict[str, Workload] = {}


@dataclass(frozen=True)
class Suite:
    """`Suite(name)(group, (small, usual, large), build)` registers the function it decorates."""

    name: str

    def __call__(
        self, group: str, sizes: tuple[int, int, int], build: Builder
    ) -> Callable[[Function], Function]:
        if group not in GROUPS:
            raise ValueError(f"unknown group {group!r}; choose from {', '.join(GROUPS)}")

        def register(function: Function) -> Function:
            if function.__name__ in REGISTERED:
                raise ValueError(f"two workloads are named {function.__name__!r}")
            REGISTERED[function.__name__] = Workload(self.name, group, function, build, *sizes)
            return function

        return register


def vectors(count: int, low: float = 0.5, high: float = 2.0, dtype: type = np.float64) -> Builder:
    return lambda rng, n: tuple(rng.uniform(low, high, n).astype(dtype) for _ in range(count))


def matrix(columns: int, dtype: type = np.float64) -> Builder:
    return lambda rng, n: (rng.standard_normal((n, columns)).astype(dtype),)
