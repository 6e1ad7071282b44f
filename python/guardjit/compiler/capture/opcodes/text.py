"""Formatting. A string made from numbers is only built if Python comes to need it."""

import operator
import re
from collections.abc import Callable
from typing import Any

from guardjit.compiler import reasons
from guardjit.compiler.bytecode import Format, Opcode
from guardjit.compiler.capture.objects import classes, constants
from guardjit.compiler.capture.objects.calls import method_of, stands_for
from guardjit.compiler.capture.objects.containers import sequences
from guardjit.compiler.capture.objects.containers.strings import LazyString
from guardjit.compiler.capture.state.machine import Machine, handles, will_raise
from guardjit.compiler.capture.state.symbols import (
    GuardedInput,
    HeapObject,
    Symbol,
    TaggedUnion,
    is_constant,
)
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.reasons import Decline
from guardjit.guards.values import is_scalar

_LONGEST = 10_000
_MOST_PIECES = 1000
# Whether these fail depends on the value: a code point, a NaN as an integer, a width.
_RISKY_SPEC = r"[cn]$"
_RISKY_FIELD = r"\{[^}]*([{.\[](?![0-9]+[a-zA-Z%]?\})|[cn]\})"


def _example(m: Machine, item: Symbol) -> Any:
    """An object of the same type, which can be formatted in just the same ways."""
    kind = m.type_of(item)
    if kind is tuple:
        return tuple([_example(m, part) for part in sequences.items(m, item)])
    if type(item) in (Value, GuardedInput, HeapObject, LazyString, TaggedUnion):
        if kind is int:
            m.resolve(item)  # A huge integer can fail to convert.
        if kind is str or (classes.is_number(kind) and not classes.is_time(kind)):
            return kind()
        if type(item) is GuardedInput and is_scalar(item.source.peek()):
            return m.resolve(item)
    elif is_scalar(item):
        return item
    m.refuse("formatting", item)


def compose(function: Callable[..., Any], *parts: Symbol) -> LazyString:
    """A `LazyString` of bounded size. Every exit walks it as a tree, which `s + s` doubles."""
    pieces, pending = 0, list(parts)
    while pending:
        part = pending.pop()
        if type(part) is tuple:
            pending += part
        elif type(part) is LazyString:
            pieces += 1
            pending += part.arguments
    if pieces > _MOST_PIECES:
        raise Decline(reasons.TOO_LONG, f"a string is made of over {_MOST_PIECES} others")
    return LazyString(function, parts)


def make(m: Machine, function: Callable[..., Any], *parts: Symbol) -> Symbol:
    """The string that a function gives, if it is sure to give one."""
    examples = [_example(m, part) for part in parts]
    try:
        function(*examples)
    except Exception as error:
        raise will_raise(type(error)) from None
    text = compose(function, *parts)
    return constants.value_of(m, text) if is_constant(parts) else text


@stands_for(format)
def format_value(m: Machine, item: Symbol, spec: Symbol = "", /) -> Symbol:
    spec = constants.value_of(m, spec)
    if type(spec) is not str or re.search(_RISKY_SPEC, spec):
        m.refuse(f"the format {spec!r}", item)
    return item if not spec and m.type_of(item) is str else make(m, format, item, spec)


@handles(Opcode.FORMAT)
def format_field(m: Machine, field: Format) -> None:
    spec = m.pop() if field.has_spec else ""
    item = m.pop()
    m.push(format_value(m, make(m, field.conversion, item) if field.conversion else item, spec))


@handles(Opcode.BUILD_STRING)
def build_string(m: Machine, count: int) -> None:
    m.push(make(m, str.join, "", tuple(m.pop_many(count))))


@stands_for(str)
def to_string(m: Machine, item: Symbol = "", /) -> Symbol:
    return make(m, str, item)


@stands_for(repr)
def represent(m: Machine, item: Symbol, /) -> Symbol:
    return make(m, repr, item)


@method_of(str, "format")
def fill(m: Machine, template: Symbol, /, *args: Symbol) -> Symbol:
    template = constants.value_of(m, template)
    if re.search(_RISKY_FIELD, template):
        m.refuse(f"the format {template!r}", template)
    return make(m, str.format, template, *args)


def interpolate(m: Machine, template: Symbol, values: Symbol) -> Symbol:
    """`template % values`."""
    template = constants.value_of(m, template)
    content = sequences.items(m, values) if m.type_of(values) is tuple else [values]
    fields = [field for field in re.findall(r"%[^a-zA-Z%]*[a-zA-Z%]", template) if field[-1] != "%"]
    for field, item in zip(fields, content, strict=False):
        inexact = not issubclass(m.type_of(item), int) and not hasattr(m.type_of(item), "__index__")
        if "*" in field or field[-1] in "clhL" or (field[-1] in "diu" and inexact):
            m.refuse(f"the format {field!r}", item)
    return make(m, operator.mod, template, values)


def repeat(m: Machine, left: Symbol, right: Symbol) -> Symbol:
    parts = constants.value_of(m, (left, right))
    if any(type(part) is int and part > _LONGEST for part in parts):
        raise Decline(reasons.TOO_LONG, "a long string")
    return make(m, operator.mul, *parts)
