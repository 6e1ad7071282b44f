"""Keeps the frame hook on only while the chosen functions save more than it costs all calls."""

from guardjit import _cache
from guardjit.compiler.tiering import parameters
from guardjit.compiler.tiering.sampling.spots import CallCount, Choice, Sampled, Spot


class HookControl:
    """Times are in nanoseconds of sampled time."""

    def __init__(self) -> None:
        self.displacements = 0  # How often another tool has removed the hook.
        self._counted: dict[Sampled, tuple[int, int]] = {}  # With its calls and heat before.
        self._chosen: dict[Sampled, tuple[Spot, float]] = {}  # With its share of the time then.
        self._begin_period(0)

    def _begin_period(self, now: int) -> None:
        self._began, self._all_calls, self._compiled_time = now, _cache.hooked_calls(), 0
        self._calls = {sampled: sampled.calls() for sampled in self._chosen}

    def apply(self, is_active: bool) -> None:
        """Turn the hook on or off, and put it back if it has been displaced."""
        is_wanted = is_active and bool(self._chosen or self._counted)
        self.displacements += _cache.hook_chosen_calls(is_wanted)

    def begin_count(self, sampled: Sampled) -> None:
        """Count a function's calls until `end_counts`."""
        self._counted[sampled] = sampled.calls(), sampled.whole.heat
        sampled.choose(max(sampled.choice, Choice.COUNT))

    def end_counts(self, now: int) -> None:
        """A count holds for as long again as its function has been running, so counts are few."""
        while self._counted:
            sampled, (calls, heat) = self._counted.popitem()
            if sampled.choice is Choice.COUNT:
                sampled.choose(Choice.IGNORE)
            whole = sampled.whole
            if whole.heat > heat:
                expiry = 2 * now - whole.first_seen
                sampled.count = CallCount(sampled.calls() - calls, whole.heat - heat, expiry)

    def choose(self, spot: Spot, now: int) -> None:
        """Compile the calls of a spot's function from now on."""
        spot.owner.choose(Choice.COMPILE)
        self._chosen[spot.owner] = spot, spot.heat / max(now - spot.heated_since, spot.heat, 1)
        self._begin_period(now)

    def drop(self, sampled: Sampled) -> None:
        sampled.choose(Choice.IGNORE)
        self._chosen.pop(sampled, None)

    def drop_all(self) -> None:
        for sampled in list(self._chosen):
            self.drop(sampled)

    def note_compiled(self, time: int) -> None:
        self._compiled_time += time

    def review(self, now: int) -> None:
        """After a period, drop what is no longer called, or everything if it does not pay."""
        period = now - self._began
        if not self._chosen or period < parameters.HOOK_PERIOD:
            return
        cost = (_cache.hooked_calls() - self._all_calls) * parameters.HOOKED_CALL / period
        if cost > parameters.NEGLIGIBLE_HOOK_COST:
            for sampled in list(self._chosen):
                if sampled.calls() == self._calls[sampled] and not self._compiled_time:
                    self.drop(sampled)
            if self._saving(cost, self._compiled_time / period) < cost:
                for spot, _ in self._chosen.values():
                    spot.patience *= parameters.PATIENCE_GROWTH
                self.drop_all()
        self._begin_period(now)

    def _saving(self, cost: float, compiled: float) -> float:
        """The rest of the program is as fast as ever, so it shows how long these would take."""
        share = min(sum(share for _, share in self._chosen.values()), 0.95)
        return max(1 - compiled - cost, 0.05) * share / (1 - share) - compiled
