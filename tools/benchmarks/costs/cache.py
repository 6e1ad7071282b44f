"""Measure what the cache costs: hits, guards, the frame hook, and memory left by a compile."""

import gc
import timeit
import types
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import guardjit
from scenarios.support.footprint import resident_bytes


def empty(a: object, b: object = None, c: object = None) -> None:
    return None


def nanoseconds(statement: str, number: int = 2000, **names: object) -> float:
    return min(timeit.repeat(statement, number=number, repeat=100, globals=names)) / number * 1e9


def guarded(read: Callable[[guardjit.Frame], object]) -> Any:
    def compiler(frame: guardjit.Frame) -> Callable[..., None]:
        read(frame)
        return empty

    return guardjit.specialize(compiler, max_entries=256)(lambda a, b=None, c=None: None)


def times() -> Iterator[tuple[str, float]]:
    x = np.ones(4)
    yield "an empty Python call", nanoseconds("f(x, x, x)", f=empty, x=x)
    arrays = guarded(lambda frame: [frame.local(name).guard_array() for name in "abc"])
    yield "a hit with three array guards, and that call", nanoseconds("f(x, x, x)", f=arrays, x=x)
    yield "the same by keyword", nanoseconds("f(x, c=x, b=x)", f=arrays, x=x)
    for title, keys in [("one entry", [0] * 256), ("256 entries in turn", list(range(256)))]:
        by_value = guarded(lambda frame: frame.local("a").guard_value())
        yield (
            f"a hit by value, {title}",
            nanoseconds("for k in a: f(k)", 8, f=by_value, a=keys) / 256,
        )

    names = [f"p{index}" for index in range(1000)]
    many = guarded(lambda frame: [frame.local("a").attr(name).guard_value() for name in names])
    holder = types.SimpleNamespace(**dict.fromkeys(names, 1))
    yield "each of 1,000 attribute guards", nanoseconds("f(a)", 10, f=many, a=holder) / 1000

    yield "compile() with nothing to gain", nanoseconds("f(1, 2, 3)", f=guardjit.compile(empty))
    with guardjit.auto():
        hooked = nanoseconds("f(1, 2, 3)", f=empty)
    yield "an empty call under auto()", hooked


def bytes_left_by_a_cycle(decorate: Callable[[Any], Any], cycles: int) -> float:
    def resident_after_cycles() -> int:
        for number in range(cycles):
            decorate(eval(f"lambda x: x * {number}.5 + 1"))(np.ones(10_000))
        gc.collect()
        return resident_bytes()

    warm = resident_after_cycles()
    return (resident_after_cycles() - warm) / cycles


def main() -> None:
    for title, time in times():
        print(f"{title:50}{time:8.0f} ns")
    specialize = guardjit.specialize(lambda frame: (frame.local("x").guard_array(), len)[1])
    for name, decorate, cycles in [
        ("specialize", specialize, 5000),
        ("compile", guardjit.compile, 200),
    ]:
        title = f"growth by a create-compile-drop cycle, {name}"
        print(f"{title:50}{bytes_left_by_a_cycle(decorate, cycles):8.0f} bytes")
