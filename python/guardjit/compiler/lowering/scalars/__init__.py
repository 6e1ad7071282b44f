"""Operations on numbers alone: Python's ints, floats, bools and complexes, and NumPy's scalars."""

import inspect
import operator
from collections.abc import Callable, Sequence
from functools import cache
from types import BuiltinFunctionType
from typing import Any

import numpy as np

from guardjit.compiler import reasons
from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.integers import known
from guardjit.compiler.lowering.scalars import functions, maths, operators
from guardjit.compiler.lowering.scalars.conversions import index, truth
from guardjit.compiler.lowering.scalars.folding import fold
from guardjit.compiler.lowering.scalars.members import attribute, has_method, method
from guardjit.compiler.lowering.scalars.nodes import NUMBER_TYPES, Rule, Scalar, is_number, kind_of
from guardjit.compiler.lowering.scalars.storage import as_value, assign, cast, convert, load
from guardjit.compiler.lowering.scalars.ufunc_loops import rely_on
from guardjit.compiler.reasons import Decline

__all__ = [
    "as_value",
    "assign",
    "attribute",
    "call",
    "cast",
    "convert",
    "has_method",
    "index",
    "is_number",
    "knows",
    "load",
    "method",
    "rely_on",
    "truth",
]

_RULES = operators.RULES | functions.RULES | maths.RULES
_BY_IDENTITY = frozenset(map(id, [*_RULES, *operators.IN_PLACE]))
_TAKE_COMPLEX = {
    *operators.RULES,
    *(abs, pow, bool, complex, np.bool_, np.complex64, np.complex128),
}


def knows(function: object) -> bool:
    # The program may have put a function of its own in `math` before these tables were made.
    return id(function) in _BY_IDENTITY and isinstance(function, BuiltinFunctionType | type)


def _warns(function: Callable[..., Any], operands: Sequence[Scalar]) -> bool:
    """Whether the call may warn of something other than a floating-point condition."""
    boxes = [kind_of(x).box if isinstance(x, Value) else type(x) for x in operands]
    if function is complex and len(operands) > 1:
        return any(issubclass(box, complex | np.complexfloating) for box in boxes)
    if any(issubclass(box, np.complexfloating) for box in boxes):
        return function not in _TAKE_COMPLEX and function.__module__ != "cmath"
    return (function, boxes) in ((operator.invert, [bool]), (operator.index, [np.bool_]))


@cache
def _accepts(rule: Rule, count: int) -> bool:
    try:
        inspect.signature(rule).bind(*range(1 + count))
    except TypeError:
        return False
    return True


def call(builder: Builder, function: Callable[..., Any], args: Sequence[Scalar]) -> Any:
    """The result of a function that is known here, on arguments that are all numbers."""
    function = operators.IN_PLACE.get(function, function)
    operands = [known(argument) for argument in args]
    if function is pow and len(operands) == 2:
        function = operator.pow
    if _warns(function, operands):
        raise Decline(NUMBER_TYPES, f"{function.__name__} may warn")
    if (result := fold(function, operands)) is not None:
        return result
    rule = _RULES[function]
    if not _accepts(rule, len(operands)):
        raise Decline(reasons.WILL_RAISE, f"{function.__name__} with {len(operands)} arguments")
    return rule(builder, *operands)
