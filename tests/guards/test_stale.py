"""Mistakes that would leave an outside compiler with a guard that always passes."""

import collections
import dataclasses
import datetime
import math
import operator
import threading
import types

import numpy as np
import pytest

import guardjit

Pair = collections.namedtuple("Pair", "first second")


@dataclasses.dataclass(unsafe_hash=True)
class Settings:
    mode: object


@dataclasses.dataclass(frozen=True)
class Frozen:
    mode: object


class HashableDict(dict):
    def __hash__(self):
        return 0


class Plain:
    mode = 1


class ByMode:
    def __init__(self, inner):
        self.inner = inner

    def __eq__(self, other):
        return self.inner.mode == other.inner.mode


class Locked:
    def __init__(self):
        self.lock, self.mode = threading.Lock(), 1

    def __eq__(self, other):
        return self.mode == other.mode


def with_source(use, value="fast"):
    return guardjit.specialize(lambda frame: use(frame.local("x")))(lambda x: None)(value)


@pytest.mark.parametrize(
    ("misuse", "advice"),
    [
        (lambda x: x == "fast", "guard_value"),
        (lambda x: x != x.attr("real"), "guard_value"),
        (lambda x: x in ("fast", "slow"), "guard_value"),
        (lambda x: {"fast": 1}.get(x), "guard_value"),
        (lambda x: np.dtype(float) == x, "guard_value"),
        (lambda x: np.ones(3) == x, "guard_value"),
        (lambda x: 3 < x, "integer"),
        (lambda x: not x, "guard_value"),
        (lambda x: 2 * x, "integer"),
        (range, "guard_value"),
        (math.sqrt, "guard_value"),
        (len, "guard_length"),
        (list, "guard_length"),
        (operator.itemgetter(0), "item"),
        (operator.call, "guard_identity"),
        (np.asarray, "guard_array"),
        (lambda x: getattr(x, "dtype", None), r"attr\('dtype'\)"),
        (lambda x: x, "return a callable"),
    ],
)
def test_a_source_is_not_its_value(misuse, advice):
    with pytest.raises(TypeError, match=advice):
        with_source(misuse)


def test_a_source_can_still_be_named_and_probed():
    def use(x):
        facts = f"{x}", repr(x), isinstance(x, guardjit.Source), hasattr(x, "guard_nothing")
        return lambda _: facts

    assert with_source(use) == ("x", "<Source x>", True, False)


def set_mode(target):
    target.mode = 2


@pytest.mark.parametrize(
    ("make", "key", "change"),
    [
        (lambda: [1], lambda x: x, list.clear),
        (lambda: [1], lambda x: ("tag", {"items": [x]}), list.clear),
        (lambda: [1], lambda x: Pair(x, math.nan), list.clear),
        (lambda: {1}, lambda x: x, set.clear),
        (lambda: {1: 2}, dict.keys, dict.clear),
        (lambda: {1: [2]}, dict.items, lambda x: x[1].clear()),
        (lambda: {1: 2}, types.MappingProxyType, dict.clear),
        (lambda: collections.defaultdict(list, a=1), lambda x: x, dict.clear),
        (lambda: collections.deque([1, Plain]), lambda x: x, collections.deque.clear),
        (lambda: bytearray(b"a"), lambda x: x, bytearray.clear),
        (lambda: np.ones(1), lambda x: x, lambda x: x.fill(0)),
        (lambda: np.ones(5), lambda x: (x, 1), lambda x: x.fill(0)),
        (lambda: Settings(1), lambda x: x, set_mode),
        (lambda: types.SimpleNamespace(mode=1), lambda x: x, set_mode),
        (lambda: [1], Frozen, list.clear),
        (lambda: HashableDict(a=1), lambda x: x, dict.clear),
        (Plain, ByMode, set_mode),
        (Locked, lambda x: x, set_mode),
    ],
)
def test_a_key_does_not_change_with_its_object(make, key, change):
    keys = []

    def compiler(frame):
        keys.append(frame.local("x").guard_key(key))
        number = len(keys)
        return lambda x: number

    function, x = guardjit.specialize(compiler)(lambda x: None), make()
    assert [function(x), function(x)] == [1, 1]
    change(x)
    assert [function(x), function(x), function(make())] == [2, 2, 1]
    assert type(keys[0]) is type(key(x))


def test_the_returned_key_is_the_compilers_own():
    def compiler(frame):
        items = frame.local("x").guard_key(lambda x: x)
        items.append("own")
        return lambda x: items

    function, x = guardjit.specialize(compiler)(lambda x: None), [1]
    function(x)
    x.append(2)
    assert (function([1]), x, guardjit.cache_info(function).hits) == ([1, "own"], [1, 2], 1)


@pytest.mark.parametrize(
    "key", [Plain(), Plain().__init__, datetime.date.min, (1, "a"), np.add, Frozen(1)]
)
def test_a_key_that_cannot_change_is_not_copied(key):
    found = []
    with_source(lambda x: found.append(x.guard_key(lambda _: key)))
    assert found[0] is key


def test_a_key_that_cannot_be_copied_is_refused():
    ring = []
    ring.append(ring)
    for key in (ring, memoryview(bytearray(3))):
        with pytest.raises(TypeError, match="could change and cannot be copied"):
            with_source(lambda x: x.guard_key(lambda value: value), key)
