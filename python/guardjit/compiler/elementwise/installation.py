"""Whether the installed NumPy is one that the compiler knows, with its own inner loops.

An extension can swap an inner loop at any time, through `PyUFunc_ReplaceLoopBySignature`.
"""

import struct
from collections.abc import Iterable
from functools import cache

import numpy as np
from numpy._core import umath

from guardjit import _runtime

NEWEST_TESTED = (2, 6)

CLIP: np.ufunc = vars(umath)["clip"]
UFUNCS = (*dict.fromkeys(found for found in vars(np).values() if type(found) is np.ufunc), CLIP)

# The table of function pointers of each ufunc, from when it was first seen to be NumPy's own.
_original_loops: dict[np.ufunc, bytes | None] = dict.fromkeys(UFUNCS)


def is_untested() -> bool:
    major, minor, *_ = np.__version__.split(".")
    return (int(major), int(minor)) > NEWEST_TESTED


def is_replaced(ufunc: np.ufunc) -> bool:
    """Whether one of NumPy's ufuncs has an inner loop that it did not come with."""
    if ufunc not in _original_loops:
        return False
    _, loops = _runtime.loop_table(ufunc)
    if _original_loops[ufunc] is None and _runtime.has_numpys_loops(ufunc):
        _original_loops[ufunc] = loops
    return _original_loops[ufunc] != loops


def replaced_ufuncs() -> list[np.ufunc]:
    return list(filter(is_replaced, UFUNCS))


@cache
def _loop_indices(ufunc: np.ufunc, char: str) -> list[int]:
    return [index for index, signature in enumerate(ufunc.types) if signature[0] == char]


def loop_pointers(uses: Iterable[tuple[np.ufunc, str]]) -> dict[int, int]:
    """For ufuncs and their first operands' type codes: each loop's pointer, by where it is kept."""
    pointers = {}
    for ufunc, char in uses:
        if ufunc in _original_loops:  # Only these are sure to outlive the guard.
            table, loops = _runtime.loop_table(ufunc)
            for index in _loop_indices(ufunc, char) if table else ():
                offset = index * struct.calcsize("P")
                [pointers[table + offset]] = struct.unpack_from("P", loops, offset)
    return pointers


replaced_ufuncs()  # Note the tables early, so that a swap between NumPy's own loops shows too.
