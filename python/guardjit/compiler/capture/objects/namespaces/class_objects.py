"""Classes as objects: their attributes, and calling one to make an instance."""

import enum
import itertools
import types
from collections.abc import Sequence
from typing import Any

from guardjit.compiler import reasons
from guardjit.compiler.bytecode import Opcode, Program
from guardjit.compiler.capture.deopt import escapes
from guardjit.compiler.capture.objects import boxing, calls, classes, descriptors, protocol
from guardjit.compiler.capture.objects.callables import functions
from guardjit.compiler.capture.objects.containers import sequences
from guardjit.compiler.capture.objects.instances import Instance, PythonObject
from guardjit.compiler.capture.objects.protocol import name_of_class, represents
from guardjit.compiler.capture.state.machine import Control, Machine, Outcome, will_raise
from guardjit.compiler.capture.state.paths import Mode, Place, Space
from guardjit.compiler.capture.state.permanence import is_permanent
from guardjit.compiler.capture.state.symbols import (
    MISSING,
    GuardedInput,
    Keywords,
    Symbol,
    source_of,
)
from guardjit.compiler.reasons import Decline


@represents(type, when=lambda python: issubclass(python, type))
class ClassObject(PythonObject):
    def search(self, m: Machine, this: Symbol, name: str) -> Outcome:
        metaclass, source = m.type_of(this), source_of(this)
        if not classes.is_plain_metaclass(metaclass):
            raise protocol.unknown_attribute(m, this, name)
        if name in ("__name__", "__qualname__"):
            return m.inputs.guarded(source.attr(name))
        if metaclass is enum.EnumType and name in vars(source.guard_identity()).get(
            "_member_map_", ()
        ):
            return m.inputs.guarded(source.type_attr("_member_map_").stored_item(name))
        found = classes.lookup(m, this, name)
        inherited = classes.lookup(m, metaclass, name)
        if inherited is not MISSING and (found is MISSING or hasattr(inherited, "__set__")):
            raise protocol.unknown_attribute(m, this, name)
        return found if found is MISSING else descriptors.bind(m, found, MISSING, this, name)

    def set_attribute(
        self, m: Machine, this: Symbol, name: str, value: Symbol, setter: Any
    ) -> Control | None:
        owner = m.resolve(this) if m.type_of(this) is type else None
        if type(owner) is not GuardedInput or name.startswith("__"):
            return super().set_attribute(m, this, name, value, setter)
        if not classes.is_numeric(m.type_of(value)):
            raise protocol.unknown_attribute(m, this, name)
        escapes.store(m, Place(Space.CLASS, owner, name), value)
        return None

    def call(self, m: Machine, this: Symbol, args: Sequence[Symbol], kwargs: Keywords) -> Outcome:
        return _construct(m, this, args, kwargs)


def _refusal(m: Machine, kind: Symbol) -> Decline:
    return Decline(reasons.UNKNOWN_CALL, m.describe(kind))


def _may_return_a_value(program: Program) -> bool:
    return any(
        step.op is Opcode.RETURN
        and (
            index in program.merges or before.op is not Opcode.LOAD_CONST or before.arg is not None
        )
        for index, (before, step) in enumerate(itertools.pairwise(program.instructions), 1)
    )


def _may_be_abstract(m: Machine, kind: GuardedInput) -> bool:
    names = classes.lookup(m, kind, "__abstractmethods__")
    if names is MISSING:
        return False
    return m.type_of(names) is not frozenset or bool(source_of(names).stored_length() > 0)


def _construct(m: Machine, kind: Symbol, args: Sequence[Symbol], kwargs: Keywords) -> Outcome:
    """Call a class of the user's."""
    metaclass, python = m.type_of(kind), classes.specialise(m, kind)
    if handler := calls.function_handler(python, name_of_class(python)):
        # A class of the standard library that is written in Python.
        return calls.invoke(m, handler, python.__name__, args, kwargs)
    if (
        type(kind) is not GuardedInput
        or classes.lookup(m, metaclass, "__call__") is not vars(type)["__call__"]
    ):
        raise _refusal(m, kind)
    if not classes.is_plain_metaclass(metaclass) or _may_be_abstract(m, kind):
        raise _refusal(m, kind)
    kind = classes.symbol_for(m, python)
    if classes.lookup(m, kind, "__del__") is not MISSING:
        raise Decline(reasons.UNKNOWN_CALL, f"{m.describe(kind)}, which has a __del__")
    bases = [base for base in classes.order(m, kind)[:-1] if is_permanent(base)]
    plain = classes.inherits(m, kind, "__init__", object)
    is_prange = (python.__module__, python.__name__) == ("numba.misc.special", "prange")
    if plain and (bases == [tuple] or is_prange):  # Its `__new__` gives a range.
        new = classes.lookup(m, kind, "__new__")
        if m.type_of(new) is staticmethod:
            return calls.call(
                m, m.inputs.guarded(source_of(new).attr("__func__")), (kind, *args), kwargs
            )
    if bases or not classes.inherits(m, kind, "__new__", object):
        raise _refusal(m, kind)
    made: Symbol = (ref := m.new(Instance(kind, {})))
    if ref.location in m.hints.on_heap:
        made = boxing.escape(m, ref)
    if plain:
        if args or kwargs:
            raise will_raise(TypeError, f"as {python.__name__}() takes no arguments")
        return made
    initialise = classes.lookup(m, kind, "__init__")
    if m.type_of(initialise) is not types.FunctionType:
        raise _refusal(m, kind)
    stack = m.frame.stack
    if functions.enter(m, initialise, (made, *args), kwargs) is not Control.MOVED:
        raise _refusal(m, kind)
    stack.append(made)
    m.frame.mode = Mode.INITIALISE
    m.frame.hidden |= _may_return_a_value(m.frame.program)  # A continuation would not check it.
    return Control.MOVED


def alternatives(m: Machine, given: Symbol) -> list[Symbol]:
    """The classes in a class, a union, or a tuple of these."""
    if m.type_of(given) is types.UnionType:
        given = (
            m.inputs.guarded(given.source.attr("__args__"))
            if type(given) is GuardedInput
            else m.peek(given).__args__
        )
    if m.type_of(given) is not tuple:
        return [m.resolve(given)]
    return [kind for part in sequences.items(m, given) for kind in alternatives(m, part)]
