"""One module for each contender. Only the process that measures a contender imports it."""

import importlib
import importlib.util

from benchmarks.harness.contenders.with_numpy import Contender

PACKAGES = ("numpy", "guardjit", "numba", "numexpr", "jax", "torch")


def installed() -> list[str]:
    return [package for package in PACKAGES if importlib.util.find_spec(package)]


def load(package: str) -> type[Contender]:
    contender: type[Contender] = importlib.import_module(f"{__name__}.with_{package}").CONTENDER
    return contender
