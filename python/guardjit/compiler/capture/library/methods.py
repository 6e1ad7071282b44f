"""The methods of lists, tuples and strings."""

from collections.abc import Callable

from guardjit.compiler import reasons
from guardjit.compiler.capture.objects import (
    arithmetic,
    dicts,
    iterators,
    lists,
    sequences,
    strings,
)
from guardjit.compiler.capture.opcodes import operators, text
from guardjit.compiler.capture.opcodes.calls import method_of
from guardjit.compiler.capture.state.machine import Machine, will_raise
from guardjit.compiler.capture.state.symbols import Symbol, is_constant

_PURE_STRING_METHODS = (
    "capitalize casefold count endswith find index isalnum isalpha isdigit islower isupper lower "
    "lstrip partition removeprefix removesuffix replace rfind rpartition rsplit rstrip split "
    "startswith strip title upper"
).split()


@method_of(list, "append")
def append(m: Machine, target: Symbol, item: Symbol, /) -> Symbol:
    lists.extend(m, target, [item])
    return None


@method_of(list, "extend")
def extend(m: Machine, target: Symbol, added: Symbol, /) -> Symbol:
    return sequences.extend(m, target, added, None)


@method_of(list, "pop")
def pop(m: Machine, target: Symbol, index: Symbol = -1, /) -> Symbol:
    return lists.pop(m, target, arithmetic.integer(m, index))


@method_of(list, "insert")
def insert(m: Machine, target: Symbol, index: Symbol, item: Symbol, /) -> Symbol:
    content = lists.items(m, target)
    content.insert(m.builder.fix(arithmetic.integer(m, index)), item)
    lists.replace(m, target, content)
    return None


@method_of(list, "reverse")
def reverse(m: Machine, target: Symbol, /) -> Symbol:
    lists.replace(m, target, lists.items(m, target)[::-1])
    return None


@method_of(list, "copy")
def copy(m: Machine, target: Symbol, /) -> Symbol:
    return sequences.subscript(m, target, slice(None))


@method_of(list, "index")
@method_of(tuple, "index")
def index(m: Machine, sequence: Symbol, item: Symbol, /) -> Symbol:
    for number, candidate in enumerate(lists.items(m, sequence)):
        if operators.equal(m, candidate, item):
            return number
    raise will_raise(ValueError)


@method_of(str, "join")
def join(m: Machine, separator: Symbol, parts: Symbol, /) -> Symbol:
    content = tuple(iterators.items_of(m, parts))
    if not all(m.type_of(part) is str for part in content):
        m.refuse("joining", parts)
    if is_constant((separator, content)):
        return separator.join(content)
    return text.compose(str.join, separator, content)


def _folding(name: str) -> Callable[..., Symbol]:
    def method(m: Machine, /, *args: Symbol) -> Symbol:
        if name in ("find", "index") and len(args) == 2 and strings.is_character(args[1]):
            place = strings.position(m, args[1], dicts.constant(m, args[0]))
            m.builder.check(name == "find" or m.ints.at_most(0, place), reasons.WILL_RAISE)
            return place
        return operators.fold(m, getattr(str, name), *dicts.constant(m, args))

    return method


for _name in _PURE_STRING_METHODS:
    method_of(str, _name)(_folding(_name))
