"""Which classes capture may treat as constants, and which it may look at."""

import numpy as np

_HEAP_TYPE, _IMMUTABLE_TYPE = 1 << 9, 1 << 8
_HOOKS = ("__eq__", "__hash__", "__getattribute__")


def is_permanent(kind: type) -> bool:
    """Whether a class is neither the user's nor liable to change, so that it can be a constant."""
    flags = type.__getattribute__(kind, "__flags__")
    if not flags & _HEAP_TYPE or flags & _IMMUTABLE_TYPE:
        return True
    path = str(vars(kind).get("__module__")).split(".") if type(kind) is type else [""]
    return path[0] == "numpy" and "tests" not in path and "<locals>" not in kind.__qualname__


def is_inert(kind: type) -> bool:
    """Whether a class can be compared, hashed and read without running its metaclass's code."""
    if type(kind) is type:
        return True
    bases = type.__getattribute__(type(kind), "__mro__")
    spaces = [
        type.__getattribute__(b, "__dict__") for b in bases if b is not type and b is not object
    ]
    return not any(name in space for space in spaces for name in _HOOKS) or issubclass(
        kind, np.dtype
    )
