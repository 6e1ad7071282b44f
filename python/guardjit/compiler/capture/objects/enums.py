"""Members of enums where they serve as numbers or as keys."""

import enum
import operator
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from guardjit.compiler import reasons
from guardjit.compiler.capture.objects import classes
from guardjit.compiler.capture.objects.instances import PythonObject
from guardjit.compiler.capture.objects.protocol import represents
from guardjit.compiler.capture.state.machine import Machine
from guardjit.compiler.capture.state.symbols import GuardedInput, MemberKey, Symbol, source_of
from guardjit.compiler.ir.integers import LARGEST, SMALLEST, Truth
from guardjit.compiler.ir.types import Size
from guardjit.compiler.lowering import scalars
from guardjit.compiler.reasons import Decline

_CONVERSIONS = "bool ceil float floor index int round trunc".split()
_ARRAY_HOOKS = ("array", "array_ufunc", "array_priority", "array_wrap")
_TAKE_INDICES = (operator.getitem, operator.setitem, np.empty, np.ones, np.zeros)
_REFLECTED = {"lt": "gt", "gt": "lt", "le": "ge", "ge": "le", "eq": "eq", "ne": "ne"}


@represents(when=lambda python: issubclass(python, enum.Enum) and issubclass(python, int))
class IntegerMember(PythonObject):
    """A member of an `IntEnum` or an `IntFlag`."""

    def truth(self, m: Machine, this: Symbol) -> Truth:
        return super().truth(m, as_index(m, this))

    def index(self, m: Machine, this: Symbol) -> Size:
        return integer(this) if is_member(m, this, int) else super().index(m, this)


def is_member(m: Machine, item: Symbol, base: type = object) -> bool:
    if type(item) is not GuardedInput:
        return False
    kind = type(item.source.peek())
    return issubclass(kind, enum.Enum) and issubclass(kind, base) and m.type_of(item) is kind


def integer(item: Symbol) -> int:
    """The integer that a member is, under a guard."""
    if not SMALLEST < operator.index(source_of(item).peek()) < LARGEST:
        raise Decline(reasons.OVERFLOW)
    return int(source_of(item).integer())


def _inherits(m: Machine, item: Symbol, base: type, *names: str) -> bool:
    kind = classes.class_of(m, item)
    return all(classes.inherits(m, kind, f"__{name}__", base) for name in names)


@cache
def _promotes_as_int64() -> bool:
    """Whether this NumPy promotes a subclass of `int` as an int64, and not as Python's own."""
    sample = type("Integer", (int,), {})(1)
    return bool(np.add(np.zeros(1, np.int8), sample).dtype == np.int64)


def as_index(m: Machine, item: Symbol) -> Symbol:
    """An index, axis or shape with integers in place of members."""
    if type(item) is tuple:
        return tuple([as_index(m, part) for part in item])
    if type(item) is slice:
        return slice(*[as_index(m, bound) for bound in (item.start, item.stop, item.step)])
    if is_member(m, item, int) and _inherits(m, item, int, *_CONVERSIONS, *_ARRAY_HOOKS):
        return integer(item)
    return item


def _for_numpy(m: Machine, item: Symbol) -> Symbol:
    if not is_member(m, item, int) or type(number := as_index(m, item)) is not int:
        return item
    return np.int64(number) if _promotes_as_int64() else number


def as_operands(m: Machine, name: str, *operands: Symbol) -> Sequence[Symbol]:
    """The operands of the operator `name`, with numbers for the members that act as such."""
    found = [item for item in operands if is_member(m, item, int)]
    name = name.removeprefix("i") if len(operands) == 2 else name
    methods = name, _REFLECTED.get(name, f"r{name}"), f"i{name}"
    if not found or not all(_inherits(m, item, int, *methods) for item in found):
        return operands
    others = [m.type_of(item) for item in operands if not is_member(m, item, int)]
    if all(kind in (bool, int, float, complex) for kind in others):
        return [as_index(m, item) for item in operands]
    # NumPy's shortcuts for powers and for its integer scalars treat a subclass differently.
    if name != "pow" and all(k is np.ndarray or issubclass(k, np.inexact) for k in others):
        return [_for_numpy(m, item) for item in operands]
    return operands


def as_arguments(m: Machine, function: Any, args: Sequence[Symbol]) -> Sequence[Symbol]:
    """The arguments of a numeric function, with numbers for the members that act as such."""
    if type(function) is np.ufunc:
        return [_for_numpy(m, item) for item in args]
    is_math = scalars.knows(function) and str(function.__module__).startswith(("math", "cmath"))
    if is_math or function in (int, float, operator.index) or function in _TAKE_INDICES:
        return [as_index(m, item) for item in args]
    return args


def key(m: Machine, item: Symbol) -> MemberKey:
    """A member as a key of a dict."""
    assert type(item) is GuardedInput
    member, kind = item.source.guard_identity(), classes.class_of(m, item)
    if isinstance(member, int) and _inherits(m, item, int, "eq", "hash"):
        return MemberKey(item, integer(item))
    if isinstance(member, str) and _inherits(m, item, str, "eq", "hash"):
        return MemberKey(item, str.__str__(member))
    hashing = classes.lookup(m, kind, "__hash__")
    if _inherits(m, item, object, "eq") and m.peek(hashing) is vars(enum.Enum)["__hash__"]:
        source_of(hashing).guard_identity()
        return MemberKey(item, (MemberKey, id(member)))
    raise Decline(reasons.NOT_CONSTANT, f"{item.source} as a key, which has its own equality")
