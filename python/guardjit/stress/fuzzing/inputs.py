"""Arguments of random programs. A program's source calls these, so a failure can be replayed."""

import itertools
from dataclasses import dataclass
from random import Random
from typing import Any

import numpy as np

COMMON = ["float64"] * 6 + ["float32"] * 3 + ["int64"] * 3 + ["int32", "uint8", "bool"]
DTYPES = COMMON + ["int8", "int16", "uint16", "uint32", "uint64", "complex64", "complex128"]
LAYOUTS = ["C"] * 8 + ["F", "F", "strided", "reversed", "inner", "readonly"]
SHAPES = ["(n,)"] * 5 + ["(n, m)"] * 4 + ["(m,)", "(m, n)", "(n, n)", "(n, 1)", "(3,)", "(2, n, m)"]


def edges(dtype: Any) -> Any:
    """The numbers of a dtype at which arithmetic is most likely to go wrong."""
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


def array(rng: np.random.Generator, dtype: Any, shape: Any, layout: str, harsh: bool) -> Any:
    """Moderate numbers; if `harsh`, with edge values among them."""
    dtype = np.dtype(dtype)
    padded = {"strided": [2 * size for size in shape], "inner": [size + 2 for size in shape]}
    full = padded.get(layout, shape)
    if dtype.kind in "fc":
        real, imag = 2 * rng.standard_normal((2, *full))
        data = (real + 1j * imag if dtype.kind == "c" else real).astype(dtype)
    else:
        low, high = {"b": (0, 2), "u": (0, 9), "i": (-3, 9)}[dtype.kind]
        data = rng.integers(low, high, full).astype(dtype)
    if harsh:
        data = np.where(rng.random(full) < 0.2, rng.choice(edges(dtype), full), data)
    steps = {"strided": slice(0, None, 2), "reversed": slice(None, None, -1), "inner": slice(1, -1)}
    data = np.asfortranarray(data) if layout == "F" else data
    data = data[(steps[layout],) * data.ndim] if layout in steps else data
    data.flags.writeable = layout != "readonly"
    return data


def number(rng: np.random.Generator, dtype: Any, harsh: bool) -> Any:
    return array(rng, dtype, (1,), "C", harsh)[0]


def draw_argument(random: Random, earlier_arrays: list[str]) -> str:
    """The source of one argument: an array, an alias of an earlier one, or a number."""
    kind = random.random() if earlier_arrays else 0
    if kind < 0.6:
        dtype, shape, layout = map(random.choice, (DTYPES, SHAPES, LAYOUTS))
        return f"array(rng, {dtype!r}, {shape}, {layout!r}, harsh)"
    if kind < 0.7:
        return random.choice(earlier_arrays) + random.choice(["", "[::-1]", ".T", "[:]", "[1:]"])
    if kind < 0.9:
        dtype = random.choice(["int64", "int64", "float64", "float64", "bool", "complex128"])
        return f"number(rng, {dtype!r}, harsh).item()"
    return f"number(rng, {random.choice(DTYPES)!r}, harsh)"


def draw_alike(random: Random, dtype: str, shape: str, earlier_arrays: list[str]) -> str:
    """The source of an array like all the others, which often overlaps one of them."""
    if earlier_arrays and random.random() < 0.3:
        other = random.choice(earlier_arrays)
        return random.choice([other, f"{other}[::-1]", f"{other}.T", f"shifted({other})"])
    layout = random.choice(["C", "C", "C", "inner", "inner", "F", "strided"])
    return f"array(rng, {dtype!r}, {shape}, {layout!r}, harsh)"


def shifted(data: Any) -> Any:
    """The same view moved on by one element, if there is room for that."""
    if data.base is None or data.base.shape != tuple(size + 2 for size in data.shape):
        return data
    return data.base[(slice(1, -1),) * (data.ndim - 1) + (slice(2, None),)]


@dataclass
class Box:
    total: object = 0
    last: object = None
