"""The places that could be compiled, and which of them a sample counts for."""

import functools
import weakref
from enum import IntEnum
from types import CodeType

from guardjit import _cache
from guardjit.compiler.tiering import parameters
from guardjit.compiler.tiering.sampling import outline, user_code
from guardjit.compiler.tiering.sampling.outline import Evidence, Nest
from guardjit.compiler.tiering.sampling.user_code import SampledFrame

# Of co_flags. The module that names them is slow to import.
_FUNCTION, _SUSPENDS = 0x1, 0x20 | 0x80 | 0x200


class Choice(IntEnum):
    """What the hook does with the calls of some code. cpp/cache/extra_state.h has the same."""

    IGNORE = 0
    COUNT = 1
    COMPILE = 2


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
        nest = next((nest for nest in self.nests if nest.start <= offset < nest.end), None)
        return self._spots.get(nest) or self._spots.setdefault(nest, Spot(self, nest))

    def choose(self, choice: Choice) -> None:
        self.choice = choice
        if (code := self.link()) is not None:
            _cache.choose(code, choice)

    def calls(self) -> int:
        """Those that the hook has seen while the choice was to count or compile them."""
        code = self.link()
        return 0 if code is None else _cache.chosen_calls(code)


class Spot:
    """An outermost loop, or all of a function that is outside its loops. Times are nanoseconds."""

    def __init__(self, owner: Sampled, nest: Nest | None) -> None:
        self.owner, self.nest = owner, nest
        self.evidence = outline.evidence_in(owner.code, nest, owner.is_library)
        self.heat = 0  # Time as Python, here and in the callees that would be inlined.
        self.numeric_heat = 0  # That part of it for which the evidence is strong.
        self.heated_since = 0
        self.patience = 1  # A factor on the heat that it needs.
        # It is better compiled as a part of its caller.
        self.is_brief = nest is None or owner.is_comprehension
        self.is_called_often: bool | None = None  # Or else one call goes on and on.
        self.entries = 0  # Of its loop, while it was running.
        self.price = 0  # What the budget must hold before it is tried again.
        self.has_failed = _cache.is_skipped(owner.code) or not (nest or owner.is_called)
        self.root: Spot | None = None  # The caller that has taken its heat.

    def cool(self) -> None:
        self.heat = self.numeric_heat = 0
        self.is_called_often = None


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

    def root_of(self, frames: list[SampledFrame], funds: int) -> tuple[Spot | None, Evidence]:
        """Find where compiling should begin to cover a sample: the nearest loop that is not brief.

        If that is out of reach, it is the outermost function below it.
        """
        chain: list[Spot] = []
        evidence = Evidence.NONE
        for code, offset in frames:
            sampled = self.of(code)
            if offset < 0 or sampled.is_ours or len(chain) == parameters.DEEPEST_INLINING:
                break
            if sampled.is_numpy and not chain:  # The compiler has its own models of these.
                evidence = Evidence.STRONG
                continue
            if chain and sampled.is_library and not chain[-1].owner.is_library:
                break
            spot = sampled.spot_at(offset)
            evidence = max(evidence, spot.evidence)
            if evidence is Evidence.NONE:
                break
            if sampled.suspends and not chain:
                continue
            if sampled.suspends or spot.has_failed or spot.price > funds:
                break
            chain.append(spot)
            if not spot.is_brief:
                break
        for inlined in chain[:-1]:
            inlined.root = chain[-1]
        return (chain[-1] if chain else None), evidence
