"""The catalogue of reasons for which code runs as Python.

Messages, hints and the page on what compiles all come from these records.
"""

from typing import NamedTuple


class Reason(NamedTuple):
    """Why something was left to Python, and what a user can do about it."""

    name: str
    message: str
    hint: str


CATALOGUE: dict[str, Reason] = {}


def reason(name: str, message: str, hint: str) -> Reason:
    """Enter a reason in the catalogue."""
    CATALOGUE[name] = Reason(name, message, hint)
    return CATALOGUE[name]


class Decline(Exception):
    """The operation at hand cannot go into the graph, so Python must run it."""

    def __init__(self, reason: Reason, detail: str = "") -> None:
        super().__init__(f"{reason.message}: {detail}" if detail else reason.message)
        self.reason = reason
        self.detail = detail


# Reasons to leave a running plan.

OVERFLOW = reason(
    "overflow",
    "a Python integer does not fit in 64 bits",
    "Use a NumPy integer if it should wrap, or a float if it need not be exact.",
)
OUT_OF_RANGE = reason("out-of-range", "an index is out of range", "Test the index before using it.")
WILL_RAISE = reason(
    "will-raise", "the operation raises an exception", "Test for the case instead of catching it."
)
SPECULATION = reason(
    "speculation",
    "a size, type or layout differs from the one seen when compiling",
    "Keep dtypes and broadcasting the same from one call or trip to the next.",
)
OVERLAP = reason(
    "overlap", "arrays that were compiled as separate overlap", "Pass arrays that share no memory."
)
FLOATING_POINT = reason(
    "floating-point",
    "a floating-point condition must be raised at its own operation",
    "Ignore the condition with np.errstate, or let it warn.",
)
INTERRUPTED = reason(
    "interrupted",
    "a signal arrived, or something that a loop had read was changed",
    "None needed: the loop goes on from where it was.",
)

# Reasons to stop capturing.

NOT_CONSTANT = reason(
    "not-constant",
    "a value that must be known when compiling is computed from data",
    "Pass the value as an argument, or compute it outside the function.",
)
NO_EXAMPLE = reason(
    "no-example",
    "the type of a result could not be found out when compiling",
    "Move the call to a function of its own.",
)
AFTER_WRITE = reason(
    "after-write",
    "an operation could fail after it has begun to write",
    "Split the operation into one statement for each target.",
)
