"""Views, new arrays, arrays made of parts, and questions about types."""

import numpy as np
import pytest

import guardjit
from array_cases import check_line, lines
from oracle import check, whole

NATIVE = """
a.T, t.T, t.mT, t.transpose(1, 0, 2), t.transpose([2, 0, 1]), np.transpose(a), v.T, z.T
np.swapaxes(t, 0, -1), a.swapaxes(0, 1), np.moveaxis(t, 0, -1), np.moveaxis(t, [0, 1], [2, 0])
np.expand_dims(a, 1), np.expand_dims(v, (0, -1)), a[None].squeeze(), np.squeeze(a[:1], 0),
    a.squeeze()
np.atleast_1d(a), np.atleast_1d(z), np.atleast_1d(x), np.atleast_2d(v), np.atleast_2d(s)
np.flip(t), np.flip(a, 0), np.flipud(a), np.fliplr(t), np.flip(t, (0, 2))
np.broadcast_to(v, a.shape), np.broadcast_to(x, (2, n)), np.broadcast_to(a, a.shape) + 1
a.diagonal(), np.diagonal(t, 1, 2, 0), np.diag(a, -1), np.diag(v), np.diag(v, 2), np.diag(v, -1)
np.lib.stride_tricks.sliding_window_view(v, 2),
    np.lib.stride_tricks.sliding_window_view(a, (2, n)) * 2
a.reshape(-1), a.reshape(a.shape[::-1]), t.reshape(len(t), -1), np.reshape(v, (-1, 1)),
    z.reshape(1, 1)
a.reshape(k, -1), a.reshape(1, *a.shape), a[:1, :1].reshape(())
a.ravel(), np.ravel(v), t.flatten(), v.flatten(), a.T.ravel(), a.T.reshape(-1), v[::2].ravel(),
    z.ravel()
np.zeros(3), np.ones((k, n), int), np.zeros([2, 3], order="F"), np.ones((), "f4"), np.empty((0, n)),
    np.ndarray((n, 0), int)
np.full(a.shape, x), np.full(3, k, np.uint8), np.full(a.shape, v), np.full(2, s), np.full(2, True)
np.zeros_like(t), np.ones_like(a, bool), np.full_like(a, 1), np.zeros_like(a, shape=(2, 2)),
    np.ones_like(s)
np.empty_like(t).shape, np.ones_like(a, order="F"), np.zeros_like([1, x]), np.full_like(a, s)
np.indices(a.shape), np.indices([k]), np.isscalar((1, k)), np.iterable([x])
np.eye(3), np.eye(n, k, 1, int), np.identity(len(a), "f4"), np.tri(n), np.eye(4, k=-k)
np.arange(n), np.arange(k, 9), np.arange(9, k, -2), np.arange(len(v), dtype=np.float32),
    np.arange(1, n, 3)
np.linspace(0, x, 7), np.linspace(k, 9, len(v)), np.linspace(-1, 1, n, endpoint=False)
np.hanning(len(v)), np.hamming(n + 2), np.blackman(a.size * 40), np.bartlett(9), np.bartlett(a.size)
np.asarray(a), np.asarray(a, complex), np.asanyarray(v), np.array(t), np.asarray(a, order="F"),
    np.array(a, copy=None)
np.ascontiguousarray(a), np.ascontiguousarray(a.T), np.asfortranarray(t), np.ascontiguousarray(z)
np.array([1, k]), np.array([[x, 1], [s, True]]), np.array(x), np.asarray(s), np.array([]),
    np.array([[], []])
np.array([v, w]), np.array([[v], [w * 2]], complex), np.array([z, s]), np.array((k, x), np.int8)
np.concatenate([a, b]), np.concatenate((a, b, a[:, :1]), axis=-1), np.concatenate([a, v], axis=None)
np.concatenate([[0], v, [x]]), np.append(v, s), np.append(a, v[None], 0), np.append(a, v)
np.stack([a, b]), np.stack((v, w), axis=1), np.stack([s, x]), np.stack([a, b], -1)
np.hstack([a, b]), np.hstack((v, x)), np.vstack([v, a]), np.column_stack([u, a, u])
np.pad(a, 1), np.pad(v, (1, k)), np.pad(a, ((0, 1), (n, 0)), constant_values=1),
    np.pad(t, [(1, 0)], "constant")
np.pad(a, 1, "edge"), np.pad(v, (n, 0), mode="edge"), np.pad(t, ((0, 0), (1, 2), (2, 1)), "wrap")
np.pad(a, 2, "reflect"), np.pad(v, (1, k), "symmetric"), np.pad(t, 1, "symmetric"),
    np.pad(v, k, "reflect")
np.split(a, 2), np.split(t, [1, k], axis=-1), np.split(v, 1), np.split(v, [])
a[:, :4].reshape(len(a), 2, 2), a.T.reshape(-1, 2, 2), t.swapaxes(0, 1).reshape(t.shape[1], -1),
    v[3::-1].reshape(2, 2)
np.repeat(v, 2), a.repeat(n, axis=0), np.repeat(a, 2), np.repeat(t, 1, -1)
np.tile(v, 2), np.tile(v, (n, 1)), np.tile(a, 2), np.tile(a, (1, 1))
np.meshgrid(u, v), np.meshgrid(u, v, w, indexing="ij"), np.meshgrid(v)
np.roll(v, 1), np.roll(a, -1, 0), np.roll(a, k, axis=1), np.roll(t, (1, -7), (0, 2)), np.roll(a, n),
    np.roll(a, 1, (0, 1))
t.shape, t.ndim, t.size, a.nbytes, a.itemsize, s.shape, s.ndim, np.shape(a), np.ndim(x),
    np.size(a, 1)
a.dtype.kind, a.dtype == np.float32, s.dtype.itemsize, np.zeros(2, a.dtype), a.dtype.type(1)
np.result_type(a, s, x), np.iscomplexobj(a), np.isscalar(s), np.isscalar(z),
    np.issubdtype(a.dtype, np.floating)
np.finfo(float).eps * a, np.iinfo(i.dtype).max, np.dtype("f4").itemsize, np.can_cast(a.dtype, "f8")
"""

CALLS = """
a.reshape(-1, order="F"), a.ravel("K"), t[:, ::2].reshape(len(t), -1), a.T.reshape(a.shape)
np.arange(0.5, x, 0.25), np.arange(3, 9, dtype="u1"), np.linspace(v, w, 3), np.linspace(0, 1, 1)
np.concatenate([a.T, b.T]), np.pad(a, 1, "mean"), np.repeat(v[:2], [1, 2]), np.array(range(4))
np.hanning(1), np.hamming(0), np.blackman(-k), np.bartlett(4.5)
np.array([1, 2], ndmin=2), np.array([[1, k], [2, 3]], order="F"), a.copy().view(np.uint8)
"""


@pytest.mark.parametrize("line", lines(NATIVE))
def test_native(line):
    check_line(line)


@pytest.mark.parametrize("line", lines(CALLS))
def test_calls(line):
    check_line(line, native=False)


@pytest.mark.parametrize(
    "operation",
    "np.asarray(a) a.real a.conj() a.squeeze() np.atleast_2d(a) np.ascontiguousarray(a) a[:] +a "
    "a.T.T a.reshape(a.shape) a.astype(float,copy=False) a.astype(float) np.round(a)".split(),
)
def test_an_operand_is_returned_itself_only_where_numpy_does(operation):
    function, a = eval(f"lambda a: {operation}"), np.ones((2, 3))
    assert (whole(function)(a) is a) == (function(a) is a)


@pytest.mark.parametrize("size", [-1, 2**61, 2**63 - 1])
def test_an_impossible_size_raises_as_in_numpy(size):
    compiled = whole(lambda n: np.zeros((n, 4)).size)
    for n in (2, 3):
        check(compiled, n)
    with pytest.raises(ValueError, match="negative dimensions|too big"):
        compiled(size)


@pytest.mark.parametrize("function", [np.tile, np.split, np.lib.stride_tricks.sliding_window_view])
@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.uint64, np.int64])
def test_a_narrow_option_overflows_as_in_numpy(function, dtype):
    compiled = guardjit.compile(lambda v, count: function(np.sqrt(v * v + 1), count))
    for size, count in [(8, 2), (300, 2), (8, 0)]:
        check(compiled, np.arange(float(size)), dtype(count))
    assert guardjit.cache_info(compiled).hits


@pytest.mark.parametrize(
    "operation",
    "np.tril(a,k) np.triu(a,k) np.tri(3,k=k) np.tri(3,k,-1) np.diag(v,k) np.arange(k,300) "
    "np.arange(-200,k) np.arange(1,300,k) np.arange(k)".split(),
)
def test_a_narrow_offset_or_bound_overflows_as_in_numpy(operation):
    compiled = guardjit.compile(eval(f"lambda a, v, k: (np.sqrt(v * v + 1), {operation})"))
    for k in (np.int8(1), np.int8(127), np.int8(-128), np.uint8(1)):
        check(compiled, np.ones((3, 3)), np.arange(300.0), k)
    assert guardjit.cache_info(compiled).hits


def test_a_tolerance_beyond_the_dtype_warns_as_in_numpy():
    compiled = whole(lambda z, rtol: np.isclose(z, z, rtol=rtol))
    for rtol in (1e-3, 1e308, -1e308):
        check(compiled, np.array([1, 0], np.float32), rtol)
