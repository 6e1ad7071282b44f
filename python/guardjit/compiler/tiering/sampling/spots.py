"""The places that could be compiled, and which of them a sample counts for."""

import functools
import weakref
from enum import IntEnum
from types import CodeType
from typing import NamedTuple

from guardjit import _cache
from guardjit.compiler.tiering import outline, parameters
from guardjit.compiler.tiering.outline import Evidence, Nest
from guardjit.compiler.tiering.sampling import user_code
from guardjit.compiler.tiering.sampling.user_code import SampledFrame

# Of co_flags. The module that names them is slow to import.
_FUNCTION, _SUSPENDS = 0x1, 0x20 | 0x80 | 0x200


class Choice(IntEnum):
    """What the hook does with the calls of some code. cpp/cache/extra_state.h has the same."""

    IGNORE = 0
    COUNT = 1
    COMPILE = 2


class CallCount(NamedTuple):
    """The calls of a function in one period with the hook on."""

    calls: int
    heat: int  # What the function took meanwhile.
    expiry: int


class Sampled:
    """A code object that a sample has shown. This does not keep it alive."""

    def __init__(self, code: CodeType, link: "weakref.ref[CodeType]") -> None:
        self.link = link
        self.is_library = user_code.is_library(code.co_filename)
        self.is_numpy = self.is_library and user_code.is_numpy(code.co_filename)
        self.is_continuation = any(type(each) is _cache.Prologue for each in code.co_consts)
        self.is_called = bool(code.co_flags & _FUNCTION) and not self.is_continuation
        self.is_comprehension = code.co_varnames[:1] == (".0",)
        self.suspends = bool(code.co_flags & _SUSPENDS)
        self.is_ours = user_code.is_ours(code.co_filename)
        self.choice = Choice.IGNORE
        self.root: Spot | None = None  # The latest caller to be compiled.
        self.count: CallCount | None = None
        self.entries = 0  # Of its loops, while they were running.
        self._spots: dict[Nest | None, Spot] = {}

    @property
    def code(self) -> CodeType:
        """Only for use while a sample holds the code."""
        code = self.link()
        assert code is not None
        return code

    @functools.cached_property
    def nests(self) -> list[Nest]:
        return outline.nests_of(self.code)

    def spot_at(self, offset: int) -> "Spot":
        return self._spot(next((n for n in self.nests if n.start <= offset < n.end), None))

    @functools.cached_property
    def whole(self) -> "Spot":
        return self._spot(None)

    def _spot(self, nest: Nest | None) -> "Spot":
        return self._spots.get(nest) or self._spots.setdefault(nest, Spot(self, nest))

    def choose(self, choice: Choice) -> None:
        self.choice = choice
        if (code := self.link()) is not None:
            _cache.choose(code, choice)

    def needs_count(self, now: int) -> bool:
        return self.is_called and (self.count is None or now >= self.count.expiry)

    def calls(self) -> int:
        """Those that the hook has seen while the choice was to count or compile them."""
        code = self.link()
        return 0 if code is None else _cache.chosen_calls(code)


class Spot:
    """An outermost loop, or a whole function. Times are in nanoseconds."""

    def __init__(self, owner: Sampled, nest: Nest | None) -> None:
        code = owner.code
        self.owner, self.nest = owner, nest
        self.evidence = outline.evidence_in(code, nest, owner.is_library)
        self.size = outline.size_of(code, nest)
        self.runs_to_its_end = nest is not None and outline.runs_to_its_end(code, nest)
        # The whole functions that samples have shown below it, with the loops around each call.
        self.callees: dict[Spot, int] = {}
        self.heat = 0  # Time as Python, here and in the callees that would be compiled with it.
        self.numeric_heat = 0  # That part of it for which the evidence is strong.
        self.first_seen = self.heated_since = -1
        self.patience = 1  # A factor on the heat that it needs.
        self.chosen_at = 0  # When its loops were first watched, to enter one.
        self.was_entered = self.watches_outer_loop = False
        self.price = 0  # What the budget must hold before it is tried again.
        self.has_failed = _cache.is_skipped(code) or not (nest or owner.is_called)

    def add_heat(self, time: int, evidence: Evidence, now: int) -> None:
        if not self.heat:
            self.heated_since = now - time
        if self.first_seen < 0:
            self.first_seen = now - time
        self.heat += time
        self.numeric_heat += time * (evidence is Evidence.STRONG)

    def cool(self) -> None:
        self.heat = self.numeric_heat = 0

    def expected_price(self) -> int:
        """Capture may go round a loop again. An attempt that was stopped gives a lower bound."""
        growth = parameters.PRICE_GROWTH_IN_LOOP
        size = self.size + sum(
            spot.size * growth ** max(loops - (not spot.owner.nests), 0)
            for spot, loops in self.callees.items()
            if spot is not self
        )
        price = int(size * parameters.EXPECTED_PRICE_OF_INSTRUCTION)
        return max(2 * self.price, price, parameters.LEAST_RETRY)

    def expected_saving(self, now: int) -> float:
        """The share of the program's time that compiling it would save."""
        saved = parameters.NUMERIC_SAVING * self.numeric_heat
        saved += parameters.OTHER_SAVING * (self.heat - self.numeric_heat)
        count = self.owner.count
        if self.nest is None and count and self not in self.callees:  # Recursive calls are native.
            saved -= self.heat * parameters.COMPILED_CALL * count.calls / max(count.heat, 1)
        return saved / max(now - self.heated_since, self.heat, 1)


class Spots:
    """All code that has been sampled, by address."""

    def __init__(self) -> None:
        self.known: dict[int, Sampled] = {}

    def of(self, code: CodeType) -> Sampled:
        address, known = id(code), self.known
        if (found := known.get(address)) is None:
            # A callback written in Python would be seen by tracers, and could swallow a Ctrl-C.
            link = weakref.ref(code, functools.partial(known.pop, address))
            found = known[address] = Sampled(code, link)
        return found

    def covering(self, frames: list[SampledFrame]) -> dict[Spot, Evidence]:
        """Find the spots whose compiled code would have covered a sample."""
        found: dict[Spot, Evidence] = {}
        below: dict[Spot, int] = {}
        callee, depth = None, 0
        evidence = Evidence.NONE
        for code, offset in frames:
            sampled = self.of(code)
            if offset < 0 or sampled.is_ours or depth == parameters.DEEPEST_INLINING:
                break
            if sampled.is_numpy and not below:  # The compiler has its own models of these.
                evidence = Evidence.STRONG
                continue
            if callee and sampled.is_library and not callee.is_library:
                break
            spot = sampled.spot_at(offset)
            evidence = max(evidence, spot.evidence)
            if evidence is Evidence.NONE or spot.has_failed:
                break
            below = {each: loops + bool(spot.nest) for each, loops in below.items()}
            if not (sampled.suspends or sampled.is_comprehension):
                for each in (spot, sampled.whole):
                    if not each.has_failed:
                        each.callees.update(below)
                        found[each] = evidence
            below.setdefault(sampled.whole, 0)
            callee, depth = sampled, depth + 1
        return found
