"""The descriptor protocol: what an entry of a class gives when it is read as an attribute."""

import enum
import types

from guardjit.compiler.capture.objects import calls, classes, protocol
from guardjit.compiler.capture.objects.methods import BoundMethod, BuiltinMethod
from guardjit.compiler.capture.objects.protocol import kind_of
from guardjit.compiler.capture.state import stores
from guardjit.compiler.capture.state.machine import Machine, Outcome
from guardjit.compiler.capture.state.paths import Place, Space
from guardjit.compiler.capture.state.permanence import is_permanent
from guardjit.compiler.capture.state.symbols import MISSING, GuardedInput, Symbol, source_of
from guardjit.guards.values import TUPLE_FIELD, is_scalar

C_METHODS = ("method_descriptor", "wrapper_descriptor", "cython_function_or_method")


def is_slot(m: Machine, kind: Symbol, descriptor: Symbol) -> bool:
    if m.type_of(descriptor) is not types.MemberDescriptorType:
        return False
    return type(kind) is GuardedInput and not is_permanent(m.peek(descriptor).__objclass__)


def require_own_name(m: Machine, owner: Symbol, slot: Symbol, name: str) -> None:
    """Stores are found by name, and a class may give a slot a second one."""
    if source_of(slot).attr("__name__").guard_value() != name:
        raise protocol.unknown_attribute(m, owner, name)


def is_data_descriptor(m: Machine, found: Symbol) -> bool:
    if found is MISSING or classes.is_numeric(m.type_of(found)):
        return False
    sort = classes.class_of(m, found)
    return any(classes.lookup(m, sort, name) is not MISSING for name in ("__set__", "__delete__"))


def bind(m: Machine, found: Symbol, owner: Symbol, kind: Symbol, name: str) -> Outcome:
    """What `found` in a class gives for `owner` or, if that is MISSING, for the class itself."""
    sort = m.type_of(found)
    if type(found) is GuardedInput:
        source, guarded = found.source, m.inputs.guarded
        if calls.is_function(m, found):
            return found if owner is MISSING else BoundMethod(found, owner)
        if sort in (staticmethod, classmethod) and calls.is_function(
            m, inner := guarded(source.attr("__func__"))
        ):
            return inner if sort is staticmethod else BoundMethod(inner, kind)
        if sort is property and owner is not MISSING:
            return calls.call(m, guarded(source.attr("fget")), (owner,), {})
        if sort is enum.property and name in ("name", "value") and type(owner) is GuardedInput:
            if source.peek() is vars(enum.Enum)[name] and source.guard_identity():
                return stores.read(m, Place(Space.ATTRIBUTE, owner, f"_{name}_"))
    if classes.lookup(m, classes.class_of(m, found), "__get__") is MISSING:
        if type(found) is GuardedInput or type(kind) is GuardedInput or is_scalar(found):
            return found
    elif owner is MISSING and sort.__name__ in C_METHODS:
        return found
    elif sort.__name__ in C_METHODS:
        return BuiltinMethod(owner, name)
    elif sort is TUPLE_FIELD and owner is not MISSING and classes.is_tuple(m, owner):
        _, (position, _) = classes.specialise(m, found).__reduce__()
        return kind_of(m, owner).item(m, owner, position)
    raise protocol.unknown_attribute(m, kind if owner is MISSING else owner, name)
