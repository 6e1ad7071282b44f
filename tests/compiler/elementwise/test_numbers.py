"""The emitters for single numbers agree with their meanings: in bits, flags and side exits."""

import math
import operator

import numpy as np
import pytest

from edge_values import operand_columns, same_bits
from emitters import EXITED, UNDERFLOW, Batch, node_of, reported
from guardjit.compiler.elementwise import libm, moduli, numbers, storage
from guardjit.compiler.ir.op import TABLE, Elementwise, Failed
from guardjit.compiler.ir.types import COMPLEX, FLOAT, INT, Number

SINGLE, DOUBLE, CSINGLE, CDOUBLE = (Number(np.dtype(char)) for char in "fdFD")
INTEGERS = [Number(np.dtype(char)) for char in "bBhHiIlL"]
FACTORS = [0.5, -1.0, 3.0, 0.0, 1e300, math.inf]
EXPONENTS = [2.0, 3.0, 8.0, 0.5, -1.0, 1.5, 40.0]


def cases():
    """(op, operand types or constants, result type)"""
    for op in numbers.FLOAT_ARITHMETIC.values():
        yield op, (FLOAT, FLOAT), FLOAT
        yield from ((op, pair, FLOAT) for x in FACTORS for pair in [(FLOAT, x), (x, FLOAT)])
    yield from ((op, (COMPLEX, COMPLEX), COMPLEX) for op in numbers.COMPLEX_ARITHMETIC.values())
    for name, op in libm.MATH.items():
        yield op, (FLOAT,) * (2 if name in ("atan2", "fmod") else 1), FLOAT
    yield from ((libm.POWER, (FLOAT, exponent), FLOAT) for exponent in [FLOAT, *EXPONENTS])
    yield libm.POWER, (2.0, FLOAT), FLOAT
    for kind in (SINGLE, DOUBLE):
        for exponent in [kind, *map(kind.box, EXPONENTS)]:
            yield numbers.SCALAR_POWER, (kind, exponent), kind
    for function, op in numbers.WRAPPING.items():
        count = 1 if function in (operator.neg, operator.abs) else 2
        yield from ((op, (kind,) * count, kind) for kind in INTEGERS)
    remainders = numbers.REMAINDER, numbers.NATURAL_REMAINDER, numbers.CYCLIC_REMAINDER
    for op in (numbers.FLOOR_DIVIDE, *remainders, numbers.POWER):
        yield from ((op, (INT, right), INT) for right in (INT, 7))
    for whole, part in ((CSINGLE, SINGLE), (CDOUBLE, DOUBLE)):
        yield numbers.SCALAR_PRODUCT, (whole, whole), whole
        yield numbers.JOIN, (part, part), whole
        yield from (
            (op, (whole,), part) for op in (numbers.SCALAR_MODULUS, numbers.REAL, numbers.IMAG)
        )
    for op in (numbers.MIN, numbers.MAX):
        yield from ((op, (kind, kind), kind) for kind in (FLOAT, SINGLE, *INTEGERS[:2]))
    yield libm.MODULUS, (COMPLEX,), FLOAT
    yield numbers.INT_DIVIDE, (FLOAT, FLOAT), FLOAT
    yield numbers.TRUNCATE, (FLOAT,), INT
    yield numbers.NARROW, (FLOAT,), SINGLE
    if storage.computed_dtype(storage.HALF) is not None:
        yield storage.NARROW, (FLOAT,), Number(storage.HALF)
    yield numbers.BIT_LENGTH, (INT,), INT
    yield numbers.ROUNDING_ERROR, (INT,), FLOAT


NODES = [node_of(*case) for case in cases()]


def is_used(node, operands, result):
    """Whether the checks that come with a node let its result through."""
    if node.op.name.endswith(("divide", "remainder")) and not operands[1]:
        return False
    if node.op is numbers.FLOOR_DIVIDE:
        return result < 2**63
    if node.op is numbers.NATURAL_REMAINDER:
        return min(operands) >= 0
    return True


def compare(node, batch, columns):
    pairs = zip(node.args, columns, strict=True)
    rows = zip(
        *[[x.type.box(n) if x.constant is None else x.constant for n in c] for x, c in pairs],
        strict=True,
    )
    runs = [batch.run((node, 1, flags_matter), columns) for flags_matter in (True, False)]
    for at, operands in enumerate(rows):
        title = f"{node.op}{operands}"
        try:
            want, conditions = reported(node.op.evaluate, node, *operands)
        except Failed:
            assert runs[0][1][at] & ~UNDERFLOW == EXITED and runs[1][1][at] & EXITED, title
            continue
        leak = 0 if node.op.raises_flags(node) else UNDERFLOW
        assert runs[0][1][at] & ~leak == conditions and not runs[1][1][at] & EXITED, title
        for got, _ in runs:
            redone = node.type == COMPLEX and np.isnan(got[at].real)
            if is_used(node, operands, want) and not redone:
                assert same_bits(got[at], node.dtype.type(want)), f"{title}: {got[at]!r}"


@pytest.mark.parametrize("op", dict.fromkeys(node.op for node in NODES), ids=str)
def test_an_emitter_matches_its_meaning(op):
    nodes = [node for node in NODES if node.op is op]
    batch = Batch([(node, 1, flags_matter) for node in nodes for flags_matter in (True, False)])
    for node in nodes:
        dtypes = [INT.dtype if op is numbers.INT_DIVIDE else arg.dtype for arg in node.args]
        columns = operand_columns(dtypes)
        compare(node, batch, [c.astype(x.dtype) for c, x in zip(columns, node.args, strict=True)])


def test_every_record_is_covered():
    ours = {
        op for module in (libm, numbers) for op in vars(module).values() if type(op) is Elementwise
    }
    ours |= {op for name, op in TABLE.items() if name.startswith(("math.", "scalar.", "float."))}
    # One needs a processor that converts halves; test_compared_moduli.py has the other.
    elsewhere = {storage.NARROW, moduli.AGAINST[numbers.SCALAR_MODULUS]}
    assert ours <= {node.op for node in NODES} | {libm.HYPOT} | elsewhere


@pytest.mark.parametrize("exponent", [0.5, 2.0, 3.0, 5.0, 8.0])
def test_small_powers_round_as_the_library_does(exponent):
    bases = np.exp(np.random.default_rng(0).uniform(-50, 50, 200_000) / max(exponent / 2, 1))
    variant = node_of(libm.POWER, (FLOAT, exponent), FLOAT), 1, True
    got, _ = Batch([variant]).run(variant, [bases, bases])
    assert got.tolist() == [base**exponent for base in bases.tolist()]


def test_hypot_rounds_as_cpython_does_or_exits():
    rng, variant = np.random.default_rng(0), (node_of(libm.HYPOT, (FLOAT, FLOAT), FLOAT), 1, True)
    batch = Batch([variant])
    everyday = [*rng.standard_normal((2, 100_000)) * 10.0 ** rng.integers(-9, 9, (2, 100_000))]
    whole = [*rng.integers(-99, 99, (2, 100_000)).astype(float)]
    for columns in (everyday, whole, operand_columns([FLOAT.dtype] * 2)):
        got, raised = batch.run(variant, columns)
        want = np.array(list(map(math.hypot, *columns)))
        assert (same_bits(got, want) & (raised == 0) | (raised == EXITED)).all()
        assert len(got) < 100_000 or not raised.any()
