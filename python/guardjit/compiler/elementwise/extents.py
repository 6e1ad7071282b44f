"""What can be proved about the floats that a node holds, and so about the flags that it raises.

The contents of an array follow from the node that made it only if nothing writes to it later. A
pass says so by setting `attrs["unwritten"]`; any other array may hold anything.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from guardjit.compiler.ir import ops
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.types import DType, is_native

_MOST_NODES = 24
_SLACK = 1 + 2.0**-20  # More than any one rounding.


class Extent(NamedTuple):
    """Bounds on the values that are not NaN."""

    low: float = -math.inf
    high: float = math.inf
    least: float = 0.0  # No magnitude is below this, except that of zero.
    nan: bool = True
    negative_zero: bool = True

    @property
    def size(self) -> float:
        return max(-self.low, self.high)

    @property
    def positive(self) -> bool:
        return self.low >= 0 and not self.negative_zero


ANYTHING = Extent()


@cache
def _limits(dtype: DType) -> tuple[float, float, float]:
    info = np.finfo(dtype)
    return float(info.tiny), float(info.max), float(info.eps)


def _negative(x: Extent) -> Extent:
    return Extent(-x.high, -x.low, x.least, x.nan, x.low <= 0 <= x.high)


def _absolute(x: Extent) -> Extent:
    return Extent(max(x.low, -x.high, 0), x.size, x.least, x.nan, False)


def _add(x: Extent, y: Extent) -> Extent:
    low, high = x.low + y.low, x.high + y.high
    nan = x.nan or y.nan or x.size == y.size == math.inf
    # Both are whole multiples of the last digit of the smaller.
    least = min(x.least, y.least) * (1 if x.low >= 0 and y.low >= 0 else 2.0**-54)
    return Extent(low, high, least, nan, x.negative_zero and y.negative_zero)


def _multiply(x: Extent, y: Extent) -> Extent:
    corners = [a * b if a and b else 0.0 for a in x[:2] for b in y[:2]]
    nan = x.nan or y.nan or math.inf in (x.size, y.size)
    least = x.least * y.least if x.least and y.least else 0.0
    return Extent(min(corners), max(corners), least, nan, not (x.positive and y.positive))


def _square(x: Extent) -> Extent:
    return _multiply(_absolute(x), _absolute(x))


def _reciprocal(x: Extent) -> Extent:
    if x.low > 0 or x.high < 0:
        return Extent(1 / x.high, 1 / x.low, 1 / x.size, x.nan, x.high < 0)
    return Extent(0, negative_zero=False) if x.positive else ANYTHING


def _sqrt(x: Extent) -> Extent:
    low, high = math.sqrt(max(x.low, 0)), math.sqrt(max(x.high, 0))
    return Extent(low, high, math.sqrt(x.least), x.nan or x.low < 0, x.negative_zero)


def _either(x: Extent, y: Extent) -> Extent:
    bounds = min(x.low, y.low), max(x.high, y.high), min(x.least, y.least)
    return Extent(*bounds, x.nan or y.nan, x.negative_zero or y.negative_zero)


def _maximum(x: Extent, y: Extent) -> Extent:
    return _either(x, y)._replace(low=max(x.low, y.low))


def _minimum(x: Extent, y: Extent) -> Extent:
    return _either(x, y)._replace(high=min(x.high, y.high))


# The extents of exact results, before they are rounded.
_RULES: dict[str, Callable[..., Extent]] = {
    "astype": lambda x: x,
    "negative": _negative,
    "absolute": _absolute,
    "fabs": _absolute,
    "add": _add,
    "subtract": lambda x, y: _add(x, _negative(y)),
    "multiply": _multiply,
    "square": _square,
    "divide": lambda x, y: _multiply(x, _reciprocal(y)),
    "reciprocal": _reciprocal,
    "sqrt": _sqrt,
    "exp": lambda x: Extent(0, negative_zero=False),
    "maximum": _maximum,
    "minimum": _minimum,
    "clip": lambda x, low, high: _minimum(_maximum(x, low), high),
    "where": lambda condition, x, y: _either(x, y),
}


def _rounded(x: Extent, dtype: DType) -> Extent:
    tiny, largest, _ = _limits(dtype)

    def upwards(bound: float) -> float:
        if bound > 0:
            return math.inf if bound * _SLACK > largest else max(bound * _SLACK, tiny)
        return max(bound / _SLACK, -largest) if bound < -tiny else 0.0

    low, high = (-math.inf if math.isnan(x.low) else -upwards(-x.low)), upwards(x.high)
    vanishes = x.least < tiny
    least = 0.0 if vanishes else min(x.least, largest) / _SLACK
    return x._replace(low=low, high=math.inf if math.isnan(x.high) else high, least=least)


class _Search:
    """Looks back through a bounded number of nodes."""

    def __init__(self) -> None:
        self._budget = _MOST_NODES

    def held(self, value: Value) -> Extent:
        """The extent of what is read from `value`."""
        dtype, number = value.dtype, value.constant
        if not is_native(dtype):
            return ANYTHING
        if dtype.kind == "c" or (number is not None and not math.isfinite(number)):
            return ANYTHING
        if number is not None:
            number = float(number)
            negative_zero = number == 0 and math.copysign(1, number) < 0
            return Extent(number, number, abs(number) or 1.0, False, negative_zero)
        if dtype.kind != "f":
            span = 2.0 ** (1 if dtype.kind == "b" else 8 * dtype.itemsize)
            low, high = (-span / 2, span / 2) if dtype.kind == "i" else (0, span - 1)
            return Extent(low, high, 1.0, False, False)
        value = ops.root(value)
        if value.dtype != dtype or (value.is_array and not value.attrs.get("unwritten")):
            return ANYTHING
        return self.made(value)

    def made(self, node: Value) -> Extent:
        exact = self.exact(node)
        if exact is ANYTHING:
            return exact
        if node.op.name == "astype" and exact.low < 0 and exact.least < _limits(node.dtype)[0]:
            exact = exact._replace(negative_zero=True)
        return _rounded(exact, node.dtype)

    def exact(self, node: Value) -> Extent:
        rule = _RULES.get(node.op.name)
        self._budget -= 1
        if rule is None or self._budget < 0:
            return ANYTHING
        if rule is _multiply and node.args[0] is node.args[1]:
            return _square(self.held(node.args[0]))
        return rule(*[self.held(operand) for operand in node.args])


def never_negative_zero(node: Value) -> bool:
    """Whether no element that is read from `node` can be -0.0."""
    return not _Search().held(node).negative_zero


def sum_may_raise(node: Value) -> bool:
    """A sum cannot underflow, and cannot overflow if one operand is below the last digit."""
    _, largest, epsilon = _limits(node.dtype)
    return all(_Search().held(operand).size > largest * epsilon / 8 for operand in node.args)


def scaling_may_raise(node: Value) -> bool:
    """For products, quotients and narrowing casts."""
    tiny, largest, _ = _limits(node.dtype)
    if any(_Search().held(operand).size == math.inf for operand in node.args):
        return True
    exact = _Search().exact(node)
    return not (exact.size * _SLACK < largest and exact.least > tiny * _SLACK)


def root_may_raise(node: Value) -> bool:
    return _Search().held(node.args[0]).low < 0


def truncation_may_raise(node: Value) -> bool:
    """For a cast of floats to integers."""
    extent, info = _Search().held(node.args[0]), np.iinfo(node.dtype)
    return extent.nan or extent.low < info.min or extent.high > info.max
