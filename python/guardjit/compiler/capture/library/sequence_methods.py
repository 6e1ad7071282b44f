"""The methods of lists, tuples and strings."""

from collections.abc import Callable

from guardjit.compiler import reasons
from guardjit.compiler.capture.objects import constants, iteration, protocol
from guardjit.compiler.capture.objects.calls import method_of
from guardjit.compiler.capture.objects.containers import equality, lists, sequences, strings
from guardjit.compiler.capture.objects.protocol import kind_of
from guardjit.compiler.capture.opcodes import operators, text
from guardjit.compiler.capture.state.machine import Machine, Outcome, will_raise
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
def extend(m: Machine, target: Symbol, added: Symbol, /) -> Outcome:
    return lists.extend_from(m, target, added, None)


@method_of(list, "pop")
def pop(m: Machine, target: Symbol, index: Symbol = -1, /) -> Symbol:
    return lists.pop(m, target, protocol.integer(m, index))


@method_of(list, "insert")
def insert(m: Machine, target: Symbol, index: Symbol, item: Symbol, /) -> Symbol:
    content = sequences.items(m, target)
    content.insert(m.builder.fix(protocol.integer(m, index)), item)
    lists.replace(m, target, content)
    return None


@method_of(list, "reverse")
def reverse(m: Machine, target: Symbol, /) -> Symbol:
    lists.replace(m, target, sequences.items(m, target)[::-1])
    return None


@method_of(list, "copy")
def copy(m: Machine, target: Symbol, /) -> Outcome:
    return kind_of(m, target).item(m, target, slice(None))


@method_of(list, "index")
@method_of(tuple, "index")
def index(m: Machine, sequence: Symbol, item: Symbol, /) -> Symbol:
    for number, candidate in enumerate(sequences.items(m, sequence)):
        if equality.same_or_equal(m, candidate, item):
            return number
    raise will_raise(ValueError)


@method_of(str, "join")
def join(m: Machine, separator: Symbol, parts: Symbol, /) -> Symbol:
    content = tuple(iteration.items_of(m, parts))
    if not all(m.type_of(part) is str for part in content):
        m.refuse("joining", parts)
    if is_constant((separator, content)):
        return str.join(*constants.value_of(m, (separator, content)))
    return text.compose(str.join, separator, content)


def _folding(name: str) -> Callable[..., Symbol]:
    def method(m: Machine, /, *args: Symbol) -> Symbol:
        code = strings.code_point(args[1]) if len(args) == 2 else None
        if name in ("find", "index") and code is not None:
            place = strings.position(m, code, constants.value_of(m, args[0]))
            m.builder.check(name == "find" or m.ints.at_most(0, place), reasons.WILL_RAISE)
            return place
        return operators.fold(m, getattr(str, name), *constants.value_of(m, args))

    return method


for _name in _PURE_STRING_METHODS:
    method_of(str, _name)(_folding(_name))
