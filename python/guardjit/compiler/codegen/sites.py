"""The tables of a plan: how the executor boxes spilled values, and what it does with them."""

from collections.abc import Hashable
from typing import NamedTuple

from guardjit.compiler.ir.graph import Origin
from guardjit.compiler.ir.materialisation import Step
from guardjit.compiler.ir.types import DType
from guardjit.compiler.reasons import Reason

# The kinds of box, in the order of cpp/runtime/plan.h.
OBJECT, BOOL, INT, FLOAT, COMPLEX, SCALAR, ARRAY, READ_ONLY_ARRAY, SUBCLASS_ARRAY = range(9)
PYTHON_NUMBERS = {"b": BOOL, "i": INT, "f": FLOAT, "c": COMPLEX}


class SpillSite(NamedTuple):
    boxes: list[tuple[int, DType | None, int]]  # Kind, dtype, and offset in words.
    steps: tuple[Step, ...]
    result: int
    owned: int = 0


def _do_nothing() -> None:
    """On entering this, the interpreter raises what another thread has asked it to."""


class Tables:
    def __init__(self) -> None:
        self.sites: list[SpillSite] = []
        self.checks: list[tuple[Origin, Reason]] = []
        self.argument_count = 0
        self.slot_count = 0
        self.reads_flags = False
        self.checks_flags = False
        self.restart = -1
        self.warn: object = None
        self.function = -1
        self.recheck = -1
        self.do_nothing = _do_nothing
        self.places: dict[Hashable, int] = {}
        self.keys: list[object] = []  # The objects whose addresses are in the code.

    def add(self, site: SpillSite) -> int:
        self.sites.append(site)
        return len(self.sites) - 1

    def add_place(self, kind: Hashable, owner: Hashable, key: Hashable) -> int:
        """The number of the place that a store writes. The plan will keep `key` alive."""
        self.keys.append(key)
        return self.places.setdefault((kind, owner, hash(key), key), len(self.places))
