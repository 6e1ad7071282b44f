"""The methods of lists, tuples and strings."""

from collections.abc import Callable

from guardjit.compiler import reasons
from guardjit.compiler.capture.objects import (
    boxing,
    calls,
    constants,
    heap_calls,
    iteration,
    protocol,
    references,
)
from guardjit.compiler.capture.objects.calls import method_of
from guardjit.compiler.capture.objects.containers import equality, lists, sequences, strings
from guardjit.compiler.capture.objects.protocol import kind_of
from guardjit.compiler.capture.opcodes import operators, text
from guardjit.compiler.capture.state import models
from guardjit.compiler.capture.state.machine import Machine, Outcome, will_raise
from guardjit.compiler.capture.state.profiles import Slot
from guardjit.compiler.capture.state.symbols import HeapObject, Symbol, is_constant
from guardjit.compiler.ir import primitives
from guardjit.compiler.ir.materialisation import Make

_PURE_STRING_METHODS = (
    "capitalize casefold count endswith find index isalnum isalpha isdigit islower isupper lower "
    "lstrip partition removeprefix removesuffix replace rfind rpartition rsplit rstrip split "
    "startswith strip title upper"
).split()
_STRING_RESULTS: dict[str, object] = {  # An example, for those that give no string.
    **dict.fromkeys(["count", "find", "index", "rfind"], 1),
    **dict.fromkeys(["endswith", "startswith"], True),
    **dict.fromkeys(["partition", "rpartition"], ("", "", "")),
    **dict.fromkeys(["rsplit", "split"], [""]),
}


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
    place = references.index(protocol.integer(m, index))
    if isinstance(place, int) and lists.is_virtual(m, target):
        content = sequences.items(m, target)
        content.insert(place, item)
        lists.replace(m, target, content)
        return None
    if lists.is_virtual(m, target):
        references.require_heap(m, target)
    lists.resized(m, target)
    stored = boxing.as_item(m, item, references.slot(m, target))
    references.operate(m, primitives.LIST_INSERT, target, place, stored)
    return None


@method_of(list, "reverse")
def reverse(m: Machine, target: Symbol, /) -> Symbol:
    if not lists.is_virtual(m, target):
        return heap_calls.method(m, target, "reverse", (), {})
    lists.replace(m, target, sequences.items(m, target)[::-1])
    return None


@method_of(list, "copy")
def copy(m: Machine, target: Symbol, /) -> Outcome:
    return kind_of(m, target).item(m, target, slice(None))


@method_of(list, "index")
@method_of(tuple, "index")
def index(m: Machine, sequence: Symbol, item: Symbol, /, *span: Symbol) -> Symbol:
    if span or (
        sequences.is_long(m, sequence) and sequences.needs_call_to_search(m, sequence, item)
    ):
        return heap_calls.method(m, sequence, "index", (item, *span), {})
    if sequences.is_long(m, sequence):
        found = sequences.position(m, sequence, item)
        m.builder.check(m.ints.at_most(0, found), reasons.WILL_RAISE)
        return found
    for number, candidate in enumerate(sequences.items(m, sequence)):
        if equality.same_or_equal(m, candidate, item):
            return number
    raise will_raise(ValueError)


@method_of(list, "remove")
def remove(m: Machine, target: Symbol, item: Symbol, /) -> Symbol:
    references.require_heap(m, target)
    if sequences.needs_call_to_search(m, target, item):
        return heap_calls.method(m, target, "remove", (item,), {})
    lists.pop(m, target, protocol.integer(m, index(m, target, item)))
    return None


@method_of(str, "join")
def join(m: Machine, separator: Symbol, parts: Symbol, /) -> Outcome:
    if m.type_of(parts) in (list, tuple) and sequences.is_long(m, parts):
        call = Make(str.join, boxing.tree(m, separator), references.hold(m, parts).handle)
        return HeapObject(boxing.build(m, call), str)
    if m.type_of(parts) not in (list, tuple, str):
        if not iteration.is_countable(m, iteration.start(m, parts)):
            return calls.call_model(m, models.joined, separator, parts)
    content = tuple(iteration.items_of(m, parts))
    if not all(m.type_of(part) is str for part in content):
        m.refuse("joining", parts)
    if is_constant((separator, content)):
        return str.join(*constants.value_of(m, (separator, content)))
    return text.compose(str.join, separator, content)


def _at_run_time(m: Machine, name: str, args: tuple[Symbol, ...]) -> Symbol:
    """A method of a string that was taken from a container."""
    kinds = [m.type_of(item) for item in args]
    if not all(
        kind in (str, int, type(None)) or is_constant(a)
        for a, kind in zip(args, kinds, strict=True)
    ):
        m.refuse(name, *args)
    function, known = getattr(str, name), m.profiles.root(m.state.location, Slot)
    example = _STRING_RESULTS.get(name, True if name.startswith("is") else "")
    m.profiles.add_objects(known, [example, []] if type(example) is list else [example])
    call = Make(function, *[boxing.tree(m, item) for item in args])
    return references.refine(m, m.once(lambda: boxing.build(m, call)), known)


def _folding(name: str) -> Callable[..., Symbol]:
    def method(m: Machine, /, *args: Symbol) -> Symbol:
        args = tuple([strings.realise(m, item) for item in args])
        if any(type(item) is HeapObject for item in args):
            return _at_run_time(m, name, args)
        code = strings.code_point(args[1]) if len(args) == 2 else None
        if name in ("find", "index") and code is not None:
            place = strings.position(m, code, constants.value_of(m, args[0]))
            m.builder.check(name == "find" or m.ints.at_most(0, place), reasons.WILL_RAISE)
            return place
        return operators.fold(m, getattr(str, name), *constants.value_of(m, args))

    return method


for _name in _PURE_STRING_METHODS:
    method_of(str, _name)(_folding(_name))
