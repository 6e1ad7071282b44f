"""Measure what a break costs, and what the hook costs a call with nothing to gain."""

import contextlib
import time
import timeit
from collections.abc import Callable

import numpy as np

import guardjit

TRIPS = 1000


@guardjit.skip
def opaque() -> None:
    pass


def whole(x):
    y = x * x + x
    return y * y + y


def broken(x):
    y = x * x + x
    opaque()
    return y * y + y


def broken_loop(x):
    for _ in range(TRIPS):
        x = (x * 0.5 + 0.25) * 0.5 + 0.25
        opaque()
    return x


def label(name):
    return name


def repeat(name):
    return name * 2


def nanoseconds(function: Callable[..., object], argument: object, calls: int = 1000) -> float:
    timer = timeit.Timer("f(a)", timer=time.process_time, globals={"f": function, "a": argument})
    return min(timer.repeat(60, calls)) / calls * 1e9


def main() -> None:
    x = np.ones(8)
    print(f"{'ns a call or a trip':44}{'Python':>8}{'guardjit':>10}")
    for title, function, trips in [
        ("four operations on 8 elements", whole, 1),
        ("the same with a break in the middle", broken, 1),
        ("the same with a break, as a loop's trip", broken_loop, TRIPS),
    ]:
        both = (function, guardjit.compile(function))
        plain, compiled = (nanoseconds(f, x, 1000 // trips) / trips for f in both)
        print(f"{title:44}{plain:8.0f}{compiled:10.0f}")
    for title, function in [
        ("under auto(after=100), marked", label),
        ("under auto(after=100), type-guarded", repeat),
    ]:
        times = []
        for block in (contextlib.nullcontext(), guardjit.auto(after=100)):
            with block:
                times.append(nanoseconds(function, "a", 5000))
        print(f"{title:44}{times[0]:8.0f}{times[1]:10.0f}")
