"""A loop over slices becomes one kernel if, and only if, its columns are independent."""

import numpy as np
import pytest

import guardjit
from oracle import check, check_built, whole

RNG = np.random.default_rng(0)


def sweeps(compiled):
    plan = guardjit.cache_entries(compiled)[0].dump("fused")
    return sum("sweep=True" in kernel for kernel in plan.split("  kernel"))


def tridiagonal(a, b, c):
    for k in range(1, a.shape[-1]):
        factor = a[..., k] / b[..., k - 1]
        b[..., k] -= factor * a[..., k - 1]
        c[..., k] -= factor * c[..., k - 1] / b[..., k]
    for k in range(a.shape[-1] - 2, -1, -1):
        c[..., k] = (c[..., k] - a[..., k] * c[..., k + 1]) / b[..., k]


@pytest.mark.usefixtures("each_width")
@pytest.mark.parametrize(
    ("shape", "order"), [((37, 21), "C"), ((19, 23, 30), "C"), ((45, 20), "F")]
)
def test_recurrences_up_and_down(shape, order):
    compiled = whole(tridiagonal)
    check(compiled, *[np.asarray(RNG.random(shape), order=order) for _ in range(3)])
    assert sweeps(compiled) == 2


def test_threads_share_the_columns():
    compiled = whole(tridiagonal)
    for shape in [(3001, 40), (50, 70, 40)]:
        check(compiled, *[RNG.random(shape) + shift for shift in (0, 2, 0)])


def with_numbers(a, b, weights):
    for k in range(1, a.shape[1]):
        a[:, k] = np.clip(a[:, k - 1] / (2 * weights[k]), -weights[k], weights[0]) + b[:, k]


def with_calls(a, b, weights):
    for k in range(1, a.shape[1]):
        a[:, k] = np.tanh(a[:, k - 1]) + np.exp(b[:, k])


def with_a_fixed_slice(a, b, weights):
    total = b[:, 0].copy()
    for k in range(a.shape[1]):
        total += a[:, k]
        a[:, k] = total
    return total


def with_shifted_inputs(a, b, weights):
    for k in range(a.shape[1] - 1):
        a[1:, k] = 0
        a[1:, k + 1] += b[1:, k] - b[:-1, k + 1]
        a[1:, k] += a[1:, k + 1]


def with_invariants_that_may_raise(a, b, weights, dz=0.5):
    for k in range(1, a.shape[1]):
        a[:, k] += a[:, k - 1] * dz**1.5 * np.exp(dz * 2000)


def with_no_trip(a, b, weights):
    for k in range(3, len(weights) - 24):
        a[:, k] = a[:, k - 1] + 1


@pytest.mark.parametrize(
    "f",
    [
        with_numbers,
        with_calls,
        with_a_fixed_slice,
        with_shifted_inputs,
        with_invariants_that_may_raise,
        with_no_trip,
    ],
)
def test_what_a_sweep_may_hold(f):
    compiled = whole(f)
    check(compiled, *RNG.standard_normal((2, 70, 25)).copy(), np.arange(25.0) % 5)
    assert sweeps(compiled) == 1


@pytest.mark.parametrize(("stop", "dz"), [(1, 1e300), (1, 0.5), (9, 1e300)])
def test_an_invariant_raises_only_if_the_loop_makes_a_trip(stop, dz):
    def f(a, stop, dz):
        for k in range(1, stop):
            a[:, k] = a[:, k - 1] + 1
            a[:, k] *= dz**1.5 * np.exp(dz * 2000)

    compiled = guardjit.compile(f, dynamic=True)
    check(compiled, RNG.random((40, 20)), 20, 0.25)
    assert sweeps(compiled) == 1
    check(compiled, RNG.random((40, 20)), stop, dz)


def across_columns(a):
    for k in range(1, a.shape[1]):
        a[1:, k] += a[:-1, k - 1]


def across_axes(a):
    for k in range(1, a.shape[1]):
        a[:, k] += a[k - 1]


def from_one_column(a):
    for k in range(1, a.shape[1]):
        a[:, k] += a[3, k - 1]


def sometimes_the_same_element(a):
    for k in range(a.shape[1]):
        a[:, k] += 1
        a[:, 5] *= a[:, k]


def not_bounded_by_an_array(a):
    for _ in range(len(a)):
        a *= 0.5


@pytest.mark.parametrize(
    "f",
    [
        across_columns,
        across_axes,
        from_one_column,
        sometimes_the_same_element,
        not_bounded_by_an_array,
    ],
)
def test_other_loops_stay(f):
    compiled = whole(f)
    check(compiled, RNG.random((40, 40)))
    assert sweeps(compiled) == 0


def test_arrays_that_keep_overlapping_get_the_loop_back():
    def overlapping():
        buffer = np.arange(1.0, 2000.0)
        return [buffer[start : start + 800].reshape(40, 20) for start in (0, 21, 900)]

    compiled = whole(tridiagonal)
    for _ in range(20):
        check_built(compiled, overlapping)
    assert sweeps(compiled) == 0


def test_a_condition_that_raises_stops_at_its_own_trip():
    a = np.ones((40, 20))
    b = a + 2
    b[30, 11] = np.inf
    c = b.copy()
    with np.errstate(invalid="raise"):
        check(guardjit.compile(tridiagonal), a, b, c)
