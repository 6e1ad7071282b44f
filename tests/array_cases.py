"""Compares a line of NumPy code, compiled, with the plain run over dtypes, layouts and sizes.

A line may use these names:
    a, b  matrices of one shape     t  three axes, the last two like a's    q  a square matrix
    v, w  vectors as long as a row  u  a vector as long as a column         m  a mask like a
    i, j  indices into a column and into a row, of one length               z  no axes
    s  a NumPy scalar               x  a Python float                       k, n  Python ints

GUARDJIT_TEST_SAMPLES sets how many random inputs each line gets.
"""

import os
import re
import zlib

import numpy as np

import guardjit
from edge_values import DTYPES, edges, ordinary
from oracle import assert_same, check_built, observe, whole

SAMPLES = int(os.environ.get("GUARDJIT_TEST_SAMPLES", "1"))
# Before this, NumPy cut up long sums and kept quiet in `dot`, which only calls can match.
IS_RECENT = np.lib.NumpyVersion(np.__version__) >= "2.3.0"
_NAMES = "abtqvwumijzsxkn"
_LAYOUTS = ("C", "C", "F", "gaps", "steps", "backwards", "permuted", "broadcast")
_SIZES = (0, 1, 1, 2, 3, 3, 4, 5, 9, 20)


def laid_out(array, layout):
    """The same shape and, unless broadcast, the same elements in another memory layout."""
    if layout == "C" or not array.ndim:
        return array.copy()
    if layout == "F":
        return array.copy("F")
    if layout == "permuted":
        return np.moveaxis(np.moveaxis(array, -1, 0).copy(), 0, -1)
    if layout == "broadcast":
        return np.broadcast_to(array[:1].copy(), array.shape)
    step = {"gaps": 1, "steps": 2, "backwards": -1}[layout]
    room = np.zeros([abs(step) * size + 2 for size in array.shape], array.dtype)
    view = room[(slice(1, -1),) * array.ndim][(slice(None, None, step),) * array.ndim]
    view[...] = array
    return view


class Inputs:
    """Arguments of fixed dtypes and layouts, in any size. Seed None means ordinary ones."""

    def __init__(self, names, seed):
        rng = np.random.default_rng(seed or 0)
        self.names, self.plain = names, seed is None
        common = rng.choice([*"dddffDl", *[dtype.char for dtype in DTYPES]])
        self.dtypes, self.layouts = {}, {}
        for name in _NAMES:
            char = common if rng.random() < 0.75 else rng.choice(DTYPES).char
            self.dtypes[name] = np.dtype("d" if self.plain else str(char))
            self.layouts[name] = "C" if self.plain else str(rng.choice(_LAYOUTS))
        self.has_edges = not self.plain and rng.random() < 0.3

    def __repr__(self):
        return ", ".join(f"{n}: {self.dtypes[n]} {self.layouts[n]}" for n in self.names)

    def build(self, seed):
        rng = np.random.default_rng(seed)
        depth, rows, columns, picks = (3, 4, 5, 6) if self.plain else rng.choice(_SIZES, 4)
        shapes = dict.fromkeys("abm", (rows, columns)) | dict.fromkeys("vw", (columns,))
        shapes |= {"t": (depth, rows, columns), "q": (columns, columns), "u": (rows,)}
        made = []
        for name in self.names:
            if name in "kn":
                made.append(2 + (name == "n") if self.plain else int(rng.integers(-4, 7)))
            elif name == "x":
                made.append(1.7 if self.plain else float(rng.choice([1.7, 0.5, 2, -1, 0, 0.3])))
            elif name in "ij":
                size = max(rows if name == "i" else columns, 1)
                made.append(laid_out(rng.integers(-size, size, picks), self.layouts[name]))
            else:
                array = self._array(rng, name, shapes.get(name, ()))
                made.append(array[()] if name == "s" else array)
        return tuple(made)

    def _array(self, rng, name, shape):
        dtype, count = np.dtype(bool) if name == "m" else self.dtypes[name], int(np.prod(shape))
        elements = rng.uniform(0.5, 2, count) if self.plain else ordinary(dtype, rng, count)
        if name == "m":
            elements = rng.random(count) < 0.5
        elif self.has_edges:
            elements = np.where(rng.random(count) < 0.3, rng.choice(edges(dtype), count), elements)
        return laid_out(elements.reshape(shape), self.layouts[name])


def lines(table):
    """The lines of a table. An indented one continues the one before."""
    return table.strip().replace("\n    ", " ").splitlines()


def function_of(line):
    """A function that runs the statements of `line` and returns the value of the last."""
    *statements, last = line.split("; ")
    names = [name for name in _NAMES if re.search(rf"(?<![\w.'\"]){name}(?![\w'\"]|=[^=])", line)]
    body = "".join(f"    {statement}\n" for statement in [*statements, f"return {last}"])
    scope = {"np": np}
    exec(f"def line({', '.join(names)}):\n{body}", scope)
    return scope["line"], names


def _is_beyond_us(outcome):
    """Whether a break is in order: NumPy raised, warned of a cast, or left the native dtypes."""
    pending = [outcome["result"]]
    while pending:
        item = pending.pop()
        if isinstance(item, tuple | list):
            pending += item
        elif isinstance(item, np.ndarray | np.generic) and item.dtype.char not in "?bBhHiIlLfdFD":
            return True
    return outcome["raised"] or any(kind != "RuntimeWarning" for kind, _ in outcome["warned"])


def _check_random(function, inputs, seed, backend, may_break):
    compiled = guardjit.compile(
        function, fullgraph=True, backend=backend, dynamic=seed % 3 == 0 or None
    )
    for size_seed in range(seed, seed + 3):
        want = observe(function, inputs.build(size_seed), {})
        got = observe(compiled, inputs.build(size_seed), {})
        if got["raised"] and got["raised"][0] is guardjit.Unsupported:
            excused = may_break or _is_beyond_us(want) or "imaginary part" in got["raised"][1]
            assert excused, f"{got['raised'][1]} ({inputs})"
        else:
            shapes = [np.shape(item) for item in inputs.build(size_seed)]
            assert_same(got, want, f"{got['raised']} on {backend}, {inputs}, {shapes}")
    guardjit.reset(compiled)


def check_line(line, *, native=True, may_break=False):
    """Ordinary input compiles whole, with no call if `native`. Any input gives NumPy's result."""
    function, names = function_of(line)
    compiled, usual = whole(function, backend="numpy"), Inputs(names, None)
    assert not observe(function, usual.build(0), {})["raised"]
    check_built(compiled, lambda: usual.build(0))
    graph = guardjit.cache_entries(compiled)[0].dump("graph")
    assert not re.search(r"leave .*Resume", graph), graph
    assert not (native and IS_RECENT) or not re.search(r"= call\b", graph), graph
    for sample in range(SAMPLES):
        seed = zlib.crc32(f"{line} {sample}".encode())
        backend = "numpy" if sample % 2 else "native"
        _check_random(function, Inputs(names, seed), seed, backend, may_break)
