"""Where an array may stand in for a heap list that is passed to NumPy.

Most functions begin by making an array of such an argument. Others read a list item by item,
convert it straight to a dtype, or refuse it, so nothing is assumed of one that is not named here.
"""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from guardjit.compiler.capture.state.machine import Machine
from guardjit.compiler.capture.state.symbols import Symbol
from guardjit.compiler.lowering.core.table import name_of

# These are given the list itself, if it is their first argument and the others are constants.
GATHERERS = (
    np.array, np.asarray, np.asanyarray, np.ascontiguousarray, np.asfortranarray, np.block,
    np.column_stack, np.concatenate, np.dstack, np.hstack, np.stack, np.vstack,
)  # fmt: skip

_CONVERTERS = frozenset(
    """
    all allclose amax amin any append argmax argmin argsort argwhere around array_equal atleast_1d
    atleast_2d average bincount clip convolve copy corrcoef correlate count_nonzero cov cross
    cumprod cumsum delete diag diff digitize dot empty_like expand_dims flatnonzero flip histogram
    inner interp isclose isin kron max mean median meshgrid min nanmax nanmean nanmedian nanmin
    nanstd nansum nanvar ndim nonzero ones_like outer percentile polyfit polyval prod ptp quantile
    ravel repeat reshape roll round searchsorted shape size sort split squeeze std sum take tile
    trace transpose trapezoid unique var vdot where zeros_like
    fft.fft fft.fft2 fft.ifft fft.irfft fft.rfft
    linalg.det linalg.eigh linalg.eigvalsh linalg.inv linalg.lstsq linalg.norm linalg.solve
    """.split()
)
_METHODS = ("dot", "repeat", "searchsorted", "take")
_OPERATORS = "add and_ eq floordiv ge gt le lt matmul mod mul ne or_ pow sub truediv xor".split()
_BINARY = frozenset(getattr(operator, name) for name in _OPERATORS)
_IN_PLACE = frozenset(getattr(operator, f"i{name.rstrip('_')}", None) for name in _OPERATORS)


def converted(
    m: Machine, function: Any, args: Sequence[Symbol], kwargs: dict[str, Symbol]
) -> Sequence[int | str]:
    """The positions and keywords of the arguments that a function makes arrays of, as they are."""
    if type(function) is np.ufunc:
        return () if "dtype" in kwargs else range(function.nin)
    if function in _BINARY:
        return (0, 1) if any(m.type_of(item) is np.ndarray for item in args) else ()
    if function in _IN_PLACE or function in (operator.getitem, operator.setitem):
        return (1,) if m.type_of(args[0]) is np.ndarray else ()
    if function in GATHERERS:  # Here the heap list is inside another, as in `np.array([xs, ys])`.
        is_plain = len(args) == 1 and "dtype" not in kwargs and function is not np.block
        return (0,) if is_plain else ()
    if name_of(function) in _CONVERTERS:
        return (0, 1, *[2] * (function in (np.interp, np.where)), "weights", "x", "bins")
    return ()


def converted_by_method(name: str) -> Sequence[int | str]:
    return (0,) if name in _METHODS else ()
