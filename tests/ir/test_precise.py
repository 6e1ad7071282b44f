"""Vector code for the C library's functions gives its bits, on many more numbers than edges."""

import numpy as np
import pytest

from edge_values import operand_columns, same_bits
from emitters import Batch, array_of, node_of, reported
from guardjit.ir import elementwise
from guardjit.ir.elementwise import precise
from guardjit.ir.types import Number

DOUBLES, DOUBLE = array_of("d"), Number(np.dtype("d"))
CASES = [(getattr(np, name), ()) for name in ("exp", "log", "sin", "cos")]
CASES += [(np.power, (x,)) for x in (DOUBLES, *map(np.float64, (3, 4, 7, -6, 1.5, -3, 2.2, 63)))]


def samples(rng, count):
    signs = rng.choice([-1, 1], count)
    groups = [rng.uniform(-size, size, count) for size in (0.2, 1, 3, 10, 720)]
    groups += [signs * 2 ** rng.uniform(-size, size, count) for size in (26, 120)]
    groups += [1 + signs * 2 ** rng.uniform(-reach, -2, count) for reach in (9, 53)]
    groups += [np.floor(2 ** rng.uniform(0, 30, count)) * (np.pi / 256)]
    return rng.permutation(np.concatenate(groups))


def compiled(ufunc, operands, result, shapes):
    node = node_of(elementwise.for_ufunc(ufunc), operands, result)
    if not node.op.lower(node):
        pytest.skip("this NumPy has a function of its own, whose loop is called")
    variants = [(node, *shape) for shape in shapes]
    return Batch(variants), variants


@pytest.mark.parametrize(("ufunc", "more"), CASES)
def test_vectors_round_as_the_library_does(ufunc, more):
    batch, variants = compiled(ufunc, [DOUBLES, *more], DOUBLES, [(4, True), (16, False)])
    rng = np.random.default_rng(0)
    columns = [samples(rng, 2**15) for _ in range(ufunc.nin)]
    constants = [x for x in more if x is not DOUBLES]
    want = reported(ufunc, *columns[: ufunc.nin - len(constants)], *constants)[0]
    for variant in variants:
        assert same_bits(batch.run(variant, columns)[0], want).all()


@pytest.mark.parametrize("name", precise.CHOICES)
def test_scalars_call_the_library_directly(name):
    ufunc = getattr(np, name)
    batch, (variant,) = compiled(ufunc, [DOUBLE] * ufunc.nin, DOUBLE, [(1, True)])
    columns = operand_columns([DOUBLE.dtype] * ufunc.nin, count=500)
    for got, raised, *operands in zip(*batch.run(variant, columns), *columns, strict=True):
        want, conditions = reported(ufunc, *operands)
        assert same_bits(got, want) and raised == conditions, operands
