"""The formulas of `fastmath` keep their error bound, and NumPy's special values and warnings."""

import numpy as np
import pytest

from edge_values import operand_columns, same_bits
from emitters import UNDERFLOW, Batch, array_of, node_of, reported
from guardjit.compiler import elementwise
from guardjit.compiler.elementwise.fast import angles, exponentials
from guardjit.compiler.ir.types import Number

BOUND = 4  # Units in the last place.
COUNT = 2**14
NAMES = [*exponentials.FORMULAS, *angles.FORMULAS]


def samples(dtype, rng):
    """Small, moderate and huge numbers, those around one, and those near right angles."""
    reach = np.finfo(dtype).maxexp - 1
    signs = rng.choice([-1, 1], COUNT)
    groups = [rng.uniform(-size, size, COUNT) for size in (1, 3, 70, 1.1 * reach)]
    groups += [signs * 2 ** rng.uniform(-size, size, COUNT) for size in (30, reach)]
    groups += [1 + signs * 2 ** rng.uniform(-25, 0, COUNT)]
    groups += [np.floor(2 ** rng.uniform(0, 31, COUNT)) * (np.pi / 2)]
    return rng.permutation(np.concatenate(groups).astype(dtype))


def worst_error(ufunc, got, operands):
    with np.errstate(all="ignore"):
        exact = ufunc(*[np.asarray(operand, np.longdouble) for operand in operands])
        rounded = np.where(np.isfinite(exact), exact, ufunc(*operands)).astype(got.dtype)
        special = ~(np.isfinite(rounded) & np.isfinite(exact))
        assert same_bits(got, rounded)[special].all()
        assert (np.signbit(got) == np.signbit(rounded))[~special].all()
        last_place = np.spacing(np.minimum(np.abs(rounded), np.finfo(got.dtype).max / 1.5))
        return float(np.max((np.abs(got - exact) / last_place)[~special]))


def compiled(ufunc, operands, dtype):
    node = node_of(elementwise.for_ufunc(ufunc), operands, array_of(dtype), fast=True)
    variants = [(node, 1, True), (node, 8, True), (node, 8, False)]
    return Batch(variants, fastmath=True), variants


@pytest.mark.parametrize("dtype", "fd")
@pytest.mark.parametrize("name", NAMES)
def test_a_function_is_within_the_bound(name, dtype):
    ufunc, rng = getattr(np, name), np.random.default_rng(0)
    batch, variants = compiled(ufunc, [array_of(dtype)] * ufunc.nin, dtype)
    edges = operand_columns([np.dtype(dtype)] * ufunc.nin)
    columns = [np.concatenate([column, samples(dtype, rng)]) for column in edges]
    first, *others = [batch.run(variant, columns)[0] for variant in variants]
    assert worst_error(ufunc, first, columns) <= BOUND
    assert all(same_bits(other, first).all() for other in others)

    raised = batch.run(variants[0], edges)[1]
    for at, numbers in enumerate(zip(*edges, strict=True)):
        operands = [np.full(2, number) for number in numbers]
        assert raised[at] & ~UNDERFLOW == reported(ufunc, *operands)[1] & ~UNDERFLOW, operands


@pytest.mark.parametrize("dtype", "fd")
@pytest.mark.parametrize(
    ("ufunc", "number"),
    [(np.divide, 3), (np.divide, -0.7), *[(np.power, n) for n in (3, 4, 5, 6, -1.5)]],
)
def test_a_constant_operand_is_within_the_bound(ufunc, number, dtype):
    constant = np.dtype(dtype).type(number)
    batch, variants = compiled(ufunc, [array_of(dtype), constant], dtype)
    column = samples(dtype, np.random.default_rng(1))
    assert worst_error(ufunc, batch.run(variants[1], [column])[0], [column, constant]) <= BOUND


def test_a_scalar_exponent_of_a_half_keeps_numpys_special_values():
    batch, variants = compiled(np.power, [array_of("d"), Number(np.dtype("d"))], "d")
    bases = np.array([-np.inf, -0.0, -1.0, 0.0, np.inf, np.nan, 1.0, 1.0])
    got, _ = batch.run(variants[1], [bases, np.full(8, 0.5)])
    assert same_bits(got, reported(np.power, bases, 0.5)[0]).all()
