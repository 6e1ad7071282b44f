"""What the passes take for granted is checked: integers fit, and elements do not overlap."""

import signal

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


def test_bounds_from_one_branch_do_not_reach_another():
    def f(a, x):
        below = x - 1
        other = (x + 2**62) - (2**62 + 1) if a[0] > 100 else 0
        return a * 2 + 1, other, below + 5

    compiled = whole(f, dynamic=True)
    for x in (2, 3, 2**63 - 1):
        check(compiled, np.ones(9), x)


def spread(m):
    flat = m.reshape(-1)
    flat[::2] = flat[: m.size // 2]


def row_to_column(m):
    for i in range(len(m) - 1):
        m[:, i + 1] = m[i]


def spread_by_copyto(m):
    np.copyto(m[0, ::2], m[0, : len(m) // 2])


def mirror(m):
    for i in range(len(m)):
        m[i:, i] = m[i, i:]
        m[i, :i] = m[:i, i]


@pytest.mark.parametrize("function", [spread, row_to_column, spread_by_copyto, mirror])
def test_vectors_that_meet_at_different_steps_are_copied_as_numpy_does(function):
    compiled = whole(function)
    check(compiled, np.arange(900.0).reshape(30, 30))
    assert ("= call" in guardjit.cache_entries(compiled)[0].dump("graph")) is (function != mirror)


@pytest.mark.parametrize("backend", ["native", "numpy"])
def test_arguments_that_meet_at_different_steps(backend):
    def copy(target, source):
        target[:] = source

    def build(start):
        both = np.arange(200.0)
        return both[:100:2], both[start : start + 50]

    compiled = whole(copy, backend=backend)
    check_built(compiled, lambda: build(120))
    check_built(compiled, lambda: build(0))


def test_the_items_of_a_list_are_written_in_turn():
    def swap(m):
        m[:2] = m[1], m[0]

    def put(m, first, second):
        m[:2] = [first, second]

    def build(swapped):
        m = np.arange(36.0).reshape(6, 6)
        return (m, m[1], m[0]) if swapped else (m, m[4], m[5])

    check(whole(swap), np.arange(36.0).reshape(6, 6))
    compiled = whole(put)
    check_built(compiled, lambda: build(False))
    check_built(compiled, lambda: build(True))


def test_a_masked_copy_between_vectors_that_meet():
    def copy(target, source):
        np.copyto(target, source, where=source > 1)

    def build(start):
        both = np.arange(200.0)
        return both[:100:2], both[start : start + 50]

    compiled = whole(copy)
    check_built(compiled, lambda: build(120))
    check_built(compiled, lambda: build(0))


@pytest.mark.parametrize("dtype", ["f8", "c16"])
def test_a_carried_element_is_read_again_after_a_signal_handler(dtype):
    def count(x, n):
        for _ in range(n):
            x[0] += 1

    def handler(*_):
        if 0 < x[0].real < trips:
            x[0] = -1e12
            resets.append(True)

    compiled, x, trips, resets = whole(count, dynamic=True), np.zeros(3, dtype), 10**8, []
    check(compiled, x, 100)
    before = signal.signal(signal.SIGVTALRM, handler)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.002, 0.002)
    try:
        compiled(x, trips)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)
    assert len(resets) == 1 and x[0].real < 0
