"""Calls leave compiled code and come back, on several threads, while the cache is pulled away."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

import guardjit
from guardjit.stress.scenarios import Run, scenario

MODULE = """
def inner(x, visit, k):
    y = x * x + k
    try:
        visit(k)
    except KeyError:
        y = y * 0.5 - 1
    return y * 0.25 + x * 0.125

def f(x, visit, block, log, index):
    with block(log):
        for k in range(5):
            x = inner(x * 0.5 - 1, visit, k) * 0.5 + 0.25
        return (x * x + 1)[index]
"""


@contextlib.contextmanager
def block(log: list[str]) -> Iterator[None]:
    try:
        yield
    finally:
        log.append("left")


def outcome(function: Any, run: Run, failing: int, error: type[Exception], index: int) -> object:
    log: list[str] = []

    @guardjit.skip
    def visit(k: int) -> None:
        run.disturb(0.002)
        log.append(str(k))
        if k == failing:
            raise error(k)

    try:
        return float(function(np.linspace(-1, 1, 7), visit, block, log, index)), log
    except (IndexError, ValueError) as raised:
        return repr(raised), log


@scenario()
def leaving_and_returning(run: Run) -> None:
    names: dict[str, Any] = {}
    exec(MODULE, names)
    compiled = guardjit.compile(names["f"])

    def work(run: Run) -> None:
        for _ in range(6):
            case = (
                run.rng.randrange(10),
                run.rng.choice([KeyError, ValueError]),
                run.rng.randrange(9),
            )
            run.check(outcome(compiled, run, *case), outcome(names["f"], run, *case))
            run.count("calls with breaks")

    work(run)
    run.on_threads(3, work)
