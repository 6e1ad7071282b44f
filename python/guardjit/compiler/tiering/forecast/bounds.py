"""Measures how far a loop such as `while t < t_end` is from its end. No code of the user's runs."""

import math
import operator
from types import FrameType
from typing import Any

import numpy as np

from guardjit import _cache, _runtime
from guardjit.compiler.bytecode import Opcode, Program

Test = tuple[tuple[Opcode, Any], ...]  # The instructions that compute both sides of a comparison.

_LOADS = (Opcode.LOAD_LOCAL, Opcode.LOAD_GLOBAL, Opcode.LOAD_CONST)
_ORDERINGS = (operator.lt, operator.le, operator.gt, operator.ge)
_ARITHMETIC = (operator.add, operator.sub, operator.mul)
_REALS = (float, int, np.float64, np.int64)


def comparison_before(program: Program, jump: int) -> Test | None:
    """What a jump depends on, if that is the order of two simple formulas."""
    comparison = program.instructions[jump - 1]
    if comparison.op is not Opcode.COMPARE or comparison.arg not in _ORDERINGS:
        return None
    start, missing = jump - 1, 2
    while missing:
        step = program.instructions[start := start - 1]
        if step.op in _LOADS:
            missing -= 1
        elif step.op is Opcode.BINARY and step.arg in _ARITHMETIC:
            missing += 1
        elif step.op is not Opcode.LOAD_ATTR:
            return None
    return tuple([(step.op, step.arg) for step in program.instructions[start : jump - 1]])


def distance(test: Test, frame: FrameType) -> float:
    """Between the two sides, as they are in a running frame. NaN if either is not a number."""
    stack: list[Any] = []
    for op, argument in test:
        if op is Opcode.LOAD_ATTR:
            stack.append(_runtime.read_field(stack.pop(), argument))
        elif op is Opcode.BINARY:
            stack[-2:] = [argument(*map(_as_float, stack[-2:]))]
        elif op is Opcode.LOAD_GLOBAL:
            stack.append(dict.get(frame.f_globals, argument))
        elif op is Opcode.LOAD_LOCAL:
            names = frame.f_code.co_varnames
            stack.append(argument in names and _cache.local_item(frame, names.index(argument)))
        else:
            stack.append(argument)
    left, right = map(_as_float, stack)
    return abs(left - right)


def _as_float(item: Any) -> float:
    is_real = any(type(item) is kind for kind in _REALS)
    return float(item) if is_real and (type(item) is not int or abs(item) < 2**63) else math.nan
