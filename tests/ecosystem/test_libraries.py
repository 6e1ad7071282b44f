"""Compiled functions as callbacks of SciPy and xarray, and on other libraries' arrays."""

import numpy as np
import pytest

import guardjit
from oracle import assert_same, check


def assert_ran_compiled(function, calls):
    info = guardjit.cache_info(function)
    assert (info.hits + info.misses, info.fallbacks) == (calls, 0) and info.compiles <= 3


def lorenz(t, state, sigma=10.0, rho=28.0, beta=8 / 3):
    x, y, z = state
    return [sigma * (y - x), x * (rho - z) - y, x * y - beta * z]


def diffusion(t, u):
    return np.roll(u, 1) - 2 * u + np.roll(u, -1) + u * (1 - u)


@pytest.mark.parametrize("method", ["RK45", "LSODA"])
@pytest.mark.parametrize("slope", [lorenz, diffusion])
def test_solve_ivp(slope, method):
    integrate = pytest.importorskip("scipy.integrate")
    compiled = guardjit.compile(slope)
    got, want = (
        integrate.solve_ivp(f, (0, 2), [0.1, 0.5, 0.9], method=method) for f in (compiled, slope)
    )
    assert_same((got.t, got.y), (want.t, want.y))
    assert_ran_compiled(compiled, got.nfev)


@pytest.mark.parametrize("method", ["BFGS", "L-BFGS-B"])
def test_minimize(method):
    optimize = pytest.importorskip("scipy.optimize")

    def loss(w, x, y):
        z = x @ w
        return np.mean(np.logaddexp(0, z) - y * z), x.T @ (1 / (1 + np.exp(-z)) - y) / len(y)

    rng = np.random.default_rng(0)
    data = rng.normal(size=(200, 4)), rng.integers(0, 2, 200)
    compiled = guardjit.compile(loss)
    got, want = (
        optimize.minimize(f, np.zeros(4), data, method, jac=True) for f in (compiled, loss)
    )
    assert_same((got.x, got.fun), (want.x, want.fun))
    assert_ran_compiled(compiled, got.nfev)


@pytest.mark.parametrize(("vectorize", "calls"), [(False, 1), (True, 5)])
def test_xarray_apply_ufunc(vectorize, calls):
    xr = pytest.importorskip("xarray")

    def anomaly(x, scale):
        return (x - x.mean(axis=-1, keepdims=True)) * scale

    field = xr.DataArray(np.random.default_rng(0).random((12, 5)), dims=("time", "place"))
    how = {"input_core_dims": [["time"]], "output_core_dims": [["time"]], "kwargs": {"scale": 2.0}}
    compiled = guardjit.compile(anomaly)
    got, want = (xr.apply_ufunc(f, field, vectorize=vectorize, **how) for f in (compiled, anomaly))
    xr.testing.assert_identical(got, want)
    assert_ran_compiled(compiled, calls)


def standardise(x):
    return np.tanh((x - x.mean()) / np.std(x)) * x


def warm():
    """With an entry for arrays, which nothing that only resembles one may hit."""
    compiled = guardjit.compile(standardise)
    check(compiled, np.arange(4.0))
    check(compiled, np.arange(4.0).reshape(2, 2))
    assert_ran_compiled(compiled, 4)
    return compiled


def test_pandas_objects_give_their_plain_results():
    pd = pytest.importorskip("pandas")
    compiled = warm()
    for dtype in ("float64", "Float64"):
        series = pd.Series([1, None, 4, 9], index=list("dcba"), dtype=dtype, name="load")
        pd.testing.assert_series_equal(compiled(series), standardise(series), check_exact=True)
    frame = pd.DataFrame({"a": [1.0, 2, 4], "b": [3.0, np.nan, 1]})
    pd.testing.assert_frame_equal(frame.apply(compiled), frame.apply(standardise), check_exact=True)


def test_pandas_hands_raw_windows_to_compiled_code():
    pd = pytest.importorskip("pandas")

    def spread(window):
        return np.abs(window - window.mean()).max()

    windows, compiled = pd.Series(np.arange(20.0) ** 2).rolling(5), guardjit.compile(spread)
    got, want = (windows.apply(f, raw=True) for f in (compiled, spread))
    pd.testing.assert_series_equal(got, want, check_exact=True)
    assert_ran_compiled(compiled, 16)


def test_numpys_own_subclasses_give_their_plain_results():
    compiled = warm()
    check(compiled, np.ma.masked_greater(np.arange(4.0), 2))
    check(compiled, np.arange(4.0).reshape(2, 2).view(np.matrix))


def test_xarray_objects_keep_their_labels():
    xr = pytest.importorskip("xarray")
    field = xr.DataArray(np.arange(4.0), coords={"time": [3, 1, 2, 0]})
    xr.testing.assert_identical(warm()(field), standardise(field))


def test_dask_arrays_stay_lazy():
    da = pytest.importorskip("dask.array")
    lazy = da.arange(8.0, chunks=4)
    got = warm()(lazy)
    assert type(got) is da.Array
    assert_same(got.compute(), standardise(lazy).compute())


def test_sparse_matrices_stay_sparse():
    sparse = pytest.importorskip("scipy.sparse")
    compiled = guardjit.compile(lambda a, x: (a * 2, np.tanh(a @ x) * x + 1))
    check(compiled, np.eye(3), np.arange(3.0))
    doubled, result = compiled(sparse.eye_array(3, format="csr"), np.arange(3.0))
    assert type(doubled) is sparse.csr_array
    assert_same((doubled.toarray(), result), compiled.__wrapped__(np.eye(3), np.arange(3.0)))
