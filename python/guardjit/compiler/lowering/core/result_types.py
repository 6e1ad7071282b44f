"""Result-type inference: finds the kind of result that a call gives, without doing its work.

The function is called on scaled-down arguments. A function that only makes views is called on the
true layout instead, as that costs nothing. Either way the result is a guess, which the caller must
check at run time.
"""

import math
import mmap
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from guardjit.compiler import reasons
from guardjit.compiler.ir import ops
from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.building.examples import (
    MOST_ELEMENTS,
    Filled,
    Sample,
    corner_shape,
    fitted,
    is_array_example,
)
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.materialisation import Make, Materialisation, flatten
from guardjit.compiler.ir.ops import NDArray, Shape
from guardjit.compiler.ir.types import Number
from guardjit.compiler.lowering.core import downscaling
from guardjit.compiler.lowering.core.assumptions import hint
from guardjit.compiler.lowering.core.downscaling import Contents, Scale, strides_like
from guardjit.compiler.lowering.core.quiet import quietly
from guardjit.compiler.reasons import Decline

MOST_RESULTS = 32
_LONGEST_RANGE = 32

# The contents can make these choose any number of bins.
_HISTOGRAMS = ("histogram", "histogram_bin_edges")


def _example(builder: Builder, leaf: Any) -> Any:
    if type(leaf) is not Value:
        return leaf
    if (example := hint(builder, leaf)) is not None:
        return example
    if isinstance(leaf.type, Number):
        return leaf.type.box(1) if leaf.type.python else np.ones((), leaf.dtype)[()]
    shape = [builder.examples[s] if isinstance(s, Value) else s for s in leaf.array.shape]
    elements = ops.allocate(leaf, corner_shape(shape))
    is_numeric = leaf.dtype.kind in "biufc"
    elements[...] = (
        downscaling.synthetic(elements.shape, leaf.dtype, Contents.ZEROS)
        if is_numeric
        else np.zeros((), leaf.dtype)
    )
    return Sample.of(elements, shape, strides_like(elements, elements.itemsize, shape))


def _rebuild(tree: Any, change: Callable[[Any], Any]) -> Any:
    """Apply `change` to the leaves of an argument or a result."""
    if type(tree) is slice:
        return slice(*_rebuild((tree.start, tree.stop, tree.step), change))
    if type(tree) is dict:
        return {name: _rebuild(item, change) for name, item in tree.items()}
    if not isinstance(tree, tuple | list):
        return change(tree)
    items = [_rebuild(item, change) for item in tree]
    return type(tree)(items) if type(tree) in (tuple, list) else type(tree)(*items)


# Functions that make views. Their sizes must divide or multiply out, which scaling would upset.


def _address_space(size: int) -> mmap.mmap:
    """A buffer that takes no memory, as it cannot be written."""
    return mmap.mmap(-1, size, mmap.MAP_PRIVATE, mmap.PROT_READ)


def _sample_of_view(view: NDArray) -> Sample:
    shape = downscaling.UNIFORM.down_shape(view.shape)
    strides = strides_like(view, view.itemsize, shape)
    elements = downscaling.strided(shape, view.dtype, strides, bytearray)
    return Sample.of(downscaling.in_class_of(view, elements), view.shape, view.strides)


def _views(function: Any, source: Any, /, *options: Any, **kwargs: Any) -> Any:
    if not is_array_example(source):
        raise TypeError("the operand is no array")
    if type(source) is not Sample:
        return function(source, *options, **kwargs)
    blank = downscaling.strided(source.shape, source.elements.dtype, source.strides, _address_space)
    blank = downscaling.in_class_of(source.elements, blank)
    return _rebuild(function(blank, *options, **kwargs), _sample_of_view)


def _as_strided(function: Any, x: Any, *options: Any, **kwargs: Any) -> Any:
    """The strides may lead anywhere, so no element of the result is ever read."""
    view = _views(function, x, *options, **kwargs)
    return view if type(view) is Sample else _sample_of_view(view)


def _split(function: Any, ary: Any, indices_or_sections: Any, *options: Any, **kwargs: Any) -> Any:
    cuts = indices_or_sections
    if (cuts if downscaling.is_integer(cuts) else len(cuts)) > MOST_RESULTS:
        raise Decline(reasons.NUMPY_USE, f"more than {MOST_RESULTS} results")
    return _views(function, ary, cuts, *options, **kwargs)


def _reshape(function: Any, source: Any, /, *options: Any, **kwargs: Any) -> Any:
    if isinstance(source, np.ndarray) and source.size <= MOST_ELEMENTS:
        return function(source, *options, **kwargs)
    if not kwargs.get("copy"):
        with suppress(ValueError):
            return _views(function, source, *options, **kwargs | {"copy": False})
    if not is_array_example(source):
        raise TypeError("the operand is no array")
    # The copy is laid out as the view of an array that is contiguous in the order asked for.
    order = kwargs.get("order", next((item for item in options if type(item) is str), "C"))
    small = np.copy(fitted(source, downscaling.UNIFORM.down_shape(source.shape)), order)
    dense = Sample.of(small, source.shape, strides_like(small, small.itemsize, source.shape))
    return _views(function, dense, *options, **kwargs | {"copy": False})


def _arange(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Its length may come from floats, so it is made shorter directly."""
    named = dict(zip(("start", "stop", "step", "dtype"), args, strict=False)) | kwargs
    if named.get("stop") is None:
        named["start"], named["stop"] = 0, named["start"]
    start, stop, step = named.pop("start", 0), named.pop("stop"), named.pop("step", None)
    step = 1 if step is None else step
    length = abs((complex(stop) - complex(start)) / complex(step))
    if not length > _LONGEST_RANGE:
        return function(*args, **kwargs)
    bounds = [
        np.asarray(old).dtype.type(new)
        for old, new in ((start, 0), (stop, _LONGEST_RANGE), (step, 1))
    ]
    short = function(*bounds, **named)
    return Sample.of(short, [math.ceil(length)], short.strides)


# Each takes the function and its arguments. If it raises, the call is scaled down like any other.
_RULES: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("array_split", "dsplit", "hsplit", "split", "vsplit"), _split),
    "arange": _arange,
    "as_strided": _as_strided,
    "reshape": _reshape,
    "view": _views,
}


def _attempts(
    builder: Builder, shapes: Sequence[Shape], trusts_contents: bool
) -> Iterator[tuple[Scale, Contents]]:
    scale = downscaling.choose(shapes)
    real, *synthetic = Contents
    for contents in [real, *synthetic] if trusts_contents else synthetic:
        yield scale, contents
    # Scaling keeps order and equality, but not sums; and estimates of equal sizes may differ.
    if builder.examples.has_estimates or scale.changes(shapes):
        for contents in synthetic:
            yield downscaling.UNIFORM, contents
        yield downscaling.EMPTYING, Contents.ZEROS


def refusal(name: str, error: Exception) -> Decline:
    return Decline(reasons.WILL_RAISE, f"{name} gave {type(error).__name__}: {error}")


def infer(builder: Builder, call: Make, name: str) -> Any:
    """An example of the call's result, in which any array may be a `Sample`."""
    function: Any = call.function
    args, kwargs = _rebuild((call.args, dict(call.kwargs)), partial(_example, builder))
    if name in _RULES:
        try:
            with quietly():
                return _RULES[name](function, *args, **kwargs)
        except (ValueError, TypeError, LookupError, ArithmeticError, OSError) as error:
            if name in ("arange", "as_strided"):
                raise refusal(name, error) from None
    if name == "histogramdd" and args:  # Its work is the product of the bins along all axes.
        args, kwargs = (args[0], 2, *args[2:]), {k: v for k, v in kwargs.items() if k != "bins"}
    arguments = [*args, *kwargs.values()]
    shapes = [shape for argument in arguments for shape in downscaling.shapes_in(argument)]
    chooses_bins = name in _HISTOGRAMS and any(type(item) is str for item in arguments)
    refusals = []
    for scale, contents in _attempts(builder, shapes, not chooses_bins):
        shrink = partial(downscaling.scaled_down, scale=scale, contents=contents)
        with quietly():
            small_args, small_kwargs = _rebuild((args, kwargs), shrink)
            try:
                result = function(*small_args, **small_kwargs)
            except Exception as error:
                if "read-only" in str(error):
                    raise Decline(reasons.NUMPY_USE, f"{name} writes to an argument") from None
                refusals.append(refusal(name, error))
                continue
        builder.examples.has_estimates |= scale.changes(shapes)
        return _rebuild(result, partial(downscaling.scaled_up, scale=scale))
    raise refusals.pop(0)


def _replay(materialisation: Materialisation, examples: Sequence[Any]) -> Any:
    with quietly():
        try:
            return materialisation.run(examples)
        except Exception:
            raise Decline(reasons.NO_EXAMPLE) from None


def filled_by(
    builder: Builder, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Filled:
    """How to get the example of the array that a native handler built for this call."""
    call = Make(function, *args, **kwargs)
    materialisation, values = flatten(call)
    estimate = partial(infer, builder, call, function.__name__)
    return Filled(values, partial(_replay, materialisation), estimate)
