"""Vector code for the C library's functions gives its bits, on many more numbers than edges."""

import ctypes

import numpy as np
import pytest

from edge_values import operand_columns, same_bits
from emitters import Batch, array_of, node_of, raised_by, reported
from guardjit import _runtime
from guardjit.compiler import elementwise
from guardjit.compiler.codegen.kernels import precise_loops
from guardjit.compiler.elementwise import precise
from guardjit.compiler.ir.types import Number

LONG, DOUBLE = array_of("d")._replace(shape=(1000,)), Number(np.dtype("d"))
CASES = [(getattr(np, name), ()) for name in ("exp", "log", "sin", "cos")]
CASES += [(np.power, (x,)) for x in (LONG, *map(np.float64, (3, 4, 7, -6, 1.5, -3, 2.2, 63)))]


def samples(rng, count):
    signs = rng.choice([-1, 1], count)
    groups = [rng.uniform(-size, size, count) for size in (0.2, 1, 3, 10, 720)]
    groups += [signs * 2 ** rng.uniform(-size, size, count) for size in (26, 120)]
    groups += [1 + signs * 2 ** rng.uniform(-reach, -2, count) for reach in (9, 53)]
    groups += [np.floor(2 ** rng.uniform(0, 30, count)) * (np.pi / 256)]
    return groups


def quicker_loop(ufunc, more):
    """A function like the ufunc with `out`, which runs our loop and reports its conditions."""
    node = node_of(elementwise.for_ufunc(ufunc), [LONG, *more], LONG)
    numpys = _runtime.inner_loop(ufunc, elementwise.inner_loop(node))
    function, data = precise_loops.quicker_loop(node, *numpys)
    if function == numpys[0]:
        pytest.skip("this NumPy has a function of its own, whose loop is called")

    def run(*arrays):
        arrays = [np.asarray(array) for array in arrays]
        starts = np.array([array.ctypes.data for array in arrays])
        steps = np.array([array.strides[0] if array.ndim else 0 for array in arrays])
        tables = starts, np.array([len(arrays[-1])]), steps
        call = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 4)(function)
        return raised_by(call, *[table.ctypes.data for table in tables], data)

    return run


def operands_for(more, columns):
    return [columns[0], *[columns[1] if x is LONG else x for x in more]]


@pytest.mark.parametrize(("ufunc", "more"), CASES)
def test_vectors_round_as_the_library_does(ufunc, more):
    rng, run = np.random.default_rng(0), quicker_loop(ufunc, more)
    for first, second in zip(samples(rng, 2**15), samples(rng, 2**15), strict=True):
        for column in (first, abs(first)):
            operands, got = operands_for(more, [column, second]), np.empty_like(first)
            run(*operands, got)
            assert same_bits(got, reported(ufunc, *operands)[0]).all()


@pytest.mark.parametrize(("ufunc", "more"), CASES)
def test_edge_values_raise_the_librarys_flags(ufunc, more):
    run, got = quicker_loop(ufunc, more), np.empty(8)
    for row in zip(
        *operand_columns([DOUBLE.dtype] * (2 if any(x is LONG for x in more) else 1)), strict=True
    ):
        operands = operands_for(more, [np.full(8, number) for number in row])
        want, conditions = reported(ufunc, *operands)
        assert run(*operands, got) == conditions and same_bits(got, want).all(), row


@pytest.mark.parametrize("length", [0, 1, 7, 8, 9, 64, 71, 200])
def test_any_length_stride_and_overwriting(length):
    run = quicker_loop(np.power, [LONG])
    for exponent, step in [(1.7, 1), (2.0, 1), (0.5, 1), (1.7, -3)]:
        data = np.random.default_rng(length).uniform(-0.5, 3, abs(step) * length)
        want = data.copy()
        want[::step] = reported(np.power, data[::step], exponent)[0]
        run(data[::step], exponent, data[::step])
        assert same_bits(data, want).all()


@pytest.mark.parametrize("name", precise.CHOICES)
def test_scalars_call_the_library_directly(name):
    ufunc = getattr(np, name)
    variant = node_of(elementwise.for_ufunc(ufunc), [DOUBLE] * ufunc.nin, DOUBLE), 1, True
    if not variant[0].op.lower(variant[0]):
        pytest.skip("this NumPy has a function of its own, whose loop is called")
    batch = Batch([variant])
    columns = operand_columns([DOUBLE.dtype] * ufunc.nin, count=500)
    for got, raised, *operands in zip(*batch.run(variant, columns), *columns, strict=True):
        want, conditions = reported(ufunc, *operands)
        assert same_bits(got, want) and raised == conditions, operands
