"""The same bits and warnings at each width of vector, whatever is left at the end of a row."""

import ctypes
import mmap

import numpy as np
import pytest

import guardjit
from guardjit.compiler.llvm import target
from oracle import check, check_built, whole

pytestmark = pytest.mark.usefixtures("each_width")

RNG = np.random.default_rng(0)
LENGTHS = [2, 3, 7, 8, 9, 15, 16, 17, 31, 33, 63, 65, 127, 130, 700]


def test_the_code_uses_the_registers_of_its_target():
    compiled = whole(lambda a: a * 3 + 1)
    check(compiled, RNG.random(1000))
    entry, processor = guardjit.cache_entries(compiled)[0], target.current()
    assert f"<{processor.vector_bytes // 4} x double>" in entry.dump("llvm")
    assert ("zmm" in entry.dump("asm")) == (processor.vector_bytes == 64)
    assert ("llvm.masked" in entry.dump("llvm")) == processor.has_masks


@pytest.mark.parametrize("dtype", ["f4", "f8", "i8", "u1"])
def test_unused_lanes_warn_of_nothing_and_count_for_nothing(dtype):
    def f(a, b):
        steps = np.arange(len(a))
        return a / b, a // b, 1 / (len(a) - steps), (a > b).sum(), (a + b).argmin(), (b * 2).min()

    compiled = whole(f, dynamic=True)
    for n in LENGTHS:
        check(compiled, *RNG.uniform(1, 100, (2, n)).astype(dtype))


def test_complex_numbers_and_library_functions():
    compiled = whole(lambda z, a: (z * z + z, np.sin(a) * np.exp(a), z.sum()), dynamic=True)
    for n in LENGTHS:
        check(compiled, RNG.random(n) + 1j * RNG.random(n), RNG.random(n))


@pytest.mark.parametrize(("dtype", "columns"), [("f8", 2), ("f4", 3), ("i2", 4), ("?", 2)])
def test_a_write_with_gaps_leaves_them_alone(dtype, columns):
    def f(out, a):
        out[:, 1] = a[:, 0] * a[:, -1]

    compiled = whole(f)
    for n in (40, 41, 47, 70):
        check(compiled, *RNG.uniform(0, 3, (2, n, columns)).round().astype(dtype))


@pytest.mark.parametrize("columns", [7, 15, 27])
def test_rows_of_a_fixed_length_that_overlap_their_target(columns):
    def f(a):
        a[:, 1:] -= 0.5 * a[:, :-1]
        a[:, :-1] += a[:, 1:]
        return a.max(axis=0), (a * a).max(axis=1), (a > 0).all(axis=1)

    check(whole(f, dynamic=False), RNG.standard_normal((30, columns)))


def test_nothing_is_touched_beyond_the_end_of_an_array():
    def f(a):
        a[1::2] = a[1::2] * 2
        a += 1

    memory = mmap.mmap(-1, 2 * mmap.PAGESIZE)
    page = np.frombuffer(memory, count=mmap.PAGESIZE // 8)
    following = ctypes.c_void_p(page.ctypes.data + mmap.PAGESIZE)
    assert ctypes.CDLL(None).mprotect(following, mmap.PAGESIZE, 0) == 0

    def at_the_end(n):
        page[:] = np.arange(page.size)
        return (page[-n:],)

    compiled = whole(f, dynamic=True)
    for n in LENGTHS[2:-1]:
        check_built(compiled, lambda n=n: at_the_end(n))


@pytest.mark.parametrize(
    ("dtype", "columns"), [("f8", 3), ("f4", 7), ("f8", 13), ("u1", 4), ("c8", 2)]
)
def test_reductions_of_short_rows_and_of_their_columns(dtype, columns):
    def f(a, b):
        scaled = a * b
        by_row = (a - b).sum(axis=-1), a.prod(axis=2), a.argmin(axis=2), abs(a).max(axis=-1)
        return scaled, scaled.sum(axis=1), (a + np.arange(len(b))).sum(axis=(0, 2)), by_row

    data = RNG.choice([-0.0, -0.0, 0.1, 0.7, 3.3, 5.1], (3, 37, columns)).astype(dtype)
    data[1, 5:9, 1] = np.nan if dtype != "u1" else 0
    check(whole(f), data, RNG.uniform(0, 9, columns).astype(dtype))


def test_hypot_of_floats():
    sides = RNG.standard_normal((2, 50_000)).astype("f4")
    sides[:, :4] = [[np.inf, 3e38, 1e-44, 0], [np.nan, 3e38, 1e-45, -0.0]]
    sides[:, 4] = 5793, 16779424  # The root is a whole number, midway between two floats.
    check(whole(lambda x, y: np.hypot(x, y)), *sides)


@pytest.mark.parametrize("dtype", ["i8", "f4"])
def test_a_kernel_of_one_element_that_writes_and_sums(dtype):
    def f(a):
        a[1:-1] = a[2:] * 7
        return a[1:-1].sum()

    check(whole(f, dynamic=False), np.arange(3).astype(dtype))
