"""Strings and bytes as data, whose lengths and characters are read at run time.

A character is a `Text` of its code point, so loops carry and compare it as they do an integer.
"""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from guardjit.compiler import reasons
from guardjit.compiler.capture.objects import arithmetic, dicts
from guardjit.compiler.capture.state import saved_work
from guardjit.compiler.capture.state.hints import Restart
from guardjit.compiler.capture.state.machine import Machine, will_raise
from guardjit.compiler.capture.state.symbols import MISSING, GuardedInput, Method, Symbol, Text
from guardjit.compiler.ir import ops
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
_PLAIN_KEYS = (str, int, float, tuple, type(None))


def is_data(m: Machine, string: Symbol) -> bool:
    """Whether to read a string at run time even where its value could be fixed."""
    if not _is_at_hand(m, string):
        return False
    found = m.peek(string)
    if len(found) > _SHORT or type(string) is not GuardedInput:
        return len(found) > _SHORT
    return not m.inputs.sizes.is_steady(("short", str(string.source)), hash(found), _STEADY_VALUES)


def _is_at_hand(m: Machine, string: Symbol) -> bool:
    """Whether the string exists before the call, and no instruction needs it as a constant."""
    return type(string) is not Text and _hint_key(m, string) not in m.hints.specialised_strings


def _hint_key(m: Machine, string: Symbol) -> tuple[type, str | bytes]:
    return m.type_of(string), m.peek(string)


def _name(m: Machine, string: Symbol) -> GuardedInput:
    return string if type(string) is GuardedInput else m.inputs.guarded(m.guards.root(string))


def for_reading(m: Machine, string: Symbol) -> Symbol:
    """An outside object if the string is data, or else its value."""
    return _name(m, string) if is_data(m, string) else dicts.constant(m, string)


def length(m: Machine, string: Symbol) -> Size:
    """The length of what `for_reading` gave."""
    if type(string) is not GuardedInput:
        return len(string)
    # Measuring also gives a string from CPython 3.11's legacy API the form that machine code reads.
    bool(string.source.stored_length() <= LARGEST_SIZE)
    boxed = m.inputs.forward(string)
    with m.builder.at_entry():
        return m.ints.assume(m.builder.scalar(ops.LENGTH, (boxed,), INT), 0, LARGEST_SIZE)


def item_at(m: Machine, string: Symbol, index: Size) -> Symbol:
    """An item of what `for_reading` gave, at an index that is in range and not negative."""
    if type(string) is not GuardedInput:
        return string[m.builder.fix(index)]
    code = _read(m, string, index)
    return Text(code, fixed=chr) if m.type_of(string) is str else code


def _read(m: Machine, string: GuardedInput, index: Size) -> Size:
    m.count(saved_work.SCALAR_OPERATION)
    code = m.builder.scalar(ops.CHARACTER, (m.inputs.forward(string), index), INT)
    return m.ints.assume(code, 0, _LAST_CODE if m.type_of(string) is str else 0xFF)


def subscript(m: Machine, string: Symbol, index: Size) -> Symbol:
    varies = isinstance(index, Value) and _is_at_hand(m, string)
    string = _name(m, string) if varies else for_reading(m, string)
    if type(string) is not GuardedInput:
        index = m.builder.fix(index)
    if isinstance(index, int) and abs(index) > LARGEST_SIZE:
        raise will_raise(IndexError)
    ints, size = m.ints, length(m, string)
    index = ints.select(ints.less(index, 0), ints.add(index, size), index)
    if m.builder.recall(within := ints.within(index, size)) is False:
        raise will_raise(IndexError)
    m.builder.check(within, reasons.OUT_OF_RANGE)
    return item_at(m, string, index)


def is_character(item: Symbol) -> bool:
    return type(item) is Text and item.fixed is chr


def code_of(m: Machine, string: Symbol) -> Symbol:
    """The code point of a string of one character, or None for one of another length."""
    if is_character(string):
        return known(string.parts[0])
    if type(string) is GuardedInput:
        return _read(m, string, 0) if m.builder.decide(m.ints.equal(length(m, string), 1)) else None
    string = dicts.constant(m, string)
    return ord(string) if len(string) == 1 else None


def character(m: Machine, code: Size) -> Symbol:
    m.builder.check(m.ints.within(code, _LAST_CODE + 1), reasons.WILL_RAISE)
    return chr(code) if isinstance(code, int) else Text(code, fixed=chr)


def is_filled(m: Machine, string: Symbol) -> bool:
    if type(string) is GuardedInput:
        return bool(string.source.stored_length() > 0)
    return is_character(string) or bool(dicts.constant(m, string))


def compare(m: Machine, function: Callable[[Any, Any], Any], *pair: Symbol) -> Symbol:
    """A comparison of two strings, or MISSING if it is better made on their values."""
    is_equality = function in (operator.eq, operator.ne)
    if any(map(is_character, pair)):
        codes = [code_of(m, string) for string in pair]
        if None not in codes:
            return arithmetic.call(m, function, codes)
        return function is operator.ne if is_equality else MISSING
    if is_equality and any(type(string) is str and not string for string in pair):
        return any(is_filled(m, string) for string in pair) == (function is operator.ne)
    if Text in map(type, pair) or all(type(m.resolve(string)) is str for string in pair):
        return MISSING
    operands = [m.inputs.forward(s) if type(s) is GuardedInput else s for s in pair]
    example = function(*map(m.peek, pair))
    return m.builder.unbox(m.builder.call(Make(function, *operands), example), BOOL)


def position(m: Machine, item: Text, candidates: Sequence[str]) -> Size:
    """The place of the first of some strings that equals a character, or -1."""
    if len(candidates) > _MOST_CANDIDATES:
        raise Decline(reasons.TOO_LONG, f"a search among over {_MOST_CANDIDATES} characters")
    found: Size = -1
    for place, candidate in reversed(list(enumerate(candidates))):
        if len(candidate) == 1:
            found = m.ints.select(m.ints.equal(item.parts[0], ord(candidate)), place, found)
    return found


def is_among(m: Machine, item: Text, candidates: Sequence[str]) -> Truth:
    return m.ints.at_most(0, position(m, item, candidates))


def key_in(m: Machine, mapping: Symbol, item: Symbol) -> Any:
    """A symbol as a key. For a character that is one of a dict's keys, with a branch for each.

    Gives MISSING for a character that is none of them.
    """
    if not is_character(item) or not all(
        type(key) in _PLAIN_KEYS for key in dicts.entries(m, mapping)
    ):
        return dicts.key_of(m, item)
    keys = [key for key in dicts.entries(m, mapping) if type(key) is str and len(key) == 1]
    return next((key for key in keys if m.choose(m.ints.equal(item.parts[0], ord(key)))), MISSING)


def look_up(m: Machine, mapping: Symbol, item: Symbol) -> Symbol:
    """A dict's value for a symbol, or MISSING."""
    key = key_in(m, mapping, item)
    return MISSING if key is MISSING else dicts.get(m, mapping, key)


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
            if _is_at_hand(m, string):
                m.hints.specialised_strings.add(_hint_key(m, string))
                raise Restart


def _origins(m: Machine, items: Iterable[Symbol]) -> Iterator[GuardedInput]:
    for item in items:
        if type(item) is Value and item.op is ops.CHARACTER:
            yield m.inputs.guarded(m.inputs.oracle.sources[item.args[0]])
        elif type(item) in (Text, Method, tuple):
            yield from _origins(m, item if type(item) is tuple else item.parts)
