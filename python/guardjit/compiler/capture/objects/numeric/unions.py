"""Arithmetic on tagged unions with no branch on the tag.

A `float` and an `np.float64` give the same bits, and so does an `int` that meets either. They
differ only in the type of the result, and in whether a floating-point condition is reported.
"""

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from guardjit.compiler import elementwise, reasons
from guardjit.compiler.capture.state import saved_work, tagged_unions
from guardjit.compiler.capture.state.machine import Machine
from guardjit.compiler.capture.state.symbols import MISSING, GuardedInput, Symbol, TaggedUnion
from guardjit.compiler.elementwise import libm, numbers
from guardjit.compiler.ir import integers
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.integers import Truth
from guardjit.compiler.ir.op import Op
from guardjit.compiler.ir.types import BOOL, FLOAT, INT, Number
from guardjit.compiler.lowering.scalars import python_floats
from guardjit.compiler.lowering.scalars.conversions import is_exact_in_float, retype, truth
from guardjit.compiler.lowering.scalars.nodes import Scalar, apply, kind_of
from guardjit.compiler.lowering.scalars.operators import IN_PLACE
from guardjit.compiler.lowering.scalars.python_floats import COMPARISONS

_FLOAT64 = Number(FLOAT.dtype)
_FLOATS = frozenset([_FLOAT64, FLOAT])
_REALS = _FLOATS | {INT}
_SIGNS = {operator.neg: np.negative, operator.abs: np.absolute, abs: np.absolute}
_CONVERTING = frozenset(map(id, [float, *[getattr(math, name) for name in libm.MATH]]))


def _kinds(m: Machine, item: Symbol) -> frozenset[Number]:
    """The types that a real number may have. Empty for anything else."""
    kinds = frozenset(tagged_unions.kinds_of(m, item))
    return kinds if kinds <= _REALS else frozenset()


def _is_float64_array(m: Machine, item: Symbol) -> bool:
    if type(item) is GuardedInput and type(m.peek(item)) is np.ndarray:
        item = m.resolve(item)
    return type(item) is Value and item.is_array and item.dtype == FLOAT.dtype


def _alternatives(m: Machine, item: Symbol) -> Sequence[Scalar]:
    return item.numbers if type(item) is TaggedUnion else [m.resolve(item)]


def _has_type(m: Machine, item: Symbol, kind: Number) -> Truth:
    if type(item) is not TaggedUnion:
        return kind_of(m.resolve(item)) == kind
    if kind not in item.types:
        return False
    tag, wanted = item.tag, item.types.index(kind)
    if type(tag) is Value and tag.op is integers.SELECT:
        if [arg.constant for arg in tag.args[1:]] == [0, 1] and wanted == 0:
            return tag.args[0]
    return m.ints.equal(tag, wanted)


def _choose(m: Machine, condition: Truth, then: Scalar, otherwise: Scalar) -> Scalar:
    if isinstance(condition, bool) or then is otherwise:
        return then if condition else otherwise
    return apply(m.builder, elementwise.WHERE, [condition, then, otherwise], FLOAT)


def _as_float(m: Machine, item: Symbol) -> Scalar:
    *others, last = _alternatives(m, item)
    merged = retype(m.builder, last, FLOAT)
    for number in others:
        if (converted := retype(m.builder, number, FLOAT)) is not merged:
            merged = _choose(m, _has_type(m, item, kind_of(number)), converted, merged)
    return merged


def _tagged(m: Machine, is_numpy: Truth, number: Scalar) -> Symbol:
    """A float or a bool, as NumPy's scalar or as Python's."""
    kinds = Number(kind_of(number).dtype), Number(kind_of(number).dtype, True)
    both = tuple([retype(m.builder, number, kind) for kind in kinds])
    if isinstance(is_numpy, bool):
        return both[not is_numpy]  # type: ignore[no-any-return]
    return TaggedUnion(kinds, m.ints.select(is_numpy, 0, 1), both)


def _computed(m: Machine, is_numpy: Truth, op: Op, *operands: Scalar) -> Symbol:
    """No earlier node stands for this one, as a NaN is known by its identity."""
    return _tagged(m, is_numpy, m.builder.emit(op, operands, FLOAT))


def _work_as_floats(m: Machine, function: Any, pair: Sequence[Symbol]) -> bool:
    """Whether an operator converts both of these to floats, whatever their types."""
    kinds = [_FLOATS if _is_float64_array(m, item) else _kinds(m, item) for item in pair]
    if not all(kinds) or all(INT in each for each in kinds):
        return False
    if function not in COMPARISONS:
        return IN_PLACE.get(function, function) in numbers.TAGGED_ARITHMETIC
    # Python compares an int with a float exactly.
    held = [number for item in pair if INT in _kinds(m, item) for number in _alternatives(m, item)]
    return all(is_exact_in_float(m.builder, number) for number in held if kind_of(number) == INT)


def _ignores_types(m: Machine, function: Any, args: Sequence[Symbol]) -> bool:
    if function is operator.setitem:
        is_in_index = type(args[1]) is TaggedUnion
        return not is_in_index and _is_float64_array(m, args[0]) and bool(_kinds(m, args[2]))
    kinds = [_kinds(m, item) for item in args]
    if id(function) in _CONVERTING:
        return all(kinds)
    if type(function) is np.ufunc:
        return len(args) == function.nin and all(each and each <= _FLOATS for each in kinds)
    if len(args) != 2 or not _work_as_floats(m, function, args):
        return False
    # An array has no kinds here.
    return any(each <= {_FLOAT64} for each in kinds) or all(_FLOAT64 not in each for each in kinds)


def as_arguments(m: Machine, function: Any, args: Sequence[Symbol]) -> Sequence[Symbol]:
    """The arguments with a `float` for each union, if that makes no difference to the call."""
    if TaggedUnion not in map(type, args) or not _ignores_types(m, function, args):
        return args
    return [_as_float(m, item) if type(item) is TaggedUnion else item for item in args]


def binary(m: Machine, function: Any, left: Symbol, right: Symbol) -> Symbol:
    """An operator whose result is NumPy's scalar if either operand is. Otherwise MISSING."""
    pair, builder = (left, right), m.builder
    if TaggedUnion not in map(type, pair) or not _work_as_floats(m, function, pair):
        return MISSING
    m.count(saved_work.SCALAR_OPERATION)
    is_numpy = m.ints.either(*[_has_type(m, item, _FLOAT64) for item in pair])
    first, second = (_as_float(m, item) for item in pair)
    if function in COMPARISONS:
        return _tagged(m, is_numpy, python_floats.compare(builder, function, first, second))
    if (function := IN_PLACE.get(function, function)) is operator.truediv:
        builder.check(m.ints.either(is_numpy, truth(builder, second)), reasons.WILL_RAISE)
    return _computed(m, is_numpy, numbers.TAGGED_ARITHMETIC[function], first, second, is_numpy)


def unary(m: Machine, function: Any, item: Symbol) -> Symbol:
    """A change of the sign of a union of floats. Otherwise MISSING."""
    if function not in _SIGNS or _kinds(m, item) != _FLOATS:
        return MISSING
    m.count(saved_work.SCALAR_OPERATION)
    op = elementwise.for_ufunc(_SIGNS[function])
    assert op is not None
    return _computed(m, _has_type(m, item, _FLOAT64), op, _as_float(m, item))


def are_mixed_floats(m: Machine, items: Sequence[Symbol]) -> bool:
    """Whether all of these are floats, of both types, and none is a NaN that has an identity."""
    kinds = [_kinds(m, item) for item in items]
    if not all(kinds) or frozenset().union(*kinds) != _FLOATS:
        return False
    return not any(type(found := m.peek(item)) is float and found != found for item in items)


def extreme(m: Machine, beats: Any, items: Sequence[Symbol]) -> Symbol:
    """`min` or `max` of numbers that `are_mixed_floats`."""
    best, is_numpy = _as_float(m, items[0]), _has_type(m, items[0], _FLOAT64)
    for item in items[1:]:
        m.count(saved_work.SCALAR_OPERATION)
        number = _as_float(m, item)
        wins = retype(m.builder, python_floats.compare(m.builder, beats, number, best), BOOL)
        best = _choose(m, wins, number, best)
        taken = m.ints.both(wins, _has_type(m, item, _FLOAT64))
        is_numpy = m.ints.either(taken, m.ints.both(m.ints.negate(wins), is_numpy))
    return _tagged(m, is_numpy, best)
