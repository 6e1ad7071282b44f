"""A vectorised loop cannot be told from the loop: not by its bits, its memory or its aliasing."""

import mmap
import tempfile
import tracemalloc

import numpy as np
import pytest

import guardjit
from edge_values import edges, same_bits
from guardjit.compiler.elementwise.ufuncs import RECORDS
from oracle import check, whole


def kernels(compiled):
    return guardjit.cache_entries(compiled)[0].dump("fused").count("  kernel")


def loop_over(functions, arity):
    """One loop for each function, so that each is vectorised or not by itself."""
    operands = ", ".join(f"columns[{k}, i]" for k in range(arity))
    loops = [
        f"    for i in range(columns.shape[1]):\n        out[{row}, i] = np.{name}({operands})\n"
        for row, name in enumerate(functions)
    ]
    names = {"np": np}
    exec("def loops(out, columns):\n" + "".join(loops), names)
    return names["loops"]


# Those whose NumPy loops have separate paths for scalars, or choose between two equal operands.
SENSITIVE = {
    2: "maximum minimum fmax fmin power copysign heaviside remainder floor_divide".split(),
    3: ["clip"],
}


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("arity", SENSITIVE)
def test_each_element_is_what_the_scalar_operation_gives(arity, dtype):
    assert {"clip", *SENSITIVE[2]} <= {ufunc.__name__ for ufunc in RECORDS}
    numbers = edges(dtype) if arity == 2 else np.array([0.0, -0.0, 1, -1, np.nan], dtype)
    columns = np.array([grid.ravel() for grid in np.meshgrid(*[numbers] * arity)])
    plain = loop_over(SENSITIVE[arity], arity)
    compiled = whole(plain)
    got, want = np.ones((2, len(SENSITIVE[arity]), columns.shape[1]), dtype)
    with np.errstate(all="ignore"):
        compiled(got, columns)
        plain(want, columns)
    assert same_bits(got, want).all() and kernels(compiled)


def swap(a, b, c):
    for i in range(len(a)):
        a[i], b[i] = b[i] + c[i], a[i]


def share(a, b, c):
    for i in range(len(a)):
        t = c[i] * c[i] / 3 + a[i]
        a[i] = t
        c[i] = 2.0
        b[i] = t * c[i] - a[i]


@pytest.mark.parametrize("loop", [swap, share])
def test_a_loop_that_allocates_nothing_gets_no_temporary(loop):
    compiled, arrays = whole(loop, dynamic=True), np.random.default_rng(0).random((3, 200_000))
    guardjit.prepare(compiled, *arrays[:, :101])  # So that no rebuild allocates meanwhile.
    check(compiled, *arrays[:, :101])
    tracemalloc.start()
    compiled(*arrays)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    (entry,) = guardjit.cache_entries(compiled)
    assert kernels(compiled) == 1 and peak + entry.memory.arena_bytes < 10_000


def mappings(size, files=1):
    """Two arrays at different addresses, each over the whole of a file."""
    with tempfile.TemporaryFile() as first, tempfile.TemporaryFile() as second:
        for file in (first, second):
            file.write(np.linspace(1, 2, size).tobytes())
            file.flush()
        chosen = first, (first if files == 1 else second)
        return [np.frombuffer(mmap.mmap(file.fileno(), 0)) for file in chosen]


def recurrence(a, b):
    for i in range(1, len(a)):
        a[i] = b[i - 1] * 0.5 + 1


def shifted(a, b):
    a[1:] = b[:-1] * 0.5 + 1


def two_writes(a, b):
    a[1:] = a[1:] * 0.5
    b[:-1] = b[:-1] + a[1:]


@pytest.mark.parametrize("size", [500, 300_000])
@pytest.mark.parametrize("function", [recurrence, shifted, two_writes])
def test_two_mappings_of_one_file_are_not_taken_as_separate(function, size):
    compiled = guardjit.compile(function)
    got, want = mappings(size), mappings(size)
    for _ in range(2):
        compiled(*got)
        function(*want)
        assert np.array_equal(got, want)
    assert guardjit.cache_info(compiled).hits and kernels(compiled)


def test_large_mappings_of_two_files_need_no_temporary():
    compiled, arrays = whole(shifted), mappings(300_000, files=2)
    compiled(*arrays)
    assert np.array_equal(arrays[0][1:], arrays[1][:-1] * 0.5 + 1)
    assert guardjit.cache_entries(compiled)[0].memory.arena_bytes == 0


def test_a_loop_with_work_on_whole_arrays_stays_a_loop():
    def f(a, m):
        for i in range(20):
            m / a  # It warns, so it must run.
            a[i] = 0.0

    check(whole(f), np.ones(30), np.ones((9, 30)))
