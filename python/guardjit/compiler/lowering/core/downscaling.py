"""Scales the arguments of a call down, so that it is cheap to make, and its result back up."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import Enum, auto
from typing import Any

import numpy as np

from guardjit.compiler.ir.building.examples import Sample, elements_of, fitted, is_array_example
from guardjit.compiler.ir.ops import NDArray, Shape

_THRESHOLDS = (32, 8, 4)  # Smaller integers are kept: they may be axes or counts of results.
_MOST_WORK = 2**17
_MOST_ELEMENTS = 2**16
_MOST_SIZES = 16
_LONGEST_SHAPE = 8  # A longer sequence of integers is taken for data.


class Scale:
    """A monotonic map of integers that keeps those up to `threshold` and makes the others small.

    The given `sizes` stay distinct, and neighbours stay neighbours. So equal shapes are still
    equal, and an index or a count that was in range still is.
    """

    def __init__(self, threshold: int, sizes: Iterable[int] = ()) -> None:
        self.threshold = threshold
        self._sizes, self._images = [threshold], [threshold]
        for size in sorted({size for size in sizes if size > threshold})[-_MOST_SIZES:]:
            self._images.append(self._images[-1] + min(size - self._sizes[-1], 2))
            self._sizes.append(size)

    def down(self, number: int) -> int:
        size = abs(number)
        if size <= self.threshold or size >= 2**63:  # No size is that large, but it picks a dtype.
            return number
        place = bisect_left(self._sizes, size + 1) - 1
        image = self._images[place] + (size > self._sizes[place])
        return image if number > 0 else -image

    def down_each(self, integers: NDArray) -> NDArray:
        images = [self.down(min(number, 2**63 - 1)) for number in integers.ravel().tolist()]
        return np.array(images, integers.dtype).reshape(integers.shape)

    def down_shape(self, shape: Shape) -> list[int]:
        return [self.down(size) for size in shape]

    def changes(self, shapes: Iterable[Shape]) -> bool:
        return any(self.down_shape(shape) != list(shape) for shape in shapes)

    def up(self, size: int) -> int:
        """An estimate of the true size. It is exact for one that was given."""
        if size <= self.threshold:
            return size
        place = min(bisect_left(self._images, size), len(self._images) - 1)
        return self._sizes[place] + size - self._images[place]


class Emptying(Scale):
    """Makes every array empty, which satisfies any rule about sums or products of sizes."""

    def down_shape(self, shape: Shape) -> list[int]:
        return [0] * len(shape)

    def up(self, size: int) -> int:
        return size or self.threshold + 1


UNIFORM = Scale(_THRESHOLDS[-1])
EMPTYING = Emptying(_THRESHOLDS[-1])


def choose(shapes: Sequence[Shape]) -> Scale:
    """The scale that changes least, given the shapes of the arrays and each group of integers.

    The work of a call is taken to be the product of them all, as that of an outer product is.
    """
    sizes = [abs(size) for shape in shapes for size in shape if abs(size) < 2**63]
    for threshold in _THRESHOLDS:
        scale = Scale(threshold, sizes)
        counts = [math.prod([abs(n) or 1 for n in scale.down_shape(shape)]) for shape in shapes]
        if math.prod(counts) <= _MOST_WORK:
            return scale
    return scale if max(counts) <= _MOST_ELEMENTS else UNIFORM


def strides_like(model: Any, itemsize: int, shape: Shape) -> list[int]:
    """Strides for another shape that keep the model's order, gaps, directions and broadcasts."""
    strides, contiguous, stride = [0] * len(shape), itemsize, itemsize
    inward = sorted(range(len(shape)), key=lambda axis: -abs(model.strides[axis]))
    for axis in reversed(inward):
        step = model.strides[axis]
        if model.shape[axis] == 1 or 0 in model.shape:
            strides[axis] = stride
        elif step:
            stride *= 1 if abs(step) == contiguous else 2
            strides[axis] = stride if step > 0 else -stride
            contiguous = abs(step) * model.shape[axis]
        else:
            continue
        stride *= max(shape[axis], 1)
    return strides


class Contents(Enum):
    """What the arguments hold, in the order in which each is tried."""

    EXAMPLES = auto()
    SYNTHETIC_FLOATS = auto()
    ZEROS = auto()  # In integer arrays, with synthetic floats.
    ONES = auto()
    PROBABILITIES = auto()


def synthetic(shape: Shape, dtype: np.dtype[Any], contents: Contents) -> Any:
    """Elements that few functions refuse: rising and positive, and positive definite if square."""
    if dtype.kind not in "fc":
        return dtype.kind == "b" or contents is Contents.ONES
    if contents is Contents.PROBABILITIES and shape:
        return 1 / max(shape[-1], 1)
    if len(shape) >= 2 and shape[-1] == shape[-2]:
        return np.eye(shape[-1]) + 0.5
    return np.linspace(0.25, 0.75, math.prod(shape)).reshape(shape)


def strided(
    shape: Shape, dtype: np.dtype[Any], strides: Shape, memory: Callable[[int], Any]
) -> NDArray:
    spans = [max(size - 1, 0) * stride for size, stride in zip(shape, strides, strict=True)]
    buffer = memory(sum(map(abs, spans)) + dtype.itemsize)
    return np.ndarray(tuple(shape), dtype, buffer, -sum(min(span, 0) for span in spans), strides)


def is_integer(leaf: Any) -> bool:
    return type(leaf) is int or (isinstance(leaf, np.integer) and leaf.dtype.kind != "m")


def _length(items: range) -> int:
    return min(max(-((items.start - items.stop) // items.step), 0), 2**63 - 1)


def shapes_in(tree: Any) -> Iterator[Shape]:
    """The shapes of the arrays, and the groups of integers that may be shapes or sizes."""
    if is_array_example(tree):
        yield tree.shape
        if elements_of(tree).dtype.kind in "iu" and math.prod(tree.shape) <= _LONGEST_SHAPE:
            yield fitted(tree, tree.shape).ravel().tolist()
    elif type(tree) is range:
        yield [_length(tree)]
    elif is_integer(tree):
        yield [int(tree)]
    elif type(tree) in (tuple, list):
        if len(tree) <= _LONGEST_SHAPE:
            yield [int(item) for item in tree if is_integer(item)]
        for item in tree:
            yield from () if is_integer(item) else shapes_in(item)


def _scaled_array(example: NDArray | Sample, scale: Scale, contents: Contents) -> NDArray:
    shape, dtype = scale.down_shape(example.shape), elements_of(example).dtype
    strides = strides_like(example, dtype.itemsize, shape)
    memory = bytearray if elements_of(example).flags.aligned else _unaligned
    array, elements = strided(shape, dtype, strides, memory), fitted(example, shape)
    is_kept = contents is Contents.EXAMPLES or (
        contents is Contents.SYNTHETIC_FLOATS and dtype.kind not in "fc"
    )
    # The function may have cleaned its data by a write, and LAPACK can hang or print on the rest.
    if dtype.kind in "biufc" and not (is_kept and np.isfinite(elements).all()):
        elements = synthetic(shape, dtype, contents)
    elif dtype.kind in "iu":
        elements = scale.down_each(elements)
    array[...] = elements
    array.flags.writeable = False  # A function that would write to an argument then fails.
    return in_class_of(elements_of(example), array)


def _unaligned(size: int) -> memoryview:
    return memoryview(bytearray(size + 1))[1:]


def in_class_of(model: NDArray, array: NDArray) -> NDArray:
    """A plain array as one of the model's class, with the model's attributes."""
    if type(model) is np.ndarray:
        return array
    derived = array.view(type(model))
    vars(derived).update(vars(model))
    return derived


def scaled_down(leaf: Any, scale: Scale, contents: Contents) -> Any:
    if is_array_example(leaf):
        return _scaled_array(leaf, scale, contents)
    if type(leaf) is range:
        return (
            range(scale.down(_length(leaf)))
            if leaf[scale.threshold :]
            else [*map(scale.down, leaf)] or leaf
        )
    return type(leaf)(scale.down(int(leaf))) if is_integer(leaf) else leaf


def scaled_up(result: Any, scale: Scale) -> Any:
    if not isinstance(result, np.ndarray):
        return result
    shape = tuple(map(scale.up, result.shape))
    if shape == result.shape:
        return result
    return Sample.of(result, shape, strides_like(result, result.itemsize, shape))
