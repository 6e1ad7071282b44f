"""The terms in which an operation declares what it touches, what it may do and what it gives."""

from enum import Enum, Flag, IntFlag, auto
from typing import NamedTuple


class Heap(IntFlag):
    """Alias classes. A write to one of them never changes what is read from another."""

    NONE = 0
    ARRAY_DATA = auto()
    FIELDS = auto()  # The attributes of instances, classes and modules.
    LIST_ITEMS = auto()  # Also the length of a list.
    DICT_ITEMS = auto()
    CELLS = auto()
    RANDOM_STATE = auto()
    ERROR_STATE = auto()  # What `np.errstate` sets.
    FLOAT_FLAGS = auto()  # Only as something read: see `May.SET_FLAGS`.

    OBJECTS = FIELDS | LIST_ITEMS | DICT_ITEMS | CELLS  # The places that hold references.


class May(Flag):
    """What an operation may do besides giving its result."""

    NOTHING = 0
    EXIT = auto()  # Leave by the snapshot in force, for Python to redo the operation.
    RAISE = auto()  # Exit where Python would raise, so it must not run where Python would not.
    SET_FLAGS = auto()  # Meet a floating-point condition that NumPy would report.
    RUN_CODE = auto()  # Let a thread, handler, callback or finalizer run, which can touch anything.
    RUN_OUT_OF_MEMORY = auto()
    TRAP = auto()  # Crash, if it ran ahead of the check that makes it safe.
    NEED_GIL = auto()
    BOX_OPERANDS = auto()  # Show its operands to Python as objects.
    KEEP_OPERANDS = auto()  # Leave references to its operands behind.


class Result(Enum):
    """Where a result comes from, which decides who owns it and what it can alias."""

    COMPUTED = auto()  # A number, or a new array that gets memory only if it leaves its kernel.
    BUFFERED = auto()  # A number, or a new array whose memory a pass appends to the operands.
    ALLOCATED = auto()  # A new array with memory of its own.
    OWNED = auto()  # A new reference to what may exist already.
    BORROWED = auto()  # What its operand, or the caller, keeps alive.
    VIEW = auto()  # Some of the elements of its first operand.


class Fusion(NamedTuple):
    """How an operation on arrays takes part in a kernel."""

    over_operand: bool = False  # The loops go over its first operand instead of its result.
    in_memory: int = 0  # So many leading operands are not read at the index of the loops.
    uses_index: bool = False  # It needs the index along its `axis`, which so keeps its own loop.
