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
from guardjit.compiler.tiering import parameters
from guardjit.compiler.tiering.budget import Budget, ProgramBudget
from guardjit.compiler.tiering.sampling import user_code
from guardjit.compiler.tiering.sampling.forecast import Forecast
from guardjit.compiler.tiering.sampling.hook_control import HookControl
from guardjit.compiler.tiering.sampling.outline import Evidence
from guardjit.compiler.tiering.sampling.spots import Choice, Spot, Spots
from guardjit.compiler.tiering.sampling.user_code import SampledFrame

# Processor time in nanoseconds; the address of a callee that has just returned, or 0; the frames.
Sample = tuple[int, int, list[SampledFrame]]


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
        self.profiled: dict[int, CodeType] = {}
        self._load_compiler = load_compiler
        self._loop_entry: Any = None  # The module, once the compiler is loaded.
        self._forecast = Forecast()
        self._visits = 0
        self._entering: dict[int, Spot] = {}  # By thread.
        self._count_began = 0, 0
        self._next_search = 0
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
            self._entering.pop(_thread.get_ident(), None)
            heated = self.record(samples)
            frames = samples[-1][2] if samples else []
            self._end_count()
            if heated and not self.obstacle and not user_code.is_importing_library(frames):
                ready = [spot for spot in heated if self._is_warm(spot)]
                for spot in sorted(ready, key=lambda spot: -spot.heat):
                    if self._advance(spot, frames):
                        break
            self.hook.review(self.now)
            self.hook.apply(is_active=True)
        finally:
            self._lock.release()

    def arrive(self, code: CodeType, offset: int, trips_left: int) -> object:
        """A watched loop is at its header. Give the way into compiled code, or None to go on."""
        spot = self._entering.pop(_thread.get_ident(), None)
        if spot is None or spot.owner.link() is not code:
            self._forecast.note(code, trips_left, self.now)
            return None
        spot.cool()
        spot.price = self._loop_entry.price_at(code, offset)
        if spot.price > self.budget.balance():
            return None
        entry = self._loop_entry.plan(code, offset)
        spot.entries += 1
        spot.has_failed = entry is None
        return entry

    def record(self, samples: tuple[Sample, ...]) -> set[Spot]:
        """Add samples to the profile and to the spots' heat. Gives the spots that got some."""
        heated, funds = set(), self.budget.balance()
        for duration, returned, frames in samples:
            self.now += duration
            is_import = user_code.is_importing_library(frames)
            if returned and not is_import and (callee := self._find(returned, frames)):
                frames.insert(0, (callee, -(self.spots.of(callee).choice is Choice.COMPILE)))
            if self.profile is not None:
                self._add_to_profile(self.profile, duration, frames)
            if is_import:
                continue
            if frames and frames[0][1] < 0:
                self.hook.note_compiled(duration)
            spot, evidence = self.spots.root_of(frames, funds)
            if spot is not None:
                if not spot.heat:
                    spot.heated_since = self.now - duration
                spot.heat += duration
                spot.numeric_heat += duration * (evidence is Evidence.STRONG)
                heated.add(spot)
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

    def _is_warm(self, spot: Spot) -> bool:
        return spot.heat >= max(
            parameters.WARM * spot.patience, parameters.LEAST_SHARE * (self.now - spot.heated_since)
        )

    def _is_hot(self, spot: Spot) -> bool:
        """Whether the time that it has taken, or will take, is worth the next step."""
        is_numeric = 2 * spot.numeric_heat > spot.heat
        rule = parameters.HOTNESS[self._loop_entry is not None, is_numeric]
        share = spot.heat / max(self.now - spot.heated_since, spot.heat)
        ahead = share * self._forecast.time_left(self.now)
        return spot.heat >= rule.past * spot.patience or ahead >= rule.ahead * spot.patience

    def _advance(self, spot: Spot, frames: list[SampledFrame]) -> bool:
        """Take a warm spot one step further. Gives whether that was all for this review."""
        owner, is_hot = spot.owner, self._is_hot(spot)
        if owner.is_called and spot.is_called_often is None:
            if is_hot or 2 * spot.numeric_heat > spot.heat:
                self._begin_count(spot)
            return self._visit_loop(frames)
        if not is_hot or not self._prepare_compiler(frames):
            return self._visit_loop(frames)
        if spot.is_called_often and owner.choice is Choice.COMPILE:
            self._review_chosen(spot)
        elif spot.is_called_often or (owner.is_called and spot.entries):
            self.hook.choose(spot, self.now)
        if spot.is_called_often is not False and owner.is_called:
            spot.cool()
        elif spot.nest is None:
            spot.has_failed = True
        else:
            self._entering[_thread.get_ident()] = spot
            spot.heat //= 2  # The header may be out of reach, and a watch has its price.
            spot.numeric_heat //= 2
            _cache.watch_loops(owner.code, spot.nest.headers)
        return True

    def _review_chosen(self, spot: Spot) -> None:
        """A function runs as Python although its calls are offered to the compiler."""
        price = self._loop_entry.price_of_call(spot.owner.code)
        if price is None:
            spot.has_failed = True
            self.hook.drop(spot.owner)
        else:
            spot.price = price

    def _begin_count(self, spot: Spot) -> None:
        if self.hook.counted is None:
            self.hook.counted, self._count_began = spot, (spot.owner.calls(), spot.heat)
            spot.owner.choose(max(spot.owner.choice, Choice.COUNT))

    def _end_count(self) -> None:
        """Learn from one period with the hook on how long a spot's calls take."""
        spot, self.hook.counted = self.hook.counted, None
        if spot is None:
            return
        if spot.owner.choice is Choice.COUNT:
            spot.owner.choose(Choice.IGNORE)
        calls, heat = spot.owner.calls() - self._count_began[0], spot.heat - self._count_began[1]
        if heat > 0:
            spot.is_called_often = calls > 0
            spot.is_brief |= heat < calls * parameters.BRIEF_CALL

    def _visit_loop(self, frames: list[SampledFrame]) -> bool:
        """Look at one of the running loops, for the forecast. Each has two turns in a row."""
        if self._visits >= parameters.FIRST_VISITS + self.now // parameters.VISIT_INTERVAL:
            return False
        owners = [(self.spots.of(code), offset) for code, offset in reversed(frames) if offset >= 0]
        spots = [
            owner.spot_at(offset)
            for owner, offset in owners
            if not owner.is_library + owner.suspends
        ]
        if loops := [(spot.owner.code, spot.nest.headers) for spot in spots if spot.nest]:
            _cache.watch_loops(*loops[self._visits // 2 % len(loops)])
            self._visits += 1
        return bool(loops)

    def _prepare_compiler(self, frames: list[SampledFrame]) -> bool:
        """Load the compiler if need be. Gives whether the budget has room for a compile."""
        advance = int(self._forecast.time_left(self.now) * parameters.SHARE_OF_PYTHON)
        self.budget.allowance = parameters.PROGRAM_ALLOWANCE + advance
        price = 0 if "numpy" in sys.modules else parameters.PRICE_OF_NUMPY
        if self.budget.balance() < price + parameters.LEAST_RETRY:
            return False
        if self._loop_entry is None:
            if user_code.may_yet_configure_numpy(frames):
                return False
            if name := user_code.obstacle_to_importing():
                self.obstacle = f"the program's {name} hides the module of that name"
                return False
            self.budget.charge(price)
            self.load(self.budget)
        return True

    def load(self, budget: Budget) -> None:
        """Import the compiler, which is to spend from `budget`."""
        began = time.thread_time_ns()
        self._load_compiler(budget)
        self._loop_entry = importlib.import_module(f"{__package__}.loop_entry")
        self.load_time = time.thread_time_ns() - began
