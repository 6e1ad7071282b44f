"""A pure call whose operands stay the same is made once, and only if the loop reaches it."""

import numpy as np
import pytest

import guardjit
from oracle import check, check_built, whole

MATRIX = np.array([[2.0, 1.0], [0.5, 3.0]])


@pytest.fixture
def decompositions(monkeypatch):
    """Gets an item each time that `pinv` runs."""
    made, inside = [], np.linalg.pinv.__wrapped__.__globals__
    svd = inside["svd"]
    monkeypatch.setitem(inside, "svd", lambda *a, **k: made.append(None) or svd(*a, **k))
    return made


def count(compiled, decompositions, *arguments):
    check(compiled, *arguments)
    decompositions.clear()
    compiled(*arguments)
    return len(decompositions)


def test_once_if_reached_and_never_otherwise(decompositions):
    def f(x, m, shift):
        for i in range(len(x)):
            if x[i] > 0:
                x[i] = np.linalg.pinv(m.T @ m + shift, 1e-9 * shift)[0, 0]

    compiled = whole(f)
    assert count(compiled, decompositions, np.ones(30), MATRIX, 0.5) == 1
    assert count(compiled, decompositions, np.zeros(30), MATRIX, 0.5) == 0


def test_once_for_each_trip_of_an_outer_loop(decompositions):
    def f(stack, n):
        total = np.float64(0)
        for m in stack:
            for i in range(n):
                total += np.linalg.pinv(m)[0, 1] * i
        return total

    stack = MATRIX + np.arange(20.0)[:, None, None]
    assert count(whole(f), decompositions, stack, 25) == 20


@pytest.mark.parametrize("name", ["pinv", "inv"])
def test_an_operand_that_changes_under_another_name(name):
    function = getattr(np.linalg, name)

    def f(x, m, n):
        for i in range(n):
            x[i // 5 % 2] = function(m)[0, 0] + i // 7

    compiled = whole(f)
    check_built(compiled, lambda: ((m := np.eye(6) * 2).ravel(), m, 40))
    assert "= memo" in guardjit.cache_entries(compiled)[0].dump("fused")


def test_each_trip_gets_a_result_of_its_own():
    def f(m, n):
        kept = []
        for i in range(n):
            inverse, parts, view = np.linalg.pinv(m), np.linalg.svd(m), np.rot90(m)
            kept.append((inverse, parts, view))
            kept[-1][0][0] += i
        return kept

    def g(m, out):
        for i in range(len(out)):
            inverse, (q, r) = np.linalg.pinv(m), np.linalg.qr(m)
            inverse += i
            r *= 2
            out[i] = inverse + q + r + np.rot90(m)

    check(guardjit.compile(f), MATRIX, 20)
    check(whole(g), MATRIX, np.zeros((20, 2, 2)))


def test_explain_lists_the_calls_that_a_loop_repeats():
    def f(stack, m, rng):
        total = np.kron(m, m).sum()
        for each in stack:
            total += np.linalg.qr(each)[0][0, 0] + np.linalg.pinv(m)[0, 0] + rng.zipf(2.0)
            total += np.linalg.det(each) + rng.random()
        return total

    compiled = whole(f)
    compiled(np.array([MATRIX] * 30), MATRIX, np.random.default_rng(0))
    listed = [row for row in str(guardjit.explain(compiled)).splitlines() if "a loop makes" in row]
    assert len(listed) == 2 and "qr" in listed[0] and "zipf" in listed[1]


def test_a_view_past_the_end_of_an_empty_operand_stays_a_view():
    def f(a):
        start, views = a[:0], []
        for _ in range(5):
            views.append(np.lib.stride_tricks.as_strided(start, (3,), (8,)))
        return views

    check(whole(f), np.arange(5.0))
