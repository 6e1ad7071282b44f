"""Operations on constants, done when compiling."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from guardjit.compiler import reasons
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.reasons import Decline

_MOST_BITS = 4096

# Functions whose work grows with an integer operand, and an estimate of the bits in their result.
_GROWTH: dict[Callable[..., Any], Callable[..., int]] = {
    operator.pow: lambda base, exponent, *_: (abs(base) - 1).bit_length() * exponent,
    operator.lshift: lambda number, count: count,
    operator.mul: lambda left, right: left.bit_length() + right.bit_length(),
    round: lambda number, digits=0: -digits,
    math.factorial: lambda n: 8 * n,
    math.comb: lambda n, k: n.bit_length() * min(k, n - k),
    math.perm: lambda n, k=None: n.bit_length() * (n if k is None else k),
}


def fold(function: Callable[..., Any], operands: Sequence[Any]) -> Any:
    """The result, or None if an operand is no constant or NumPy would report a condition."""
    if any(isinstance(operand, Value) for operand in operands):
        return None
    try:
        grows = function in _GROWTH and all(isinstance(operand, int) for operand in operands)
        if grows and len(operands) < 3 and _GROWTH[function](*operands) > _MOST_BITS:
            raise Decline(reasons.OVERFLOW)
        with np.errstate(all="raise"):
            return function(*operands)
    except FloatingPointError:
        return None
    except (ArithmeticError, TypeError, ValueError) as error:
        raise Decline(reasons.WILL_RAISE, f"{type(error).__name__}: {error}") from None
