"""Kernels that run interleaved, a few rows of each in turn, act as if they ran one by one."""

import signal

import numpy as np
import pytest

import guardjit
from guardjit import _runtime
from guardjit.compiler.backend import thread_limits
from guardjit.compiler.llvm import target
from oracle import assert_ran_compiled, check, check_built, whole

RNG = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def tiny_cache_and_one_thread():
    _runtime.limit_threads(1, 0)
    with target.using(target.host()._replace(second_cache_bytes=8192)):
        yield
    thread_limits.apply()


def interleaves(compiled, *arguments):
    before = _runtime.interleaved_chains()
    check(compiled, *arguments)
    return _runtime.interleaved_chains() > before


def time_steps(a, b):
    for _ in range(31):
        b[1:-1, 1:-1] = 0.25 * (a[2:, 1:-1] + a[:-2, 1:-1] + a[1:-1, 2:] + a[1:-1, :-2])
        a, b = b, a
    return a[5, 5]


def shifted_temporaries(a, b):
    curve = a[2:, 1:-1] * a[:-2, 1:-1] - a[1:-1, 2:] / b[1:-1, :-2]
    down, right = curve[1:] / curve[:-1], curve[:, 1:] * curve[:, :-1]
    mixed = down[:, 1:] * down[:, :-1] + right[1:] * right[:-1]
    a[3:-3, 2:-1] = mixed[3:] - mixed[:-3]
    return mixed


def zero_fills(a, b):
    for _ in range(3):
        east, north = np.zeros_like(a), np.zeros_like(a)
        east[:, 1:] = a[:, 1:] * b[:, :-1]
        north[2:] = a[2:] - a[:-2]
        b[1:] = east[:-1] + north[1:]


def row_statistics(a, b):
    centred = a - a.mean(axis=1, keepdims=True)
    return centred / np.sqrt((centred**2).sum(axis=1, keepdims=True)) + b[0]


def far_apart(a, b):
    b[1:] = a[1:] * 2
    a[:-1] = b[:0:-1] + b[-1]
    b[:100] = a[-100:] - a[0]
    a[::2] += b[1::2]
    b[:, 1:] *= a[:, :-1]


def single_runs(a, b):
    flux = (a * b).ravel()
    steep = flux[700:] / flux[:-700]
    return steep[1:] - steep[:-1]


def overlapping_writes(a, b):
    for _ in range(3):
        b[1:] += a[:-1]
        a[:-1, 1:] *= b[1:, 1:]
        a[1:-1] = a[2:] - a[:-2]


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(
    "f",
    [
        time_steps,
        shifted_temporaries,
        zero_fills,
        row_statistics,
        far_apart,
        single_runs,
        overlapping_writes,
    ],
)
def test_the_same_results(f, threads):
    _runtime.limit_threads(threads, 0)
    took_part = interleaves(whole(f), *RNG.random((2, 600, 47)).copy())
    assert took_part or (threads > 1 and f is far_apart)  # No thread has rows of its own there.


def test_arguments_that_overlap():
    def overlapping():
        rows = np.sqrt(np.arange(400.0 * 40)).reshape(400, 40)
        return rows[:300], rows[90:390]

    check_built(whole(time_steps), overlapping)


def test_an_exit_finishes_the_chain():
    def f(a, b, divisors):
        for step in range(30):
            b[1:, 1:] = a[:-1, 1:] + 1 // (divisors - step)
            a[1:, 1:] = b[1:, :-1] * 0.5

    compiled = guardjit.compile(f)
    assert interleaves(compiled, *RNG.random((2, 300, 40)).copy(), 7)
    assert_ran_compiled(compiled)


def test_a_warning_comes_from_a_kernel_that_waited():
    a, b = RNG.random((2, 300, 40)).copy()
    b[250, 7] = 0
    assert interleaves(whole(shifted_temporaries), a, b)


def test_a_signal_handler_sees_whole_statements():
    def count(a, b, steps):
        for _ in range(steps):
            b[:, 1:] = a[:, 1:] + 1
            a[:, 2:] = b[:, 1:-1] + 1

    def handler(*_):
        seen.append((a == a[0]).all() and (b == b[0]).all() and a[0, 2] == 2)
        if len(seen) == 3:
            raise KeyboardInterrupt
        signal.setitimer(signal.ITIMER_REAL, 0.002)

    compiled, seen, (a, b) = whole(count), [], np.zeros((2, 2000, 400))
    compiled(a, b, 2)
    previous = signal.signal(signal.SIGALRM, handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.002)
            compiled(a, b, 10**12)
    finally:
        signal.signal(signal.SIGALRM, previous)
    assert seen == [True] * 3
    assert_ran_compiled(compiled)
