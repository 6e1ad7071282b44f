"""Results that depend on which object something is, or on what it shares with another."""

import collections
import gc
import math
import weakref

import numpy as np
import pytest

import guardjit
from oracle import assert_ran_compiled, check, check_built, partly, whole

X = np.linspace(-2.0, 3.0, 11)


def masked(a, mask):
    a[mask] = True


def masked_copy(a, mask):
    np.copyto(a, True, where=mask)


@pytest.mark.parametrize("function", [masked, masked_copy])
def test_a_mask_that_overlaps_its_target(function):
    def overlapping():
        both = np.arange(9) % 3 == 0
        return both[1:], both[:-1]

    check(whole(function), *overlapping())  # The copies are apart.
    check_built(guardjit.compile(function), overlapping)


def test_a_field_that_is_rebound():
    Pair = collections.namedtuple("Pair", "a b")
    compiled = whole(lambda x, pair: x * pair.b + Pair(3.0, 4.0).b)
    check_built(compiled, lambda: (X, Pair(1.0, 2.0)))
    Pair.b = Pair.a
    check_built(compiled, lambda: (X, Pair(1.0, 2.0)))


def test_a_class_that_becomes_abstract():
    class Scale:
        factor = 2.0

    compiled = partly(lambda x: x * Scale().factor + 1)
    check(compiled, X)
    assert guardjit.cache_info(compiled).hits
    Scale.__abstractmethods__ = frozenset(["apply"])
    with pytest.raises(TypeError, match="abstract"):
        compiled(X)


@pytest.mark.parametrize("kind", [float, np.float32, complex])
@pytest.mark.parametrize(
    "function",
    [
        lambda x, a: (x + 1, a + 1 in [a + 1]),
        lambda x, a: (x + 1, type(a)(a) in [type(a)(a)]),
        lambda x, a: (x + 1, [a + 1] == [a + 1]),
        lambda x, a: (x + 1, [a + 1].index(a + 1)),
        lambda x, a: (x + 1, (b := a + 1) in [b]),
    ],
)
def test_a_search_for_a_computed_nan(function, kind):
    check(whole(function), X, kind(2))
    check(guardjit.compile(function), X, kind(math.nan))


@pytest.mark.parametrize("a", [1.5, math.nan, np.float32(math.nan)])
def test_equal_computations_are_different_objects(a):
    check(partly(lambda x, a: (x * x + 1, (a + 1) is (a + 1))), X, a)
    check(partly(lambda x, a: (x * x + 1, [a + 1].count(a + 1))), X, a)
    _, first, second, third = whole(lambda x, a: (x + 1, b := a + 1, b, a + 1))(X, a)
    assert first is second and first is not third


def test_a_generator_that_is_used_up_is_still_a_generator():
    def used(x):
        items = (x * k for k in (1, 2))
        first, second = tuple(items)
        return first + second

    def shown(x):
        items = (x * k for k in (1, 2))
        return tuple(items), type(items).__name__

    def returned(x):
        items = (x * k for k in (1, 2))
        return tuple(items), items

    check(whole(used), X)
    check(guardjit.compile(shown), X)
    assert type(guardjit.compile(returned)(X)[1]).__name__ == "generator"


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("as_array", [False, True])
def test_the_metadata_of_a_dtype_is_not_kept_alive(as_array, nested):
    class Unit:
        pass

    unit = Unit()
    dtype, watch = np.dtype(float, metadata={"unit": unit}), weakref.ref(unit)
    dtype = np.dtype([("length", dtype)]) if nested else dtype
    compiled = partly(
        (lambda x, a: (np.sqrt(x * x + 1), a.copy().shape))
        if as_array
        else (lambda x, a: (np.sqrt(x * x + 1), np.zeros(3, a).shape))
    )
    for _ in range(3):
        assert compiled(X, np.zeros(3, dtype) if as_array else dtype)[1] == (3,)
    del unit, dtype
    gc.collect()
    assert watch() is None
    assert_ran_compiled(compiled)
