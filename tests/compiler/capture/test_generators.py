"""Loops that write while a generator runs, and the generators that their exits hand to Python."""

import inspect
import traceback

import numpy as np
import pytest

import guardjit
from oracle import check, whole


def scaled(x, factor):
    total = 0
    for i in range(len(x)):
        total += int(x[i]) * factor  # May overflow, or raise.
        yield total % 1000
        if i % 2:
            yield -i


def fill(x, factor, out):
    k = 0
    for v in scaled(x, factor):
        out[k] += v  # May be out of range.
        k += 1
    return k


def overflow_in_body(x, factor, out):
    k = big = 0
    for v in scaled(x, 1):
        out[k] += v
        big += factor * k
        k += 1
    return big


def doubled(items):
    for item in items:
        yield 2 * item


def chained(x, factor, out):
    for k, v in enumerate(doubled(scaled(x, factor)), 1):
        out[k] += v * factor % 7


def expression(x, factor, out):
    for k, v in ((i, int(x[i]) * factor % 9) for i in range(len(x)) if x[i] != 3):
        out[k] += v
        factor += 1


def writing(x, factor, out):
    def marks():
        for i in range(len(x)):
            out[i] += 1
            yield int(x[i]) * factor % 5
            out[i] *= 2

    total = 0
    for v in marks():
        total += v
    return total


def mapping(x, factor, out):
    for k in filter(None, map(int, x)):
        out[k] += k * factor % 3


def two_loops(x, factor, out):
    items = scaled(x, factor)
    for v in items:
        out[0] += v
        if out[0] > 5:
            break
    for v in items:
        out[1] += v


X = np.arange(20.0)


@pytest.mark.parametrize("backend", ["native", "numpy"])
@pytest.mark.parametrize(
    "function", [fill, overflow_in_body, chained, expression, writing, mapping, two_loops]
)
def test_exits_at_every_stage(function, backend):
    compiled = whole(function, backend=backend, dynamic=True)
    check(compiled, X, 3, np.zeros(40))
    assert not guardjit._cache.attachment(function.__code__), "an exit was taken"
    check(compiled, X, 2**59, np.zeros(40))
    check(compiled, X, 3, np.zeros(7))
    check(compiled, np.where(X == 9, np.nan, X), 3, np.zeros(40))
    assert guardjit._cache.attachment(function.__code__), "no exit was taken"


def test_a_traceback_goes_through_the_generator():
    with pytest.raises(ValueError) as caught:
        whole(chained)(np.where(X == 9, np.nan, X), 3, np.zeros(40))
    frames = traceback.extract_tb(caught.tb)[1:]
    assert [frame.name for frame in frames] == ["chained", "doubled", "scaled"]
    assert frames[-1].lineno == scaled.__code__.co_firstlineno + 3


def test_the_generator_is_left_as_python_would_leave_it():
    def run(x, out):
        items = scaled(x, 1)
        for v in items:
            out[v] = 1
        for v in items:
            out[v] = 2

    with pytest.raises(IndexError) as caught:
        whole(run)(X, np.zeros(20))
    items = caught.tb.tb_next.tb_frame.f_locals["items"]
    assert (items.__name__, inspect.getgeneratorstate(items)) == ("scaled", "GEN_SUSPENDED")
    assert [items.send("ignored"), *items] == list(scaled(X, 1))[10:]


def test_stop_iteration_does_not_end_the_loop():
    def halting(x):
        for v in x:
            if v > 5:
                raise StopIteration
            yield v

    def run(x, out):
        for v in halting(x):
            out[0] += v

    check(whole(run), X, np.zeros(1))
