"""Selects, carried elements and vectorised loops mean what the loops did."""

import numpy as np
import pytest

import guardjit
from oracle import check, check_built, whole

RNG = np.random.default_rng(0)


def fused(compiled):
    return guardjit.cache_entries(compiled)[0].dump("fused")


def blend(out, a, b, start, stop):
    for i in range(start, stop):
        before = out[i]
        out[i] = a[i + 1] * b[0] + a[i]
        out[i] -= before / 3


def test_independent_trips_run_as_a_kernel_and_overlapping_ones_in_turn():
    def slices(*starts):
        buffer = np.linspace(1, 2, 900)
        return [buffer[start : start + 300] for start in starts]

    compiled = whole(lambda out, a, b, stop: blend(out, a, b, 0, stop))
    for starts in [(0, 300, 600), (0, 0, 600), (2, 0, 600), (0, 300, 100), (0, 2, 0)]:
        for stop in (299, 5, 0, -3):
            check_built(compiled, lambda: (*slices(*starts), stop))  # noqa: B023
    assert "kernel" in fused(compiled)


def test_a_bad_index_leaves_the_earlier_writes():
    compiled = whole(lambda out, a, b, stop: blend(out, a, b, 0, stop))
    for stop in (99, 100, 150):
        check(compiled, *RNG.random((3, 100)), stop)


def test_rows_of_one_array():
    def f(m, k):
        for i in range(1, m.shape[0]):
            for j in range(1, m.shape[1]):
                m[i, j] = m[i - 1, j - 1] * 0.5 + m[k, j - 1]

    compiled = whole(f)
    for k in (0, 7):
        check(compiled, RNG.random((20, 70)), k)
    assert "kernel" in fused(compiled)


@pytest.mark.parametrize("n", [0, 1, 2, 50])
def test_a_recurrence_stays_in_a_register(n):
    def f(x):
        for i in range(1, len(x)):
            x[i] = x[i - 1] * 0.5 + x[i]
        for i in range(len(x) - 2, -1, -1):
            x[i] -= x[i + 1]

    compiled = whole(f, dynamic=True)
    check(compiled, RNG.random(n))
    assert n < 2 or fused(compiled).count("; ") == 2


def test_a_store_through_another_name_is_seen():
    def f(a, b):
        for i in range(1, len(a)):
            a[i] = a[i - 1] + 1
            b[i] = a[i] * 2
            b[i - 1] += a[i]

    compiled = whole(f)
    check(compiled, np.ones(40), np.ones(40))
    check(compiled, *[np.ones(40)] * 2)


def test_a_branch_between_trifles_becomes_a_select_unless_one_may_warn():
    def f(x):
        bits, best = 1, x[0]
        for value in x:
            bits = bits >> 1 if bits & 1 else bits ^ 0x55
            best = best / value if value else best
        return bits, best

    compiled = whole(f)
    check(compiled, np.arange(40.0) % 3)
    assert fused(compiled).count("where") == 1


def test_a_running_sum_is_reordered_only_under_fastmath():
    def f(a, b):
        total = np.float64(0)
        for i in range(len(a)):
            total += a[i] * b[i]
        return total

    a, b = RNG.random((2, 1000))
    exact, fast = whole(f), whole(f, fastmath=True)
    check(exact, a, b)
    assert fast(a, b) == pytest.approx(f(a, b), rel=1e-13)
    assert "reduce" in fused(fast) and "reduce" not in fused(exact)
