"""Time each native operation alone against NumPy, over dtypes and layouts.

Alone, an operation has nothing to fuse with and meets NumPy's tuned loops on equal terms. Prints
NumPy's CPU time over ours, and exits with 1 if that is below the floor anywhere.
"""

import argparse
import os
import re
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any

os.environ.update(OPENBLAS_NUM_THREADS="1", GUARDJIT_THREADS="1")

import numpy as np

import guardjit
from benchmarks.harness.memory import steady_heap

FLOOR = 0.95
DTYPES = "? u1 i2 i4 i8 f4 f8 c16"
LAYOUTS: dict[str, Callable[[Any], Any]] = {
    "C": lambda array: array,
    "F": np.asfortranarray,
    "steps": lambda array: np.repeat(array, 2, -1)[..., ::2],
    "backwards": lambda array: array[..., ::-1].copy()[..., ::-1],
    "narrow": lambda array: array.reshape(-1, 4)[:, :3],
}

# `a`, `b` and the target `o` are matrices, and `v` is a vector. The masks `m` and `rare` hold at
# random, and `few` in one short run. `i` is indices into `v`, and `k` a Python int.
OPERATIONS = """
a // k; a % k; a * k; a >> k; a ** 2; a ** k; a > k; np.maximum(a, k); np.clip(a, 2, k)
np.add(a, b, out=o); np.add(a, b, out=o, where=m); np.add(a, b, out=o, where=few)
np.add(a, b, out=o, where=rare); np.exp(a, out=o, where=rare); np.einsum("ij,ij->i", a, b)
np.exp(a, out=o, where=m); np.exp(a, out=o, where=few); np.divide(a, b, out=o, where=few)
np.copyto(o, a); np.copyto(o, a, where=m); np.copyto(o, a, where=few); o.fill(k)
np.where(m, a, b); np.where(few, a, k); a.copy(); a.T.copy(); a.ravel(); a.round(); a.round(2)
a.astype(bool); a.astype(np.uint8); a.astype(int); a.astype(np.float32); a.astype(float)
a.sum(); a.sum(0); a.sum(1); a.prod(); a.prod(0); a.mean(); a.mean(0); a.std(); a.var(1)
a.max(); a.min(); a.max(0); a.max(1); v.max(); np.ptp(a)
a.argmax(); a.argmin(0); a.argmin(1); v.argmax(); a.any(); a.all(); a.all(0); a.all(1); a.any(1)
np.count_nonzero(a); np.count_nonzero(a, 0); np.flatnonzero(a); v.nonzero(); np.array_equal(a, b)
a.cumsum(); a.cumsum(0); np.diff(a); np.gradient(v); np.linalg.norm(a); v @ v; a @ a[0]
a[m]; a[few]; v[i]; v.take(i); a[i[:99] % len(a)]; o[m] = k; o[few] = k; o[few] = a[few]; v[i] = k
np.zeros(a.shape, a.dtype); np.zeros((k * 300, 5000), order="F"); np.zeros(k * 10**6)[:9].sum()
np.ones_like(a); np.arange(a.size); np.linspace(0, k, a.size); np.eye(k * 40); np.diag(v[:300])
np.concatenate([a, b]); np.hstack([a, b]); np.dstack([a, b]); np.tile(v, 2); np.repeat(v, 2)
np.roll(a, k); np.roll(a, k, 1); np.pad(a, 1); np.tril(a); np.outer(v[:300], v[:300])
np.delete(v, k); np.isclose(a, b); np.allclose(a, b); np.nan_to_num(a); np.nansum(a); np.nanmean(a)
np.sort(a); np.argsort(a); np.histogram(v, 50); np.histogram(v, 50, weights=v); np.bincount(v)
"""


def statements() -> Iterator[str]:
    ufuncs = {item for item in vars(np).values() if isinstance(item, np.ufunc)}
    for ufunc in sorted(ufuncs, key=lambda ufunc: ufunc.__name__):
        if ufunc.nout == 1 and ufunc.signature is None and ufunc.nin <= 2:
            yield f"np.{ufunc.__name__}({', '.join('ab'[: ufunc.nin])})"
    yield from re.split(r"; |\n", OPERATIONS.strip())


def operands(dtype: str, layout: str, side: int) -> dict[str, Any]:
    rng, lay_out = np.random.default_rng(0), LAYOUTS[layout]
    a, b, o, v = (rng.uniform(1, 9, (side, side)).astype(dtype) for _ in range(4))
    m, few = rng.random(a.shape) < 0.5, np.arange(a.size).reshape(a.shape) < side // 2
    arrays = {"a": a, "b": b, "o": o, "v": v.ravel(), "m": m, "few": few}
    arrays["rare"] = rng.random(a.shape) < 0.01
    found = {name: lay_out(array) for name, array in arrays.items()}
    found["v"] = found["v"] if found["v"].ndim == 1 else found["v"][:, 0]
    return found | {"i": rng.integers(0, len(found["v"]), len(found["v"])), "k": 7}


def speedup(statement: str, available: dict[str, Any]) -> float | None:
    """None if NumPy refuses these operands, or they do not compile."""
    names = [name for name in available if re.search(rf"(?<![\w.]){name}\b", statement)]
    scope: dict[str, Any] = {"np": np}
    exec(f"def alone({', '.join(names)}): {'return ' * (' = ' not in statement)}{statement}", scope)
    arguments = [available[name] for name in names]
    compiled = guardjit.compile(scope["alone"], fullgraph=True)
    best = {scope["alone"]: np.inf, compiled: np.inf}
    try:
        # This gives optimised code at once. A `k` that has changed is no constant in it.
        for shift in (1, 0) if "k" in names else (0,):
            guardjit.prepare(compiled, *[x - shift if type(x) is int else x for x in arguments])
        for trial in range(30):
            for function in best:
                start = time.thread_time()
                function(*arguments)
                best[function] = min(best[function], time.thread_time() - start)
            ratio: float = best[scope["alone"]] / best[compiled]
            if trial > 5 and (ratio >= 1 or ratio < 0.7):  # Else rule out noise.
                break
    except (TypeError, ValueError, guardjit.Unsupported):
        return None
    return ratio


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="selects statements")
    parser.add_argument("--dtypes", default=DTYPES, help="default: %(default)r")
    parser.add_argument("--layouts", default=" ".join(LAYOUTS), help="default: %(default)r")
    parser.add_argument("--side", type=int, default=300, help="of the matrices")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    steady_heap()
    losses = 0
    for layout in options.layouts.split():
        columns = {dtype: operands(dtype, layout, options.side) for dtype in options.dtypes.split()}
        print(f"{layout:40}", *[f"{dtype:>7}" for dtype in columns])
        for statement in filter(re.compile(options.pattern).search, statements()):
            ratios = [speedup(statement, available) for available in columns.values()]
            lost = sum(ratio is not None and ratio < FLOOR for ratio in ratios)
            cells = [" " * 7 if ratio is None else f"{ratio:7.2f}" for ratio in ratios]
            print(f"{statement:40}", *cells, "SLOWER" * bool(lost), flush=True)
            losses += lost
    print(f"{losses} cases below {FLOOR}")
    return int(losses > 0)
