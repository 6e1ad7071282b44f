"""Nests of loops: every length of tail, order of summation and kind of overlap."""

import numpy as np
import pytest

import guardjit
from oracle import check, check_built, whole

RNG = np.random.default_rng(0)
LENGTHS = [2, 3, 7, 8, 9, 31, 64, 127, 128, 129, 257, 511, 513, 1030, 9001]


def kernels(compiled):
    plan = guardjit.cache_entries(compiled)[0].dump("fused")
    return sum(line.split()[0] == "kernel" for line in plan.splitlines())


@pytest.mark.parametrize("dtype", ["f4", "f8", "c16", "i2"])
def test_every_length(dtype):
    def f(a, b):
        mixed = a * 3 + b
        return mixed, mixed.sum(), np.exp(a / 50).sum(), np.roll(a, 3) - b

    compiled = whole(f, dynamic=True)
    for n in LENGTHS:
        check(compiled, *(RNG.standard_normal((2, n)) * 50).astype(dtype))


@pytest.mark.parametrize("n", [1, 2, 3, 5, 8, 11, 16])
def test_small_fixed_sizes(n):
    compiled = whole(
        lambda a, b: (a * b - 1, (a * b).sum(axis=-1), a.max(axis=0), a.argmin(axis=1))
    )
    check(compiled, RNG.standard_normal((3, n)), RNG.standard_normal(n))


def test_extremes_with_ties_nans_and_signed_zeros():
    compiled = whole(lambda a: (a.max(), a.min(), a.argmax(), a.argmin()), dynamic=True)
    for n in LENGTHS:
        for values in ([0.0, -0.0], [1.0, 2.0], [1.0, 2.0, np.nan], [-np.inf], [np.inf]):
            check(compiled, RNG.choice(values, n))


@pytest.mark.parametrize("axis", [None, 0, 1, 2, (0, 1), (1, 2), (0, 2)])
@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 0, 2)])
def test_reductions_over_any_axes(axis, order):
    compiled = whole(lambda a: ((a * a).sum(axis=axis), a.min(axis=axis), (a > 2).any(axis=axis)))
    data = RNG.standard_normal((19, 23, 37))
    check_built(compiled, lambda: (data.transpose(order),))


@pytest.mark.parametrize("n", [10, 40, 5000])
def test_a_write_over_what_it_reads(n):
    def f(a, m):
        a[1:] -= 0.5 * a[:-1]
        a[:-2] = a[2:] * a[1:-1]
        a[1:-1] = a[:-2] + a[2:]
        a[:] = a[::-1] + 1
        m[1:-1, 1:-1] = m[:-2, 1:-1] + m[2:, 1:-1] + m[1:-1, :-2] + m[1:-1, 2:]
        m[:, 1] += m[:, 0] * m[:, 2]
        m[1:, 1:] -= m[1:, :1] * m[:1, 1:]
        m += np.roll(m, 1, 0)

    check(whole(f), RNG.random(n), RNG.random((n, 23)))


def updates(a, b, c):
    a *= 0.5
    b += a * c
    c[:] = a - b


def test_updates_of_separate_arrays_make_one_pass():
    compiled = whole(updates)
    check(compiled, *RNG.random((3, 500)).copy())
    assert kernels(compiled) == 1


def test_updates_of_arrays_that_keep_overlapping_are_compiled_apart():
    def overlapping():
        buffer = np.arange(900.0)
        return buffer[:500], buffer[1:501], buffer[300:800]

    compiled = whole(updates)
    for _ in range(20):
        check_built(compiled, overlapping)
    assert kernels(compiled) == 3


def test_slices_of_a_quiet_array_are_all_that_is_computed():
    def gray(image):
        scaled = image.astype(np.float32) / 255
        return scaled[..., 0] + scaled[..., 2]

    compiled = whole(gray)
    check(compiled, RNG.integers(0, 256, (30, 41, 3), np.uint8))
    assert kernels(compiled) == 1


def test_slices_of_slices_of_a_quiet_array():
    compiled = whole(lambda a, b: np.diff((a >= b)[:, 0] ** 2))
    check(compiled, *RNG.random((2, 30, 20)))


def test_a_reduction_to_a_number_fills_its_own_operand():
    def f(a):
        a[:, 2:] = a.min()

    check(whole(f), RNG.random((30, 20)))


def test_a_literal_part_serves_two_precisions():
    def f(z, x):
        z.fill(x)
        z *= x

    check(whole(f), np.ones(500, np.complex64), np.float64(1.5))


def test_a_sum_over_a_block_with_gaps():
    check(whole(lambda a: a[1:, 1:].sum()), RNG.standard_normal((40, 50)))


@pytest.mark.parametrize("place", [0, 2047, 2048, 8999])
def test_any_and_all_stop_early_and_still_see_every_element(place):
    compiled = whole(lambda mask, a: (mask.any(), (a < 1).all(), mask.sum(), mask.argmax()))
    mask = np.arange(9000) == place
    check(compiled, mask, mask * 2.0)
    check(compiled, mask & False, mask * 0.5)


@pytest.mark.parametrize("order", [(0, 2, 1), (2, 1, 0), (1, 2, 0)])
def test_an_operand_that_lies_across_the_result(order):
    def f(a, b):
        a += b.transpose(order) * np.arange(a.shape[-1])
        a[:] = a.transpose(order) - 1

    check(whole(f), *RNG.random((2, 35, 35, 35)).copy())


def test_numpys_loops_are_called_down_the_long_axis():
    def f(a, b):
        a[1:] = np.exp(a[:-1] * b)
        return np.arctan2(a, b)

    check(whole(f), RNG.random((1000, 3)), RNG.random(3))


@pytest.mark.parametrize("shape", [(5001,), (101, 130), (40, 9, 31)])
def test_a_write_over_what_it_rolls(shape):
    def f(a, shift):
        a += np.roll(a, shift, 0) - np.roll(a, -1, 0) + np.roll(a, 2, -1)
        a[1:] = np.roll(a[:-1], shift, 0)

    compiled = whole(f, dynamic=True)
    for shift in (0, 1, -1, 5, -7, len(np.empty(shape)) // 5, 600):
        check(compiled, RNG.random(shape), shift)
