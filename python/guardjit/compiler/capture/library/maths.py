"""The functions of `math` that take sequences or keywords. Python computes them."""

import cmath
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from guardjit.compiler.capture.objects import classes, enums, heap_calls, iteration
from guardjit.compiler.capture.objects.calls import stands_for
from guardjit.compiler.capture.objects.containers import sequences
from guardjit.compiler.capture.objects.numeric import arithmetic
from guardjit.compiler.capture.state import saved_work
from guardjit.compiler.capture.state.machine import Machine
from guardjit.compiler.capture.state.symbols import Symbol
from guardjit.compiler.ir.types import FLOAT
from guardjit.compiler.lowering.core import calls as numpy_calls
from guardjit.compiler.lowering.scalars.nodes import by_call

ON_SEQUENCES = ("fsum", "dist", "sumprod")


def _number(m: Machine, item: Symbol) -> Any:
    kind = m.type_of(item := enums.as_index(m, item))
    if not classes.is_number(kind) or issubclass(kind, np.complexfloating):  # Those warn.
        m.refuse("use as a real number", item)
    return arithmetic.operand(m, item)


def _numbers(m: Machine, items: Symbol) -> Any:
    if m.type_of(items) is np.ndarray:
        vector = m.array(items)
        if vector.array.ndim != 1 or vector.dtype.kind == "c":
            m.refuse("use as a sequence of real numbers", items)
        return vector
    return tuple([_number(m, item) for item in iteration.items_of(m, items)])


def _call(m: Machine, function: Any, args: list[Any], kwargs: dict[str, Any]) -> Symbol:
    m.count(saved_work.SCALAR_OPERATION)
    return arithmetic.absorb(m, numpy_calls.pure(m.builder, function, args, kwargs))


@stands_for(math.fsum)
def exact_sum(m: Machine, items: Symbol, /) -> Symbol:
    if m.type_of(items) in (list, tuple) and sequences.is_long(m, items):
        return by_call(m.builder, math.fsum, [heap_calls.require_plain(m, items)], FLOAT)
    return _call(m, math.fsum, [_numbers(m, items)], {})


def _on_two_sequences(function: Any) -> Callable[..., Symbol]:
    def combine(m: Machine, left: Symbol, right: Symbol, /) -> Symbol:
        if iteration.is_iterator(m, left) and iteration.is_iterator(m, right):
            m.refuse(function.__name__, left, right)  # They may be advanced in turns.
        return _call(m, function, [_numbers(m, left), _numbers(m, right)], {})

    return combine


def _with_keywords(function: Any) -> Callable[..., Symbol]:
    def apply(m: Machine, /, *args: Symbol, **kwargs: Symbol) -> Symbol:
        if not kwargs:
            return arithmetic.call(m, function, args)
        options = {name: _number(m, item) for name, item in kwargs.items()}
        return _call(m, function, [_number(m, item) for item in args], options)

    return apply


for _name in ON_SEQUENCES[1:]:
    if hasattr(math, _name):
        stands_for(getattr(math, _name))(_on_two_sequences(getattr(math, _name)))
for _function in (math.isclose, math.nextafter, cmath.isclose):
    stands_for(_function)(_with_keywords(_function))
