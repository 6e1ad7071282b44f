"""The layout of input arrays, and iteration over a user's objects."""

import numpy as np

import guardjit
from oracle import check, check_built, partly, whole


def test_flags_and_strides():
    compiled = whole(
        lambda x: (x + 1, x.flags.c_contiguous, x.flags.writeable, x.flags["F"], x.strides[0] + 1)
    )
    for build in (
        lambda: np.ones((4, 6)),
        lambda: np.ones((4, 6)).T,
        lambda: np.ones((4, 6))[:, ::2],
        lambda: np.ones((4, 9))[:, ::3],
        lambda: np.broadcast_to(np.ones((4, 6)), (4, 6)),
    ):
        check_built(compiled, lambda build=build: (build(),))


def test_flags_that_the_function_changes():
    def freeze(x):
        before = x.flags.writeable
        x.flags.writeable = False
        return x * x + 1, before, x.flags.writeable

    check(partly(freeze), np.ones(5))


def test_an_item_of_flat():
    def pick(x, i):
        return x * x.flat[i]

    x = np.arange(12.0).reshape(3, 4)
    check(whole(pick), x, -5)
    check(guardjit.compile(pick), x, 12)
    check(guardjit.compile(pick), x.T, 1)


class Bag:
    def __init__(self, *items):
        self.items = list(items)

    def __iter__(self):
        return iter(self.items)


class Broken(Bag):
    def __iter__(self):
        return self.items


def test_a_class_that_hands_out_an_iterator():
    def total(x, bag):
        for item in bag:
            x = x + item
        return x * sum(bag)

    bag = Bag(1.0, 2.5)
    check_built(whole(total), lambda: (np.ones(5), bag))
    with np.testing.assert_raises(TypeError):
        guardjit.compile(total)(np.ones(5), Broken(1.0))
