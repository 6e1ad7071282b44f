"""Operators, truth, identity and subscripts."""

import enum
import operator
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from guardjit.compiler import reasons
from guardjit.compiler.bytecode import Opcode
from guardjit.compiler.capture.objects import (
    arithmetic,
    classes,
    dicts,
    enums,
    frames,
    iterators,
    lists,
    sequences,
    strings,
)
from guardjit.compiler.capture.opcodes import calls, predicates, text
from guardjit.compiler.capture.opcodes.calls import stands_for
from guardjit.compiler.capture.state import models
from guardjit.compiler.capture.state.machine import Control, Machine, handles, will_raise
from guardjit.compiler.capture.state.symbols import (
    MISSING,
    GuardedInput,
    Symbol,
    Text,
    Unknown,
    View,
    is_constant,
)
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.integers import Truth
from guardjit.guards.values import is_scalar

_EQUALITIES = (operator.eq, operator.ne)
_COMPARISONS = (*_EQUALITIES, operator.lt, operator.le, operator.gt, operator.ge)
_ARITHMETIC = "add sub mul truediv floordiv mod pow matmul lshift rshift and_ or_ xor".split()
_IN_PLACE = [f"i{name.rstrip('_')}" for name in _ARITHMETIC]


def fold(m: Machine, function: Callable[..., Any], *constants: Any, **options: Any) -> Symbol:
    """A pure function of constants."""
    try:
        return arithmetic.absorb(m, function(*constants, **options))
    except Exception as error:
        raise will_raise(type(error)) from None


def operate(m: Machine, function: Callable[[Any, Any], Any], left: Symbol, right: Symbol) -> Symbol:
    """A binary operator or a comparison."""
    name = function.__name__.rstrip("_")
    left, right = enums.as_operands(m, name, left, right)
    kinds = m.type_of(left), m.type_of(right)
    if all(map(arithmetic.is_numeric, kinds)):
        return arithmetic.call(m, function, (left, right))
    if kinds[0] is str and function in (operator.mod, operator.imod):
        return text.interpolate(m, left, right)
    if kinds == (str, str) and (result := _on_strings(m, function, left, right)) is not MISSING:
        return result
    if (result := _defined_by_class(m, name, left, right)) is not MISSING:
        return result
    if function in _COMPARISONS and kinds[0] is kinds[1] and kinds[0] in (tuple, list):
        return _compare_sequences(m, function, lists.items(m, left), lists.items(m, right))
    if (result := sequences.combine(m, name, left, right)) is not MISSING:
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
        return strings.compare(m, function, left, right)
    if function is not operator.add and function is not operator.iadd:
        return MISSING
    is_looping = any(frame.loops for frame in m.state.frames)
    if is_looping and any(map(strings.is_character, (left, right))):
        m.refuse("concatenation in a loop", left, right)  # Python can grow a string in place.
    if Text in (type(left), type(right)) or not is_constant((m.resolve(left), m.resolve(right))):
        return text.compose(operator.add, left, right)
    return MISSING


def _defined_by_class(m: Machine, name: str, left: Symbol, right: Symbol) -> Symbol:
    names = [name, name[1:]] if name in _IN_PLACE else [name]
    kinds = m.type_of(left), m.type_of(right)
    if kinds[0] is not kinds[1] and type.__subclasscheck__(kinds[0], kinds[1]):
        return MISSING  # The subclass may go first.
    for candidate in names:
        if (method := calls.special(m, left, f"__{candidate}__")) is not MISSING:
            return frames.enter_model(m, models.operate, method, left, right)
        if (
            kinds[0] is Unknown
            or classes.lookup(m, classes.class_of(m, left), f"__{candidate}__") is not MISSING
        ):
            break
    if kinds[0] in (int, float, complex, list) and not issubclass(kinds[1], int | float | complex):
        if (method := calls.special(m, right, f"__r{names[-1]}__")) is not MISSING:
            return frames.enter_model(m, models.operate, method, right, left)
    return MISSING


def _compare(m: Machine, function: Any, left: Symbol, right: Symbol) -> Symbol:
    kinds = m.type_of(left), m.type_of(right)
    if function not in _EQUALITIES or Unknown in kinds:
        return MISSING
    simple = [kind in (str, bytes, types.NoneType) or arithmetic.is_number(kind) for kind in kinds]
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
) -> Symbol:
    if function in _EQUALITIES and len(left) != len(right):
        return function is operator.ne
    for pair in zip(left, right, strict=False):
        if not equal(m, *pair):
            return (
                function is operator.ne if function in _EQUALITIES else operate(m, function, *pair)
            )
    return function(len(left), len(right))


def _compares_by_identity(m: Machine, item: Symbol) -> bool:
    owner = classes.class_of(m, item)
    return all(classes.inherits(m, owner, name, object) for name in ("__eq__", "__ne__"))


def _compare_members(m: Machine, function: Any, *operands: Symbol) -> Symbol:
    """Members of an `IntEnum` or a `StrEnum` compare as their values do."""
    values = []
    for item in operands:
        if issubclass(m.type_of(item), enum.Enum):
            owner = classes.class_of(m, item)
            if not all(classes.inherits(m, owner, n, int, str) for n in ("__eq__", "__ne__")):
                return MISSING
            item = item.source.own_attr("_value_").guard_value()
        elif not is_scalar(item := m.resolve(item)) and type(item) is not Value:
            return MISSING
        values.append(item)
    if any(type(value) is Value for value in values):
        return operate(m, function, *values)
    return fold(m, function, *values)


def _rule_out_nan(m: Machine, number: Symbol) -> None:
    is_ordinary = arithmetic.test(m, arithmetic.call(m, operator.eq, (number, number)))
    m.builder.check(is_ordinary, reasons.SPECULATION)


def equal(m: Machine, left: Symbol, right: Symbol) -> bool:
    """Whether containers would find two items the same, with a branch if need be."""
    kind = m.type_of(left)
    if left is right:
        if type(left) is Value and issubclass(kind, np.inexact):
            # A cast to a scalar's own type gives a new object, but no new value.
            _rule_out_nan(m, left)
        return True
    if kind is m.type_of(right) and issubclass(kind, float | complex | np.inexact | np.ndarray):
        if not any(is_constant(item) and item == item for item in (left, right)):
            # A NaN is found by its identity, which is not known.
            if not arithmetic.is_number(kind):
                m.refuse("a search", left)
            _rule_out_nan(m, left)
    depth = len(m.state.frames)
    result = operate(m, operator.eq, left, right)
    if result is Control.MOVED:
        del m.state.frames[depth:]
        m.refuse("a search", left)
    return m.choose(predicates.truth(m, result))


def _exact(m: Machine, item: Symbol) -> Symbol:
    """A NumPy scalar as Python's. A set goes by hashes, so it matches nothing that `==` rounds."""
    if not issubclass(m.type_of(item), np.number | np.bool_):
        return item
    return arithmetic.method(m, item, "item", (), {})


def contains(m: Machine, container: Symbol, item: Symbol) -> Truth:
    kind, container = m.type_of(container), m.resolve(container)
    if kind is dict or (type(container) is View and container.fixed == "keys"):
        mapping = container if kind is dict else container.parts[0]
        return strings.look_up(m, mapping, item) is not MISSING
    if kind is np.ndarray:
        return predicates.truth(m, arithmetic.call(m, operator.contains, (container, item)))
    if kind is str and strings.is_character(item):
        return strings.is_among(m, item, dicts.constant(m, container))
    if kind in (str, bytes):
        return bool(fold(m, operator.contains, *dicts.constant(m, (container, item))))
    if kind in (frozenset, set) and type(container) is GuardedInput:
        if kind is set or not all(map(is_scalar, container.source.peek())):
            m.refuse("a search", container)
        container = container.source.guard_value()
    if type(container) is frozenset:
        if strings.is_character(item) and all(type(member) is str for member in container):
            return strings.is_among(m, item, sorted(container))
        if not arithmetic.is_number(m.type_of(item)):
            return dicts.constant(m, item) in container
        container, item = tuple([_exact(m, member) for member in container]), _exact(m, item)
    if kind is range and m.type_of(item) is int:
        start, stop, step = iterators.range_parts(m, container)
        if step == 1:
            number = arithmetic.integer(m, item)
            return m.ints.both(m.ints.at_most(start, number), m.ints.less(number, stop))
    if kind not in (list, frozenset) and not lists.is_tuple(m, container):
        m.refuse("a search", container)
    if calls.special(m, container, "__contains__") is not MISSING:
        m.refuse("a search", container)
    return any(equal(m, candidate, item) for candidate in lists.items(m, container))


@handles(Opcode.BINARY, Opcode.COMPARE)
def binary(m: Machine, function: Callable[[Any, Any], Any]) -> Control | None:
    return m.deliver(operate(m, function, *m.pop_many(2)))


def unary_operation(m: Machine, function: Callable[[Any], Any], item: Symbol) -> Symbol:
    (item,) = enums.as_operands(m, function.__name__, item)
    if (method := calls.special(m, item, f"__{function.__name__}__")) is not MISSING:
        return calls.call(m, method, (item,), {})
    if not arithmetic.is_numeric(m.type_of(item)):
        m.refuse(function.__name__, item)
    return arithmetic.call(m, function, (item,))


@handles(Opcode.UNARY)
def unary(m: Machine, function: Callable[[Any], Any]) -> Control | None:
    return m.deliver(unary_operation(m, function, m.pop()))


@handles(Opcode.CONTAINS)
def test_membership(m: Machine, negated: bool) -> None:
    item, container = m.pop_many(2)
    found = contains(m, container, item)
    m.push(m.ints.negate(found) if negated else found)


def _register_functions() -> None:
    """The functions of `operator` mean what the operators do."""
    for function in (*[getattr(operator, name) for name in _ARITHMETIC + _IN_PLACE], *_COMPARISONS):
        stands_for(function)(_applying(function))
    for function in (operator.neg, operator.pos, operator.invert, operator.abs):
        stands_for(function)(_applying_unary(function))
    stands_for(abs)(_applying_unary(abs))


def _applying(function: Any) -> Callable[..., Symbol]:
    return lambda m, left, right, /: operate(m, function, left, right)


def _applying_unary(function: Any) -> Callable[..., Symbol]:
    return lambda m, item, /: unary_operation(m, function, item)


_register_functions()
