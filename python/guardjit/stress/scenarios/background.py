"""Futures finish, fail, are cancelled or are abandoned, and entries are dropped while in use."""

import collections
import gc
import itertools
import weakref
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np

import guardjit
from guardjit.stress.scenarios import Run, scenario


class NoKernel(Exception):
    pass


def _outcome(function: Callable[[int], object], key: int) -> object:
    try:
        return function(key)
    except NoKernel:
        return "raised"


@scenario(alone=True)  # A reset would make the model wrong.
def futures_in_any_order(run: Run) -> None:
    """The model is the future of each live entry."""
    live: dict[int, Future[Any]] = {}
    abandoned: list[Future[Any]] = []
    made: list[weakref.ref[Future[Any]]] = []

    def compiler(frame: guardjit.Frame) -> Future[Any]:
        key = frame.local("key").guard_value()
        run.check(key in live, False, "a second compile of one case")
        live[key] = Future()
        made.append(weakref.ref(live[key]))
        run.count("futures")
        return live[key]

    def finish(future: Future[Any], key: int) -> None:
        how = run.rng.choice(["result", "result", "none", "exception", "cancel"])
        if how == "cancel":
            future.cancel()
        elif how == "exception":
            future.set_exception(NoKernel())
        else:
            future.set_result(None if how == "none" else lambda _: ("compiled", key))

    def expected(key: int) -> object:
        if key not in live or not live[key].done():
            return "original"
        if live[key].cancelled() or live[key].exception():
            return "original" if live.pop(key).cancelled() else "raised"
        return ("compiled", key) if live[key].result() else "original"

    function: Any = guardjit.specialize(compiler)(lambda key: "original")
    for _ in range(200):
        key, dice = run.rng.randrange(5), run.rng.random()
        if dice < 0.3 and key in live and not live[key].done():
            finish(live[key], key)
        elif dice < 0.4 and key in live and not live[key].cancelled():
            guardjit.prepare(function, key).invalidate("abandoned")
            abandoned.append(live.pop(key))
        elif dice < 0.45 and abandoned and not abandoned[-1].done():
            finish(abandoned.pop(), -1)
        else:
            want = expected(key)
            run.check(_outcome(function, key), want)
    live.clear()
    abandoned.clear()
    guardjit.reset(function)
    gc.collect()
    run.check([link for link in made if link()], [], "futures that outlived their entries")


@scenario()
def background_compiles(run: Run) -> None:
    """A pool compiles while threads call, evict and reset. No failure is raised twice."""
    serials, raised = itertools.count(), list[int]()

    def build(key: int, serial: int) -> Callable[[int], int]:
        if serial % 4 == 0:
            raise NoKernel(serial)
        return lambda _: key * 2

    def compiler(frame: guardjit.Frame) -> Future[Any]:
        future = pool.submit(build, frame.local("key").guard_value(), serial := next(serials))
        if serial % 7 == 0:
            future.cancel()
        return future

    double: Any = guardjit.specialize(compiler, max_entries=6)(lambda key: key + key)

    def work(run: Run) -> None:
        for _ in range(100):
            key = run.rng.randrange(8)
            try:
                run.check(double(key), key * 2)
            except NoKernel as error:
                raised.append(error.args[0])
            run.disturb(0.005)

    with ThreadPoolExecutor(2) as pool:
        run.on_threads(3, work)
    run.check([n for n, times in collections.Counter(raised).items() if times > 1], [], "repeats")
    run.count("futures", next(serials))


@scenario()
def invalidation_on_threads(run: Run) -> None:
    """Entries are dropped by other threads, by their own guards, and by their own callables."""
    serials = itertools.count()

    def drop_one(run: Run, function: object) -> None:
        if entries := guardjit.cache_entries(function):
            entry = run.rng.choice(entries)
            entry.invalidate("stress")
            run.check(entry in guardjit.cache_entries(function), False, "a dropped entry is listed")
            run.count("invalidations")

    def meddle(run: Run) -> None:
        if run.rng.random() < 0.05:
            drop_one(run, tagged)

    def compiler(frame: guardjit.Frame) -> Callable[[int, Run], tuple[int, int]]:
        key, serial = frame.local("key").guard_value(), next(serials)
        frame.local("run").guard_key(meddle)

        def compiled(_: int, run: Run) -> tuple[int, int]:
            meddle(run)
            return key, serial

        return compiled

    tagged: Any = guardjit.specialize(compiler)(lambda key, run: None)
    scale, x = guardjit.compile(eval("lambda x: x * x + 1")), np.arange(2000.0)

    def work(run: Run) -> None:
        for step in range(60):
            entry = guardjit.prepare(tagged, key := run.rng.randrange(4), run)
            before = entry.callable(key, run)
            entry.invalidate()
            after = tagged(key, run)
            run.check((after[0], after == before), (key, False), "a call after invalidate()")
            run.check(scale(x).tobytes(), (x * x + 1).tobytes())
            if step == 30:
                drop_one(run, scale)

    run.on_threads(3, work)
