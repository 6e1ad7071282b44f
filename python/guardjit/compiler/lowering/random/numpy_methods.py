"""The methods of `Generator` and `RandomState`, as draws.

A handler makes all its checks before it draws, since Python could not redo the call afterwards.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from guardjit.compiler import elementwise
from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.types import FLOAT, INT, Array, DType, Number, Size, number_type
from guardjit.compiler.lowering import scalars
from guardjit.compiler.lowering.core import axes, broadcasting, layout, maps, operands, options
from guardjit.compiler.lowering.core.assumptions import hint, require
from guardjit.compiler.lowering.core.options import is_array
from guardjit.compiler.lowering.core.table import Tree, bind, unhandled
from guardjit.compiler.lowering.random import distributions
from guardjit.compiler.lowering.random.distributions import INDEPENDENT, REQUIRED


class Source(NamedTuple):
    """The generator that a method is called on, and the name of its class."""

    builder: Builder
    family: str
    generator: Value

    def draw(
        self, method: str, parameters: Sequence[Tree], kind: Array | Number, example: Any = None
    ) -> Value:
        name = f"{self.family}.{method}"
        return distributions.draw(self.builder, name, self.generator, parameters, kind, example)


def _kind(builder: Builder, size: Tree, single: Number) -> Array | Number:
    """The type of the result for a `size`."""
    if size is None:
        return single
    shape = options.shape(builder, size, single.dtype.itemsize)
    if not shape:
        raise unhandled("a size without axes")
    return builder.arrays.dense(single.dtype, shape)


def _parameter(builder: Builder, tree: Tree, dtype: DType) -> Tree:
    found = operands.operand(builder, tree)
    if not np.can_cast(maps.dtype_of(found), dtype):
        raise unhandled(f"a parameter of dtype {maps.dtype_of(found)}")
    return found if is_array(found) else scalars.cast(builder, found, dtype)


def _independent(method: str, source: Source, /, *args: Tree, **kwargs: Tree) -> Value:
    builder, record = source.builder, INDEPENDENT[method]
    defaults = record.defaults | {"size": None}
    named = dict(zip(defaults, args, strict=False))
    if len(args) > len(defaults) or not kwargs.keys() <= defaults.keys() - named.keys():
        raise unhandled(f"these arguments of {method}")
    *given, size = (defaults | named | kwargs).values()
    if any(item is REQUIRED for item in given):
        raise unhandled(f"these arguments of {method}")
    dtypes = [np.dtype(type(item)) for item in record.probes[0]]
    parameters = [_parameter(builder, *pair) for pair in zip(given, dtypes, strict=True)]
    kind = _kind(builder, size, record.result)
    if shapes := [item.array.shape for item in parameters if is_array(item)]:
        if not isinstance(kind, Array):
            kind = _kind(builder, broadcasting.common_shape(builder, shapes), record.result)
        assert isinstance(kind, Array)
        for length in kind.shape:  # NumPy checks even the parameters that it does not use.
            require(builder, builder.ints.less(0, length), raises=False)
        stretched = broadcasting.stretch_all(builder, parameters, kind.shape)
        parameters = [
            maps.contiguous(builder, item, dtype) if is_array(item) else item
            for item, dtype in zip(stretched, dtypes, strict=True)
        ]
    return source.draw(method, parameters, kind)


def _by_dimensions(method: str, source: Source, /, *sizes: Tree) -> Value:
    if not all(map(options.is_integer, sizes)):
        raise unhandled("a size that is no integer")
    return _independent(method, source, size=sizes or None)


def _uniform_integers(source: Source, first: Size, last: Size, kind: Array | Number) -> Tree:
    builder, ints = source.builder, source.builder.ints
    drawn = source.draw("integers", [first, last], kind, hint(builder, last))
    if kind == INT:
        ints.assume(drawn, ints.bounds(first)[0], ints.bounds(last)[1])
    return drawn


@cache
def _integer_type(family: str, dtype: Any) -> Number | None:
    """The type of one draw: some dtypes give a Python int."""
    method = getattr(
        distributions.spare(family), "integers" if family == "Generator" else "randint"
    )
    return number_type(method(2) if dtype is REQUIRED else method(2, dtype=dtype))


def integers(
    source: Source,
    /,
    low: Tree,
    high: Tree = None,
    size: Tree = None,
    dtype: Tree = REQUIRED,
    endpoint: Tree = False,
) -> Tree:
    builder, ints = source.builder, source.builder.ints
    wanted = INT.dtype if dtype is REQUIRED else options.dtype(dtype)
    # Narrower types share a word between draws. These take the same steps as int64 does.
    if wanted.char not in (INT.dtype.char, "i", "I"):
        raise unhandled(f"integers of dtype {wanted}")
    single = _integer_type(source.family, dtype)
    assert single is not None
    first, last = [options.integer(builder, b) for b in ((0, low) if high is None else (low, high))]
    if not options.flag(builder, endpoint):
        last = ints.subtract(last, 1, checked=True)
        if isinstance(last, int) and number_type(last) is None:
            raise unhandled("an empty range")
    if wanted != INT.dtype:
        limits = np.iinfo(wanted)
        require(builder, ints.both(ints.at_most(limits.min, first), ints.at_most(last, limits.max)))
    kind = _kind(builder, size, single if wanted == INT.dtype else Number(INT.dtype))
    drawn = _uniform_integers(source, first, last, kind)
    if wanted == INT.dtype:
        return drawn
    if drawn.is_array:
        return maps.copy(builder, drawn, wanted)
    return builder.scalar(elementwise.CAST, [drawn], single)


def legacy_integers(
    source: Source, /, low: Tree, high: Tree = None, size: Tree = None, dtype: Tree = REQUIRED
) -> Tree:
    return integers(source, low, high, size, dtype)


def _population(builder: Builder, tree: Tree) -> tuple[Value | None, Size]:
    """The array to pick rows from, unless an integer stands for a range, and its length."""
    if options.is_integer(tree):
        return None, options.integer(builder, tree)
    array = operands.array(builder, tree)
    if not array.array.ndim or not layout.is_c_ordered(array.array):
        raise unhandled("an array that has no axes, or is not in C order")
    return array, array.array.shape[0]


def _rows(builder: Builder, array: Value | None, picked: Value) -> Value:
    """`array[picked]`, for indices that need no check."""
    if array is None:
        return picked
    if not picked.is_array:
        return axes.pick(builder, array, 0, picked)
    ndim = picked.array.ndim
    shape = [*picked.array.shape, *array.array.shape[1:]]
    domain, rest = maps.Domain(shape, range(len(shape))), range(ndim, len(shape))
    walks = [((axis, 1),) if axis < ndim else () for axis in range(len(shape))]
    first = builder.arrays.view(picked, [0] * ndim, walks, shape) if rest else picked
    indices = [first, *[maps.positions(builder, domain, axis) for axis in rest]]
    return builder.arrays.gather(array, indices, builder.arrays.dense(array.dtype, shape))


def _order(source: Source, length: Size) -> Value:
    kind = source.builder.arrays.dense(INT.dtype, [length])
    return source.draw("permutation", [], kind, 0)


def permutation(source: Source, x: Tree, /) -> Value:
    builder = source.builder
    array, length = _population(builder, x)
    if array is None:
        options.require_wide(x)
        options.shape(builder, length, INT.dtype.itemsize)
    return _rows(builder, array, _order(source, length))


def shuffle(source: Source, x: Tree, /) -> None:
    builder = source.builder
    if not is_array(x) or not x.array.dense:
        raise unhandled("shuffling anything but a contiguous array")
    array, length = _population(builder, x)
    builder.arrays.require_writeable(x)
    for size in x.array.shape[1:]:  # NumPy draws nothing for rows that are empty.
        require(builder, builder.ints.less(0, size), raises=False)
    maps.overwrite(builder, x, _rows(builder, array, _order(source, length)))


def choice(
    source: Source, /, a: Tree, size: Tree = None, replace: Tree = True, p: Tree = None
) -> Value:
    builder, ints = source.builder, source.builder.ints
    array, length = _population(builder, a)
    if (
        array is not None
        and array.array.ndim > 1
        and (source.family != "Generator" or size is None)
    ):
        raise unhandled("a choice from this array")
    require(builder, ints.less(0, length), raises=False)
    kind = _kind(builder, size, INT)
    if options.flag(builder, replace):
        if p is None:
            return _rows(
                builder, array, _uniform_integers(source, 0, ints.subtract(length, 1), kind)
            )
        weights = operands.array(builder, p)
        if weights.dtype != FLOAT.dtype:
            raise unhandled(f"probabilities of dtype {weights.dtype}")
        operands.require_same_shape(builder, weights.array.shape, [length])
        weights = maps.contiguous(builder, weights)
        return _rows(builder, array, source.draw("weighted_indices", [weights], kind, 0))
    if p is not None or not isinstance(kind, Array) or kind.ndim > 1:
        raise unhandled("this choice without replacement")
    require(builder, ints.at_most(kind.shape[0], length))
    if source.family == "Generator":
        return _rows(builder, array, source.draw("distinct_indices", [length], kind, 0))
    options.shape(builder, length, INT.dtype.itemsize)
    return _rows(builder, array, axes.section(builder, _order(source, length), 0, 0, kind.shape[0]))


_SHARED: dict[str, Callable[..., Tree]] = {
    **{method: partial(_independent, method) for method in INDEPENDENT},
    "choice": choice,
    "permutation": permutation,
    "shuffle": shuffle,
}
METHODS: dict[str, dict[str, Callable[..., Tree]]] = {
    "Generator": _SHARED | {"integers": integers},
    "RandomState": _SHARED
    | {
        "rand": partial(_by_dimensions, "random"),
        "randint": legacy_integers,
        "randn": partial(_by_dimensions, "standard_normal"),
        "random_sample": _SHARED["random"],
    },
}


def call(source: Source, method: str, args: Sequence[Tree], kwargs: Mapping[str, Tree]) -> Tree:
    """Add a call of a generator's method to the graph. It may decline half-way."""
    if method not in METHODS[source.family]:
        raise unhandled(method)
    return bind(METHODS[source.family][method], method, source, *args, **kwargs)
