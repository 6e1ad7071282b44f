"""Symbolic integers guard relations, with Python's arithmetic."""

import itertools
import operator
import random
import types

import numpy as np
import pytest

import guardjit

WEIGHTS = np.ones(4)

ARITHMETIC = [operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod]
COMPARISONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]
EDGES = [*range(-4, 5), 2**31, -(2**31), 2**62, 2**63 - 1, -(2**63), 2**63, -(2**70)]


def deciding(question):
    def compiler(frame):
        answer = question(frame.local("a").integer(), frame.local("b").integer())
        return lambda a, b: answer

    return guardjit.specialize(compiler, max_entries=1000)(lambda a, b: None)


def random_expression(rng, depth):
    if depth == 0:
        constant = rng.choice(EDGES)
        return rng.choice([lambda a, b: a, lambda a, b: b, lambda a, b: a * 0 + constant])
    left, right = random_expression(rng, depth - 1), random_expression(rng, rng.randrange(depth))
    outer, inner = rng.choice([abs, operator.neg, operator.pos]), rng.choice(ARITHMETIC)
    return lambda a, b: outer(inner(left(a, b), right(a, b)))


@pytest.mark.parametrize("seed", range(30))
def test_random_relations_agree_with_python_and_then_hit(seed):
    rng = random.Random(seed)
    left, right = random_expression(rng, 2), random_expression(rng, 1)
    compare = rng.choice(COMPARISONS)

    def question(a, b):
        return bool(compare(left(a, b), right(a, b)))

    function = deciding(question)
    for _ in range(40):
        a, b = rng.choice(EDGES), rng.choice(EDGES)
        try:
            want = question(a, b)
        except ZeroDivisionError:
            with pytest.raises(ZeroDivisionError):
                function(a, b)
            continue
        assert function(a, b) is want
        with guardjit.frozen():
            assert function(a, b) is want


@pytest.mark.parametrize(
    "compute",
    [
        lambda a, b: a & b,
        lambda a, b: 6 | a | b,
        lambda a, b: a << b % 70,
        lambda a, b: 1 << a.bit_length(),
        lambda a, b: a >> b,
        lambda a, b: (a - b).bit_length(),
    ],
)
def test_bit_operations_agree_with_python(compute):
    def compiler(frame):
        frame.forward(compute(frame.local("a").integer(), frame.local("b").integer()))
        return lambda a, b, result: result

    function = guardjit.specialize(compiler, max_entries=1000)(lambda a, b: None)
    for a, b in itertools.product(EDGES, EDGES):
        try:
            want = compute(a, b)
        except ValueError:
            with pytest.raises(ValueError, match="negative shift"):
                function(a, b)
        else:
            assert function(a, b) == want
    assert max(entry.hits for entry in guardjit.cache_entries(function)) > 40


def test_a_size_relation_spans_a_local_and_a_global(monkeypatch):
    def compiler(frame):
        tiled = bool(frame.local("x").size(-2) % frame.global_("WEIGHTS").size(0) == 0)
        return lambda x: tiled

    function = guardjit.specialize(compiler)(lambda x: None)
    for rows, width in [(8, 4), (12, 4), (9, 4), (9, 3), (10, 3), (10, 5)]:
        monkeypatch.setitem(globals(), "WEIGHTS", np.ones(width))
        assert function(np.ones((rows, 1))) == (rows % width == 0)
    assert function(types.SimpleNamespace(shape=(15, 2)))
    assert [entry.guards for entry in guardjit.cache_entries(function)] == [
        ("x.shape[-2] % WEIGHTS.shape[0] == 0",),
        ("x.shape[-2] % WEIGHTS.shape[0] != 0",),
    ]
    with pytest.raises(IndexError, match="no axis -2"):
        function(np.ones(10))
    for rows in (5 * 2**70, 5 * 2**70 + 1) * 2:
        assert function(types.SimpleNamespace(shape=(rows, 1))) == (rows % 5 == 0)
    assert guardjit.cache_info(function).compiles == 4


def test_int_guards_the_value_of_the_expression_alone():
    function = deciding(lambda a, b: int(a.max(b) - a.min(b)))
    assert [function(*pair) for pair in [(1, 4), (9, 6), (np.int8(0), 3), (0, 2)]] == [3, 3, 3, 2]
    assert guardjit.cache_info(function).compiles == 2


def test_a_bound_beyond_64_bits_does_not_fix_the_value():
    function = deciding(lambda a, b: bool(a < 2**64))
    assert [function(a, 0) for a in (1, 2, -5, 2**64, 3)] == [True, True, True, False, True]
    assert guardjit.cache_info(function).compiles == 2


def test_other_numbers_on_either_side():
    function = deciding(lambda a, b: (bool(np.int64(3) < 10 - a), (a > b) == (b < 0)))
    assert [function(1, 0), function(8, 9)] == [(True, False), (False, True)]
    with pytest.raises(TypeError, match=r"only with integers.*int\(\)"):
        deciding(lambda a, b: a == 4.0)(4, 0)
