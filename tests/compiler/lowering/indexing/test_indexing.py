"""Subscripts, read and written, and the other functions that write."""

import itertools

import numpy as np
import pytest

import guardjit
from array_cases import check_line, lines
from oracle import check, check_built, whole

NATIVE = """
a[0], a[-1, 1], a[k], a[k, n], v[np.uint8(1)], len(a)
a[1:], a[:-1, 1:-1], a[::2, ::-1], a[:3, -2:], a[5:2:-2], a[-100:100]
a[k:], a[:k], a[k:n], v[n:k:-1], v[k:k + 2], v[::k]
a[...], a[None], a[..., None, 0], t[0, ..., 1], t[:, None, 1], a[()], a[0, 0, ...]
z[()], z[...], z[None]
a[i], v[j], a[i, j], a[:, j], a[[0, -1]]
t[:, i], t[:, i, j], t[0, :, j], t[..., j], t[[0], :, j], t[:, 0, j], t[None, [0], 1:]
a[i[:, None], j], a[i[:, None], j[None, :2]], v[j.astype(np.int8)]
np.take(v, j), a.take(i, axis=0), np.take(a, j, 1), np.take(a, j), np.take(t, 1, axis=1), v.take(0)
a[0, 0] = s; a[-1] = v; a[:, 1] = u; a
a[k, n] = x; a
a[1:] = a[:-1]; a[:, ::-1] = a; a
a[:] = k; b[...] = v[None, None]; a
a[:, :2] = [1, x]; v[:2] = (s, s); a
a[0] = z; v[0] = z; z[...] = v[0]; z[()] = 1; z
a[k:n] *= 2; a[0, 0] += 1; a[0] -= v; a
a[m] = 0; a
a[m[:, 0]] = x; a[:, m[0]] = 1; t[0, m] = s; a
a[1:, m[0]] = k; a[a > 1] = 1; a
a[[0, k]] = a[[k, 0]]; a[:, [1, -1]] = a[:, :2]; v[[0, 1, 0]] = [x, 2, 3]; a[[1]] = 0; a
v[[1, 2]] = v[:2]; t[0, [1, 1]] = v; a[1:, [0, 2]] = [1, 2]; a
np.unravel_index(a.argmax(), a.shape), np.unravel_index(k, t.shape), np.unravel_index(1, len(v))
a[m], v[v > 1], a[m[:, 0]], a[:, m[0]], t[:, m[:, 0], 1], t[0, m], a[m] + b[m], t[t > 1]
a[m[:, 0], 0], t[m[0, :1].repeat(len(t))], a[:2][[True, False]], t[:, m[:, 0], :1]
np.flatnonzero(a), np.nonzero(v), m[0].nonzero(), np.where(v > 1)
a[m] *= 2; a[m] = b[m] + 1; v[v > 1] = w[:1]; a
m[m] = ~m[m]; a[m] = b[m]; m
a[m[:, 0]] = v; a[:, m[0]] = u[:, None]; a[m[:, 0], 1] = u[m[:, 0]]; a
a[i] = v; a[i, j] = 1; v[j] += 1; a
v[j] = j; a[:, j] = j; a[i[:, None], j] = j; t[0, :, j] = u; t[:, i, j] = j; a
v[[0, 1, 2, 3, 4]] = v[::-1]; a[[0, 1], [1, 0]] = (1, x); v
np.take_along_axis(v, j, 0), np.take_along_axis(a, j[None], 1), np.take_along_axis(a, m * 1, axis=0)
a.fill(k); v.fill(x); a
np.copyto(a, v); np.copyto(b, 1); a
np.copyto(a, 1, where=m); np.copyto(b, b[0], where=m); a
np.fill_diagonal(a, 1); np.fill_diagonal(q, np.ones_like(q[0])); a
float(z), int(z), bool(z), z.item(), not v[:1], a[:1, :1].item(), v[:3].tolist()
"""

CALLS = """
t[:, m], a[True]
a[np.array(0)], a[i[:, None].repeat(2, 1).T], a[[]]
t[:, m] = a[m]; t[j * 0] = 1; a[i] = v[None, None]; a
np.add.at(v, j, 1); np.maximum.at(a, (i, j), a[0, 0]); v
a.sort(); b.sort(axis=0); v.partition(1); a
np.putmask(a, m, 1); a
np.fill_diagonal(q, v); q
"""


@pytest.mark.parametrize("line", lines(NATIVE))
def test_native(line):
    check_line(line)


@pytest.mark.parametrize("line", lines(CALLS))
def test_calls(line):
    check_line(line, native=False)


@pytest.mark.parametrize("step", [1, 2, -1, -3])
def test_slices_clamp_as_pythons_do(step):
    compiled = whole(lambda v, lo, hi: (v[lo:hi:step], v[lo::step], v[:hi:step]), dynamic=True)
    bounds = [-(2**63), *range(-6, 7), 2**63 - 1]
    for size, lo, hi in itertools.product([0, 1, 2, 5], bounds, bounds):
        v = np.arange(size)
        assert [x.tolist() for x in compiled(v, lo, hi)] == [
            x.tolist() for x in compiled.__wrapped__(v, lo, hi)
        ]
    assert guardjit.cache_info(compiled).fallbacks == 0


def test_shifted_slices_need_no_check_of_their_sizes():
    compiled = whole(lambda v: v[2:] + v[1:-1] + v[:-2], dynamic=True)
    for size in (9, 2, 3):
        check(compiled, np.arange(float(size)))
    assert "check " not in guardjit.cache_entries(compiled)[0].dump("graph")


@pytest.mark.parametrize("picks", [[0, 4, -5], [0, 5, 1], [-6, 0, 0]])
def test_a_gather_checks_every_index(picks):
    compiled = whole(lambda v, i: v[i] * 2)
    check(compiled, np.arange(5.0), np.zeros(3, int))
    check(compiled, np.arange(5.0), np.array(picks))


def test_a_scatter_that_fails_writes_nothing():
    def f(v, i):
        v[0] += 1
        v[i] = 7.0

    check(whole(f), np.zeros(4), np.array([1, 2, 9]))


def test_an_accumulation_that_raises_is_not_done_twice():
    def f(v, i):
        np.add.at(v, i, 1e308)

    compiled = whole(f)
    with np.errstate(over="raise"):
        check(compiled, np.zeros(4), np.array([1, 1, 2]))


@pytest.mark.parametrize("dtype", [float, np.float32])
@pytest.mark.parametrize("shape", [(3,), (9,), (4, 5)])
@pytest.mark.parametrize("row", [(), (2,)])
def test_the_duplicate_that_wins_is_numpys_in_any_direction(dtype, shape, row):
    def f(target, indices, values):
        target *= np.sqrt(target * target + 1)
        target[indices] = values

    count = np.arange(np.prod(shape)).reshape(shape)
    values = np.add.outer(count, np.zeros(row)).astype(dtype)
    layouts = [np.asarray, np.flip, np.flipud, lambda a: np.broadcast_to(a[:1], a.shape)]
    for first, second in itertools.product(layouts, repeat=2):
        guardjit.reset()
        compiled = guardjit.compile(f)
        check_built(
            compiled, lambda i=first, v=second: (np.ones((2, *row)), i(count % 2), v(values))
        )
        assert guardjit.cache_info(compiled).fallbacks == 0
