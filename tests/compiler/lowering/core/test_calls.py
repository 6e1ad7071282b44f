"""Functions that stay in the graph as calls, and what keeps a function out."""

import importlib
import operator
import threading
import warnings

import numpy as np
import pytest

import guardjit
from array_cases import check_line, function_of, lines
from guardjit.compiler import lowering
from guardjit.compiler.lowering.core.quiet import quietly
from guardjit.compiler.lowering.core.table import HANDLERS
from guardjit.compiler.lowering.functions import pure
from guardjit.compiler.lowering.index import INDEX
from oracle import check, whole

OWNERS = {"ndarray": np.ndarray, "generic": np.float64, "ufunc": np.add}

LINES = """
np.angle(a), np.argsort(a), np.argwhere(m), np.argpartition(v, 1), np.array_equal(a, b),
    np.array_equiv(a, v)
np.array_split(v, 2), np.split(a, [1, 2]), np.hsplit(a, [1]), np.vsplit(a, 2), np.dsplit(t, [2]),
    np.unstack(a[:2])
np.atleast_3d(a), np.average(a, 0, u), np.bincount(abs(i)), np.block([[a, b]]),
    np.asarray_chkfinite(a)
np.bartlett(n), np.blackman(5), np.hamming(n), np.hanning(len(v)), np.kaiser(n, x), np.i0(x)
np.choose(m * 1, [a, b]), np.compress(m[0], v), np.convolve(v, w), np.correlate(v, w, "same"),
    np.extract(m, a)
np.corrcoef(a), np.cov(a), np.cumsum(a), a.cumprod(1), np.cumulative_sum(v, include_initial=True)
np.delete(v, 0), np.insert(v, 1, s), np.diag_indices(n), np.diagflat(v), np.dstack([a, b]),
    np.ediff1d(v)
np.digitize(v, [1, 1.5]), np.einsum("ij,kj->ik", a, b), np.einsum("ij->ji", a),
    np.einsum("i,i", v, w)
np.flatnonzero(m), np.nonzero(m), m.nonzero(), np.where(m), np.geomspace(1, 8, n),
    np.logspace(0, 1, n)
np.gradient(a), np.histogram(v, 3), np.histogram2d(v, w, 2), np.indices((2, n)),
    np.interp(v, [0, 1, 2], [1, 0, x])
np.intersect1d(i, j), np.isin(i, j), np.setdiff1d(i, j), np.setxor1d(i, j), np.union1d(i, j)
np.iscomplex(a), np.isreal(a), np.ix_(i, j), np.kron(a, v), np.lexsort((v, w)), np.median(a, 0),
    np.packbits(m)
np.nansum(a), np.nanmean(a, 0), np.nanmax(a), np.nanargmin(v), np.nanstd(a, 1), np.nancumsum(v),
    np.nanmedian(v)
np.percentile(a, [10, 90]), np.quantile(v, 0.3), np.partition(v, 2), np.sort(a, 0),
    np.searchsorted(np.sort(v), w)
np.polyval(v, x), np.polyder(v), np.polyint(v), np.polymul(v, w), np.polyadd(v, w),
    np.polyfit(v, w, 1), np.vander(v)
np.resize(v, (2, n)), np.rot90(a), np.rollaxis(t, 2), np.select([m, ~m], [a, b]), np.sinc(a),
    np.trapezoid(a)
np.take_along_axis(a, a.argsort(1), 1), np.tensordot(t, a), np.tril_indices(n),
    np.triu_indices_from(q), np.unwrap(v)
np.unique(i), np.unique(i, return_counts=True), np.unique_counts(j),
    np.unravel_index(a.argmax(), a.shape)
np.linalg.inv(q), np.linalg.solve(q, v), np.linalg.det(q), np.linalg.slogdet(q), np.linalg.pinv(a),
    np.linalg.cond(q)
np.linalg.eigh(q), np.linalg.svd(a), np.linalg.qr(a), np.linalg.cholesky(q @ q.T + np.eye(len(q))),
    np.linalg.eigvalsh(q)
np.linalg.lstsq(a, u), np.linalg.matrix_power(q, 3), np.linalg.matrix_rank(a),
    np.linalg.multi_dot([a, q, v])
np.fft.fft(v), np.fft.irfft(np.fft.rfft(a)), np.fft.fft2(a), np.fft.ifftn(t), np.fft.fftshift(a),
    np.fft.fftfreq(n, x)
np.emath.sqrt(v), np.polynomial.polynomial.polyval(v, w), np.polynomial.legendre.leggauss(3),
    s.round(1), s.sum()
"""


def resolve(name):
    """The function of that name."""
    owner, _, last = name.rpartition(".")
    if owner in OWNERS:
        return getattr(OWNERS[owner], last)
    if owner in ("operator", "builtins"):
        return getattr(importlib.import_module(owner), last)
    return operator.attrgetter(name)(np)


def test_every_name_in_the_tables_is_a_function_that_is_recognised():
    INDEX.load_all()
    assert len(pure.PURE | set(HANDLERS)) >= 416
    for name in sorted(pure.PURE | set(HANDLERS)):
        function = resolve(name)
        assert name.startswith(("ndarray.", "generic.")) or lowering.knows(function), name


@pytest.mark.parametrize("line", lines(LINES))
def test_pure_functions_stay_in_the_graph(line):
    check_line(line, native=False, may_break=True)


@pytest.mark.parametrize(
    "line",
    [
        "np.median(a, overwrite_input=True), a",
        "np.median(a, None, None, True), a",
        "np.nan_to_num(a / 0, False), np.nan_to_num(a, copy=False, posinf=1)",
        "np.concatenate([a[:1], a[:3]], 0, a), a",
        "np.einsum('ij->ij', a * 2, out=a), a",
        "a.compress([True] * 4, 0, a), a",
        "np.add.accumulate(a, 0, None, a), a",
        "np.modf(a, a, a[::-1]), a",
        "np.fft.fft(a, None, -1, None, a * 0j), a",
        "np.apply_along_axis(sum, 0, a)",
        "np.pad(a, 1, lambda *args: None)",
        "a.astype(object)",
        "np.random.default_rng(0).random(3) * a[0, 0]",
    ],
)
def test_a_call_that_writes_or_runs_python_is_left_to_python(line):
    function, _ = function_of(line)
    a = np.random.default_rng(0).random((4, 5))
    with pytest.raises(guardjit.Unsupported):
        whole(function)(a.copy())
    check(guardjit.compile(function), a)


def test_a_function_that_took_numpys_name_is_not_numpys(monkeypatch):
    def sum(a):
        return "mine"

    sum.__module__ = "numpy"
    monkeypatch.setattr(np, "sum", sum)
    assert not lowering.knows(np.sum)


def test_a_call_is_typed_even_if_the_example_of_its_argument_is_singular():
    def f(v):
        matrix = np.zeros((3, 3))
        for i in range(3):
            matrix[i, i] = v[i]
        return np.linalg.inv(matrix) * 2

    check(whole(f), np.arange(1.0, 4.0))


def test_the_example_of_an_assembled_array_has_its_contents():
    compiled = whole(lambda x: np.linalg.eigvals(np.array([[0, -x], [x, 0]])) * 2)
    check(compiled, 2.0)
    assert "complex128" in guardjit.cache_entries(compiled)[0].dump("graph")


def test_the_number_of_results_is_checked_on_every_call():
    compiled = whole(lambda v, n: np.array_split(v, n))
    for n in (2, 3, 4, 2):
        check(compiled, np.arange(9.0), n)


def test_a_third_party_ufunc_is_a_call():
    erf = pytest.importorskip("scipy.special").erf
    check(whole(lambda v: erf(erf(v * 2) + 1, out=v)), np.linspace(-1, 1, 5))


def test_inference_silences_only_its_own_thread():
    other = threading.Thread(target=warnings.warn, args=("theirs",))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        with quietly() as listener:
            other.start()
            other.join()
            assert not listener.heard
            warnings.warn("ours", stacklevel=1)
        warnings.warn("later", stacklevel=1)
    assert listener.heard and [str(w.message) for w in caught] == ["theirs", "later"]


def test_inference_never_sees_the_infinities_that_the_function_removes(capfd):
    def f(a):
        a[~np.isfinite(a)] = 0
        return np.linalg.lstsq(a, a[:, 0])[0]

    check(whole(f), np.array([[1, np.nan], [np.inf, 2], [3, 5]]))
    assert capfd.readouterr() == ("", "")
