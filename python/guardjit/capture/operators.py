"""Operators, truth, identity and subscripts."""

import enum
import operator
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from guardjit import reasons
from guardjit.bytecode import Op
from guardjit.capture import (
    arithmetic,
    calls,
    classes,
    dicts,
    frames,
    iterators,
    lists,
    models,
    sequences,
    stores,
    text,
)
from guardjit.capture.calls import stands_for
from guardjit.capture.machine import Flow, Machine, handles, will_raise
from guardjit.capture.symbols import (
    MISSING,
    Bound,
    Outside,
    Record,
    Ref,
    Symbol,
    Text,
    Unknown,
    View,
)
from guardjit.guards.values import is_scalar
from guardjit.ir import ops
from guardjit.ir.graph import Value
from guardjit.ir.integers import Truth
from guardjit.reasons import Decline

_EQUALITIES = (operator.eq, operator.ne)
_COMPARISONS = (*_EQUALITIES, operator.lt, operator.le, operator.gt, operator.ge)
_GRIDS = {type(grid): grid for grid in (np.mgrid, np.ogrid, np.r_, np.c_)}
_ARITHMETIC = "add sub mul truediv floordiv mod pow matmul lshift rshift and_ or_ xor".split()


def is_constant(item: Symbol) -> bool:
    if type(item) is tuple:
        return all(map(is_constant, item))
    return type(item) not in (Value, Outside, Ref, slice) and not isinstance(item, Record)


def fold(m: Machine, function: Callable[..., Any], *constants: Any, **options: Any) -> Symbol:
    """A pure function of constants."""
    try:
        return arithmetic.absorb(m, function(*constants, **options))
    except Exception as error:
        raise will_raise(type(error)) from None


def special(m: Machine, owner: Symbol, name: str) -> Symbol:
    """The method that a class of the user's has for an operator, or MISSING."""
    kind = m.type_of(owner)
    if kind is Unknown or type(owning := classes.class_of(m, owner)) is not Outside:
        return MISSING
    found = classes.lookup(m, owning, name)
    return found if found is not MISSING and calls.is_function(m, found) else MISSING


def truth(m: Machine, item: Symbol) -> Truth:
    kind = m.type_of(item)
    if arithmetic.is_numeric(kind):
        return arithmetic.test(m, item)
    item = m.resolve(item)
    if kind is list or lists.is_tuple(m, item):
        if lists.is_untouched(m, item) and not lists.is_real(m, item) and kind in (list, tuple):
            return bool(item.source.stored_length() > 0)
        if kind in (list, tuple) or special(m, item, "__bool__") is MISSING:
            return m.ints.less(0, lists.length(m, item))
    if kind is dict or type(item) is View:
        return bool(dicts.entries(m, item.parts[0] if type(item) is View else item))
    if kind is range:
        return m.ints.less(0, iterators.range_length(m, *iterators.range_parts(m, item)))
    if is_constant(item):
        return bool(item)
    owner = classes.class_of(m, item)
    if any(classes.lookup(m, owner, name) is not MISSING for name in ("__bool__", "__len__")):
        m.refuse("the truth", item)
    return True


def identical(m: Machine, left: Symbol, right: Symbol) -> Truth:
    if left is right:
        return True
    if right is not None and left is None:
        left, right = right, left
    if right is None:
        return type(left) is Outside and m.type_of(left) is types.NoneType
    if type(left) is Ref or type(right) is Ref:
        return False
    left, right = ((type(i) is Value and m.inputs.origin(i)) or i for i in (left, right))
    if type(left) is Outside and type(right) is Outside:
        return stores.same(m, left, right)
    kinds = m.type_of(left), m.type_of(right)
    if kinds[0] is not kinds[1] and Unknown not in kinds:
        return False
    if kinds[0] is kinds[1] is bool:
        return arithmetic.call(m, operator.eq, (left, right))  # type: ignore[no-any-return]
    left, right = m.resolve(left), m.resolve(right)
    if all(_is_unique(item) or type(item) is Outside for item in (left, right)):
        return left is right or _is_same_permanent(m, left, right)
    if kinds[0] is kinds[1] is np.ndarray and not any(map(_may_be_any_array, (left, right))):
        return left is right
    raise Decline(reasons.UNKNOWN_OPERATION, f"`is` between two of {kinds[0].__name__}")


def _is_unique(item: Symbol) -> bool:
    """Whether this is a constant of which Python has only one copy."""
    return is_constant(item) and (callable(item) or item is ... or item is NotImplemented)


def _is_same_permanent(m: Machine, left: Symbol, right: Symbol) -> bool:
    for outside, constant in ((left, right), (right, left)):
        if type(outside) is Outside:
            return m.guards.guard_same(outside.source, m.guards.root(constant))
    return False


def _may_be_any_array(array: Value) -> bool:
    return array.op is ops.PARAMETER or (
        array.op is ops.UNBOX and array.args[0].op is not ops.INPUT
    )


def operate(m: Machine, function: Callable[[Any, Any], Any], left: Symbol, right: Symbol) -> Symbol:
    """A binary operator or a comparison."""
    kinds = m.type_of(left), m.type_of(right)
    numeric = [arithmetic.is_numeric(k) for k, i in zip(kinds, (left, right), strict=True)]
    if all(numeric):
        return arithmetic.call(m, function, (left, right))
    name = function.__name__.rstrip("_")
    if kinds[0] is str and function in (operator.mod, operator.imod):
        return text.interpolate(m, left, right)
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
    if (
        kinds[0] is kinds[1] is str
        and name in ("add", "iadd")
        and Text in (type(left), type(right))
    ):
        return Text(left, right, fixed=operator.add)
    if str in kinds and name in ("mul", "imul"):
        return text.repeat(m, left, right)
    if is_constant(left) and is_constant(right):
        return fold(m, function, left, right)
    m.refuse(name, left, right)


def _defined_by_class(m: Machine, name: str, left: Symbol, right: Symbol) -> Symbol:
    names = [name, name[1:]] if name[1:] in _ARITHMETIC or f"{name[1:]}_" in _ARITHMETIC else [name]
    kinds = m.type_of(left), m.type_of(right)
    if kinds[0] is not kinds[1] and type.__subclasscheck__(kinds[0], kinds[1]):
        return MISSING  # The subclass may go first.
    for candidate in names:
        if (method := special(m, left, f"__{candidate}__")) is not MISSING:
            return frames.enter_model(m, models.operate, method, left, right)
        if (
            kinds[0] is Unknown
            or classes.lookup(m, classes.class_of(m, left), f"__{candidate}__") is not MISSING
        ):
            break
    if kinds[0] in (int, float, complex) and not issubclass(kinds[1], int | float | complex):
        if (method := special(m, right, f"__r{names[-1]}__")) is not MISSING:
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
        same = identical(m, left, right)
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


def equal(m: Machine, left: Symbol, right: Symbol) -> bool:
    """Whether containers would find two items the same, with a branch if need be."""
    kind = m.type_of(left)
    if left is right:
        return True
    if kind is m.type_of(right) and issubclass(kind, float | complex | np.inexact | np.ndarray):
        if not any(is_constant(item) and item == item for item in (left, right)):
            m.refuse("a search", left)  # A NaN is found by its identity, which is not known.
    depth = len(m.state.frames)
    result = operate(m, operator.eq, left, right)
    if result is Flow.MOVED:
        del m.state.frames[depth:]
        m.refuse("a search", left)
    return m.choose(truth(m, result))


def contains(m: Machine, container: Symbol, item: Symbol) -> Truth:
    kind, container = m.type_of(container), m.resolve(container)
    if kind is dict or (type(container) is View and container.fixed == "keys"):
        mapping = container if kind is dict else container.parts[0]
        return dicts.get(m, mapping, dicts.constant(m, item)) is not MISSING
    if kind in (str, bytes):
        return bool(fold(m, operator.contains, *dicts.constant(m, (container, item))))
    if kind in (frozenset, set) and type(container) is Outside:
        if kind is set or not all(map(is_scalar, container.source.peek())):
            m.refuse("a search", container)
        container = container.source.guard_value()
    if type(container) is frozenset:
        if not arithmetic.is_number(m.type_of(item)):
            return dicts.constant(m, item) in container
        container = tuple(container)
    if kind is range and m.type_of(item) is int:
        start, stop, step = iterators.range_parts(m, container)
        if step == 1:
            number = arithmetic.integer(m, item)
            return m.ints.both(m.ints.at_most(start, number), m.ints.less(number, stop))
    if kind not in (list, frozenset) and not lists.is_tuple(m, container):
        m.refuse("a search", container)
    if special(m, container, "__contains__") is not MISSING:
        m.refuse("a search", container)
    return any(equal(m, candidate, item) for candidate in lists.items(m, container))


@handles(Op.BINARY, Op.COMPARE)
def binary(m: Machine, function: Callable[[Any, Any], Any]) -> Flow | None:
    return m.deliver(operate(m, function, *m.pop_many(2)))


def unary_operation(m: Machine, function: Callable[[Any], Any], item: Symbol) -> Symbol:
    if (method := special(m, item, f"__{function.__name__}__")) is not MISSING:
        return calls.call(m, method, (item,), {})
    if not arithmetic.is_numeric(m.type_of(item)):
        m.refuse(function.__name__, item)
    return arithmetic.call(m, function, (item,))


@handles(Op.UNARY)
def unary(m: Machine, function: Callable[[Any], Any]) -> Flow | None:
    return m.deliver(unary_operation(m, function, m.pop()))


@handles(Op.TRUTH)
def to_bool(m: Machine, _: None) -> None:
    m.push(truth(m, m.pop()))


@handles(Op.NOT)
def negate(m: Machine, _: None) -> None:
    m.push(m.ints.negate(truth(m, m.pop())))


@handles(Op.IS)
def test_identity(m: Machine, negated: bool) -> None:
    same = identical(m, *m.pop_many(2))
    m.push(m.ints.negate(same) if negated else same)


@handles(Op.CONTAINS)
def test_membership(m: Machine, negated: bool) -> None:
    item, container = m.pop_many(2)
    found = contains(m, container, item)
    m.push(m.ints.negate(found) if negated else found)


@stands_for(operator.getitem)
def get_item(m: Machine, container: Symbol, key: Symbol, /) -> Symbol:
    kind = m.type_of(container)
    if arithmetic.is_numeric(kind):
        return arithmetic.call(m, operator.getitem, (container, key))
    if kind is dict:
        if (found := dicts.get(m, container, name := dicts.constant(m, key))) is MISSING:
            raise will_raise(KeyError, repr(name))
        return found
    if kind in (list, range, str) or lists.is_tuple(m, container):
        return sequences.subscript(m, container, key)
    if kind is type(np.s_) and type(container) is Outside:
        if container.source.own_attr("maketuple").guard_value() and m.type_of(key) is not tuple:
            return (key,)
        return key
    if kind in _GRIDS:
        return arithmetic.grid(m, _GRIDS[kind], key)
    if (method := special(m, container, "__getitem__")) is MISSING:
        m.refuse("a subscript", container)
    return calls.call(m, Bound(method, container), (key,), {})


@handles(Op.LOAD_ITEM)
def load_item(m: Machine, _: None) -> Flow | None:
    return m.deliver(get_item(m, *m.pop_many(2)))


@handles(Op.STORE_ITEM)
def store_item(m: Machine, _: None) -> Flow | None:
    value, container, key = m.pop_many(3)
    kind = m.type_of(container)
    if kind is np.ndarray:
        arithmetic.call(m, operator.setitem, (container, key, value))
    elif kind is dict:
        dicts.assign(m, container, dicts.constant(m, key), value)
    elif kind is list and m.type_of(key) is not slice:
        lists.assign(m, container, arithmetic.integer(m, key), value)
    elif (method := special(m, container, "__setitem__")) is not MISSING:
        return calls.call_for_effect(m, method, (container, key, value))
    else:
        m.refuse("a store to a subscript", container)
    return None


@handles(Op.DELETE_ITEM)
def delete_item(m: Machine, _: None) -> None:
    container, key = m.pop_many(2)
    kind = m.type_of(container)
    if kind is list and m.type_of(key) is not slice:
        lists.pop(m, container, arithmetic.integer(m, key))
    elif kind is not dict:
        m.refuse("del", container)
    elif dicts.remove(m, container, dicts.constant(m, key)) is MISSING:
        raise will_raise(KeyError)


def _register_functions() -> None:
    """The functions of `operator` mean what the operators do."""
    in_place = [f"i{name.rstrip('_')}" for name in _ARITHMETIC]
    for function in (*[getattr(operator, name) for name in _ARITHMETIC + in_place], *_COMPARISONS):
        stands_for(function)(_applying(function))
    for function in (operator.neg, operator.pos, operator.invert, operator.abs):
        stands_for(function)(_applying_unary(function))
    stands_for(abs)(_applying_unary(abs))


def _applying(function: Any) -> Callable[..., Symbol]:
    return lambda m, left, right, /: operate(m, function, left, right)


def _applying_unary(function: Any) -> Callable[..., Symbol]:
    return lambda m, item, /: unary_operation(m, function, item)


_register_functions()
