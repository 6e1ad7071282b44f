"""The `math` and `cmath` modules. What CPython computes by itself, it is called to compute."""

import cmath
import math
import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from guardjit.compiler import reasons
from guardjit.compiler.elementwise import libm
from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.integers import known
from guardjit.compiler.ir.materialisation import Make
from guardjit.compiler.ir.op import Elementwise
from guardjit.compiler.ir.types import BOOL, COMPLEX, FLOAT, INT, Number
from guardjit.compiler.lowering.scalars import python_floats
from guardjit.compiler.lowering.scalars.conversions import (
    EXACT_IN_FLOAT,
    index,
    require_within,
    to_complex,
    to_float,
    to_int,
)
from guardjit.compiler.lowering.scalars.folding import fold
from guardjit.compiler.lowering.scalars.nodes import (
    Rule,
    Scalar,
    apply,
    by_call,
    is_big,
    kind_of,
    unboxed,
)
from guardjit.compiler.lowering.scalars.operators import result_kind
from guardjit.compiler.reasons import Decline

_UFUNCS: dict[Callable[..., Any], tuple[np.ufunc, Number]] = {
    math.fabs: (np.fabs, FLOAT),
    math.copysign: (np.copysign, FLOAT),
    math.isnan: (np.isnan, BOOL),
    math.isinf: (np.isinf, BOOL),
    math.isfinite: (np.isfinite, BOOL),
}
CALLED = {
    (math, FLOAT): "gamma lgamma remainder ldexp nextafter ulp fma fmax fmin",
    (math, INT): "factorial comb perm isqrt lcm",
    (math, BOOL): "isclose isnormal issubnormal signbit",
    (cmath, COMPLEX): "exp log log10 sqrt rect sin cos tan asin acos atan "
    "sinh cosh tanh asinh acosh atanh",
    (cmath, FLOAT): "phase",
    (cmath, BOOL): "isclose",
}
PAIRS: dict[Callable[..., Any], tuple[Number, Number]] = {
    math.frexp: (FLOAT, INT),
    math.modf: (FLOAT, FLOAT),
    cmath.polar: (FLOAT, FLOAT),
}


def _on_floats(
    op: Elementwise | np.ufunc, kind: Number, count: int, builder: Builder, *operands: Scalar
) -> Scalar:
    if len(operands) != count:
        raise Decline(reasons.WILL_RAISE, f"{count} arguments are expected")
    return apply(builder, op, [to_float(builder, operand) for operand in operands], kind)


def _log(builder: Builder, number: Scalar, base: Scalar = None) -> Scalar:
    if base is not None:
        logarithms = [_log(builder, number), _log(builder, base)]
        return python_floats.operate(builder, operator.truediv, logarithms)
    folded = fold(math.log, [number])
    return _on_floats(libm.MATH["log"], FLOAT, 1, builder, number) if folded is None else folded


def _to_integer(
    function: Callable[..., Any], ufunc: np.ufunc, builder: Builder, x: Scalar
) -> Scalar:
    kind = kind_of(x)
    result_kind(function, kind)
    if kind.dtype.kind == "f":
        return to_int(builder, apply(builder, ufunc, [x], kind))
    integer = to_int(builder, x)
    if not kind.python:  # NumPy's integers get here by way of a float.
        require_within(builder, integer, -EXACT_IN_FLOAT, EXACT_IN_FLOAT, reasons.OVERFLOW)
    return integer


def _scale(factor: float, builder: Builder, angle: Scalar) -> Scalar:
    return python_floats.operate(builder, operator.mul, [to_float(builder, angle), factor])


def _gcd(builder: Builder, *numbers: Scalar) -> Scalar:
    operands = [index(builder, number) for number in numbers]
    if len(operands) < 2 or any(map(is_big, operands)):
        return by_call(builder, math.gcd, operands, INT)
    result = reduce(lambda a, b: apply(builder, np.gcd, [a, b], INT), operands)
    builder.check(builder.ints.at_most(0, result), reasons.OVERFLOW)
    return known(result)


def _hypot(builder: Builder, *sides: Scalar) -> Scalar:
    if len(sides) != 2:
        return by_call(builder, math.hypot, sides, FLOAT)
    return _on_floats(libm.HYPOT, FLOAT, 2, builder, *sides)


def _called(function: Callable[..., Any], kind: Number, builder: Builder, *args: Scalar) -> Scalar:
    return by_call(builder, function, args, kind)


def _pair(function: Callable[..., Any], builder: Builder, number: Scalar) -> tuple[Scalar, ...]:
    both = builder.call(Make(function, number))
    items = [builder.call(Make(operator.getitem, both, place)) for place in (0, 1)]
    return tuple(map(partial(unboxed, builder), items, PAIRS[function]))


def _classify(ufunc: np.ufunc, builder: Builder, number: Scalar) -> Scalar:
    return apply(builder, ufunc, [to_complex(builder, number)], BOOL)


RULES: dict[Callable[..., Any], Rule] = {
    **{
        getattr(math, name): partial(_on_floats, op, FLOAT, 2 if name in ("atan2", "fmod") else 1)
        for name, op in libm.MATH.items()
    },
    **{
        function: partial(_on_floats, ufunc, kind, ufunc.nin)
        for function, (ufunc, kind) in _UFUNCS.items()
    },
    **{
        getattr(module, name): partial(_called, getattr(module, name), kind)
        for (module, kind), names in CALLED.items()
        for name in names.split()
        if hasattr(module, name)
    },
    **{function: partial(_pair, function) for function in PAIRS},
    math.log: _log,
    math.pow: partial(_on_floats, libm.POWER, FLOAT, 2),
    math.floor: partial(_to_integer, math.floor, np.floor),
    math.ceil: partial(_to_integer, math.ceil, np.ceil),
    math.trunc: partial(_to_integer, math.trunc, np.trunc),
    math.degrees: partial(_scale, 180 / math.pi),
    math.radians: partial(_scale, math.pi / 180),
    math.gcd: _gcd,
    math.hypot: _hypot,
    cmath.isnan: partial(_classify, np.isnan),
    cmath.isinf: partial(_classify, np.isinf),
    cmath.isfinite: partial(_classify, np.isfinite),
}
