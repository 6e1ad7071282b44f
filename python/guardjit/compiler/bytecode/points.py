"""Resume points: where a frame stands when it is handed to Python, and what it does next."""

from enum import IntEnum


class Role(IntEnum):
    """What a continuation does first. The stack is that before the instruction, unless stated."""

    BREAK = 0  # Runs the instruction as Python, and goes back into compiled code after it.
    SIDE = 1  # Runs the rest of the call as Python, unless a handler catches something.
    POLL = 2  # Goes straight back into compiled code.
    CALLER = 3  # Awaits an inlined frame. The stack is that after the instruction, less its result.
    CALLER_DISCARD = 4  # The same, but the result is dropped, and the stack is complete.
    THROW = 5  # Raises. A point that comes with an exception takes this role.
    ONWARD = 6  # Runs as Python up to the next OSR entry; this one has no compiled code.
    PLAIN = 7  # Runs the rest of the call as Python, with no OSR entry at all.
    CALL_OUT = 8  # Runs the instruction, and gives its result to the plan if that can go on.
    CALL_OUT_STATEMENT = 9  # The same for the rest of an expression statement, with no result.


# cpp/resume/handover.h has the same encoding.
_ROLES = 16


def point(index: int, role: Role) -> int:
    """Encode a resume point as a number, which holds nothing alive."""
    return index * _ROLES + role


def split_point(encoded: int) -> tuple[int, Role]:
    """Give the instruction index and the role of a point."""
    return encoded // _ROLES, Role(encoded % _ROLES)
