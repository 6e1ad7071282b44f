"""The numbers of each dtype at which arithmetic is most likely to go wrong."""

import itertools

import numpy as np

DTYPES = [np.dtype(char) for char in "?bBhHiIlLfdFD"]


def edges(dtype):
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind in "iu":
        low, high, bits = np.iinfo(dtype).min, np.iinfo(dtype).max, 8 * dtype.itemsize
        found = [0, 1, -1, 2, -2, 3, 7, -7, 12, 100, bits - 1, bits, low, low + 1, high, high - 1]
        found += [high // 2 + 1, high // 3, 2**53 + 1, 2**60 + 2**36 + 1]
        return np.array(sorted({n for n in found if low <= n <= high}), dtype)
    info = np.finfo(dtype)
    if dtype.kind == "c":
        parts = [0.0, -0.0, 1 / 3, -2.7, info.max, info.tiny, np.inf, np.nan]
        return np.array([complex(*pair) for pair in itertools.product(parts, parts)], dtype)
    sizes = [0.0, 0.1, 0.5, 1.0, 1.5, 2.0, 2.5, 7.0, 300.0, 1e9, 1e30, np.inf]
    sizes += [info.max, info.tiny, info.smallest_subnormal, 2.0**63]
    return np.array([*sizes, *[-size for size in sizes], np.nan], dtype)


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
