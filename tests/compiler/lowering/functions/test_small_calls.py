"""Functions that run without their Python wrappers."""

import numpy as np
import pytest

import guardjit
from array_cases import check_line, lines
from guardjit.compiler.ir import library_routines
from guardjit.compiler.lowering.core import library
from oracle import check, whole

NATIVE = """
np.linalg.inv(q), np.linalg.det(q), np.linalg.solve(q, v), np.linalg.solve(q.T, a.T)
np.linalg.slogdet(q), np.linalg.eigh(q), np.linalg.eigvalsh(q, "U"), np.linalg.eigh(q, UPLO="u")[0]
h = q + 20 * np.eye(len(q)); np.linalg.cholesky(h), np.linalg.cholesky(h.T, upper=True)
np.sort(v), np.sort(a), np.sort(a, 0), np.sort(t, axis=1, kind="stable"), np.sort(a, None)
np.argsort(v), a.argsort(), np.argsort(t, 0), v.argsort(stable=True), np.argsort(a, axis=None)
np.searchsorted(v, x), np.searchsorted(np.sort(v), a, "right"), v.searchsorted(k), v.searchsorted(w)
np.interp(x, v, w), np.interp(a, np.sort(v), w), np.interp(k, [1, 2, 4], [x, 0, 1])
np.median(v), np.median(a), np.median(a, 0), np.median(t, axis=-1), np.nanmedian(a)
np.percentile(v, 30), np.percentile(a, [5, 50, 100]), np.quantile(v, x / 2), np.nanpercentile(a, k)
np.nansum(a), np.nansum(t, 1), np.nanprod(v), np.nancumsum(v), np.nancumprod(a, 1)
np.nanmean(v), np.nanmean(a, 0), np.nanmean(t, axis=2, keepdims=True)
np.nanvar(a), np.nanstd(v, ddof=1), np.nanstd(a, 1), np.nanvar(t, 0, keepdims=True)
np.nanmax(v), np.nanmin(a, 0), np.nanargmax(a), np.nanargmin(a, axis=1)
np.convolve(v, w), np.convolve(v, [x, 1], "same"), np.correlate(v, w[:3]),
    np.correlate(v, w, "same")
np.cumprod(v), a.cumprod(0), np.cumprod(t, axis=-1)
np.average(a), np.average(a, 1), np.average(v, weights=w), np.array_equal(a, b),
    np.array_equal(a, v)
np.dstack([a, b]), np.dstack((v, w)), np.atleast_3d(a), np.atleast_3d(t), np.atleast_3d(v)
np.delete(v, k), np.delete(a, -1, 0), np.delete(t, k, axis=2), np.delete(a, 0)
v.sort(); a.sort(0); t.sort(axis=1, kind="stable"); b[:, 0].sort(); v
np.extract(m, a), np.extract(v > 1, w), np.extract(a, b.T)
np.insert(v, k, x), np.insert(a, 0, 0.0, axis=1), np.insert(t, n, k, 0), np.insert(i, 1, k)
np.ravel_multi_index((k, n), (4, 5)), np.ravel_multi_index(i[:2], (n, 3), mode="wrap"),
    np.ravel_multi_index([k, -n, 9], t.shape, "clip")
np.r_[v, w], np.r_[0, v, x], np.r_[a, b], np.r_[1:n, k], np.c_[v, w], np.c_[a, u], np.c_[x, k]
np.mgrid[:n, k:5], np.mgrid[k:7], np.mgrid[-1:n,]
"""


@pytest.mark.parametrize("line", lines(NATIVE))
def test_native(line):
    check_line(line)


def check_native(expression, cases):
    compiled = whole(eval(f"lambda x: ({expression})"))
    for index, case in enumerate(cases):
        check(compiled, case)
        assert index or "= call " not in guardjit.cache_entries(compiled)[0].dump("graph")


@pytest.mark.parametrize(
    "expression",
    [
        "np.median(x), np.median(x[1:]), np.nanmedian(x), np.sort(x), x.argsort()",
        "np.nanmean(x), np.nanstd(x), np.nansum(x), np.nanargmax(x)",
        "np.nanmax(x), np.nanmin(x)",
        "np.percentile(x, 50), np.nanquantile(x, 0.7), np.quantile(x, 1.0)",
        "np.searchsorted(x, x), x.searchsorted(x[::-1], 'right'), np.interp(x, x[::-1], x)",
    ],
)
@pytest.mark.parametrize("odd", [[np.nan], [0.0, -0.0], [np.inf, -np.inf, np.nan, 1e308]])
def test_ties_and_special_values(expression, odd):
    elements = np.random.default_rng(0).choice([*odd, *odd, 0.0, 1.0, -2.5], (12, 6))
    check_native(expression, elements)


def test_errors_and_warnings_are_numpys():
    stack = np.array([np.eye(2), [[1e200, 0], [0, 1e200]], np.ones((2, 2))])
    for expression in ("inv(x)", "solve(x, x)", "det(x)", "cholesky(x)", "slogdet(x)[1]"):
        check_native(f"np.linalg.{expression}", stack)
    for expression in ("nanmean(x)", "nanmax(x)", "nanargmin(x)", "nanvar(x, ddof=1)"):
        check_native(f"np.{expression}", np.array([[1, 2], [3, np.nan], [np.nan] * 2]))


def test_a_condition_from_before_is_neither_lost_nor_taken_for_an_error():
    check_native("np.sqrt(-x), np.linalg.inv(x), np.sort(x)", [np.eye(2)])


def test_numpy_is_called_if_the_probe_disagrees(monkeypatch):
    monkeypatch.setattr(library_routines.INTERP, "meaning", lambda _, x, *curve: x)
    compiled = whole(lambda x: np.interp(0.5, x, x))
    library.agrees_with_numpy.cache_clear()
    try:
        check(compiled, np.arange(3.0))
    finally:
        library.agrees_with_numpy.cache_clear()
    assert "= call " in guardjit.cache_entries(compiled)[0].dump("graph")


def test_numpy_is_called_on_what_it_does_faster():
    compiled = whole(lambda x: np.median(x), dynamic=True)
    for size in (100, 5000):
        check(compiled, np.arange(float(size)))
    graphs = [entry.dump("graph") for entry in guardjit.cache_entries(compiled)]
    assert sorted("= call " in graph for graph in graphs) == [False, True]
