"""The policy that the sampler calls: it heats spots, and has the hot ones compiled."""

import _thread
import collections
import importlib
import sys
import time
from collections.abc import Callable
from types import CodeType
from typing import Any

from guardjit import _cache
from guardjit.compiler.tiering import clock, parameters
from guardjit.compiler.tiering.budget import Budget, ProgramBudget
from guardjit.compiler.tiering.forecast.program import Forecast
from guardjit.compiler.tiering.forecast.trips import count_trips
from guardjit.compiler.tiering.outline import Evidence
from guardjit.compiler.tiering.sampling import user_code
from guardjit.compiler.tiering.sampling.hook_control import HookControl
from guardjit.compiler.tiering.sampling.spots import Choice, Spot, Spots
from guardjit.compiler.tiering.sampling.user_code import SampledFrame
from guardjit.compiler.work import Compiling

# Processor time in nanoseconds; the address of a callee that has just returned, or 0; the frames.
Sample = tuple[int, int, list[SampledFrame]]


def _can_be_reached(spot: Spot) -> bool:
    """A function must be called again, and a loop be in a call that goes on for some time."""
    owner = spot.owner
    calls = owner.count.calls if owner.count else 0
    return calls <= 1 if spot.nest else calls > 0 or owner.entries > 1


class Selection:
    """One for the process. Each thread brings its own samples, and acts on what they show."""

    def __init__(self, load_compiler: Callable[[Budget], object]) -> None:
        self.budget = ProgramBudget()
        self.spots = Spots()
        self.hook = HookControl()
        self.now = 0  # All the time that has been sampled, in nanoseconds.
        self.load_time = 0
        self.obstacle = ""  # Why nothing can be compiled, if that is so.
        self.profile: collections.Counter[tuple[int, int]] | None = None  # By code and offset.
        self.import_time = 0  # Of libraries.
        self.profiled: dict[int, CodeType] = {}
        self._load_compiler = load_compiler
        self._loop_entry: Any = None  # The module, once the compiler is loaded.
        self._forecast = Forecast()
        self._forecast_by_clock = Forecast()  # The budget earns from that.
        self._bounds: Any = None  # The forecast for `while` loops, once the compiler is loaded.
        self._visits = self._measures = 0
        self._entering: dict[int, Spot] = {}  # By thread.
        self._warm: set[Spot] = set()  # All that have heat.
        self._next_search = self._close_sampling_ends = 0
        self._lock = _thread.allocate_lock()

    def forget_other_threads(self) -> None:
        """Call in a forked child."""
        self._lock = _thread.allocate_lock()

    def review(self, samples: tuple[Sample, ...]) -> None:
        """Take in a thread's latest samples. Its innermost frame is at a safe point."""
        if not self._lock.acquire(blocking=False):
            return
        try:
            _cache.stop_watching_loops()
            if missed := self._entering.pop(_thread.get_ident(), None):
                # Its header may be far off, and a watch has its price.
                missed.patience *= 1 if missed.watches_outer_loop else 2
            heated = self.record(samples)
            frames = samples[-1][2] if samples else []
            self.hook.end_counts(self.now)
            if heated and not self.obstacle and not user_code.is_importing_library(frames):
                self._decide(heated, frames)
            self.hook.review(self.now)
            self.hook.apply(is_active=True)
            _cache.sample_seldom(self.now > self._close_sampling_ends and self.profile is None)
        finally:
            self._lock.release()

    def arrive(self, code: CodeType, offset: int, loop: object) -> object:
        """A watched loop is at its header. Give the way into compiled code, or None to go on."""
        spot = self._entering.pop(_thread.get_ident(), None)
        if spot is None or spot.owner.link() is not code:
            if (spot := self.spots.of(code).spot_at(offset)).runs_to_its_end:
                trips_left = loop if type(loop) is int else count_trips(loop)
                self._forecast.note(spot, trips_left, self.now + _cache.unreviewed_time())
                self._forecast_by_clock.note(spot, trips_left, self.budget.running_time())
            return None
        spot.price = self._loop_entry.price_at(code, offset)
        if spot.price > self.budget.balance():
            return None
        with Compiling():
            entry = self._loop_entry.plan(code, offset)
        spot.has_failed, spot.patience = entry is None, 1
        if entry is not None:
            if not spot.was_entered:
                self._note_compiled(spot)
            spot.cool()
            spot.was_entered = True
            spot.owner.entries += 1
        return entry

    def record(self, samples: tuple[Sample, ...]) -> set[Spot]:
        """Add samples to the profile and to the spots' heat. Gives the spots that got some."""
        heated: set[Spot] = set()
        for duration, returned, frames in samples:
            self.now += duration
            if user_code.is_importing_library(frames):
                self.import_time += duration
                continue
            if returned and (callee := self._find(returned, frames)):
                frames.insert(0, (callee, -(self.spots.of(callee).choice is Choice.COMPILE)))
            if self.profile is not None:
                self._add_to_profile(self.profile, duration, frames)
            if frames and frames[0][1] < 0:
                self.hook.note_compiled(duration)
            for spot, evidence in self.spots.covering(frames).items():
                if evidence is Evidence.STRONG and not spot.numeric_heat:
                    self._close_sampling_ends = self.now + parameters.CLOSE_SAMPLING
                spot.add_heat(duration, evidence, self.now)
                heated.add(spot)
        self._warm |= heated
        return heated

    def _add_to_profile(
        self, profile: collections.Counter[tuple[int, int]], time: int, frames: list[SampledFrame]
    ) -> None:
        """A library's time goes to the user's code that called it, unless it is compiled."""
        for code, offset in frames:
            sampled = self.spots.of(code)
            if offset < 0 or sampled.is_continuation or not sampled.is_library:
                self.profiled[id(code)] = code
                profile[id(code), offset] += time
                return

    def _find(self, address: int, frames: list[SampledFrame]) -> CodeType | None:
        if address not in self.spots.known and self.now >= self._next_search:
            began = time.thread_time_ns()
            running = [code for code, _ in frames if not self.spots.of(code).is_library]
            for code in [*user_code.with_nested(running), *user_code.defined_by_user()]:
                self.spots.of(code)
            self._next_search = self.now + parameters.SEARCH_PAUSE * (time.thread_time_ns() - began)
        sampled = self.spots.known.get(address)
        return sampled.link() if sampled else None

    def _decide(self, heated: set[Spot], frames: list[SampledFrame]) -> None:
        """Take at most one step towards compiled code."""
        hot = [spot for spot in heated if spot.heat >= parameters.HOT * spot.patience]
        for spot in hot:
            if spot.nest is None and spot.owner.choice is Choice.COMPILE:
                self._review_chosen(spot)
        if self._awaits_bounds(hot, frames):
            return
        gains = self._gains([spot for spot in hot if spot.heat and not spot.was_entered])
        uncounted = {spot.owner for spot in gains if spot.owner.needs_count(self.now)}
        for sampled in uncounted:
            self.hook.begin_count(sampled)
        best = max(filter(_can_be_reached, gains), key=gains.__getitem__, default=None)
        warm = [spot for spot in heated if spot.heat >= parameters.WARM * spot.patience]
        if best and not uncounted and self._prepare_compiler(frames):
            if best.nest:
                self._enter(best)
            else:
                self.hook.choose(best, self.now)
                self._note_compiled(best)
        elif again := [spot for spot in warm if spot.was_entered and _can_be_reached(spot)]:
            self._enter(again[0])
        elif warm and not uncounted:
            self._visit_loop(frames)

    def _gains(self, spots: list[Spot]) -> dict[Spot, float]:
        """Give the time that each would save less its price, if that is a gain and affordable.

        A caller covers more of the time than its callee does, and costs more to compile.
        """
        loops = [spot.first_seen for spot in spots if spot.nest or _can_be_reached(spot)]
        age = self.now - min(loops or [spot.first_seen for spot in spots], default=self.now)
        bounded_end = self._bounds_end()
        self.budget.foreseen_end = max(self._forecast_by_clock.time_left(0), bounded_end)
        time_left = max(
            self._forecast.time_left(self.now),
            bounded_end - self.budget.running_time(),
            parameters.FUTURE_PER_PAST * age,
        )
        loading = self._price_of_loading()
        funds = self.budget.balance() - loading
        prices = {spot: spot.expected_price() for spot in spots}
        savings = {spot: spot.expected_saving(self.now) * time_left for spot in spots}
        gains = {spot: savings[spot] - prices[spot] - loading for spot in spots}
        best = max(filter(_can_be_reached, spots), key=gains.__getitem__, default=None)
        # While the best has to wait, the budget goes only to what gives as much for its price.
        least_yield = savings[best] / prices[best] if best and prices[best] > funds else 0
        return {
            spot: gain
            for spot, gain in gains.items()
            if gain > 0 and prices[spot] <= funds and savings[spot] >= least_yield * prices[spot]
        }

    def _enter(self, spot: Spot) -> None:
        assert spot.nest is not None
        self._entering[_thread.get_ident()] = spot
        spot.chosen_at = spot.chosen_at or self.now
        # Entering an inner loop captures it twice: for the rest of this trip, and for later trips.
        spot.watches_outer_loop = (
            len(spot.nest.headers) > 1
            and self.now - spot.chosen_at < parameters.WAIT_FOR_OUTER_LOOP
            and spot.expected_price() > parameters.PRICE_WORTH_WAITING
        )
        headers = frozenset([spot.nest.start]) if spot.watches_outer_loop else spot.nest.headers
        _cache.watch_loops(spot.owner.code, headers)

    def _note_compiled(self, spot: Spot) -> None:
        """The time that has been sampled no longer tells what is left to gain."""
        for callee in spot.callees:
            callee.owner.root = spot
        while self._warm:
            self._warm.pop().cool()

    def _review_chosen(self, spot: Spot) -> None:
        """A function runs as Python although its calls are offered to the compiler."""
        price = self._loop_entry.price_of_call(spot.owner.code)
        if price is None:
            spot.has_failed = True
            self.hook.drop(spot.owner)
        else:
            spot.price = price
        spot.cool()

    def _visit_loop(self, frames: list[SampledFrame]) -> None:
        """Look at one of the running loops, for the forecast. They take turns."""
        if self._visits >= parameters.FIRST_VISITS + self.now // parameters.VISIT_INTERVAL:
            return
        owners = [(self.spots.of(code), offset) for code, offset in reversed(frames) if offset >= 0]
        spots = [owner.spot_at(offset) for owner, offset in owners if not owner.is_library]
        loops = [
            (spot.owner.code, spot.nest.headers)
            for spot in spots
            if spot.nest and spot.runs_to_its_end and not spot.owner.suspends
        ]
        if loops:
            _cache.watch_loops(*loops[self._visits // 2 % len(loops)])
            self._visits += 1

    def _awaits_bounds(self, hot: list[Spot], frames: list[SampledFrame]) -> bool:
        """Look at the conditions of numeric `while` loops that the budget does not cover.

        Gives whether a first forecast is near, which may spare compiling their callees.
        """
        least = parameters.HOT if self._loop_entry else parameters.HEAT_FOR_BOUNDS
        funds = self.budget.balance() - self._price_of_loading()
        codes = [
            spot.owner.code
            for spot in hot
            if spot.nest and not (spot.runs_to_its_end or spot.was_entered)
            if spot.numeric_heat >= least and spot.expected_price() > funds
        ]
        is_due = self._measures < parameters.FIRST_VISITS + self.now // parameters.VISIT_INTERVAL
        if not (codes and is_due and "numpy" in sys.modules):
            return False
        if self._prepare_compiler(frames):
            self._bounds.observe_running(self.budget.running_time(), codes)
        self._measures += 1
        return self._measures <= parameters.FORECAST_SAMPLES + 1 and not self._bounds_end()

    def _bounds_end(self) -> int:
        return self._bounds.total if self._bounds else 0

    def _price_of_loading(self) -> int:
        if self._loop_entry is not None:
            return 0
        lacks_numpy = "numpy" not in sys.modules
        return parameters.PRICE_OF_COMPILER + lacks_numpy * parameters.PRICE_OF_NUMPY

    def _prepare_compiler(self, frames: list[SampledFrame]) -> bool:
        """Load the compiler if need be. Gives whether it was there already."""
        if self._loop_entry is None:
            if user_code.may_yet_configure_numpy(frames):
                return False
            if name := user_code.obstacle_to_importing():
                self.obstacle = f"the program's {name} hides the module of that name"
                return False
            price, began = self._price_of_loading(), clock.now()
            self.budget.charge(price)  # Also if it fails, and is tried again.
            self.load(self.budget)
            self.budget.note_time(price, clock.now() - began)
            return False  # That has shown how slow the machine is, which may change the choice.
        return True

    def load(self, budget: Budget) -> None:
        """Import the compiler, which is to spend from `budget`."""
        began = time.thread_time_ns()
        with Compiling():
            self._load_compiler(budget)
            self._loop_entry = importlib.import_module(f"{__package__}.loop_entry")
        self._bounds = self._loop_entry.Forecast()
        self.load_time = time.thread_time_ns() - began
