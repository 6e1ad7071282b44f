"""Unary and binary operators, comparisons and `in`."""

import enum
import operator
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from guardjit.compiler import reasons
from guardjit.compiler.bytecode import Opcode
from guardjit.compiler.capture.objects import (
    boxing,
    calls,
    classes,
    constants,
    enums,
    heap_calls,
    protocol,
    references,
)
from guardjit.compiler.capture.objects.calls import stands_for
from guardjit.compiler.capture.objects.containers import concatenation, equality, sequences, strings
from guardjit.compiler.capture.objects.containers.strings import LazyString
from guardjit.compiler.capture.objects.numeric import arithmetic, unions
from guardjit.compiler.capture.objects.protocol import kind_of
from guardjit.compiler.capture.opcodes import operator_methods, predicates, text
from guardjit.compiler.capture.state import models
from guardjit.compiler.capture.state.machine import Control, Machine, Outcome, handles
from guardjit.compiler.capture.state.symbols import (
    MISSING,
    GuardedInput,
    HeapObject,
    Symbol,
    Unknown,
    is_constant,
    source_of,
)
from guardjit.compiler.ir import primitives
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.materialisation import Make
from guardjit.compiler.ir.types import BOOL
from guardjit.guards.values import is_scalar

_EQUALITIES = (operator.eq, operator.ne)
_COMPARISONS = (*_EQUALITIES, operator.lt, operator.le, operator.gt, operator.ge)
_ARITHMETIC = "add sub mul truediv floordiv mod pow matmul lshift rshift and_ or_ xor".split()
_REFLECTED = {"lt": "gt", "gt": "lt", "le": "ge", "ge": "le", "eq": "eq", "ne": "ne"}
_LONGEST_COPIED = 2000
_IN_PLACE = [f"i{name.rstrip('_')}" for name in _ARITHMETIC]


def fold(m: Machine, function: Callable[..., Any], *args: Any, **options: Any) -> Symbol:
    """A pure function of constants."""
    return arithmetic.absorb(m, constants.fold(function, *args, **options))


def operate(
    m: Machine, function: Callable[[Any, Any], Any], left: Symbol, right: Symbol
) -> Outcome:
    """A binary operator or a comparison."""
    name = function.__name__.rstrip("_")
    result: Outcome
    left, right = unions.as_arguments(m, function, (left, right))
    if (result := unions.binary(m, function, left, right)) is not MISSING:
        return result
    left, right = enums.as_operands(m, name, left, right)
    kinds = m.type_of(left), m.type_of(right)
    if all(map(classes.is_numeric, kinds)):
        return arithmetic.call(m, function, (left, right))
    if Unknown in kinds and any(references.heap_object(m, item) for item in (left, right)):
        m.refuse(name, left, right)
    if kinds[0] is str and function in (operator.mod, operator.imod):
        return text.interpolate(m, left, right)
    if kinds == (str, str) and (result := _on_strings(m, function, left, right)) is not MISSING:
        return result
    if (result := _defined_by_class(m, name, left, right)) is not MISSING:
        return result
    if function in _COMPARISONS and kinds[0] is kinds[1] and kinds[0] in (tuple, list):
        if sequences.is_long(m, left) or sequences.is_long(m, right):
            return _compare_at_run_time(m, function, left, right)
        return _compare_sequences(m, function, sequences.items(m, left), sequences.items(m, right))
    if (result := concatenation.combine(m, name, left, right)) is not MISSING:
        return result
    if any(issubclass(kind, np.ndarray | np.generic) for kind in kinds):
        return arithmetic.call(m, function, (left, right))
    if function in _COMPARISONS and (result := _compare(m, function, left, right)) is not MISSING:
        return result
    left, right = m.resolve(left), m.resolve(right)
    if str in kinds and name in ("mul", "imul"):
        return text.repeat(m, left, right)
    if is_constant(left) and is_constant(right):
        return fold(m, function, left, right)
    m.refuse(name, left, right)


def _on_strings(m: Machine, function: Any, left: Symbol, right: Symbol) -> Symbol:
    if function in _COMPARISONS:
        return _compare_strings(m, function, left, right)
    if function is not operator.add and function is not operator.iadd:
        return MISSING
    is_looping = any(frame.loops for frame in m.state.frames)
    is_data = HeapObject in (type(left), type(right)) or _has_character(left, right)
    if is_looping and (is_data or (function is operator.iadd and type(right) is LazyString)):
        return _grow(m, left, right)
    if LazyString in (type(left), type(right)) or not is_constant(
        (m.resolve(left), m.resolve(right))
    ):
        return text.compose(operator.add, left, right)
    return MISSING


def _grow(m: Machine, left: Symbol, right: Symbol) -> Symbol:
    """Python can extend a string in place, so only a short one is copied instead."""
    start = HeapObject(boxing.as_object(m, left), str)
    m.builder.check(m.ints.less(references.count(m, start), _LONGEST_COPIED), reasons.SPECULATION)
    return HeapObject(boxing.build(m, Make(operator.add, start.handle, boxing.tree(m, right))), str)


def _has_character(*items: Symbol) -> bool:
    return any(strings.code_point(item) is not None for item in items)


def _compare_strings(m: Machine, function: Callable[[Any, Any], Any], *pair: Symbol) -> Symbol:
    """A comparison of two strings, or MISSING if it is better made on their values."""
    is_equality = function in (operator.eq, operator.ne)
    if _has_character(*pair):
        codes = [strings.code_of(m, string) for string in pair]
        if None not in codes:
            return arithmetic.call(m, function, codes)
        return function is operator.ne if is_equality else MISSING
    pair = tuple([strings.realise(m, string) for string in pair])
    if HeapObject in map(type, pair):
        return _compare_at_run_time(m, function, *pair)
    if is_equality and any(type(string) is str and not string for string in pair):
        return any(protocol.truth(m, string) for string in pair) == (function is operator.ne)
    if LazyString in map(type, pair) or all(type(m.resolve(string)) is str for string in pair):
        return MISSING
    operands = [m.inputs.forward(s) if type(s) is GuardedInput else s for s in pair]
    example = function(*map(m.peek, pair))
    return m.builder.unbox(m.builder.call(Make(function, *operands), example), BOOL)


def _compare_at_run_time(m: Machine, function: Any, left: Symbol, right: Symbol) -> Symbol:
    """A comparison of two strings, two tuples or two lists."""
    if heap_calls.may_run_code(m):
        return heap_calls.result(m, heap_calls.call(m, function, (left, right)), True)
    first, second = (boxing.as_object(m, item) for item in (left, right))
    if function in (operator.gt, operator.ge):
        first, second = second, first

    def test(op: primitives.Primitive) -> Value:
        return references.operate(
            m, op, HeapObject(first, Unknown), second, reason=reasons.RUNS_CODE
        )

    if function in _EQUALITIES:
        same = test(primitives.ITEMS_EQUAL)
        return same if function is operator.eq else m.ints.negate(same)
    less = test(primitives.ITEM_LESS)
    return (
        less
        if function in (operator.lt, operator.gt)
        else m.ints.either(less, test(primitives.ITEMS_EQUAL))
    )


def _defined_by_class(m: Machine, name: str, left: Symbol, right: Symbol) -> Outcome:
    names = [name, name[1:]] if name in _IN_PLACE else [name]
    kinds = m.type_of(left), m.type_of(right)
    if kinds[0] is not kinds[1] and type.__subclasscheck__(kinds[0], kinds[1]):
        return MISSING  # The subclass may go first.
    for candidate in names:
        if (method := calls.special(m, left, f"__{candidate}__")) is not MISSING:
            return operator_methods.call(m, method, left, right)
        if (
            kinds[0] is Unknown
            or classes.lookup(m, classes.class_of(m, left), f"__{candidate}__") is not MISSING
        ):
            break
    if name in _REFLECTED and Unknown not in kinds:
        return _compared_by_class(m, name, left, right)
    if kinds[0] in (int, float, complex, list) and not issubclass(kinds[1], int | float | complex):
        if (method := calls.special(m, right, f"__r{names[-1]}__")) is not MISSING:
            return operator_methods.call(m, method, right, left)
    return MISSING


def _compared_by_class(m: Machine, name: str, left: Symbol, right: Symbol) -> Outcome:
    """A comparison for which the left operand has only the method of `object`."""
    if left is not None and type(classes.class_of(m, left)) is not GuardedInput:
        return MISSING
    if not classes.inherits(m, classes.class_of(m, left), f"__{name}__", object, types.NoneType):
        return MISSING
    if name == "ne" and (method := calls.special(m, left, "__eq__")) is not MISSING:
        return calls.call_model(m, models.unequal, method, left, right)
    if name == "ne" and not _compares_by_identity(m, left):
        return MISSING
    if (method := calls.special(m, right, f"__{_REFLECTED[name]}__")) is not MISSING:
        return operator_methods.call(m, method, right, left)
    return MISSING


def _compare(m: Machine, function: Any, left: Symbol, right: Symbol) -> Outcome:
    kinds = m.type_of(left), m.type_of(right)
    if function not in _EQUALITIES or Unknown in kinds or any(map(classes.is_time, kinds)):
        return MISSING
    simple = [kind in (str, bytes, types.NoneType) or classes.is_number(kind) for kind in kinds]
    if all(simple) and kinds[0] is not kinds[1]:
        return function is operator.ne
    by_identity = [_compares_by_identity(m, item) for item in (left, right)]
    if any(by_identity) and all(map(operator.or_, simple, by_identity)):
        same = predicates.identical(m, left, right)
        return same if function is operator.eq else m.ints.negate(same)
    if all(issubclass(k, enum.Enum) or s for k, s in zip(kinds, simple, strict=True)):
        return _compare_members(m, function, left, right)
    return MISSING


def _compare_sequences(
    m: Machine, function: Any, left: list[Symbol], right: list[Symbol]
) -> Outcome:
    if function in _EQUALITIES and len(left) != len(right):
        return function is operator.ne
    for pair in zip(left, right, strict=False):
        if not equality.same_or_equal(m, *pair):
            return (
                function is operator.ne if function in _EQUALITIES else operate(m, function, *pair)
            )
    return bool(function(len(left), len(right)))


def _compares_by_identity(m: Machine, item: Symbol) -> bool:
    owner = classes.class_of(m, item)
    return all(classes.inherits(m, owner, name, object) for name in ("__eq__", "__ne__"))


def _compare_members(m: Machine, function: Any, *operands: Symbol) -> Outcome:
    """Members of an `IntEnum` or a `StrEnum` compare as their values do."""
    values = []
    for item in operands:
        if issubclass(m.type_of(item), enum.Enum):
            owner = classes.class_of(m, item)
            if not all(classes.inherits(m, owner, n, int, str) for n in ("__eq__", "__ne__")):
                return MISSING
            item = source_of(item).own_attr("_value_").guard_value()
        elif not is_scalar(item := m.resolve(item)) and type(item) is not Value:
            return MISSING
        values.append(item)
    if any(type(value) is Value for value in values):
        return operate(m, function, *values)
    return fold(m, function, *values)


@handles(Opcode.BINARY, Opcode.COMPARE)
def binary(m: Machine, function: Callable[[Any, Any], Any]) -> Control | None:
    return m.deliver(operate(m, function, *m.pop_many(2)))


def unary_operation(m: Machine, function: Callable[[Any], Any], item: Symbol) -> Outcome:
    if (result := unions.unary(m, function, item)) is not MISSING:
        return result
    (item,) = enums.as_operands(m, function.__name__, item)
    if (method := calls.special(m, item, f"__{function.__name__}__")) is not MISSING:
        return calls.call(m, method, (item,), {})
    if not classes.is_numeric(m.type_of(item)):
        m.refuse(function.__name__, item)
    return arithmetic.call(m, function, (item,))


@handles(Opcode.UNARY)
def unary(m: Machine, function: Callable[[Any], Any]) -> Control | None:
    return m.deliver(unary_operation(m, function, m.pop()))


@handles(Opcode.CONTAINS)
def test_membership(m: Machine, negated: bool) -> None:
    item, container = m.pop_many(2)
    found = kind_of(m, container).contains(m, container, item)
    m.push(m.ints.negate(found) if negated else found)


def _register_functions() -> None:
    """The functions of `operator` mean what the operators do."""
    for function in (*[getattr(operator, name) for name in _ARITHMETIC + _IN_PLACE], *_COMPARISONS):
        stands_for(function)(_applying(function))
    for function in (operator.neg, operator.pos, operator.invert, operator.abs):
        stands_for(function)(_applying_unary(function))
    stands_for(abs)(_applying_unary(abs))


def _applying(function: Any) -> Callable[..., Outcome]:
    return lambda m, left, right, /: operate(m, function, left, right)


def _applying_unary(function: Any) -> Callable[..., Outcome]:
    return lambda m, item, /: unary_operation(m, function, item)


_register_functions()
