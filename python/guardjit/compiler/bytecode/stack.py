"""What each slot of CPython's stack holds, and how that maps to the normalised stack."""

from enum import Enum, auto
from typing import NamedTuple

from guardjit.compiler.bytecode.native import SELF_IS_ABOVE


class Slot(Enum):
    """The kinds of stack slot. Only the first two are on the normalised stack."""

    VALUE = auto()
    OWNER = auto()  # a value that is incomplete without the SELF or INDEX above it
    NULL = auto()
    METHOD = auto()  # NULL, or a function whose `self` is the value above
    SELF = auto()  # NULL, or the `self` of the function below
    INDEX = auto()  # NULL, or how far a loop is through the list or tuple below
    HANDLING = auto()  # belongs to an exception that is being handled


class Saved(NamedTuple):
    """A local put aside while an inlined comprehension uses its place in the frame."""

    place: int
    outer: str
    inner: str


Stack = tuple[Slot | Saved, ...]

VISIBLE = (Slot.VALUE, Slot.OWNER)
CALLABLE: Stack = (Slot.VALUE, Slot.NULL) if SELF_IS_ABOVE else (Slot.NULL, Slot.VALUE)
METHOD: Stack = (Slot.OWNER, Slot.SELF) if SELF_IS_ABOVE else (Slot.METHOD, Slot.VALUE)


def depth_of(stack: Stack) -> int:
    """Count the slots that are on the normalised stack."""
    return stack.count(Slot.VALUE) + stack.count(Slot.OWNER)


def name_at(place: int, stack: Stack, names: list[str]) -> str:
    """Tell which normalised variable is in a place of the frame."""
    for slot in reversed(stack):
        if type(slot) is Saved and slot.place == place:
            return slot.inner
    return names[place]


def can_be_read(stack: Stack) -> bool:
    """Tell whether a running frame's values can be taken: no pair of slots is torn apart."""
    owners = [i for i, slot in enumerate(stack) if slot is Slot.OWNER]
    partners = [i - 1 for i, slot in enumerate(stack) if slot in (Slot.SELF, Slot.INDEX)]
    return owners == partners and Slot.HANDLING not in stack
