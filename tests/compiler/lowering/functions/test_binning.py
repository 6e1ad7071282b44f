"""`bincount` and `histogram`."""

import numpy as np
import pytest

import guardjit
from array_cases import check_line, lines
from oracle import check, whole

NATIVE = """
np.bincount(abs(i)), np.bincount(abs(j), minlength=n), np.bincount(m.ravel(), a.ravel())
np.bincount(i + 4), np.bincount(abs(i), weights=j, minlength=k)
np.histogram(v), np.histogram(a, n), np.histogram(i, 4), np.histogram(t, bins=7, range=(k, 9))
np.histogram(a, 5, weights=b), np.histogram(v, n, (0, x), True), np.histogram(j, range=[-x, k])
"""


@pytest.mark.parametrize("line", lines(NATIVE))
def test_native(line):
    check_line(line)


def check_native(function, *cases):
    compiled = whole(function)
    for index, case in enumerate(cases):
        check(compiled, *case)
        assert index or "= call " not in guardjit.cache_entries(compiled)[0].dump("graph")


def test_weights_are_added_in_numpys_blocks():
    x, w = np.random.default_rng(0).normal(size=(2, 140_000))
    check_native(lambda x, w: np.histogram(x, 9, weights=w), (x, w))
    check_native(lambda x, w: np.bincount(abs(x * 9).astype(int), w), (x, w))


@pytest.mark.parametrize("dtype", ["u1", "i1", "i4", "i8", "u8"])
def test_integers_on_the_edges(dtype):
    x, limits = np.arange(101).astype(dtype), np.iinfo(dtype)
    ends = np.resize(np.array([limits.min, limits.max, limits.max - 1], dtype), 101)
    check_native(
        lambda x: (np.histogram(x), np.histogram(x, 7, (-3, 300))), (x,), (ends,), (x * 0,)
    )


@pytest.mark.parametrize("given", [None, (0, 1), (0.0, 3e-323)])
def test_unusual_values(given):
    rows = [
        [0.1, 0.5, 1],
        [0, np.nan, 1],
        [0, 1, np.inf],
        [-1, 0.0, -0.0],
        [2, 2, 2],
        [0, 1e-320, 3],
    ]
    rows += [[1, 1, 1 + 2**-52], [-1e308, 0, 1e308]]
    compiled = whole(lambda x, w: np.histogram(x, 4, given, weights=w))
    for mode in ("warn", "raise"):
        for row in rows[: 1 if given == (0.0, 3e-323) else None]:
            with np.errstate(all=mode):
                check(compiled, np.array(row, float), np.array([1e308, 1e308, -0.0]))


def test_bins_that_numpy_refuses():
    cases = [[1, 2, 2], [1, -1, 0], [0, 0, 2**63 - 2], [0, 0, 2**50]]
    check_native(lambda x: np.bincount(x), *[(np.array(case),) for case in cases])
