"""What the passes take for granted is checked: integers fit, and elements do not overlap."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided, sliding_window_view

import guardjit
from oracle import check, check_built, whole


def test_a_product_that_is_only_compared_is_still_checked():
    def fits(a, x, y):
        return a * 2 + 1, x * y < 2**64, x**y < 2**64

    compiled = whole(fits, dynamic=True)
    for x, y in [(2, 3), (4, 5), (2**62, 8), (3, 50)]:
        check(compiled, np.ones(9), x, y)


def add_one(v):
    v += 1
    return v * 2


def fill(v):
    v[...] = np.arange(v.size).reshape(v.shape)
    return v * 2


def shift_rows(v):
    for j in range(v.shape[1]):
        v[1, j] = v[0, j] + 1
    return v * 2


@pytest.mark.parametrize("function", [add_one, fill, shift_rows])
def test_a_target_whose_elements_overlap_is_left_to_numpy(function):
    compiled = guardjit.compile(function, dynamic=True)
    for strides in [(512, 8), (16, 8), (8, 8), (232, 8), (240, 8), (512, 16)]:
        check_built(compiled, lambda s=strides: (as_strided(np.arange(2000.0), (30, 30), s),))
    assert guardjit.cache_info(compiled).hits


def test_writes_to_sliding_windows():
    def f(a):
        windows = sliding_window_view(a * 2, 3, writeable=True)
        windows += 1
        return windows * 2

    compiled = guardjit.compile(f)
    check(compiled, np.arange(40.0))
    assert guardjit.cache_entries(compiled)
