"""A modulus that is only compared gives NumPy's or Python's outcome, also next to the bound."""

import numpy as np
import pytest

import guardjit
from edge_values import edges
from guardjit.compiler.elementwise import probes
from oracle import check, whole

BOUNDS = [2.0, 0.3, 1e-30, 1e30, 0.0, -1.0, np.inf, np.nan]


def near_circle(radius, dtype, count):
    rng = np.random.default_rng(0)
    steps = rng.integers(-60, 60, count) * rng.integers(0, 2, count) * np.finfo(dtype).eps / 2
    with np.errstate(all="ignore"):
        return (radius * (1 + steps.astype(float)) * np.exp(7j * rng.random(count))).astype(dtype)


def is_cheapened(compiled):
    return ".against" in guardjit.cache_entries(compiled)[0].dump("fused")


@pytest.mark.parametrize("dtype", ["F", "D"])
def test_arrays(dtype):
    compiled = whole(lambda z, r: (np.abs(z) < r, r <= abs(z), abs(z) > 2))
    for bound in BOUNDS:
        # Runs of one number leave whole vectors to the quick form.
        numbers = np.concatenate([near_circle(bound, dtype, 500), edges(np.dtype(dtype))])
        with np.errstate(all="warn"):
            check(compiled, numbers.repeat(32), bound)
    assert is_cheapened(compiled) == probes.absolute_is_fused(np.dtype(dtype))


@pytest.mark.parametrize("box", [complex, np.complex128])
def test_numbers(box):
    def inside(numbers, bound):
        marks = np.zeros(len(numbers), bool)
        for i in range(len(numbers)):
            if abs(box(numbers[i])) <= bound:
                marks[i] = True
        return marks

    compiled = whole(inside)
    for bound in BOUNDS:
        check(compiled, near_circle(bound, "D", 500), bound)
    assert is_cheapened(compiled)
    check(guardjit.compile(inside), np.array([1, 1.5e308 + 1.5e308j] * 20), 2.0)


def test_a_modulus_with_another_use_is_kept():
    compiled = whole(lambda z: ((size := abs(z)) < 2, size))
    check(compiled, near_circle(2, "D", 50))
    assert not is_cheapened(compiled)
