"""`jax.jit` on the same source, with `np` bound to `jax.numpy` and 64-bit types on."""

import functools
import os
from typing import Any

import jax
import numpy as np

from benchmarks.harness.contenders.rebinding import rebound, with_functions
from benchmarks.harness.contenders.with_numpy import Contender
from benchmarks.harness.records import Settings
from benchmarks.workload import Function


@functools.cache
def _on_jax(function: Function) -> Function:
    return rebound(function, lambda copy: copy, {"np": jax.numpy})


class Jax(Contender):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        # XLA sizes its thread pool by the cores that the process may use.
        if hasattr(os, "sched_setaffinity"):
            os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-settings.threads :])
        jax.config.update("jax_enable_x64", True)

    def compile(self, function: Function) -> Function:
        """Arrays are traced. Other arguments are equal on every call, and stay constants."""
        latest: tuple[Any, ...] = ()

        @jax.jit
        def traced(arrays: dict[int, Any]) -> Any:
            return _on_jax(function)(*(arrays.get(i, arg) for i, arg in enumerate(latest)))

        def call(*args: Any) -> Any:
            nonlocal latest
            latest = args
            arrays = {i: arg for i, arg in enumerate(args) if isinstance(arg, np.ndarray)}
            return jax.tree.map(np.asarray, traced(arrays))  # waits for the result

        return call

    def adapt(self, args: tuple[Any, ...]) -> tuple[Any, ...]:
        return with_functions(args, _on_jax)


CONTENDER = Jax
