"""The windows of signal processing, which fuse with the signal that they taper."""

import math
from functools import partial

import numpy as np

from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.types import INT
from guardjit.compiler.lowering.core import options, ufuncs
from guardjit.compiler.lowering.core.assumptions import is_special
from guardjit.compiler.lowering.core.table import Tree, handles, unhandled
from guardjit.compiler.lowering.functions import creation

# The weights of the cosines of no, one and two turns over the window.
_COSINE_SUMS = {"hanning": (0.5, 0.5), "hamming": (0.54, 0.46), "blackman": (0.42, 0.5, 0.08)}


def _abscissae(builder: Builder, points: Tree, scale: float) -> Tree:
    """Evenly spaced from `-scale` to `scale`, and rounded in NumPy's order."""
    if options.kind_of_number(points) != INT:
        raise unhandled("a length that is no plain integer")
    ints, count = builder.ints, options.integer(builder, points)
    if is_special(builder, ints.less(count, 2)):
        raise unhandled("a window of under two points")
    last = ints.subtract(count, 1)
    steps = creation.arange(builder, ints.subtract(0, last), count, 2)
    scaled = ufuncs.apply(builder, np.multiply, scale, steps)
    return ufuncs.apply(builder, np.true_divide, scaled, last)


def _cosine_sum(weights: tuple[float, ...], builder: Builder, /, M: Tree) -> Tree:
    apply, total = partial(ufuncs.apply, builder), weights[0]
    for turns, weight in enumerate(weights[1:], 1):
        wave = apply(np.cos, _abscissae(builder, M, turns * math.pi))
        total = apply(np.add, total, apply(np.multiply, weight, wave))
    return total


for _name, _weights in _COSINE_SUMS.items():
    handles(_name)(partial(_cosine_sum, _weights))


@handles("bartlett")
def bartlett(builder: Builder, M: Tree) -> Tree:
    distance = ufuncs.apply(builder, np.absolute, _abscissae(builder, M, 1.0))
    return ufuncs.apply(builder, np.subtract, 1.0, distance)
