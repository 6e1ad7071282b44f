"""Selections by a mask, fused into their update or reduction, or packed by the executor."""

import numpy as np
import pytest

import guardjit
from array_cases import check_line, function_of, lines
from oracle import check, check_built, whole

FUSED = """
y = a.copy(); y[m] += b[m] * x; y
c = m & (a < b); a[c] = a[c] * a[c] / b[c]; b[c] -= 1; a, b
c = a > 1; a[c] = np.sqrt(a[c] - 1); a
y = -a; y[m] = np.where(b[m] > 1, y[m], -b[m]); y
y = a * 2; y[m] = b[m]; y
a[m] += b[m]; a
(a[m] > 1).sum(), (a[m] > b[m]).any(), (b[m] < 9).all()
abs(a[m]).max(), a[m].astype(int).min()
"""
PACKED = """
a[m].sum(), a[m].std()
c = a > 1; y = a[c] * 2; a[c] = y; a, y
c = a > 1; y = b[c] + 1; b[0] = 5; a[c] = y; a
c = a > 1; a[c] = np.exp(b[c]); a
"""


def is_fused(compiled):
    return "= where" in guardjit.cache_entries(compiled)[0].dump("fused")


@pytest.mark.parametrize("line", lines(FUSED) + lines(PACKED))
def test_at_every_density(line):
    function, names = function_of(line)
    compiled, rng = whole(function), np.random.default_rng(0)
    for share in (0.5, 0.02, 1):
        given = dict(zip("ab", rng.uniform(0.5, 2, (2, 23, 29)), strict=True))
        given |= {"m": rng.random((23, 29)) < share, "x": 1.7}
        check(compiled, *[given[name] for name in names])
    assert is_fused(compiled) == (line in FUSED)
    check_line(line)


@pytest.mark.parametrize("dtype", ["f4", "f8", "c16", "i4"])
def test_only_selected_elements_meet_conditions(dtype):
    def f(a, b, m):
        a = a.copy()
        a[m] = a[m] // b[m] if a.dtype.kind == "i" else a[m] / b[m]
        return a

    compiled, divisors = whole(f), (np.arange(200) % 3).astype(dtype)
    for mask in (divisors != 0, divisors != 1, divisors == 7):
        check(compiled, np.full(200, 6, dtype), divisors, mask)
    assert is_fused(compiled)


def test_a_condition_that_raises_leaves_the_target_alone():
    def f(a, m):
        m = m & (a < 99)
        with np.errstate(divide="raise"):
            a[m] = 1 / a[m]

    check(guardjit.compile(f), np.arange(99.0), np.arange(99) < 50)


@pytest.mark.parametrize("shift", [1, -1])
def test_an_operand_may_overlap_the_target(shift):
    def f(a, b, m):
        m = m & (a > 0)
        a[m] += b[m]

    def build():
        room = np.arange(3002.0)
        return room[1:-1], room[1 + shift :][:3000], np.arange(3000) % 5 > 0

    compiled = whole(f)
    check_built(compiled, build)
    assert is_fused(compiled)


@pytest.mark.parametrize("dtype", ["i1", "f4", "f8", "c16"])
def test_packing_and_spreading_at_every_length(dtype):
    def f(a, m):
        picked = a[m]
        a[m] = picked[::-1]
        return picked

    compiled, rng = whole(f, dynamic=True), np.random.default_rng(1)
    for size in (2, 7, 63, 64, 65, 128, 201):
        for share in (0.03, 0.5, 1):
            check(compiled, np.arange(size).astype(dtype), rng.random(size) < share)
