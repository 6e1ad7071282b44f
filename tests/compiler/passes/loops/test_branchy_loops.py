"""Range analysis, if-conversion and strip-mined polls change no result, warning or exception."""

import numpy as np
import pytest

import guardjit
from oracle import check, whole

LARGEST = 2**63 - 1
SIGNALLING = np.array([0x7FF0000000000001]).view(np.float64)[0]


def plan(compiled):
    return guardjit.cache_entries(compiled)[0].dump("plan")


def insertion_sort(a):
    for i in range(1, len(a)):
        item, j = a[i], i - 1
        while j >= 0 and a[j] > item:
            a[j + 1] = a[j]
            j -= 1
        a[j + 1] = item


def test_tests_on_the_way_prove_an_index_natural():
    check(compiled := whole(insertion_sort), np.random.default_rng(0).random(40))
    assert not any(name in plan(compiled) for name in ("checked_", "select", "position"))


def collatz(n):
    steps = 0
    while n != 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1
    return steps


def test_only_the_chosen_arm_overflows():
    compiled = whole(collatz)
    for start in (27, 2**62, 2**62 + 1, LARGEST // 3):
        check(compiled, start)
    assert "where" in plan(compiled) and plan(compiled).count("checked_add") == 1


def test_an_overflow_in_vain_takes_no_exit():
    def relax(costs, step):
        total = 0
        for k in range(len(costs)):
            cost = int(costs[k])
            total ^= cost + step if cost != LARGEST else 0
        return total

    compiled = guardjit.compile(relax)
    for _ in range(40):
        assert compiled(np.array([1, LARGEST] * 3), 5) == 6
    assert "where" in plan(compiled) and guardjit.cache_info(compiled).compiles == 1


def grow(x, start):
    for _ in range(len(x)):
        start += start
    return start


def walk(x, start):
    total = 0.0
    for _ in range(len(x)):
        total += x[start]
        start -= 1
    return total


@pytest.mark.parametrize("function", [grow, walk])
def test_what_a_loop_carries_may_leave_its_first_range(function):
    compiled = whole(function)
    for start in (3, 0, -1, -70, 69, 70, LARGEST, -LARGEST - 1):
        check(compiled, np.arange(70.0), start)


def sum_below(x, limit):
    total = x[0]
    for value in x[1:]:
        if value < limit:
            total += value
    return total


def scale_small(x, limit):
    out = np.empty_like(x)
    for i in range(len(x)):
        if x[i] < limit:
            out[i] = x[i] * 4
        else:
            out[i] = x[i]
    return out


@pytest.mark.parametrize("function", [sum_below, scale_small])
@pytest.mark.parametrize("large", [1e308, -1e308, np.inf, np.nan, LARGEST, -LARGEST])
def test_only_the_chosen_arm_warns(function, large):
    check(compiled := whole(function), np.array([large, 1, large, 2] * 9), 10)
    assert "where" in plan(compiled)


def test_a_signalling_nan_that_is_never_added_to_does_not_warn():
    check(whole(sum_below), np.array([SIGNALLING, 20, 30]), 10)


def test_neighbours_wrap_around():
    def neighbours(start, n):
        total = 0
        for i in range(start, start + 9):
            total = total * 7 + (i - 1) % n + (i + 2) % n
        return total

    compiled = whole(neighbours)
    for start, n in [(2, 5), (0, 9), (-4, 3), (2, -5), (2, 1), (2, 0)]:
        check(compiled, start, n)
    assert "cyclic_remainder" in plan(compiled)


@pytest.mark.parametrize("dtype", [np.int64, np.uint64])
def test_division_on_either_side_of_the_quick_range(dtype):
    edges = [sign * 2**k + d for k in (2, 32, 50, 51, 53) for d in (-1, 0, 1) for sign in (1, -1)]
    numbers = np.array([0, 1, -1, LARGEST, -LARGEST - 1, *edges]).astype(dtype)
    left, right = (np.repeat(grid.ravel(), 32) for grid in np.meshgrid(numbers, numbers))
    check(whole(lambda a, b: (a // b, a % b)), left, right)


@pytest.mark.parametrize("first", [0, LARGEST - 120_001, -LARGEST])
def test_a_loop_of_several_strips_makes_each_trip_once(first):
    def both_ways(first, stop, x):
        mixed = 0
        for i in range(first, stop):
            mixed = (mixed * 3 + (i & 255)) & 0xFFFF
        for i in range(stop, first, -1):
            mixed = (mixed * 3 + (i & 255)) & 0xFFFF
        for i in range(1, len(x)):
            x[i] = x[i - 1] + 1
        return mixed

    check(whole(both_ways), first, first + 120_001, np.zeros(60_000))


def flat_stencil(out, a, width, low, high):
    for row in range(1, 3):
        for j in range(low, high):
            at = row * width + j
            out[at] = a[at - 1] + a[at + width]


def test_a_loop_has_a_version_without_its_checks():
    compiled = whole(flat_stencil)
    spans = [(2, 99), (-150, 90), (-99, 90), (2, 101), (2, 300), (50, 2)]
    for arguments in [(100, *span) for span in spans] + [(-100, 2, 99), (2**62 - 9, 2, 99)]:
        check(compiled, np.zeros(400), np.arange(400.0), *arguments)
    assert "kernel" in plan(compiled)


def counted_range(a, divisors):
    total = 0
    for j in range(len(divisors)):
        step = int(divisors[j])
        for _ in range(len(a)):
            if step > 0:
                total += len(range(0, 100, step))
    return total


def reshaped(a, divisors):
    total = 0.0
    for j in range(len(divisors)):
        width = int(divisors[j])
        for _ in range(len(a)):
            if width > 0:
                total += a.reshape(-1, width)[-1, 0]
    return total


@pytest.mark.parametrize("function", [counted_range, reshaped])
def test_a_division_hoisted_above_the_test_of_its_divisor_does_not_trap(function):
    check(compiled := whole(function), np.arange(60.0), np.array([1, 2, 0, -1, 5]))
    assert "int.quotient" in plan(compiled)
