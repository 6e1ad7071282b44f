"""Members of enums as numbers, indices and keys."""

import enum
import math

import numpy as np
import pytest

import guardjit
from oracle import check, partly, whole

X = np.linspace(-2.0, 3.0, 12, dtype=np.float32).reshape(3, 4)
Axis = enum.IntEnum("Axis", "ROW COLUMN", start=0)
Bit = enum.IntFlag("Bit", "LOW HIGH")
Colour = enum.Enum("Colour", "RED BLUE")
Word = enum.StrEnum("Word", "YES NO")
WEIGHTS = {Colour.RED: 2.0, Colour.BLUE: 3.0, Axis.ROW: 4.0, 1: 5.0, Word.YES: 6.0, "no": 7.0}


@pytest.mark.parametrize("member", [Axis.ROW, Axis.COLUMN, Bit.LOW])
@pytest.mark.parametrize(
    "function",
    [
        lambda x, k: (x * k, k - x, x > k, np.maximum(x, k), x[0, 1] * k),
        lambda x, k: (x[k], x[k:, k], x.shape[k], x.sum(axis=k), np.zeros(k)),
        lambda x, k: (x * (k + 1), 0.5 * k, -k, k < 1, int(k), float(k), math.sqrt(k)),
        lambda x, k: [x + i for i in range(k)] if k else x,
    ],
)
def test_as_a_number(function, member):
    check(whole(function), X, member)


def test_operators_of_its_own_are_respected():
    class Odd(enum.IntEnum):
        ONE = 1

        def __radd__(self, other):
            return 7

    check(partly(lambda x: (x * x + 1, 1 + Odd.ONE, Bit.LOW | 2, ~Bit.LOW)), X)


def test_as_a_key():
    def made(x, key):
        table = {Colour.RED: x, Axis.ROW: x + 1, 1: x + 2}
        table[key] = x * 3
        return table, list(table), key in table

    def counted(x, key, counts):
        counts[key] = counts.get(key, 0) + 1
        return x * counts.get(Colour.RED, 0)

    for key in (*Colour, *Axis, *Word):
        guardjit.reset()
        check(whole(lambda x, key: x * WEIGHTS[key]), X, key)
        check(whole(made), X, key)
        check(whole(counted), X, key, {Colour.RED: 1, 0: 2})
