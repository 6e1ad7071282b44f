"""`einsum` on small arrays."""

import numpy as np
import pytest

import guardjit
from array_cases import IS_RECENT, check_line, lines
from guardjit.compiler.elementwise.status import ON_X86
from oracle import check, whole

NATIVE = """
np.einsum("ij->ji", a), np.einsum("ii->i", q), np.einsum("i...->...i", t), np.einsum("ba", a)
np.einsum("i,i", v, w), np.einsum("ij,j->i", a, v), np.einsum("ij,i", a, u), np.einsum("ii", q)
np.einsum("ij,jk->ik", a, q), np.einsum("ij,kj->ik", a, b), np.einsum("ij,ij", a, b)
np.einsum("i,j->ji", u, v), np.einsum("...j, j -> ...", t, v), np.einsum("i,ij,j", u, a, v)
np.einsum("nij,ij->n", t, a), np.einsum("nij,jk->nik", t, q), np.einsum("ji,jk->ik", a, b)
"""


@pytest.mark.parametrize("line", lines(NATIVE))
def test_native(line):
    check_line(line, native=ON_X86)  # Elsewhere NumPy may fuse each multiplication and addition.


@pytest.mark.parametrize("dtype", ["f4", "f8", "i8"])
@pytest.mark.parametrize("subscripts", ["ij,ij->i", "ij,ij->j", "ij,ij->ji", "ij,ik", "ij,ij"])
def test_the_order_of_long_sums_and_no_warning(subscripts, dtype):
    compiled = whole(lambda a, b: np.einsum(subscripts, a, b), dynamic=False)
    rng = np.random.default_rng(0)
    check(compiled, *(rng.normal(size=(2, 2, 21)) * 99).astype(dtype))
    if ON_X86 and IS_RECENT:
        assert "= contract" in guardjit.cache_entries(compiled)[0].dump("graph")
    if dtype != "i8":
        for odd in ([-0.0, 1.0], [np.finfo(dtype).max, np.inf, 0.0, -1.0]):
            check(compiled, *rng.choice(odd, (2, 2, 21)).astype(dtype))


@pytest.mark.parametrize(
    "subscripts", ["ij,j->k", "ij,j->ii", "i,j", "i j,j", "ij,i", "...,...->", "i.j,j", "ij,j- >i"]
)
def test_odd_and_bad_subscripts(subscripts):
    compiled = guardjit.compile(lambda a, v: np.einsum(subscripts, a + 1, v) * 2)
    check(compiled, np.arange(6.0).reshape(2, 3), np.arange(3.0))
