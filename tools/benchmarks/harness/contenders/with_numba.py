"""`numba.njit` on the function, on its callees and on functions passed to it."""

import functools
from typing import Any

import numba

from benchmarks.harness.contenders.rebinding import rebound, with_functions
from benchmarks.harness.contenders.with_numpy import Contender
from benchmarks.harness.records import Settings
from benchmarks.workload import Function


@functools.cache
def _jitted(function: Function, settings: Settings) -> Function:
    options = {"fastmath": settings.fastmath, "parallel": settings.threads > 1}
    return rebound(function, functools.partial(numba.njit, **options), {})


class Numba(Contender):
    def compile(self, function: Function) -> Function:
        return _jitted(function, self.settings)

    def adapt(self, args: tuple[Any, ...]) -> tuple[Any, ...]:
        return with_functions(args, self.compile)


CONTENDER = Numba
