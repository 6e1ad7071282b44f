"""A node that is said to be quiet raises no flag, and one said to give no -0.0 gives none."""

import random

import numpy as np

from edge_values import edges
from emitters import array_of, reported
from guardjit.compiler import elementwise
from guardjit.compiler.ir import ops
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.op import TABLE

NAMES = "add subtract multiply divide square reciprocal sqrt negative absolute maximum minimum exp"
CONSTANTS = [0.0, -0.0, 1.0, -1.0, 0.3, -2.5, 255.0, 1e-30, 1e30, 1e-38, 3e38, np.inf]


def node(name, *operands, dtype=None):
    dtype = dtype or next(x.dtype for x in operands if isinstance(x, Value))
    args = [x if isinstance(x, Value) else ops.constant(np.dtype(dtype).type(x)) for x in operands]
    return Value(TABLE[name], args, array_of(dtype), {"unwritten": True})


def source(dtype):
    return Value(ops.PARAMETER, (), array_of(dtype))


def is_quiet(value):
    return not value.op.raises_flags(value)


def test_everyday_chains_are_proved_quiet():
    scaled = node("divide", node("astype", source("B"), dtype="f"), 255)
    mixed = node("add", node("multiply", scaled, 0.299), node("multiply", 0.587, scaled))
    length = node("sqrt", node("add", node("square", source("d")), 1e-5))
    assert all(map(is_quiet, [scaled, mixed, node("astype", mixed, dtype="B"), length]))
    assert is_quiet(node("add", source("d"), 1.0)) and elementwise.never_negative_zero(length)


def test_an_array_that_may_be_written_may_hold_anything():
    converted = node("astype", source("B"), dtype="f")
    del converted.attrs["unwritten"]
    assert not is_quiet(node("multiply", converted, 2))
    assert not elementwise.never_negative_zero(converted)


def test_no_proof_is_wrong():
    chance, rng, proofs = random.Random(0), np.random.default_rng(0), 0
    for _ in range(1500):
        dtype, held = chance.choice("fd"), {}
        for letter in chance.choices("?bBlfd", k=2):
            held[source(letter)] = rng.choice(edges(letter), 400)
        pending = [node("astype", value, dtype=dtype) for value in held]
        for _ in range(8):
            made = pending.pop() if pending else _random_node(chance, list(held)[2:], dtype)
            operands = [held.get(arg, arg.constant) for arg in made.args]
            held[made], conditions = reported(made.op.evaluate, made, *operands)
            proofs += is_quiet(made)
            assert not (conditions and is_quiet(made)), made
            if elementwise.never_negative_zero(made):
                assert not np.signbit(held[made][held[made] == 0]).any(), made
    assert proofs > 5000


def _random_node(chance, earlier, dtype):
    usable = [value for value in earlier if value.dtype == dtype]
    if chance.random() < 0.15:
        return node("astype", chance.choice(earlier), dtype=chance.choice("fdiB"))
    name = chance.choice(NAMES.split())
    operands = [chance.choice(usable), chance.choice([*usable, *chance.sample(CONSTANTS, 3)])]
    operands = operands[: getattr(np, name).nin]
    return node(name, *chance.sample(operands, len(operands)))
