"""A view is one object, however many names and lists it goes through."""

import numpy as np
import pytest

import guardjit
from oracle import whole

ROWS = np.arange(120.0).reshape(30, 4)


def best_and_last(a):
    best = last = a[0]
    for last in a:
        if last.sum() > best.sum():
            best = last
    return best, last


def stored_twice(a):
    kept = []
    for row in a:
        kept.append(row)
        kept.append(row)
        row += 1
    return kept


def stored_on_each_trip(a):
    kept, view = [], (a * 2)[1:]
    for _ in range(len(a)):
        kept.append(view)
        view += 1
    return kept


def made_on_each_trip(a):
    kept = []
    for _ in range(len(a)):
        view = a[1:]
        kept.append(view)
        kept.append(view)
    return kept


def returned_by_a_call(a):
    view = (a * 2)[1:]
    return np.real_if_close(view), view


def identities(arrays):
    return [[first is second for first in arrays] for second in arrays]


@pytest.mark.parametrize(
    "function",
    [best_and_last, stored_twice, stored_on_each_trip, made_on_each_trip, returned_by_a_call],
)
def test_views_keep_their_identity(function):
    compiled = whole(function, dynamic=True)
    for _ in range(2):
        got, want = compiled(ROWS.copy()), function(ROWS.copy())
        assert identities(got) == identities(want)
        np.testing.assert_array_equal(got, want)
    assert guardjit.cache_info(compiled).hits


def test_is_sees_a_view_that_came_through_a_merge():
    def records(a):
        best, count = a[0], 0
        for row in a:
            if row.sum() > best.sum():
                best = row
            count += row is best
        return count

    compiled = guardjit.compile(records)
    assert compiled(ROWS) == records(ROWS) == 29
    assert guardjit.cache_entries(compiled)


def test_a_side_exit_keeps_two_names_for_one_view():
    def f(a, k):
        best, total = np.zeros(4), 0.0
        try:
            for row in a:
                if row.sum() > best.sum():
                    best = row
                total += row[k]
        except IndexError:
            return row, best
        return total

    compiled = whole(f, dynamic=True)
    assert compiled(ROWS, 2) == f(ROWS, 2)
    row, best = compiled(ROWS, 9)
    assert row is best and len(guardjit.cache_entries(compiled)) == 1
