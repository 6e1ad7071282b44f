"""Guarded objects, classes, functions and code objects that die at awkward moments."""

import gc
import itertools
import types
import weakref
from collections.abc import Callable
from typing import Any

import guardjit
from guardjit.stress.scenarios import Run, scenario

_tags = itertools.count()


class Thing:
    def __init__(self) -> None:
        self.tag = next(_tags)


def _new_function() -> Any:
    function = eval(f"lambda: {next(_tags)}")
    function.tag = function()
    return function


def _new_class() -> Any:
    return type("Kind", (), {"tag": next(_tags)})


MORTALS: list[Callable[[], Any]] = [Thing, _new_function, _new_class]


def by_identity(frame: guardjit.Frame) -> Callable[[Any], int]:
    tag = frame.local("thing").guard_identity().tag
    return lambda thing: tag


@scenario()
def address_reuse(run: Run) -> None:
    """Each object is likely to be born where the last one died."""
    tag_of: Any = guardjit.specialize(by_identity)(lambda thing: None)
    addresses = set()
    for _ in range(100):
        thing = Thing()
        run.count("reused addresses", id(thing) in addresses)
        addresses.add(id(thing))
        run.check((tag_of(thing), tag_of(thing)), (thing.tag, thing.tag))
        del thing
    run.check(guardjit.cache_entries(tag_of), [], "entries of dead objects")


@scenario()
def entries_follow_objects(run: Run) -> None:
    tag_of: Any = guardjit.specialize(by_identity)(lambda thing: None)
    living: list[Any] = []
    for _ in range(30):
        living.append(run.rng.choice(MORTALS)())
        run.check([tag_of(thing) for thing in living], [thing.tag for thing in living])
        if run.rng.random() < 0.5:
            del living[run.rng.randrange(len(living))]
            run.count("deaths")
    if run.undisturbed:
        gc.collect()
        run.check(len(guardjit.cache_entries(tag_of)), len(living), "live entries")
        run.check(guardjit.cache_info(tag_of).invalidations, 30 - len(living), "invalidations")


@scenario()
def deaths_in_flight(run: Run) -> None:
    """Objects die inside guards, compilers and running calls, the one being guarded among them."""
    slots = [run.rng.choice(MORTALS)() for _ in range(5)]
    seen: list[int] = []

    def kill() -> None:
        if run.rng.random() < 0.15:
            slots[run.rng.randrange(len(slots))] = run.rng.choice(MORTALS)()
            run.count("deaths")
        run.disturb(0.02)

    def deadly_key(index: int) -> int:
        kill()
        return index

    def compiler(frame: guardjit.Frame) -> Callable[..., bool]:
        thing = frame.local("slots").item(frame.local("index"))
        tag = thing.guard_identity().tag
        frame.local("index").guard_key(deadly_key)
        frame.forward(thing)
        kill()

        def compiled(slots: object, index: int, thing: Any) -> bool:
            kill()
            seen.append(tag)
            return bool(thing.tag == tag)

        return compiled

    agrees: Any = guardjit.specialize(compiler, max_entries=4)(lambda slots, index: None)
    for _ in range(200):
        run.check(agrees(slots, run.rng.randrange(len(slots))), True)
    run.check(len(seen), 200, "calls")


@scenario()
def code_comes_and_goes(run: Run) -> None:
    """A function's code is replaced, even while it runs, and the old code takes its entries."""

    def replace_code() -> int:
        number = next(_tags)
        decorated.__code__ = eval(f"lambda thing: {number}").__code__
        return number

    def compiler(frame: guardjit.Frame) -> Callable[[Any], int]:
        number = types.FunctionType(frame.code, {})(None)
        return lambda thing: (thing and thing(), number)[1]

    decorated: Any = guardjit.specialize(compiler)(eval("lambda thing: -1"))
    for _ in range(40):
        number = replace_code()
        run.check(decorated(None), number)
        held, code = guardjit.cache_entries(decorated), weakref.ref(decorated.__code__)
        run.check(decorated(replace_code), number)
        run.disturb(0.1)
        # Another thread's collection clears weak references some time before it frees the code.
        if run.undisturbed and code() is None:
            run.count("code objects")
            run.check([entry.valid for entry in held], [False] * len(held), "entries of dead code")


@scenario()
def cycles_and_resurrection(run: Run) -> None:
    """A decorated function is called from a finalizer in its own garbage cycle, and again after."""
    survivors: list[Any] = []

    class Phoenix:
        def __init__(self) -> None:
            self.thing, self.cycle = Thing(), self
            self.tag_of: Any = guardjit.specialize(lambda frame: (self, by_identity(frame))[1])(
                lambda thing: None
            )
            self.answers = [self.tag_of(self.thing)]

        def __del__(self) -> None:
            self.answers.append(self.tag_of(self.thing))
            survivors.append(self)

    for _ in range(10):
        Phoenix()
    gc.collect(1)
    while survivors:
        phoenix = survivors.pop()
        answers = [*phoenix.answers, phoenix.tag_of(phoenix.thing)]
        run.check(answers, [phoenix.thing.tag] * 3)
        run.count("resurrections")
