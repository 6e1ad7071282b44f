"""Compiling does none of the user's work, however large the data and the size arguments are."""

import tracemalloc

import numpy as np
import pytest

import guardjit
from array_cases import laid_out, lines
from guardjit.compiler.lowering.core import downscaling
from oracle import assert_same, whole

# With the sizes of the first test, each of these would need gigabytes or minutes.
LINES = """
np.median(np.abs(x[:, None] - x[None, :]))
np.sort(np.outer(x, x), axis=None)[::2] + 1
np.linalg.inv(np.outer(x, x) + np.eye(n)) @ x
np.linalg.eigvals(np.diag(x) + np.diag(x[1:], 1) + np.diag(x[1:], -1)) * x
np.linalg.eigvals(np.outer(x, x) @ np.outer(x, x).T).sum().imag
np.kron(x, x) * 2, np.vander(x) + x, np.convolve(np.tile(x, n), x)
np.fft.irfft(np.fft.rfft(x, n * n) * 2)
np.geomspace(1, 2, n * n) * 2, np.kaiser(n * n, 2.0), np.triu_indices(n)
np.arange(0.0, 1.0, 1 / (n * n)) * 2
np.bincount(i * n) + 1, np.repeat(x, i) * 2, np.take(x, np.argsort(x)) * x
np.histogram(x, n * n), np.histogram2d(x, x, n), np.histogramdd(np.stack([x, x], 1), n)
np.outer(x, x).reshape(n // 4, 4 * n, order="F") * 2
np.outer(x, x)[:, ::2].T.reshape(n // 4, 2 * n, order="F")[1] * 2
np.hsplit(np.outer(x, x), 4), np.array_split(np.outer(x, x), 20), np.outer(x, x).view(complex)
np.block([[np.outer(x, x), x[:, None]], [np.ones((1, n + 1))]])
np.interp(x, np.sort(np.convolve(x, x)), np.ones(2 * n - 1))
np.partition(np.outer(x, x), n - 1)[:, -1] * x, np.pad(x, n * n, "mean")
np.sort(np.outer(x, x)[np.outer(x, x) > 1]) * 2
np.linspace(np.outer(x, x).min(), np.outer(x, x).max(), n) * x
np.sort(np.zeros(int((np.outer(x, x) > 1).sum()) + 1))
np.sort(np.concatenate([np.outer(x, x), np.outer(x, x)]).T) * x[:, None]
np.einsum("i,j,k->ijk", x, x, x[:9]).sum(0) + 1
np.median(range(30_000)) + x, np.sum(range(30_000)) + x
np.sort(rng.normal(size=(n, n))) * x, rng.choice(n, (n, n), p=x / x.sum()) + i
"""


def function_of(line):
    scope = {"np": np}
    exec(
        f"def f(x, i, n, rng, taken):\n    if taken[0]:\n        return {line}\n    return x * 2",
        scope,
    )
    return scope["f"]


def arguments(n, taken):
    x = np.random.default_rng(0).uniform(0.5, 2, n)
    return x, np.arange(n), n, np.random.default_rng(1), np.array([taken])


def compiling_peak(function, *args):
    """The most memory that a first call takes. The back end sees no examples, so it is left out."""
    whole(lambda x: np.sort(x) * 2, backend="numpy")(np.ones(3))  # For the imports.
    compiled = whole(function, backend="numpy")
    tracemalloc.start()
    try:
        compiled(*args)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def check_without_exits(function, build):
    compiled = whole(function)
    assert_same(compiled(*build()), function(*build()))
    for _ in range(16):  # A check that fails so often drops the entry.
        compiled(*build())
    info = guardjit.cache_info(compiled)
    assert (info.compiles, info.invalidations, info.fallbacks) == (1, 0, 0), guardjit.explain(
        compiled
    )


@pytest.mark.parametrize("line", lines(LINES))
def test_a_path_that_is_not_taken_costs_little(line):
    assert compiling_peak(function_of(line), *arguments(8000, False)) < 6_000_000


@pytest.mark.parametrize("line", lines(LINES))
def test_types_found_on_scaled_down_arguments_hold_for_the_real_ones(line):
    check_without_exits(function_of(line), lambda: arguments(72, True))


@pytest.mark.parametrize(
    "layout", ["C", "F", "gaps", "steps", "backwards", "permuted", "broadcast"]
)
def test_scaling_keeps_the_layout_of_a_result(layout):
    tensor = laid_out(np.arange(24000.0).reshape(50, 40, 12), layout)
    check_without_exits(
        lambda t: (np.unwrap(t) * 2, np.rot90(t) + 1, np.sort(t)), lambda: (tensor,)
    )


def test_items_of_a_list_are_not_copied_in_full():
    def f(arrays, k):
        return arrays[k % len(arrays)][:3] * 2

    assert compiling_peak(f, [np.zeros(10**6) for _ in range(200)], 7) < 6_000_000


def test_a_scale_keeps_order_and_neighbours_and_maps_back():
    sizes = [3, 40, 999, 1000, 10**9]
    scale = downscaling.Scale(32, sizes)
    small = scale.down_shape(sizes)
    assert small == [3, 34, 36, 37, 39] and list(map(scale.up, small)) == sizes
    assert scale.down(500) < scale.down(999) and scale.down(-1000) == -37
