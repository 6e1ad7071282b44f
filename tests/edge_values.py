"""The numbers of each dtype at which arithmetic is most likely to go wrong."""

import numpy as np

from guardjit.stress.fuzzing.inputs import edges

DTYPES = [np.dtype(char) for char in "?bBhHiIlLfdFD"]


def ordinary(dtype, rng, count):
    """Random numbers with all their digits in use, to show any difference in rounding."""
    dtype = np.dtype(dtype)
    if dtype.kind in "biu":
        bits = rng.integers(-(2**63), 2**63, count) >> rng.integers(0, 64, count)
        return (bits & 1 if dtype.kind == "b" else bits).astype(dtype)
    real, imag = rng.standard_normal((2, count)) * 10.0 ** rng.integers(-2, 3, (2, count))
    return (real + 1j * imag if dtype.kind == "c" else real).astype(dtype)


def operand_columns(dtypes, seed=0, count=64):
    """Every combination of edge values, then random ones: one array for each operand."""
    rng = np.random.default_rng(seed)
    choices = [edges(dtype)[:: 2 if len(dtypes) > 2 else 1] for dtype in dtypes]
    grids = np.meshgrid(*choices, indexing="ij")
    count += -(grids[0].size + count) % 32
    return [np.concatenate([grid.ravel(), ordinary(grid.dtype, rng, count)]) for grid in grids]


def same_bits(got, want):
    """Elementwise; only the sign and payload of a NaN are free."""
    if want.dtype.kind == "c":
        return same_bits(got.real, want.real) & same_bits(got.imag, want.imag)
    if want.dtype.kind != "f":
        return got == want
    return (got == want) & (np.signbit(got) == np.signbit(want)) | np.isnan(got) & np.isnan(want)
