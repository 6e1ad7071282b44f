"""The native distributions: their parameters, their probes, and the node for a draw."""

import _random
import random
import sys
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from guardjit import _runtime
from guardjit.compiler import reasons
from guardjit.compiler.elementwise import installation
from guardjit.compiler.ir import draws
from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.building.examples import Sample, corner_shape
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.types import FLOAT, INT, Array, Number
from guardjit.compiler.lowering.core.assumptions import hint
from guardjit.compiler.lowering.core.table import Tree, unhandled
from guardjit.compiler.reasons import Decline

REQUIRED: Any = object()
_PROBED_DRAWS = 64


class Distribution(NamedTuple):
    """`probes` holds sets of parameters that reach every branch. The first is also an example."""

    defaults: dict[str, Any]  # For each parameter, under the library's name for it.
    probes: Sequence[tuple[Any, ...]]
    result: Number = FLOAT


def _required(*names: str) -> dict[str, Any]:
    return dict.fromkeys(names, REQUIRED)


_STANDARD = Distribution({}, [()])
_SHIFTED = Distribution({"loc": 0.0, "scale": 1.0}, [(0.3, 1.7)])
_SCALED = Distribution({"scale": 1.0}, [(1.7,)])
_SHAPES = [(2.5,), (1.0,), (0.4,)]
_PAIRS = [(2.5, 0.7), (0.4, 0.7), (1e-3, 1e-3)]

# The methods of NumPy's generators that take these parameters and then `size`.
INDEPENDENT = {
    **dict.fromkeys(
        ("random", "standard_cauchy", "standard_exponential", "standard_normal"), _STANDARD
    ),
    **dict.fromkeys(("gumbel", "laplace", "logistic", "normal"), _SHIFTED),
    **dict.fromkeys(("exponential", "rayleigh"), _SCALED),
    **dict.fromkeys(("chisquare", "standard_t"), Distribution(_required("df"), _SHAPES)),
    **dict.fromkeys(("pareto", "power", "weibull"), Distribution(_required("a"), _SHAPES)),
    "beta": Distribution(_required("a", "b"), _PAIRS),
    "binomial": Distribution(_required("n", "p"), [(9, 0.3), (900, 0.6), (0, 0.5)], INT),
    "f": Distribution(_required("dfnum", "dfden"), _PAIRS[:2]),
    "gamma": Distribution({"shape": REQUIRED, "scale": 1.0}, _PAIRS),
    "geometric": Distribution(_required("p"), [(0.5,), (0.01,)], INT),
    "lognormal": Distribution({"mean": 0.0, "sigma": 1.0}, _SHIFTED.probes),
    "poisson": Distribution({"lam": 1.0}, [(2.5,), (90.0,), (0.0,)], INT),
    "standard_gamma": Distribution(_required("shape"), [*_SHAPES, (0.0,)]),
    "triangular": Distribution(_required("left", "mode", "right"), [(0.1, 0.4, 1.7)]),
    "uniform": Distribution({"low": 0.0, "high": 1.0}, _SHIFTED.probes),
    "vonmises": Distribution(_required("mu", "kappa"), _PAIRS),
    "wald": Distribution(_required("mean", "scale"), _PAIRS),
}

_RANGES = [(0, 5), (3, 3), (-9, 2**31), (0, 2**32 - 1), (-7, 2**40), (-(2**63), 2**63 - 1)]
_ALL = INDEPENDENT | {
    "integers": Distribution({}, _RANGES, INT),
    "permutation": Distribution({}, [()], INT),
    "weighted_indices": Distribution({}, [([0.0, 0.25, 0.0, 0.125, 0.625, 0.0],)], INT),
    "distinct_indices": Distribution({}, [(70,), (_PROBED_DRAWS,), (2**40,)], INT),
    "getrandbits": Distribution({}, [(5,), (0,), (32,), (33,), (63,)], INT),
    "below": Distribution({}, [(5,), (1,), (8,), (2**32,), (2**63 - 1,)], INT),
}


def spare(family: str) -> Any:
    """A generator of that class that is none of the user's. Each has the same state."""
    if family == "Random":
        return random.Random(0)
    return getattr(np.random, family)(np.random.PCG64(0))


def _probes(name: str) -> list[tuple[tuple[Any, ...], int]]:
    """Parameters, and the number of draws to make with them."""
    method = name.partition(".")[2]
    found = [(parameters, _PROBED_DRAWS) for parameters in _ALL[method].probes]
    if method == "distinct_indices":  # On both sides of the choice between two algorithms.
        found += [((10_000,), 201), ((10_001,), 200), ((10_001,), 201)]
    return found * (5 if name == "Random.random" else 1)  # Enough to renew the state twice.


@cache
def _agrees_with_library(name: str) -> bool:
    """Whether the executor has the distribution, with the installed library's stream."""
    family, _, method = name.partition(".")
    ours: Any = _random.Random(0) if family == "Random" else spare(family)
    theirs = spare(family)
    if family != "Random":
        if not _runtime.load_distributions(str(sys.modules["numpy.random._generator"].__file__)):
            return False
    if not _runtime.distribution(name):
        return False
    for parameters, count in _probes(name):
        drawn = np.empty(count, _ALL[method].result.dtype)
        if not _runtime.draw(name, ours, [np.array(item).tobytes() for item in parameters], drawn):
            return False
        if family == "Random":
            wanted = [draws.by_library(name, theirs, *parameters, size=None) for _ in drawn]
        else:
            wanted = draws.by_library(name, theirs, *parameters, size=(count,))
        if drawn.tobytes() != np.array(wanted).tobytes():
            return False
    if family == "Random":
        return bool(ours.getstate() == theirs.getstate()[1])
    return bool((ours.standard_normal(3) == theirs.standard_normal(3)).all())


def require_native(name: str) -> None:
    """Decline unless the executor can make the draw, such as "Generator.normal", exactly."""
    if not name.startswith("Random.") and installation.is_untested():
        raise Decline(reasons.UNTESTED_NUMPY, name)
    if not _agrees_with_library(name):
        raise unhandled(f"{name} has no native form")


def draw(
    builder: Builder,
    name: str,
    generator: Value,
    parameters: Sequence[Tree],
    kind: Array | Number,
    example: Any = None,
) -> Value:
    """Add a draw, after which no check can follow. `example` is a likely value of an element."""
    require_native(name)
    operands = [builder.constant(parameter) for parameter in parameters]
    is_single = isinstance(kind, Number) and not any(operand.is_array for operand in operands)
    op = draws.DRAW if is_single else draws.DRAW_MANY
    node = builder.emit(
        op, [generator, *operands], kind, distribution=name, reason=reasons.WILL_RAISE
    )
    builder.state = None
    element = example if example is not None else 0.5 if kind.dtype.kind == "f" else 2
    if isinstance(kind, Number):
        builder.examples.known[node] = kind.box(element)
    else:
        shape, strides = ([hint(builder, n, 2) for n in ns] for ns in (kind.shape, kind.strides))
        shape = [max(size, 0) for size in shape]
        corner = np.full(corner_shape(shape), element, kind.dtype)
        is_whole = list(corner.shape) == shape
        builder.examples.known[node] = corner if is_whole else Sample.of(corner, shape, strides)
    return node
