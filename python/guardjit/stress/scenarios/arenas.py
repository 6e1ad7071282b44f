"""Planned memory under threads, re-entry and errors in the middle of a plan."""

import weakref
from typing import Any

import numpy as np

import guardjit
from guardjit.stress.scenarios import Run, scenario


def _layers(x: Any, w: Any, rounds: int) -> Any:
    for _ in range(rounds):
        x = np.tanh(x @ w + 1) @ w
    return np.einsum("ij->ji", x @ w), np.sort(x * 2, axis=0).sum(axis=1)


def _failing(m: Any, picks: Any) -> Any:
    squared = (m * 2) @ m
    total = np.zeros(len(m))
    for pick in picks:
        total = total + squared[pick]
    return np.linalg.inv(squared) @ total


def _reentering(box: list[Any], x: Any) -> Any:
    early = (x + 1) @ x
    box[0] = None  # The finalizer of what this held calls the same plan again.
    return early @ x


def _outcome(function: Any, *arguments: Any) -> object:
    try:
        result = function(*arguments)
    except (IndexError, np.linalg.LinAlgError) as error:
        return type(error), str(error)
    return [part.tobytes() for part in (result if isinstance(result, tuple) else [result])]


def _matrix(run: Run, rows: int, columns: int) -> Any:
    return np.random.default_rng(run.rng.getrandbits(32)).random((rows, columns))


@scenario()
def shared_plan(run: Run) -> None:
    compiled, w = guardjit.compile(_layers, fullgraph=True, dynamic=True), _matrix(run, 20, 20) / 20

    def work(own: Run) -> None:
        inputs = [
            (_matrix(own, own.rng.randint(2, 600), 20), w, own.rng.randint(0, 3)) for _ in "123"
        ]
        kept = [compiled(*arguments) for arguments in inputs]
        for arguments, result in zip(inputs, kept, strict=True):
            own.check([part.tobytes() for part in result], _outcome(_layers, *arguments))
            own.count("arena leases")

    run.on_threads(4, work)


@scenario()
def error_in_mid_plan(run: Run) -> None:
    compiled = guardjit.compile(_failing, dynamic=True)
    for _ in range(6):
        size = run.rng.randint(2, 40)
        m = _matrix(run, size, size) * (run.rng.random() < 0.7)
        picks = np.array([run.rng.randint(-size, size) for _ in range(5)])
        run.check(_outcome(compiled, m, picks), _outcome(_failing, m, picks))
        run.count("arena leases")


@scenario()
def plan_within_itself(run: Run) -> None:
    compiled = guardjit.compile(_reentering, fullgraph=True, dynamic=True)
    outcomes = []

    def descend(depth: int) -> None:
        box, x = [set[int]()], _matrix(run, 20 + depth, 20 + depth)
        if depth:
            weakref.finalize(box[0], descend, depth - 1)
        outcomes.append((_outcome(compiled, box, x), _outcome(_reentering, [None], x)))

    descend(5)
    run.check(len(outcomes), 6, "levels of recursion")
    for got, want in outcomes:
        run.check(got, want)
        run.count("arena leases")
