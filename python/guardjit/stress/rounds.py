"""Plays scenarios in rounds: one alone, then several on threads among resets and collections."""

import argparse
import collections
import faulthandler
import gc
import random
import sys
import threading
import time
import traceback
import warnings
from typing import NamedTuple

import numpy as np

import guardjit
from guardjit.stress.footprint import resident_bytes, under_sanitizer
from guardjit.stress.sabotage import SABOTAGE
from guardjit.stress.scenarios import Failure, Run, Scenario

THREADS = 4
SECONDS_UNTIL_HUNG = 180
PROGRESS_SECONDS = 5

# What the second half of a run may add. Caches in NumPy, LLVM and malloc fill up slowly.
RESIDENT_SLACK = 24 * 2**20
OBJECT_SLACK = 5000


class Footprint(NamedTuple):
    resident: int
    objects: int

    @classmethod
    def measure(cls) -> "Footprint":
        gc.collect()
        return cls(resident_bytes(), len(gc.get_objects()))


class Stress:
    def __init__(self, seed: int, scenarios: list[Scenario]) -> None:
        self.seed = seed
        self.scenarios = scenarios
        self.rounds = 0
        self.done: dict[str, collections.Counter[str]] = collections.defaultdict(
            collections.Counter
        )
        self.live_at_start = guardjit.live_objects()

    def play_round(self, number: int) -> None:
        """Everything in a round but the order of its threads follows from the seed and `number`."""
        rng = random.Random(f"{self.seed}/{number}")
        mixable = [scenario for scenario in self.scenarios if not scenario.alone]
        if number % 2 and mixable:
            self._play_together(rng.choices(mixable, k=THREADS), rng)
        else:
            scenario = self.scenarios[number // 2 % len(self.scenarios)]
            run = Run(rng.getrandbits(64), undisturbed=True)
            scenario.play(run)
            self._tally(scenario.name, run)
        self.rounds += 1
        self._check_nothing_is_left()

    def _play_together(self, scenarios: list[Scenario], rng: random.Random) -> None:
        runs = [Run(rng.getrandbits(64), undisturbed=False) for _ in scenarios]
        errors: list[BaseException] = []

        def play(scenario: Scenario, run: Run) -> None:
            try:
                scenario.play(run)
            except BaseException as error:
                errors.append(error)

        threads = [
            threading.Thread(target=play, args=pair) for pair in zip(scenarios, runs, strict=True)
        ]
        for thread in threads:
            thread.start()
        meddler = Run(rng.getrandbits(64), undisturbed=False)
        while any(thread.is_alive() for thread in threads):
            meddler.disturb(chance=1)
            time.sleep(rng.random() / 50)
        if errors:
            raise errors[0]
        for scenario, run in zip(scenarios, runs, strict=True):
            self._tally(scenario.name, run)
        self._tally("(meanwhile)", meddler)

    def _tally(self, name: str, run: Run) -> None:
        self.done[name].update(run.counts, runs=1)

    def _check_nothing_is_left(self) -> None:
        guardjit.reset()
        for _ in range(4):
            if guardjit.live_objects() == self.live_at_start:
                return
            gc.collect()
        raise Failure(f"leak: {guardjit.live_objects()} are alive, not {self.live_at_start}")

    def print_table(self) -> None:
        print(f"\n{'scenario':24}{'runs':>7}{'checks':>11}  also")
        for name, counts in sorted(self.done.items()):
            rest = {what: n for what, n in sorted(counts.items()) if what not in ("runs", "checks")}
            also = ", ".join(f"{n:,} {what}" for what, n in rest.items())
            print(f"{name:24}{counts['runs']:7,}{counts['checks']:11,}  {also}")


def check_flat(middle: Footprint, end: Footprint) -> None:
    resident, objects = end.resident - middle.resident, end.objects - middle.objects
    print(f"\nin the second half: resident memory {resident / 2**20:+.1f} MB, objects {objects:+}")
    if objects > OBJECT_SLACK or (resident > RESIDENT_SLACK and not under_sanitizer()):
        raise Failure("leak: memory keeps growing")


def work(options: argparse.Namespace, scenarios: list[Scenario]) -> None:
    faulthandler.enable()
    sys.setswitchinterval(1e-4)
    warnings.simplefilter("ignore", guardjit.RecompileWarning)
    unraisable: list[str] = []
    sys.unraisablehook = lambda info: unraisable.extend(traceback.format_exception(info.exc_value))
    if options.sabotage:
        SABOTAGE[options.sabotage]()
    # Forced collections would otherwise spend their time on the modules that are loaded.
    guardjit.compile(lambda x: x * 2 + 1)(np.ones(3))
    guardjit.reset()
    gc.collect()
    gc.freeze()
    stress = Stress(options.seed, scenarios)
    start = last_progress = time.monotonic()
    middle = None
    # However short the time, every scenario is played once, so that all is loaded by the middle.
    while (elapsed := time.monotonic() - start) < options.seconds or middle is None:
        number = options.first_round + stress.rounds
        faulthandler.dump_traceback_later(SECONDS_UNTIL_HUNG, exit=True)
        try:
            stress.play_round(number)
            if unraisable:
                raise Failure("an exception was ignored:\n" + "".join(unraisable))
        except BaseException:
            print(f"in round {number}; go straight there with --first-round {number}", flush=True)
            raise
        if (
            middle is None
            and elapsed >= options.seconds / 2
            and stress.rounds >= 2 * len(scenarios)
        ):
            middle = Footprint.measure()
        if time.monotonic() - last_progress >= PROGRESS_SECONDS:
            last_progress = time.monotonic()
            checks = sum(counts["checks"] for counts in stress.done.values())
            size = f"{resident_bytes() / 2**20:.0f} MB"
            print(
                f"{elapsed:5.0f} s {stress.rounds:7,} rounds {checks:12,} checks {size:>8}",
                flush=True,
            )
    faulthandler.cancel_dump_traceback_later()
    stress.print_table()
    check_flat(middle, Footprint.measure())
    print(
        f"live_objects() came back to {stress.live_at_start} after each of {stress.rounds} rounds"
    )
