"""Ufuncs, operators and the elementwise functions made of them."""

import numpy as np
import pytest

import guardjit
from array_cases import check_line, laid_out, lines
from oracle import check, check_built, whole

NATIVE = """
a + b, a - v, a * u[:, None], a / s, t * a
a // b, a % x, -a, +a, abs(a)
a < b, a >= k, a == x, s != a, 300 > a, a <= -1
2 * a, 2.5 - a, a * 1j, a + True, k * a, x / a
a + z, z * z, z + 1, -z
a + [1, 2, 3, 4, 5], (1.5,) * a
t + t.transpose(0, 2, 1).copy().transpose(0, 2, 1), t.T * a.T[:, :, None], t * u[:, None]
a[:, :k] + b[:, :n - 1], a[:1] + b
a**2, a**0.5, a**-1.0, a**3, a**1, a**0
a**x
a**k
a**s, 2.0**a, a**b
a **= 0.5; a
a += b; a
a -= v; a *= k; a
a /= 2; a
a[1:] += a[:-1]; a
q += q.T; q
z += 1; z
s += v; s
np.add(a, b, out=a), np.multiply(a, 2, b)
np.less(a, v, out=(b,))
np.negative(s, out=z)
np.divide(a, b, out=np.zeros_like(a), where=b != 0)
np.log(a, out=b, where=m)
np.add(a, b, dtype=np.float64), np.sqrt(x), np.maximum(k, x), np.add(s, 1)
np.maximum(a, 0), np.minimum(a, v), np.logical_and(a, m), np.sign(a), np.square(a)
m & (a > 0), m | m[0], ~m, m ^ True, m + m, m * a
i << 2, i >> 1, i & 3, i**2, i // 2, i / 2
np.where(m, a, b), np.where(a, v, 0), np.where(m, 1, 2.5), np.where(k > 0, a, s)
np.where(s > 0, x, 1)
np.clip(a, 1, 2), a.clip(None, x), np.clip(a, v, None), a.clip(min=0.75, max=b)
np.clip(a, -1000, 1000), np.clip(s, 0, 1), np.clip(x, 0, 1), np.clip(a, k, n)
np.clip(a, 0, 1, out=a)
a.astype(np.float32), a.astype(complex, order="C"), a.astype(bool), a.astype(a.dtype, copy=False)
(a > 1).astype("u1"), s.astype(np.complex64), z.astype(complex), np.astype(a, complex)
a.copy(), np.copy(t), t.copy("F"), z.copy()
np.round(a), a.round(2), np.around(v, -1), np.round(s, 1), np.round(x, 3)
a.real, (a * 1j).imag, np.real(a + 1j), a.conj(), np.conj(a), np.imag(s)
np.isclose(a, b), np.isclose(a, 1), np.isclose(x, v, 0.5), np.isclose(s, x, atol=x)
np.allclose(a, a), np.allclose(a, b, 1.0), np.allclose(x, 1.7)
np.nan_to_num(a), np.nan_to_num(a, nan=1, posinf=2.5, neginf=-x), np.nan_to_num(s)
np.subtract.outer(u, v), np.multiply.outer(a, v), np.outer(u, v), np.outer(a, [1, 2])
np.diff(v), np.diff(a, axis=0), np.diff(t, 2), np.diff(m)
np.angle(a * 1j), np.angle(x + 1j), np.angle(s * 1j)
np.gradient(v), np.gradient(a, x), np.gradient(t, k, s, axis=(0, 2)), np.gradient(a, axis=-1)
np.polyval([1, x, k], a), np.polyval(v[:3], w)
np.tril(a), np.triu(a, 1), np.triu(t, -k)
"""

CALLS = """
divmod(a, 0.75), np.modf(v * 1.0), np.frexp(v * 1.0)
i ** abs(j), 2 ** abs(i)
a == None, 1.0 in a
np.float32(a), np.float64([1, k])
np.add(a, b, order="F"), np.add(a, 1, casting="unsafe")
np.vecdot(a, v), np.add.accumulate(a), np.maximum.reduceat(v, [0, 2])
np.round(i, -1), a.imag
"""


@pytest.mark.parametrize("line", lines(NATIVE))
def test_native(line):
    check_line(line, may_break="where=" in line)


@pytest.mark.parametrize("line", lines(CALLS))
def test_calls(line):
    check_line(line, native=False)


def test_the_order_of_a_result_follows_its_operands():
    compiled = whole(lambda a, b, c: a * b + np.where(c, a, b), backend="numpy", max_entries=200)
    rng = np.random.default_rng(0)

    def operand(shape):
        shape = [1 if rng.random() < 0.25 else size for size in shape]
        order = rng.permutation(len(shape))
        return np.ones([shape[axis] for axis in order]).transpose(np.argsort(order))

    for _ in range(40):
        operands = [operand((2, 3, 4, 5)) for _ in range(3)]
        check_built(compiled, lambda operands=operands: operands)
        got, want = compiled(*operands), compiled.__wrapped__(*operands)
        assert got.squeeze().strides == want.squeeze().strides


def test_a_python_integer_that_does_not_fit_raises():
    compiled = whole(lambda a, k: a + k)
    for k in (1, 255, 256, -1):
        check(compiled, np.arange(4, dtype=np.uint8), k)


@pytest.mark.parametrize("source", "fd")
def test_negative_floats_cast_to_unsigned_integers_as_in_numpy(source):
    def casts(a):
        return a.astype("u1"), a.astype("u2"), a.astype("u4"), a.astype("u8"), a[0].astype("u1")

    compiled = whole(casts, dynamic=True)
    for length in (3, 67):
        check(compiled, np.linspace(-2.5, -300, length, dtype=source))


def test_an_in_place_cast_to_a_lower_kind_raises_before_writing():
    def f(a):
        a += 0.5

    check(guardjit.compile(f), np.arange(4))


def test_masked_elements_raise_no_warning():
    compiled = whole(lambda a, b: np.divide(a, b, out=np.full_like(a, 9), where=b != 0))
    check_built(compiled, lambda: (np.arange(7.0), laid_out(np.arange(7.0) % 2, "steps")))


def test_a_ufunc_that_runs_python_is_not_called_while_compiling():
    seen = []
    record = np.frompyfunc(seen.append, 1, 1)
    guardjit.compile(lambda a: record(a * 2))(np.arange(2.0))
    assert seen == [0.0, 2.0]
