"""Strings and bytes, whose lengths and characters can be read at run time.

A character is a `LazyString` of its code point, so loops carry and compare it as an integer.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, cast

import numpy as np

from guardjit.compiler import reasons
from guardjit.compiler.capture.deopt.materialisation import Materialiser
from guardjit.compiler.capture.objects import boxing, constants, iteration, protocol, references
from guardjit.compiler.capture.objects.containers import slices
from guardjit.compiler.capture.objects.containers.sequence_iterators import (
    Indexable,
    SequenceIterator,
)
from guardjit.compiler.capture.objects.methods import BuiltinMethod
from guardjit.compiler.capture.objects.protocol import VirtualObject, represents
from guardjit.compiler.capture.state import saved_work
from guardjit.compiler.capture.state.hints import Restart
from guardjit.compiler.capture.state.machine import Machine, will_raise
from guardjit.compiler.capture.state.symbols import GuardedInput, HeapObject, Ref, Symbol, record
from guardjit.compiler.ir import ops, primitives
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.integers import LARGEST_SIZE, Truth, known
from guardjit.compiler.ir.materialisation import Make
from guardjit.compiler.ir.types import BOOL, INT, Size
from guardjit.compiler.reasons import Decline

KINDS = (str, bytes)
# A short string that keeps its value, such as "xyz", is more use as a constant.
_SHORT, _STEADY_VALUES = 8, 2
_LONGEST_SPECIALISED = 64
_MOST_CANDIDATES = 128
_LAST_CODE = 0x10FFFF


@represents(str, bytes)
class StringObject(Indexable):
    def item(self, m: Machine, this: Symbol, key: Symbol) -> Symbol:
        if m.type_of(key) is not slice:
            return _subscript(m, this, protocol.integer(m, key))
        if type(this := realise(m, this)) is HeapObject:
            call = Make(operator.getitem, this.handle, slices.bounds(m, key))
            return HeapObject(boxing.build(m, call), str)
        try:
            cut = slices.specialise(m, slices.bounds(m, key))
            whole = constants.value_of(m, this)
        except Decline as decline:
            if decline.reason is not reasons.NOT_CONSTANT or m.type_of(this) is not str:
                raise
            return self.item(m, HeapObject(boxing.as_object(m, this), str), key)
        part: str | bytes = constants.fold(operator.getitem, whole, cut)
        return part

    def length(self, m: Machine, this: Symbol) -> Size:
        return 1 if code_point(this) is not None else _length(m, _for_reading(m, this))

    def truth(self, m: Machine, this: Symbol) -> Truth:
        if type(this := realise(m, this)) is HeapObject:
            return m.ints.less(0, references.count(m, this))
        if type(this) is GuardedInput:
            return bool(this.source.stored_length() > 0)
        return code_point(this) is not None or bool(constants.value_of(m, this))

    def contains(self, m: Machine, this: Symbol, item: Symbol) -> Truth:
        this, item = realise(m, this), realise(m, item)
        if HeapObject in (type(this), type(item)) and m.type_of(this) is m.type_of(item):
            call = Make(operator.contains, boxing.tree(m, this), boxing.tree(m, item))
            return m.builder.unbox(m.once(lambda: boxing.build(m, call)), BOOL)
        if m.type_of(this) is str and (code := code_point(item)) is not None:
            return is_among(m, code, constants.value_of(m, this))
        return bool(constants.fold(operator.contains, *constants.value_of(m, (this, item))))

    def iterate(self, m: Machine, this: Symbol, forwards: bool) -> Ref:
        return super().iterate(m, _for_reading(m, this), forwards)

    def size(self, m: Machine, this: Symbol) -> Size:
        return _length(m, this)

    def item_at(self, m: Machine, this: Symbol, index: Size) -> Symbol:
        return _item_at(m, this, index)

    def is_read_at_run_time(self, m: Machine, this: Symbol) -> bool:
        return type(this) in (GuardedInput, HeapObject)


@record
class LazyString(StringObject, VirtualObject):
    """The string that `function(*arguments)` gives. That call cannot fail."""

    function: Callable[..., str]
    arguments: tuple[Symbol, ...]
    fixed = ("function",)
    python_type = str

    def as_constant(self, m: Machine) -> str:
        arguments = constants.value_of(m, self.arguments)
        if _has_numpy_scalar(arguments):
            m.builder.hold(_print_style)
        return self.function(*arguments)

    def materialise(self, out: Materialiser, this: Symbol) -> Make:
        return Make(self.function, *out.trees(self.arguments))


def realise(m: Machine, string: Symbol) -> Symbol:
    """Build a `LazyString` that is made from data, other than a character. The rest stay."""
    if type(string) is not LazyString or code_point(string) is not None:
        return string
    try:
        string.as_constant(m)
    except Decline:
        return m.once(lambda: HeapObject(boxing.as_object(m, string), str))
    return string


def _has_numpy_scalar(item: Any) -> bool:
    return (
        any(map(_has_numpy_scalar, item)) if type(item) is tuple else isinstance(item, np.generic)
    )


def _print_style(ignored: object) -> object:
    """The one print option that applies to scalars."""
    return np.get_printoptions()["legacy"]


def _is_data(m: Machine, string: Symbol) -> bool:
    """Whether to read a string at run time even where its value could be fixed."""
    if not _may_be_data(m, string):
        return False
    found = m.peek(string)
    if len(found) > _SHORT or type(string) is not GuardedInput:
        return len(found) > _SHORT
    return not m.inputs.sizes.is_steady(("short", str(string.source)), hash(found), _STEADY_VALUES)


def _may_be_data(m: Machine, string: Symbol) -> bool:
    """Whether the string exists before the call, and no instruction needs it as a constant."""
    return (
        type(string) is not LazyString and _hint_key(m, string) not in m.hints.specialised_strings
    )


def _hint_key(m: Machine, string: Symbol) -> tuple[type, str | bytes]:
    return m.type_of(string), m.peek(string)


def _as_input(m: Machine, string: Symbol) -> GuardedInput:
    return string if type(string) is GuardedInput else m.inputs.guarded(m.guards.root(string))


def _for_reading(m: Machine, string: Symbol) -> Symbol:
    """A guarded input or a heap object if the string is data, or else its value."""
    if type(string := realise(m, string)) is HeapObject:
        return string
    return _as_input(m, string) if _is_data(m, string) else constants.value_of(m, string)


def _length(m: Machine, string: Symbol) -> Size:
    """The length of what `_for_reading` gave."""
    if type(string) is HeapObject:
        return references.count(m, string)
    if type(string) is not GuardedInput:
        return len(m.peek(string))
    # Measuring also gives a string from CPython 3.11's legacy API the form that machine code reads.
    bool(string.source.stored_length() <= LARGEST_SIZE)
    boxed = m.inputs.forward(string)
    with m.builder.at_entry():
        return m.ints.assume(m.builder.scalar(ops.LENGTH, (boxed,), INT), 0, LARGEST_SIZE)


def _item_at(m: Machine, string: Symbol, index: Size) -> Symbol:
    """An item of what `_for_reading` gave, at an index that is in range and not negative."""
    if type(string) is HeapObject:
        found = references.operate(m, primitives.CODE_POINT, string, references.index(index))
        return LazyString(chr, (m.ints.assume(found, 0, _LAST_CODE),))
    if type(string) is not GuardedInput:
        item: str | int = m.peek(string)[m.builder.fix(index)]
        return item
    code = _read(m, string, index)
    return LazyString(chr, (code,)) if m.type_of(string) is str else code


def _read(m: Machine, string: GuardedInput, index: Size) -> Size:
    m.count(saved_work.SCALAR_OPERATION)
    code = m.builder.scalar(ops.CHARACTER, (m.inputs.forward(string), index), INT)
    return m.ints.assume(code, 0, _LAST_CODE if m.type_of(string) is str else 0xFF)


def _subscript(m: Machine, string: Symbol, index: Size) -> Symbol:
    if type(string := realise(m, string)) is HeapObject:
        return _item_at(m, string, index)
    varies = isinstance(index, Value) and _may_be_data(m, string)
    string = _as_input(m, string) if varies else _for_reading(m, string)
    if type(string) is not GuardedInput:
        index = m.builder.fix(index)
    if isinstance(index, int) and abs(index) > LARGEST_SIZE:
        raise will_raise(IndexError)
    ints, size = m.ints, _length(m, string)
    index = ints.select(ints.less(index, 0), ints.add(index, size), index)
    if m.builder.recall(within := ints.within(index, size)) is False:
        raise will_raise(IndexError)
    m.builder.check(within, reasons.OUT_OF_RANGE)
    return _item_at(m, string, index)


def code_point(item: Symbol) -> Size | None:
    """The code point of a character that is computed at run time. None for any other symbol."""
    if type(item) is not LazyString or item.function is not chr:
        return None
    (code,) = item.arguments
    assert isinstance(code, int | Value)
    return code


def code_of(m: Machine, string: Symbol) -> Size | None:
    """The code point of a string of one character, or None for one of another length."""
    if (code := code_point(string)) is not None:
        return cast(Size, known(code))
    if type(string) is HeapObject:
        is_one = m.choose(m.ints.equal(references.count(m, string), 1), guard=False)
        return code_point(_item_at(m, string, 0)) if is_one else None
    if type(string) is GuardedInput:
        return (
            _read(m, string, 0) if m.builder.decide(m.ints.equal(_length(m, string), 1)) else None
        )
    value = constants.value_of(m, string)
    return ord(value) if len(value) == 1 else None


def character(m: Machine, code: Size) -> Symbol:
    m.builder.check(m.ints.within(code, _LAST_CODE + 1), reasons.WILL_RAISE)
    return chr(code) if isinstance(code, int) else LazyString(chr, (code,))


def position(m: Machine, code: Size, candidates: Sequence[str]) -> Size:
    """The place of the first of some strings that equals a character, or -1."""
    if len(candidates) > _MOST_CANDIDATES:
        raise Decline(reasons.TOO_LONG, f"a search among over {_MOST_CANDIDATES} characters")
    found: Size = -1
    for place, candidate in reversed(list(enumerate(candidates))):
        if len(candidate) == 1:
            found = m.ints.select(m.ints.equal(code, ord(candidate)), place, found)
    return found


def is_among(m: Machine, code: Size, candidates: Sequence[str]) -> Truth:
    return m.ints.at_most(0, position(m, code, candidates))


def prefer_constants(m: Machine, operands: Iterable[Symbol]) -> None:
    """After a refusal: start again with the short strings that these came from as constants."""
    specialise(m, _origins(m, operands))


def specialise(m: Machine, candidates: Iterable[GuardedInput]) -> None:
    """Start again with the first of some strings as a constant, if one is short enough."""
    for string in candidates:
        if (
            len(m.peek(string)) <= _LONGEST_SPECIALISED
            and type(m.resolve(string)) is not GuardedInput
        ):
            if _may_be_data(m, string):
                m.hints.specialised_strings.add(_hint_key(m, string))
                raise Restart


def in_progress(m: Machine) -> Iterator[GuardedInput]:
    """The strings that the path is looping over at run time, innermost first."""
    for frame in reversed(m.state.frames):
        for item in reversed(frame.stack):
            for _, found in iteration.beneath(m, item):
                if type(found) is SequenceIterator and type(found.sequence) is GuardedInput:
                    if m.type_of(found.sequence) in KINDS:
                        yield found.sequence


def _origins(m: Machine, items: Iterable[Symbol]) -> Iterator[GuardedInput]:
    for item in items:
        if type(item) is Value and item.op is ops.CHARACTER:
            yield m.inputs.guarded(m.inputs.oracle.sources[item.args[0]])
        elif type(item) is tuple:
            yield from _origins(m, item)
        elif type(item) is LazyString:
            yield from _origins(m, item.arguments)
        elif type(item) is BuiltinMethod:
            yield from _origins(m, [item.owner])
