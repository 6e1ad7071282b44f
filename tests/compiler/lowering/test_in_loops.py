"""Array operations whose sizes change from trip to trip, down to one and to none."""

import sys

import numpy as np
import pytest

import guardjit
from array_cases import IS_RECENT
from oracle import check, whole

CASES = []


def case(function):
    CASES.append(function)
    return function


@case
def eliminate(a):
    for k in range(len(a)):
        a[k + 1 :, k] /= a[k, k]
        a[k + 1 :, k + 1 :] -= np.outer(a[k + 1 :, k], a[k, k + 1 :])


@case
def broadcast_thin_slices(a):
    for k in range(1, len(a) + 1):
        a[:k, :k] += a[:k, k - 1 : k] * a[0, :k]


@case
def triangular_products(a):
    for i in range(len(a)):
        a[i, i] -= a[i, :i] @ a[:i, i] + np.dot(a[i, i + 1 :], a[0, i + 1 :])
        a[i + 1 :, i] -= a[i + 1 :, :i] @ a[i, :i]


@case
def shrinking_reductions(a):
    for i in range(len(a) + 1):
        a[0, 0] += (
            a[i:, 1].sum() + np.linalg.norm(a[i:, 2]) + a[1, i:].prod() + (a[:, :i] > 1).any()
        )


@case
def windows(a):
    out = np.zeros((len(a) - 2, len(a) - 2))
    for i in range(len(out)):
        for j in range(len(out)):
            patch = a[i : i + 3, j : j + 3]
            out[i, j] = (
                (patch * a[:3, :3]).sum() + patch.mean() + patch.ravel() @ a[-3:, -3:].ravel()
            )
    return out


@case
def blocks_with_a_short_last_one(a):
    for start in range(0, len(a), 4):
        a[start : start + 4] -= a[start : start + 4].max(axis=0)


@case
def pivot(a):
    for k in range(len(a)):
        best = k + np.argmax(np.abs(a[k:, k]))
        a[[k, best]] = a[[best, k]]


@case
def masked_updates(a):
    counts = np.zeros(a.shape, int)
    for step in range(6):
        alive = a < 1.8
        a[alive] = a[alive] ** 2 + 0.5 * step
        counts[alive] += 1
        a[0, 0] += a[a > 50].sum()
    return counts


@case
def ragged_gathers(a):
    picks = (a[0] * 100).astype(int) % len(a)
    for i in range(len(a) + 1):
        a[1, 1] += a[2, picks[:i]] @ a[3, :i]
        a[4, picks[i:]] = a[5, i:]


def computed_steps(a):
    for step in range(1, len(a) + 2):
        a[0][::step] += a[1][::-step] * 0.5
        a[2, step::step] = a[3][::step].sum()


@pytest.mark.parametrize(
    "function", [*CASES, computed_steps], ids=lambda function: function.__name__
)
def test_no_trip_needs_python(function):
    compiled = whole(function)
    for size in (6, 9, 7):
        check(compiled, np.random.default_rng(size).uniform(0.5, 2, (size, size)))
    for entry in guardjit.cache_entries(compiled):
        assert not (IS_RECENT and function in CASES) or "= call" not in entry.dump("graph")

    # Any side exit would run the rest of the call as Python, which the profiler would see.
    frames, a = [], np.random.default_rng(0).uniform(0.5, 2, (8, 8))
    compiled(a.copy())
    sys.setprofile(lambda frame, event, _: event == "call" and frames.append(frame.f_code.co_name))
    try:
        compiled(a)
    finally:
        sys.setprofile(None)
    assert function.__name__ not in frames
