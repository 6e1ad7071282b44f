"""Reductions and products, whose bits depend on the order of the additions."""

import itertools

import numpy as np
import pytest

import guardjit
from array_cases import check_line, laid_out, lines
from oracle import check, check_built, whole

NATIVE = """
a.sum(), a.sum(0), np.sum(a, axis=-1), v.sum(), np.sum([x, 1, s])
t.sum((0, 2)), t.sum((1, 2)), t.sum(axis=(0, 1)), t.sum(1), t.sum()
a.sum(keepdims=True), t.sum(1, keepdims=True), a[:, None].sum((0, 2)), a[:, :1].sum(0)
a.sum(dtype=np.complex128), m.sum(1), m.sum(dtype=float), (a * b).sum(1), m.sum(0, bool)
a[1:, 1:].sum(), a[:, k:].sum(0), a[::2].sum(1), a[:, 0].sum()
a.prod(), np.prod(t, 1), a.prod(0, keepdims=True), np.prod(a.shape)
(a + 1).max(), np.min(a + 1, 0), np.amax(t + 1, (0, 1)), (t + 1).min(-1, keepdims=True), m.max(),
    np.max(s)
a.any(), np.all(a, 1), m.all(0), np.any(t > 1, axis=(0, 2)), np.all(x > 1)
np.add.reduce(a), np.logical_or.reduce(m, 1), np.maximum.reduce(t + 1, axis=None)
a.argmax(), np.argmin(a, 0), t.argmax(axis=1), t.argmin(keepdims=True), m.argmax(-1, keepdims=True)
np.count_nonzero(a), np.count_nonzero(m, 0), np.trace(a), t.trace(1, 1, 2), np.ptp(a + 1, axis=1)
np.cumsum(a), a.cumsum(0), np.cumsum(t, 1), m.cumsum(-1), np.cumsum(m, dtype=np.float32),
    np.cumsum([k, n])
a.mean(), a.mean(0), np.mean(t, axis=(1, 2)), a.mean(-1, keepdims=True), a.mean(keepdims=True),
    m.mean()
a.var(), a.var(0), np.var(t, axis=-1, ddof=1), v.var(keepdims=True), a.var(dtype=float)
a.std(), np.std(a, 1, ddof=k), t.std(axis=(0, 2), keepdims=True)
np.sum(a, 0, out=np.empty_like(a[0] * 1)), np.matmul(q, q, np.empty(q.shape, q.dtype))
a @ q, a @ v, u @ a, v @ w, a.T @ a, np.matmul(a, b.T)
t @ q, t @ v, u @ t, t @ t.mT, a.T @ t, t[None] @ q
a @= q; a
np.dot(v, w), v.dot(v), np.inner(v, w), np.vdot(i, j), np.dot(v[:k], w[:k])
np.dot(a, v), np.dot(u, a), a.dot(q), np.dot(a.T, a), np.dot(a[1:, 1:], v[1:])
np.cross(v[:3], w[:3]), np.cross(a[:, :3], v[:3]), np.cross([1, 0, x], t[..., :3])
np.linalg.norm(v), np.linalg.norm(a), np.linalg.norm(t, keepdims=True), np.linalg.norm(v, 2)
np.linalg.norm(a, axis=1), np.linalg.norm(v, 1), np.linalg.norm(a, np.inf, 0),
    np.linalg.norm(t, axis=(1, 2))
"""
NEEDS_OUT_OF_ONE_TYPE = ("np.sum(a, 0, out", "a @= q")

CALLS = """
a.sum(where=m), a.max(initial=1), np.sum(s), z.sum(), a.sum(axis=()), a.std(ddof=0.5)
np.vdot(v, w), np.vdot(a, b), np.dot(t, q), np.dot(x, a), np.inner(a, b), np.linalg.norm(v, 3),
    np.subtract.reduce(a * 1.0)
"""


@pytest.mark.parametrize("line", lines(NATIVE))
def test_native(line):
    check_line(line, may_break=line.startswith(NEEDS_OUT_OF_ONE_TYPE))


@pytest.mark.parametrize("line", lines(CALLS))
def test_calls(line):
    check_line(line, native=False)


def uneven(shape, dtype=float):
    rng = np.random.default_rng(0)
    return (rng.standard_normal(shape) * 10.0 ** rng.integers(-3, 4, shape)).astype(dtype)


@pytest.mark.parametrize("layout", ["C", "F", "gaps", "backwards"])
def test_sums_around_the_size_of_numpys_buffer(layout):
    compiled = whole(lambda a: (a.sum(), a.sum(0), a.sum(1), a.sum(dtype=float)), dynamic=True)
    for shape in [(64, 128), (65, 128), (3, 9000), (9000, 3), (9000, 1)]:
        check_built(compiled, lambda shape=shape: [laid_out(uneven(shape, np.float32), layout)])


def test_an_axis_that_shrinks_to_one_changes_the_order_of_a_sum():
    def f(a, out):
        for k in range(a.shape[1] + 1):
            out[k, :k] = a[:, :k].sum(axis=0)
            out[k, -1] = a[:, :k].sum() + a[:k, 0].sum()

    check_built(whole(f), lambda: (uneven((50, 4)), np.zeros((5, 5))))


def test_products_of_no_or_one_term_keep_the_sign_of_zero():
    compiled = whole(
        lambda v, w, k: (np.dot(v[:k], w[:k]), v[:k] @ w[:k], np.dot(w[:, None], v[:1]))
    )
    for dtype, k in itertools.product("dD", [2, 1, 0]):
        check_built(compiled, lambda dtype=dtype, k=k: (-np.zeros(3, dtype), np.ones(3, dtype), k))


def test_a_sum_follows_a_change_of_numpys_buffer():
    compiled, a = whole(lambda a: (a[1:, 1:].sum(), a[1:, 2:].mean())), uneven((60, 60))
    for size in (8192, 64, 8192):
        with np.errstate():
            np.setbufsize(size)
            check_built(compiled, lambda: [a])


@pytest.mark.parametrize(
    "shape, width, view",
    [
        (60, 20, "w"),
        (60, 20, "w.T"),
        (60, 20, "w[:, ::2]"),
        (60, 20, "w[::3, ::2]"),
        ((30, 30), (19, 19), "w"),
        ((30, 30), (19, 19), "w[:, :, ::2, ::2]"),
        ((30, 30), (19, 19), "w[::2, ::2].T"),
    ],
)
def test_overlapping_windows_are_ordered_by_their_strides(shape, width, view):
    source = f"lambda a: (w := slide(a, {width}), ({view} * 2, {view}.sum(-1), {view}.sum(0)))[1]"
    function = eval(source, {"slide": np.lib.stride_tricks.sliding_window_view})
    for dynamic in (False, True):
        check_built(whole(function, dynamic=dynamic), lambda: [uneven(shape)])


@pytest.mark.parametrize("dtype", ["f8", "f4", "i8", "u1", "?"])
def test_positions_among_a_few_rows(dtype):
    choices = [0.0, -0.0, 1, 2, np.nan, np.inf] if dtype[0] == "f" else [0, 1, 2]
    volume = np.random.default_rng(0).choice(choices, (3, 4, 41)).astype(dtype)
    compiled = whole(lambda a: (a.argmax(0), a.argmin(1, keepdims=True), a.T.argmax(2)))
    check(compiled, volume)
    assert "reduce" not in guardjit.cache_entries(compiled)[0].dump("graph")
