"""Measure what the cache costs: hits, guards, the frame hook, and memory left by a compile."""

import collections
import gc
import importlib.util
import sys
import timeit
import types
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import guardjit
from guardjit.stress.footprint import resident_bytes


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

    yield from unchanged_names()
    if importlib.util.find_spec("torch"):
        yield from tensors()

    yield "compile() with nothing to gain", nanoseconds("f(1, 2, 3)", f=guardjit.compile(empty))
    with guardjit.auto(after=100):
        hooked = nanoseconds("f(1, 2, 3)", f=empty)
    yield "an empty call under auto(after=100)", hooked


def unchanged_names() -> Iterator[tuple[str, float]]:
    """The cost of one more guard on something that is the same at every call."""
    values = {sys.intern(f"name{index}"): index for index in range(25)}
    module, kind = types.ModuleType("settings"), type("Settings", (), values)
    vars(module).update(values)
    instance = type("Model", (), {})()
    for name, value in values.items():
        setattr(instance, name, value)

    def hit(source: Callable[[guardjit.Frame, str], guardjit.Source], count: int, a: Any) -> float:
        def compiler(frame: guardjit.Frame) -> Callable[..., None]:
            for name in list(values)[:count]:
                source(frame, name).guard_value()
            return empty

        function = guardjit.specialize(compiler)(eval("lambda a: None", dict(values)))
        return nanoseconds("f(a)", f=function, a=a)

    def attribute(frame: guardjit.Frame, name: str) -> guardjit.Source:
        return frame.local("a").attr(name)

    for title, source, owner in [
        ("a global", guardjit.Frame.global_, None),
        ("a module's attribute", attribute, module),
        ("a class's attribute", attribute, kind),
        ("that, through an instance", attribute, kind()),
        ("an instance's attribute", attribute, instance),
    ]:
        yield f"a guard on {title}", (hit(source, 25, owner) - hit(source, 1, owner)) / 24


def tensors() -> Iterator[tuple[str, float]]:
    """Three tensors by dtype, device, rank and alignment, against a key written by hand."""
    x = importlib.import_module("torch").ones(8, 8)

    def read(frame: guardjit.Frame) -> None:
        for source in map(frame.local, "abc"):
            source.guard_array()
            bool(source.address() % 16 == 0)

    kernels: dict[object, Callable[..., None]] = collections.defaultdict(lambda: empty)

    def by_hand(a: Any, b: Any, c: Any) -> None:
        key = (
            a.dtype, a.device, a.ndim, a.data_ptr() % 16 == 0,
            b.dtype, b.device, b.ndim, b.data_ptr() % 16 == 0,
            c.dtype, c.device, c.ndim, c.data_ptr() % 16 == 0,
        )  # fmt: skip
        return kernels[key](a, b, c)

    names = {"x": x, "y": x.clone(), "z": x.clone()}
    yield "a hit on three PyTorch tensors", nanoseconds("f(x, y, z)", f=guarded(read), **names)
    yield "the same with a hand-written key", nanoseconds("f(x, y, z)", f=by_hand, **names)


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
        print(f"{title:50}{time:8.1f} ns")
    specialize = guardjit.specialize(lambda frame: (frame.local("x").guard_array(), len)[1])
    for name, decorate, cycles in [
        ("specialize", specialize, 5000),
        ("compile", guardjit.compile, 200),
    ]:
        title = f"growth by a create-compile-drop cycle, {name}"
        print(f"{title:50}{bytes_left_by_a_cycle(decorate, cycles):8.0f} bytes")
