"""Compilers that raise, re-enter and race, and lookups among many entries."""

import contextlib
import types
from collections.abc import Callable
from typing import Any

import numpy as np

import guardjit
from guardjit.stress.scenarios import Run, scenario

VALUES = [0, 1, 1.0, True, 0.0, -0.0, "1", b"1", None, (1, 2), (1.0, 2), 2**70, np.float32(1), int]


class Planned(Exception):
    pass


@scenario()
def unruly_compilers(run: Run) -> None:
    def compiler(frame: guardjit.Frame) -> Callable[[int], int] | None:
        n = frame.local("n").guard_value()
        run.disturb()
        if (dice := run.rng.random()) < 0.1:
            raise Planned
        if dice < 0.2:
            return None
        below = triangle(n - 1) if n else 0
        run.count("re-entries")
        return lambda _: below + n

    @guardjit.specialize(compiler, max_entries=run.rng.randint(1, 12))
    def triangle(n: int) -> int:
        return n * (n + 1) // 2

    for _ in range(80):
        n = run.rng.randrange(12)
        try:
            run.check(triangle(n), n * (n + 1) // 2)
        except Planned:
            run.count("exceptions")


def _classify(read: Any) -> object:
    """A compiler's questions. Given plain values instead of sources, it is its own model."""
    if read.kind() is np.ndarray:
        return read.array(), bool(read.rows() % read.block() == 0), bool(read.rows() > 4)
    return repr(read.value()), bool(read.block() < 3)


def _random_argument(run: Run) -> Any:
    if run.rng.random() < 0.5:
        return run.rng.choice(VALUES)
    array = np.zeros((run.rng.randint(2, 8), 4), run.rng.choice(["f4", "f8", "i8"]))
    return run.rng.choice([array, np.asfortranarray(array), array[:, ::2]])


@scenario()
def racing_threads(run: Run) -> None:
    """Threads hit, miss, evict and reset on one function with many kinds of guard."""

    def summary(array: Any) -> tuple[object, ...]:
        return array.dtype.name, array.flags.c_contiguous, array.flags.f_contiguous

    def compiler(frame: guardjit.Frame) -> Callable[..., object]:
        x, block = frame.local("x"), frame.local("options").attr("block")
        answer = _classify(
            types.SimpleNamespace(
                kind=x.guard_type,
                array=lambda: summary(x.guard_array()),
                rows=lambda: x.size(0),
                value=x.guard_value,
                block=block.integer,
            )
        )
        return lambda x, options: answer

    def model(x: Any, options: Any) -> object:
        return _classify(
            types.SimpleNamespace(
                kind=lambda: type(x),
                array=lambda: summary(x),
                rows=lambda: len(x),
                value=lambda: x,
                block=lambda: options.block,
            )
        )

    classify = guardjit.specialize(compiler, max_entries=run.rng.choice([3, 40, 500]))(model)

    def work(run: Run) -> None:
        for _ in range(150):
            x, options = _random_argument(run), types.SimpleNamespace(block=run.rng.randint(1, 4))
            with guardjit.frozen() if run.rng.random() < 0.1 else contextlib.nullcontext():
                with contextlib.suppress(guardjit.RecompileError):
                    run.check(classify(x, options=options), model(x, options))
            if run.rng.random() < 0.02:
                str(guardjit.why(classify, x, options)), str(guardjit.explain(classify))
            run.disturb(0.005)

    run.on_threads(4, work)
