"""Python's operators and builtins, where an operand is an array."""

import operator
from functools import cache, partial
from typing import Any

import numpy as np

from guardjit.compiler import reasons
from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.types import FLOAT, INT, DType, Size
from guardjit.compiler.lowering import scalars
from guardjit.compiler.lowering.core import operands, options, ufuncs
from guardjit.compiler.lowering.core.assumptions import require
from guardjit.compiler.lowering.core.options import is_array
from guardjit.compiler.lowering.core.table import Tree, handles, unhandled
from guardjit.compiler.reasons import Decline

_ARITHMETIC: dict[str, np.ufunc] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "truediv": np.true_divide,
    "floordiv": np.floor_divide,
    "mod": np.remainder,
    "lshift": np.left_shift,
    "rshift": np.right_shift,
    "and_": np.bitwise_and,
    "or_": np.bitwise_or,
    "xor": np.bitwise_xor,
}
_COMPARISONS: dict[str, np.ufunc] = {
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "eq": np.equal,
    "ne": np.not_equal,
}
_UNARY: dict[str, np.ufunc] = {
    "operator.neg": np.negative,
    "operator.pos": np.positive,
    "operator.invert": np.invert,
    "operator.inv": np.invert,
    "operator.abs": np.absolute,
    "builtins.abs": np.absolute,
}
_SHORTCUT_EXPONENTS = (2, 0.5, -1, 1, 0)


def _binary(ufunc: np.ufunc, builder: Builder, left: Tree, right: Tree, /) -> Tree:
    return ufuncs.apply(builder, ufunc, left, right)


def _unary(ufunc: np.ufunc, builder: Builder, array: Tree, /) -> Tree:
    return ufuncs.apply(builder, ufunc, array)


def _in_place(ufunc: np.ufunc, builder: Builder, left: Tree, right: Tree, /) -> Tree:
    if options.kind_of_number(left) is not None:
        return ufuncs.apply(builder, ufunc, left, right)
    return ufuncs.apply_into(builder, ufunc, [left, right], left)


for _name, _ufunc in (_ARITHMETIC | _COMPARISONS).items():
    handles(f"operator.{_name}")(partial(_binary, _ufunc))
for _name, _ufunc in _ARITHMETIC.items():
    handles(f"operator.i{_name.rstrip('_')}")(partial(_in_place, _ufunc))
for _name, _ufunc in _UNARY.items():
    handles(_name)(partial(_unary, _ufunc))


class _Spy(np.ndarray[Any, Any]):
    """An array whose operators give the ufunc that they would have called."""

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        return ufunc


def _ufunc_for_power(dtype: DType, exponent: Any) -> Any:
    return np.ones(2, dtype).view(_Spy) ** exponent


@cache
def _shortcuts_show(dtype: DType, box: type) -> bool:
    """Whether `array ** number` can differ from `np.power` for exponents of class `box`."""
    exponents = [
        box(e)
        for e in _SHORTCUT_EXPONENTS
        if e in (0, 1) or np.dtype(box).kind != "b"
        if e >= 0 or np.dtype(box).kind != "u"
    ]
    if all(_ufunc_for_power(dtype, exponent) is np.power for exponent in exponents):
        return False
    if box not in (int, float) or dtype.kind in "bc":
        return True
    # A loop that takes the square root itself, and so keeps this sign, takes every shortcut.
    return not np.signbit(np.power(np.array([-0.0, -0.0]), 0.5)[0])


def _power_call(builder: Builder, base: Tree, exponent: Tree) -> tuple[np.ufunc, list[Tree]]:
    """The ufunc that `base ** exponent` comes to, and its inputs."""
    if is_array(exponent) and exponent.array.ndim == 0:
        raise unhandled("an exponent that is an array without axes")
    kind = options.kind_of_number(exponent)
    if not is_array(base) or kind is None or kind.dtype.kind in "mM":
        return np.power, [base, exponent]
    if isinstance(exponent, Value):
        if not _shortcuts_show(base.dtype, kind.box):
            return np.power, [base, exponent]
        if kind not in (INT, FLOAT):
            raise unhandled("an exponent that NumPy may treat specially")
        exponent = builder.fix(exponent) if kind == INT else _not_special(builder, exponent)
        if isinstance(exponent, Value):
            return np.power, [base, exponent]
    ufunc = _ufunc_for_power(base.dtype, exponent)
    if ufunc is np.power:
        return np.power, [base, exponent]
    if ufunc not in (np.square, np.sqrt, np.reciprocal) or (
        base.dtype.kind not in "fc" and kind != INT
    ):
        raise unhandled("this exponent")
    return ufunc, [base]


def _not_special(builder: Builder, exponent: Value) -> Tree:
    """A float exponent: as a constant if NumPy has a shortcut for it, or checked to have none."""
    for special in _SHORTCUT_EXPONENTS:
        if builder.decide(scalars.call(builder, operator.eq, [exponent, float(special)])):
            return float(special)
    return exponent


@handles("operator.pow", "builtins.pow")
def power(builder: Builder, base: Tree, exponent: Tree, /) -> Tree:
    ufunc, inputs = _power_call(builder, base, exponent)
    return ufuncs.apply(builder, ufunc, *inputs)


@handles("operator.ipow")
def power_in_place(builder: Builder, base: Tree, exponent: Tree, /) -> Tree:
    if options.kind_of_number(base) is not None:
        return power(builder, base, exponent)
    return ufuncs.apply_into(builder, *_power_call(builder, base, exponent), base)


@handles("builtins.len")
def length(builder: Builder, array: Tree, /) -> Size:
    if not is_array(array) or not array.array.ndim:
        raise Decline(reasons.WILL_RAISE, "it has no length")
    size: Size = array.array.shape[0]
    return size


def only_element(builder: Builder, array: Value) -> Value:
    for size in array.array.shape:
        require(builder, builder.ints.equal(size, 1))
    return builder.arrays.load(array, [0] * array.array.ndim)


def _on_only_element(function: Any, builder: Builder, array: Value, /) -> Tree:
    return scalars.call(builder, function, [only_element(builder, array)])


def _on_scalar_array(function: Any, builder: Builder, array: Tree, /) -> Tree:
    kinds = "iu" if function is operator.index else "biufc" if function is complex else "biuf"
    if not is_array(array) or array.array.ndim or array.dtype.kind not in kinds:
        raise unhandled(f"{function.__name__} of this array")
    return scalars.call(builder, function, [builder.arrays.load(array, ())])


handles("operator.truth", "builtins.bool")(partial(_on_only_element, operator.truth))
handles("operator.not_")(partial(_on_only_element, operator.not_))
handles("operator.index")(partial(_on_scalar_array, operator.index))
for _class in (int, float, complex):
    handles(f"builtins.{_class.__name__}")(partial(_on_scalar_array, _class))


@handles("ndarray.item")
def item(builder: Builder, array: Value, /) -> Tree:
    return scalars.method(builder, only_element(builder, array), "item", [])


@handles("ndarray.tolist")
def to_list(builder: Builder, array: Value, /) -> Tree:
    shape = [builder.fix(size) for size in array.array.shape]
    if np.prod([max(size, 1) for size in shape]) > operands.MOST_ITEMS:
        raise unhandled("a long list")

    def nest(index: tuple[int, ...]) -> Tree:
        if len(index) == len(shape):
            return scalars.method(builder, builder.arrays.load(array, index), "item", [])
        return [nest((*index, position)) for position in range(shape[len(index)])]

    return nest(())
