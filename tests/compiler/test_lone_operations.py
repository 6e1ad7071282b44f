"""The ways in which an operation with nothing to fuse keeps up with NumPy."""

import resource

import numpy as np
import pytest

import guardjit
from oracle import check, whole


def text(compiled, stage):
    return guardjit.cache_entries(compiled)[0].dump(stage)


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8"])
def test_division_by_one_variable(dtype):
    limits, rng = np.iinfo(dtype), np.random.default_rng(0)
    powers = [
        sign * (2**k + d) for k in range(limits.bits + 1) for d in (-1, 0, 1) for sign in (1, -1)
    ]
    numbers = {*powers, *range(-128, 256)} if limits.bits == 8 else {*powers, 7, -7, 10, 641}
    x = np.array(sorted(n for n in numbers if limits.min <= n <= limits.max), dtype)
    x = np.concatenate([x, rng.integers(limits.min, limits.max, 37, dtype) * (limits.bits > 8)])

    def divide(x, d):
        return x // d, x % d

    compiled = whole(divide, dynamic=True)
    for divisor in (x[-1], 0, 1, -1 if limits.min else 2):
        check(compiled, x, x.dtype.type(divisor))
    assert "floor_divide_by_reciprocal" in text(compiled, "fused")
    with np.errstate(all="ignore"):
        for divisor in x:
            assert np.array_equal(compiled(x, divisor), divide(x, divisor)), divisor


def masks(size):
    index = np.arange(size)
    scattered = np.random.default_rng(0).random(size)
    yield from (index < 5, index >= size - 1, index < 0, index >= 0, index % 700 > 690)
    yield from (scattered < 0.5, scattered < 0.01)


@pytest.mark.parametrize(
    "statement, sign",
    [
        ("np.divide(x, y, out=out, where=m)", "skip_false"),
        ("np.copyto(out, x, where=m)", "skip_false"),
        ("out[m] = 3", "skip_false"),
        ("np.log(x, out=out, where=m)", "compress"),
        ("np.power(x, 2, out=out); np.arctan2(out, 2, out=out, where=m)", "compress"),
    ],
)
def test_what_a_mask_leaves_out_is_passed_over(statement, sign):
    scope = {"np": np}
    exec(f"def f(x, y, out, m): {statement}", scope)
    compiled, (x, y, out) = whole(scope["f"]), np.random.default_rng(0).normal(size=(3, 9001))
    y[::50] = 0
    for mask in masks(len(x)):
        check(compiled, x, y, out, mask)
    assert f"guardjit_{sign}" in text(compiled, "llvm")


@pytest.mark.parametrize("shift", [0, 1, 100, 20_000])
@pytest.mark.parametrize("ufunc", [np.negative, np.exp])
def test_a_masked_write_that_overlaps_its_operand(ufunc, shift):
    def f(x, out, m):
        ufunc(x, out=out, where=m)

    compiled = whole(f)
    for mask in masks(40_000):
        for first, second in ((0, shift), (shift, 0)):
            found = np.linspace(0, 1, 60_000), np.linspace(0, 1, 60_000)
            for run, x in zip((f, compiled), found, strict=True):
                run(x[first:][:40_000], x[second:][:40_000], mask)
            assert np.array_equal(*found)


def test_work_outside_the_mask_still_warns():
    def f(x, out, m):
        out[...] = np.where(m, 1 / x, out)

    def g(x, out, m):
        out[...] = np.where(m, np.arctanh(np.where(m, x / 2, 1)), out)

    for function in (f, g):
        check(whole(function), np.linspace(1, 0, 1000), np.zeros(1000), np.arange(1000) < 3)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_extremes_of_long_rows(dtype):
    compiled = whole(lambda a: (a.min(), a.max(), a[:, 1:].max(), a.min(1), a.argmax(1)))
    rng = np.random.default_rng(0)
    for values in ([1, 2, -3], *[[0.0, -0.0]] * 5, [1] * 300 + [np.nan], np.arange(900)):
        check(compiled, rng.choice(values, (3, 9000)).astype(dtype))
    assert "guardjit_reduce_with_loop" in text(compiled, "llvm")


@pytest.mark.parametrize("order", "CF")
def test_large_zeros_are_not_touched(order):
    def f(n):
        kept, scratch, other = [np.zeros((n, 1000), order=order) for _ in range(3)]
        scratch[1, 1] += 2
        other[0, 0] -= 1
        return kept, scratch[:2, :2] + other[:2, :2]

    compiled = whole(f)
    compiled(50_000)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    kept, corner = compiled(50_000)
    assert resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before < 150  # Of 570 huge pages.
    assert kept.flags[order] and corner.tolist() == [[-1, 0], [0, 2]]
    for n in (200, 200, 100):
        check(compiled, n)
