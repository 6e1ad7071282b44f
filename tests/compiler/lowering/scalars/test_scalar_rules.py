"""The graphs for operations on numbers mean what Python and NumPy mean, for every mix of types.

A graph may leave by a side exit, after which Python does the operation. It must do so wherever
Python raises, and may not do so for everyday values.
"""

import cmath
import itertools
import math
import operator
import random
import warnings

import numpy as np
import pytest

from edge_values import DTYPES, edges, same_bits
from emitters import reported
from guardjit.compiler.ir import ops
from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.evaluation import evaluate
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.op import Failed
from guardjit.compiler.ir.types import INT, number_type
from guardjit.compiler.lowering import scalars
from guardjit.compiler.reasons import Decline

PYTHON = {bool: "?", int: "l", float: "d", complex: "D"}
VALUES = {box: edges(char).tolist() for box, char in PYTHON.items()}
VALUES |= {dtype.type: list(edges(dtype)) for dtype in DTYPES}
BOXES = [box for box in VALUES if box not in (np.int16, np.uint16)]
CONSTANTS = [0, 1, -1, 2, 3, 8, 300, 2**63, 2**64 - 1, 2**64, -(10**400), 0.5, 2.0, 1e300, 1j]
BINARY = "add sub mul truediv floordiv mod pow lshift rshift and_ or_ xor lt le gt ge eq ne"
MATHS = [f for f in (*vars(math).values(), *vars(cmath).values()) if scalars.knows(f)]


class NoGuards:
    def settle(self, value):
        return None


class Traced:
    """The graph of `rule(builder, *operands)`. Operands that are types become its inputs."""

    def __init__(self, rule, operands):
        self.builder = builder = Builder(NoGuards())
        builder.snapshot(None)
        self.inputs, arguments = [], []
        for operand in operands:
            if isinstance(operand, type):
                self.inputs.append(Value(ops.PARAMETER, (), number_type(operand(1))))
                builder.examples.known[self.inputs[-1]] = operand(1)
            arguments.append(self.inputs[-1] if isinstance(operand, type) else operand)
        self.result = rule(builder, *arguments)

    def __call__(self, *values):
        known = dict(zip(self.inputs, values, strict=True))

        def lookup(tree):
            if isinstance(tree, tuple):
                return tuple(map(lookup, tree))
            return known.get(tree, tree.constant) if isinstance(tree, Value) else tree

        for node in self.builder.block.nodes:
            known[node] = evaluate(node, lookup)
            if node.type == INT and node.op is not ops.UNBOX:
                low, high = self.builder.ints.bounds(node)
                assert low <= known[node] <= high, f"{node} is outside its bounds"
        return lookup(self.result)


def outcome(function, *args):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        try:
            return reported(function, *args)
        except (Failed, ArithmeticError, ValueError, TypeError, Warning):
            return None


def same(got, want):
    if type(got) is tuple is type(want):
        return all(map(same, got, want))
    return type(got) is type(want) and (
        type(got) is int and got == want or same_bits(np.array(got), np.array(want))
    )


def is_slow(function, args):
    growing = function in (operator.pow, operator.lshift, pow, round, math.factorial)
    growing |= function in (math.comb, math.perm)
    return growing and isinstance(args[-1], int | np.integer) and abs(int(args[-1])) > 1000


def compare(function, operands, rule=None, samples=12, declines=False):
    def filled(values):
        rest = iter(values)
        return [next(rest) if isinstance(x, type) else x for x in operands]

    boxes = [operand for operand in operands if isinstance(operand, type)]
    everyday = tuple(box(n) for box, n in zip(boxes, (3, 2, 5), strict=False))
    if is_slow(function, filled(everyday)):
        return
    try:
        traced = Traced(rule or (lambda b, *args: scalars.call(b, function, args)), operands)
    except Decline:
        assert declines or outcome(function, *filled(everyday)) is None, f"{operands} declined"
        return
    pick = random.Random(str(operands)).choice
    rows = [[pick(VALUES[box]) for box in boxes] for _ in range(samples)]
    for values in [everyday, *rows] if len(boxes) > 1 else zip([*everyday, *VALUES[boxes[0]]]):
        args = filled(values)
        if is_slow(function, args):
            continue
        want, got = outcome(function, *args), outcome(traced, *values)
        if got is not None:
            assert want and same(got[0], want[0]) and got[1] == want[1], f"{args}: {got}, {want}"
        elif tuple(values) == everyday and not declines:
            assert want is None or type(want[0]) is int and want[0].bit_length() > 63, (
                f"{args} exits"
            )


@pytest.mark.parametrize("function", [*map(vars(operator).get, BINARY.split()), divmod], ids=str)
def test_operators_on_any_two_types(function):
    for pair in itertools.product(BOXES, BOXES):
        compare(function, pair, samples=400 if set(pair) <= set(PYTHON) else 12)


@pytest.mark.parametrize("name", BINARY.split())
def test_operators_with_a_constant(name):
    boxes = [bool, int, float, np.uint8, np.int64, np.uint64, np.float32]
    for box, constant in itertools.product(boxes, CONSTANTS):
        for pair in ((box, constant), (constant, box)):
            compare(getattr(operator, name), pair, declines=name == "pow")


def test_powers_of_complex_numbers():
    for box, exponent in itertools.product([complex, np.complex128], [0, 1, 2, 3, 2.0, 11, -2]):
        compare(operator.pow, (box, exponent))


@pytest.mark.parametrize(
    "function",
    [abs, int, float, bool, complex, round, *(dtype.type for dtype in DTYPES)]
    + [operator.neg, operator.pos, operator.invert, operator.not_, operator.truth, operator.index],
    ids=lambda function: function.__name__,
)
def test_conversions_and_unary_operators(function):
    for box in VALUES:
        deprecated = (function, box) in ((operator.invert, bool), (operator.index, np.bool_))
        compare(function, [box], declines=deprecated)


def test_builtins_with_more_arguments():
    for box in (bool, int, float, np.uint8, np.float32, np.float64):
        for function in (min, max):
            compare(function, [box] * 3, samples=200)
        compare(complex, [box, float], samples=50)
        compare(round, [box, 2])
    compare(pow, [int, 5, 7])
    with pytest.raises(Decline):
        Traced(lambda builder, *args: scalars.call(builder, max, args), [int, float])


@pytest.mark.parametrize("function", MATHS, ids=lambda f: f"{f.__module__}.{f.__name__}")
def test_math(function):
    boxes = [bool, int, float, complex, np.int64, np.float32]
    for operands in [*zip(boxes), (float, float), (int, int), (np.float32, int), (int, int, int)]:
        compare(function, operands, samples=100)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_assignment_to_an_element(dtype):
    def assign(number):
        array = np.zeros(1, dtype)
        array[0] = number
        return array[0]

    for box in VALUES:
        compare(assign, [box], lambda builder, number: scalars.assign(builder, number, dtype))


@pytest.mark.parametrize("box", VALUES, ids=lambda box: box.__name__)
def test_attributes_and_methods(box):
    for name in ("real", "imag", "numerator", "denominator"):
        if hasattr(box, name):
            compare(
                operator.attrgetter(name),
                [box],
                lambda b, x, name=name: scalars.attribute(b, x, name),
            )
    for name in ("item", "conjugate", "is_integer", "bit_length", "bit_count"):
        assert scalars.has_method(box(1), name) == hasattr(box, name)
        if hasattr(box, name):
            compare(
                operator.methodcaller(name),
                [box],
                lambda b, x, name=name: scalars.method(b, x, name),
            )


def test_constants_fold_unless_they_raise_or_warn():
    def trace(function, *operands):
        return Traced(lambda builder, *args: scalars.call(builder, function, args), operands)

    assert trace(operator.iadd, 2**70, 1).result == 2**70 + 1
    assert same(trace(operator.mul, np.float16(2), 3).result, np.float16(6))
    assert reported(trace(operator.truediv, np.float64(1), 0)) == (math.inf, 1)
    for case in [(operator.floordiv, 1, 0), (pow, 10, 10**9), (math.sqrt, -1), (np.uint8, 256)]:
        with pytest.raises(Decline):
            trace(*case)
