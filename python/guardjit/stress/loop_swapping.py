"""Changes what C code can change behind NumPy's back: inner loops and the rounding mode."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from guardjit import _runtime

_WORDS = ctypes.POINTER(ctypes.c_ssize_t)
_LOOP = ctypes.CFUNCTYPE(None, _WORDS, _WORDS, _WORDS, ctypes.c_void_p)
_REPLACE_LOOP_BY_SIGNATURE = 30  # Its place in the table of NumPy's C API for ufuncs.
DOWNWARD = 0x400 if platform.machine() == "x86_64" else 0x800000


def constant_loop(ufunc: np.ufunc) -> object:
    """An inner loop on doubles whose every result is 42."""

    def loop(operands: Any, sizes: Any, steps: Any, data: object) -> None:
        for index in range(sizes[0]):
            ctypes.c_double.from_address(operands[ufunc.nin] + index * steps[ufunc.nin]).value = 42

    return _LOOP(loop)


def loop_of(ufunc: np.ufunc) -> int:
    return _runtime.inner_loop(ufunc, ufunc.types.index("d" * ufunc.nin + "->d"))[0]


@contextmanager
def replaced_loop(ufunc: np.ufunc, loop: object) -> Iterator[None]:
    """Give a ufunc another loop for doubles, through `PyUFunc_ReplaceLoopBySignature`."""
    pointer_in = ctypes.PYFUNCTYPE(
        ctypes.POINTER(ctypes.c_void_p), ctypes.py_object, ctypes.c_char_p
    )
    capsule = vars(np)["_core"]._multiarray_umath._UFUNC_API
    api = pointer_in(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, None)
    prototype = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, *[ctypes.c_void_p] * 3)
    replace, old = prototype(api[_REPLACE_LOOP_BY_SIGNATURE]), ctypes.c_void_p()
    signature = (ctypes.c_int * ufunc.nargs)(*[np.dtype("d").num] * ufunc.nargs)
    assert replace(ufunc, loop, signature, ctypes.byref(old)) == 0
    try:
        yield
    finally:
        replace(ufunc, old, signature, ctypes.byref(ctypes.c_void_p()))


@contextmanager
def rounding(mode: int) -> Iterator[None]:
    library = ctypes.CDLL(None)
    assert library.fesetround(mode) == 0
    try:
        yield
    finally:
        library.fesetround(0)
