"""The functions of `math` that take sequences or keywords."""

import math

import numpy as np
import pytest

from oracle import check, partly, whole

X = np.linspace(-2.0, 3.0, 11)
SUMPROD = getattr(math, "sumprod", math.dist)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, a: x * math.fsum([1e100, a, -1e100]),
        lambda x, a: x * math.fsum(x * a),
        lambda x, a: x * math.fsum(a * k for k in (1, 2)),
        lambda x, a: x * math.dist((a, 1), [x[0], 2.0]),
        lambda x, a: x * math.dist(x, x * a),
        lambda x, a: x * math.isclose(a, 0.3, rel_tol=0.5),
        lambda x, a: x * SUMPROD((a, 2), (3, a)),
    ],
)
def test_compiles_whole(function):
    compiled = whole(function)
    for a in (0.25, 7.5):
        check(compiled, X, a)


def test_errors_are_pythons():
    compiled = partly(lambda x, a: x * math.fsum([a, -a]))
    for a in (1.0, math.inf):
        check(compiled, X, a)
