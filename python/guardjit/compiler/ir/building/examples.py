"""What values might hold in the call being compiled, at a cost that no array's size affects."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from guardjit.compiler.ir import ops
from guardjit.compiler.ir.evaluation import evaluate
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.op import Elementwise, Failed
from guardjit.compiler.ir.ops import NDArray, Shape
from guardjit.compiler.ir.types import is_array_class
from guardjit.compiler.reasons import NO_EXAMPLE, Decline

MOST_ELEMENTS = 4096  # Of an array that is computed, or read in full, while compiling.
_GENERIC_COUNT = 37  # Integers estimated from a sample may become sizes, where 0 and 1 are special.

# Negative and far apart, so that each array without memory overlaps only its own views.
_unused_addresses = count(-(2**65), -(2**65))


@dataclass(frozen=True, eq=False)
class Sample:
    """The example of an array that was not computed: its layout, and a few likely elements."""

    elements: NDArray  # Of the same dtype and rank.
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    address: int

    @classmethod
    def of(cls, elements: NDArray, shape: Shape, strides: Shape) -> "Sample":
        return cls(elements, tuple(shape), tuple(strides), next(_unused_addresses))


def elements_of(example: Any) -> Any:
    return example.elements if type(example) is Sample else example


def address_of(example: NDArray | Sample) -> int:
    return example.address if isinstance(example, Sample) else example.ctypes.data


def _longest_side(shape: Shape) -> int:
    side = MOST_ELEMENTS
    while side > 2 and math.prod([min(size, side) for size in shape]) > MOST_ELEMENTS:
        side //= 2
    return side


def corner_shape(shape: Shape, side: int = 0) -> list[int]:
    """The shape of a leading block: of at most `MOST_ELEMENTS`, unless a `side` is given."""
    side = side or _longest_side(shape)
    return [min(size, side) for size in shape]


def fitted(example: NDArray | Sample, shape: Shape) -> NDArray:
    """The leading elements of an example in a small shape of its rank, repeated if need be."""
    block: NDArray = elements_of(example)[(*[slice(size) for size in shape], ...)]
    if block.shape == tuple(shape):
        return block
    if not block.size:
        return np.zeros(shape, block.dtype)
    picks = [np.arange(size) % held for size, held in zip(shape, block.shape, strict=True)]
    return block[np.ix_(*picks)]


def corner(example: NDArray | Sample, side: int = 0) -> NDArray:
    return fitted(example, corner_shape(example.shape, side))


def is_array_example(example: Any) -> bool:
    return type(example) in (np.ndarray, np.memmap, Sample)


def _is_small(example: Any) -> bool:
    return not is_array_class(type(example)) or example.size <= MOST_ELEMENTS


class Filled(NamedTuple):
    """How to get the example of an array that an operation filled by writes."""

    operands: list[Value]
    compute: Callable[[list[Any]], NDArray]  # From the examples of small operands.
    estimate: Callable[[], NDArray | Sample]


class Examples:
    """The examples of one graph's values, worked out only when asked for.

    Writes are ignored, a parameter has the value of its first visit, and large arrays are only
    sampled. So an example is a hint for choosing what to check at run time, and never a fact.
    """

    def __init__(self) -> None:
        self.known: dict[Value, Any] = {}
        self.first_visit: dict[Value, Value] = {}
        self.filled: dict[Value, Filled] = {}
        self.has_estimates = False  # Some size may have an example that is not its true value.

    def __getitem__(self, value: Value) -> Any:
        """An object of the value's type. An array may be smaller than the true one."""
        return elements_of(self.find(value))

    def find(self, value: Value) -> Any:
        """As a subscript gives it, but an array has its true shape, and may be a `Sample`."""
        pending = [value]
        while pending:
            node = pending.pop()
            if node in self.known:
                continue
            missing = [need for need in self._needs(node) + node.sizes() if need not in self.known]
            if missing:
                pending += [node, *missing]
            else:
                self.known[node] = self._compute(node)
        return self.known[value]

    def _needs(self, node: Value) -> list[Value]:
        if node in self.filled:
            return self.filled[node].operands
        return [self.first_visit[node]] if node in self.first_visit else node.args

    def _resolve(self, sizes: Sequence[Any]) -> tuple[int, ...]:
        return tuple([self.known[size] if type(size) is Value else size for size in sizes])

    def _compute(self, node: Value) -> Any:
        if node in self.first_visit:
            return self.known[self.first_visit[node]]
        if node.op.evaluate is None or node.op.writes or node.op.needs_gil:
            raise Decline(NO_EXAMPLE)
        operands = [self.known[need] for need in self._needs(node)]
        try:
            with np.errstate(all="ignore"):
                if not self._is_cheap(node, operands):
                    self.has_estimates = True
                    estimate = self._estimate_array if node.is_array else _estimate_number
                    return estimate(node, operands)
                if node in self.filled:
                    return self.filled[node].compute(operands)
                result = evaluate(node, self.known.__getitem__)
        except (Failed, ArithmeticError, LookupError, ValueError, MemoryError):
            raise Decline(NO_EXAMPLE) from None
        if node.op is ops.EMPTY:
            result[...] = np.zeros((), node.dtype)
        return result

    def _is_cheap(self, node: Value, operands: list[Any]) -> bool:
        """Whether the node can be evaluated exactly in a bounded time."""
        op, is_filled = node.op, node in self.filled
        if op in (ops.SIZE, ops.STRIDE, ops.UNBOX):
            return True
        if any(type(operand) is Sample for operand in operands):
            return False
        if not is_filled and (op.is_view or op in (ops.LOAD, ops.IS_INSTANCE, ops.IS_WRITEABLE)):
            return True
        if node.is_array and math.prod(self._resolve(node.array.shape)) > MOST_ELEMENTS:
            return False
        return all(map(_is_small, operands[op is ops.GATHER and not is_filled :]))

    def _estimate_array(self, node: Value, operands: list[Any]) -> Sample:
        shape, strides = self._resolve(node.array.shape), self._resolve(node.array.strides)
        if node in self.filled:
            elements = fitted(self.filled[node].estimate(), corner_shape(shape))
            return Sample.of(elements, shape, strides)
        if not node.op.is_view:
            return Sample.of(_estimate_elements(node, operands, shape), shape, strides)
        base, *starts = operands
        offset = sum(start * step for start, step in zip(starts, base.strides, strict=False))
        offset += node.attrs.get("offset", 0)
        elements = (_viewed if node.op is ops.VIEW else _estimate_elements)(node, operands, shape)
        return Sample(elements, shape, strides, base.address + offset)


def _viewed(node: Value, operands: list[Any], shape: Shape) -> NDArray:
    """The corner of a view of a sample, whose elements are taken to repeat."""
    base, *index = operands
    small = corner_shape(shape)
    if 0 in small or not base.elements.size:
        return np.zeros(small, node.dtype)
    for walk, positions in zip(node.attrs["axes"], np.indices(small, sparse=True), strict=True):
        for axis, step in walk:
            index[axis] = index[axis] + step * positions
    picks = tuple([at % size for at, size in zip(index, base.elements.shape, strict=True)])
    return np.broadcast_to(base.elements[picks], small)


def _estimate_elements(node: Value, operands: list[Any], shape: Shape) -> NDArray:
    """The corner of a result, from those of the operands."""
    arrays = list(filter(is_array_example, operands))
    side = min(map(_longest_side, [shape, *[array.shape for array in arrays]]))
    result = np.zeros(corner_shape(shape, side), node.dtype)
    if node.op is not ops.EMPTY and node.op.evaluate is not None:
        corners = [corner(item, side) if is_array_example(item) else item for item in operands]
        options = {} if isinstance(node.op, Elementwise) else {"shape": result.shape}
        try:
            result[...] = node.op.evaluate(node, *corners, **options)
        except (IndexError, ValueError):  # It selects or rearranges elements, so any will do.
            result[...] = np.resize(corner(arrays[0]), result.shape)
    return result


def _estimate_number(node: Value, operands: list[Any]) -> Any:
    """A number that depends on a large array, from the corner of that array."""
    assert node.op.evaluate is not None
    if node.op is ops.LOAD:
        elements = corner(operands[0])
        return elements[tuple([i % n for i, n in zip(operands[1:], elements.shape, strict=True)])]
    if not node.op.uses_elements:
        raise Failed
    number = node.op.evaluate(node, *[corner(x) if is_array_example(x) else x for x in operands])
    return max(number, type(number)(_GENERIC_COUNT)) if node.dtype.kind in "iu" else number
