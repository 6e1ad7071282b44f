"""The tables of a plan: how the executor boxes spilled values, and what it does with them."""

from collections.abc import Hashable
from typing import NamedTuple

from guardjit.compiler.ir import ops
from guardjit.compiler.ir.graph import Origin, Value
from guardjit.compiler.ir.materialisation import Step
from guardjit.compiler.ir.types import DType, Number
from guardjit.compiler.reasons import Reason

# The kinds of box, in the order of cpp/runtime/plan.h.
OBJECT, BOOL, INT, FLOAT, COMPLEX, SCALAR, ARRAY, READ_ONLY_ARRAY, SUBCLASS_ARRAY = range(9)
PYTHON_NUMBERS = {"b": BOOL, "i": INT, "f": FLOAT, "c": COMPLEX}


class SpillSite(NamedTuple):
    boxes: list[tuple[int, DType | None, int]]  # Kind, dtype, and offset in words.
    steps: tuple[Step, ...]
    result: int
    owned: int = 0


def is_part(value: Value) -> bool:
    """Whether a value is an array that may not be the very object that its handle points to."""
    is_whole = value.op is ops.UNBOX or (value.op is ops.EMPTY and not value.attrs.get("managed"))
    return value.is_array and not is_whole


def box_of(value: Value) -> tuple[int, DType | None]:
    if isinstance(value.type, Number):
        return PYTHON_NUMBERS[value.dtype.kind] if value.type.python else SCALAR, value.dtype
    if not is_part(value):
        return OBJECT, None
    kind = READ_ONLY_ARRAY if value.array.readonly else ARRAY
    return SUBCLASS_ARRAY if value.array.mapped else kind, value.dtype


def words_of(value: Value) -> int:
    """The words that a spilled value takes. Part of an array has its handle and its layout."""
    if isinstance(value.type, Number):
        return (value.dtype.itemsize + 7) // 8
    return 4 + 2 * value.array.ndim if is_part(value) else 1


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
