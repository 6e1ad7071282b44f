"""The trips of an independent loop are shared among threads, and nothing else changes."""

import os
import signal
import threading

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

from guardjit import _runtime
from guardjit.compiler.backend import thread_limits
from guardjit.stress.fuzzing.comparison import assert_same, observe
from oracle import check, whole

pytestmark = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")


@pytest.fixture(autouse=True)
def two_threads():
    _runtime.limit_threads(2, 0)
    yield
    thread_limits.apply()


def shares(function, build):
    """Whether threads took part. Either way, all is as on one thread, which is quicker to ask."""
    compiled, before = whole(function), _runtime.parallel_launches()
    found = observe(compiled, build(), {})
    took_part = _runtime.parallel_launches() > before
    _runtime.limit_threads(1, 0)
    assert_same(found, observe(compiled, build(), {}), "call")
    _runtime.limit_threads(2, 0)
    return took_part


def matrix(rows=200, columns=100):
    return np.random.default_rng(0).random((rows, columns))


def product(a, b):
    out = np.zeros((len(a), len(b)))
    for i in range(len(a)):
        for j in range(len(b)):
            for k in range(a.shape[1]):
                out[i, j] += a[i, k] * b[j, k]
    return out


def by_columns(a, b):
    out = np.zeros((len(b), len(a) + 1))
    for i in range(len(a)):
        for j in range(len(b)):
            out[j, i + 1] += np.dot(a[i], b[j]) + np.abs(a[i] - b[j]).sum()
    return out


def one_level(a, b):
    flat, out = a.ravel(), np.empty(30 * a.size)
    for i in range(len(out)):
        out[i] = np.tanh(flat[i % len(flat)]) + i
    return out


@pytest.mark.parametrize("function", [product, by_columns, one_level])
def test_independent_trips_are_shared(function):
    assert shares(function, lambda: [matrix(), matrix()])
    check(whole(function), matrix(7, 5), matrix(6, 5))


def smooth(out, source, lag):
    for i in range(lag, len(out)):
        for _ in range(40):
            for j in range(out.shape[1]):
                out[i, j] = 0.5 * out[i, j] + source[i - 1, j] / (j + 1)


def overlapping_rows():
    return as_strided(np.ones(20_000), (200, 100), (400, 8))


def test_only_arrays_that_are_apart_are_shared():
    assert not shares(smooth, lambda: [*[matrix()] * 2, 1])
    assert not shares(smooth, lambda: [overlapping_rows(), matrix(), 1])
    shares(smooth, lambda: [matrix(), matrix(), -150])  # Some rows are met twice.


def test_a_trip_that_reads_another_row_is_not_shared():
    def running(out):
        for i in range(1, len(out)):
            for _ in range(40):
                for j in range(out.shape[1]):
                    out[i, j] = 0.5 * out[i, j] + out[i - 1, j] / 3

    assert not shares(running, lambda: [matrix()])


def gather(table, places, scale, stop_at):
    out = np.ones(places.shape, np.int64)
    try:
        for i in range(len(places)):
            for j in range(places.shape[1]):
                for _ in range(30):
                    out[i, j] += int(table[places[i, j]] / scale[i] < 1)
            if i == stop_at:
                break
    except IndexError:
        pass
    return out


@pytest.mark.parametrize("how", ["raises", "breaks", "warns"])
def test_the_trips_after_an_exit_leave_no_trace(how):
    def build():
        places, scale = np.ones((200, 100), np.int64), np.ones(200)
        places[150, 50] = 99 if how == "raises" else 0
        scale[151:] = 0
        return [np.full(3, 0.5), places, scale, 150 if how == "breaks" else -1]

    assert shares(gather, build)


def test_a_visible_array_is_not_shared_beside_another_thread():
    done = threading.Event()
    (other := threading.Thread(target=done.wait)).start()
    try:
        assert not shares(smooth, lambda: [matrix(), matrix(), 1])
        assert shares(product, lambda: [matrix(), matrix()])
    finally:
        done.set()
        other.join()


def test_a_signal_ends_a_trip_that_would_not_end():
    def orbit(out, limits):
        for i in range(len(out)):
            k = 0
            while k != limits[i]:
                k = (k + 1) & 0xFFFFFF
            out[i] += 1

    def interrupt(*_):
        if out[39] == 2:  # The trips before the endless one may take any time.
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            raise KeyboardInterrupt

    out, limits, compiled = np.zeros(64), np.full(64, 100_000), whole(orbit)
    compiled(out, limits)
    limits[40], before = -1, signal.signal(signal.SIGVTALRM, interrupt)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.1, 0.1)
            compiled(out, limits)
    finally:
        signal.signal(signal.SIGVTALRM, before)
    assert out.tolist() == [2] * 40 + [1] * 24


def test_prange_is_range():
    prange = pytest.importorskip("numba").prange

    def halves(a):
        for i in prange(1, len(a)):
            a[i] /= 2

    check(whole(halves), np.ones(5))


def tally(n, weight):
    primes, total = 0, 5
    for k in range(2, n):
        divisor = 2
        while divisor * divisor <= k and k % divisor:
            divisor += 1
            total -= weight
        if divisor * divisor > k:
            primes += 1
    return primes, total


@pytest.mark.parametrize("weight", [3, 2**45])  # The second overflows part of the way.
def test_sums_of_integers_are_shared(weight):
    assert shares(tally, lambda: [30_000, weight])


def test_a_sum_that_is_looked_at_is_not_shared():
    def feedback(n):
        total = 0
        for k in range(n):
            total += k % (total % 7 + 1)
        return total

    assert not shares(feedback, lambda: [500_000])
