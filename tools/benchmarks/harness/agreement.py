"""Compares results by value, forgiving the container and scalar types that a peer returns."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np

VERDICTS = ("identical", "close", "wrong")  # best first


def leaves(value: Any) -> Iterator[np.ndarray]:
    """The data in a result or an argument list. Functions hold none."""
    if isinstance(value, dict):
        yield from leaves(sorted(value.items()))
    elif dataclasses.is_dataclass(value):
        yield from leaves(vars(value))
    elif isinstance(value, tuple | list):
        for item in value:
            yield from leaves(item)
    elif not callable(value):
        yield np.asarray(value)


def agreement(got: Any, want: Any) -> str:
    """The worst verdict on any leaf."""
    got_leaves, want_leaves = list(leaves(got)), list(leaves(want))
    if len(got_leaves) != len(want_leaves):
        return "wrong"
    return worst(*map(_verdict, got_leaves, want_leaves))


def worst(*verdicts: str) -> str:
    return max(verdicts, key=VERDICTS.index, default="identical")


def _verdict(got: np.ndarray, want: np.ndarray) -> str:
    if got.shape != want.shape:
        return "wrong"
    if want.dtype.kind not in "fc" or got.dtype.kind not in "fc":
        if not np.array_equal(got, want):
            return "wrong"
        return "identical" if got.dtype == want.dtype else "close"
    if got.dtype == want.dtype and _same_bits(got, want):
        return "identical"
    # Close: half of the digits agree, measured against the largest finite element.
    tolerance = float(np.sqrt(np.finfo(want.dtype).eps))
    scale = float(np.abs(want[np.isfinite(want)]).max(initial=0))
    close = np.allclose(got, want, rtol=0, atol=tolerance * scale, equal_nan=True)
    return "close" if close else "wrong"


def _same_bits(got: np.ndarray, want: np.ndarray) -> bool:
    """Only the sign and payload of a NaN are free."""
    return all(
        (((a == b) & (np.signbit(a) == np.signbit(b))) | (np.isnan(a) & np.isnan(b))).all()
        for a, b in ((got.real, want.real), (got.imag, want.imag))
    )
