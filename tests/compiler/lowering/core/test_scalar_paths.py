"""Layouts for which some of NumPy's loops leave their vector code, and so round differently."""

import numpy as np
import pytest

import guardjit
from oracle import check, check_built, whole

CALLS = {
    "d": ("np.exp({0}, {out})", "np.power({0}, {1}, {out})", "np.power({0}, 1.7, {out})"),
    "f": ("np.tan({0}, {out})",),
    "D": ("np.multiply({0}, {1}, {out})", "np.multiply({0}, 0.3 + 0.7j, {out})"),
    "F": ("np.multiply({0}, {1}, {out})", "np.abs({0}, {out})"),
}
LAYOUTS = {
    "backwards": ("a[0, ::-1]", "b[0]", None),
    "rows backwards": ("a[:, ::-1]", "b", None),
    "all backwards": ("a[::-1, ::-1]", "b[::-1, ::-1]", None),
    "target backwards": ("a[0]", "b[0]", "a[1, ::-1]"),
    "backwards in place": ("a[0, ::-1]", "b[0]", "a[0, ::-1]"),
    "between columns": ("a[:, 0]", "a[:, 1]", "a[:, 2]"),
    "target behind": ("a[0, 1:]", "b[0, 1:]", "a[0, :-1]"),
    "one in place": ("a[0, :1]", "b[0, :1]", "a[0, :1]"),
    "one broadcast": ("a[:1, :1]", "b[0, :1]", None),
}


def matrices(dtype, seed):
    real, imag = np.random.default_rng(seed).uniform(0.1, 2, (2, 2, 40, 40))
    return tuple((real + 1j * imag if dtype in "FD" else real).astype(dtype))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", CALLS)
def test_the_bits_are_those_of_the_plain_call(dtype, layout):
    *operands, out = LAYOUTS[layout]
    for call in CALLS[dtype]:
        compiled = whole(eval(f"lambda a, b: {call.format(*operands, out=out)}"))
        for seed in range(8):
            check_built(compiled, lambda seed=seed: matrices(dtype, seed))


def test_a_condition_that_raises_is_met_after_one_write():
    def scale(a):
        a[:, 0] *= a[:, 1]

    with np.errstate(over="raise"):
        check(guardjit.compile(scale), np.array([[1e200, 1e200], [2, 3]], complex))


def test_rows_that_lie_apart_and_plain_arithmetic_stay_in_kernels():
    def rows(z, x):
        z[0] *= z[1]
        x[:, 0] *= x[::-1, 1]

    compiled = whole(rows)
    check(compiled, matrices("D", 0)[0], matrices("d", 0)[0])
    assert "call" not in guardjit.cache_entries(compiled)[0].dump("fused")
