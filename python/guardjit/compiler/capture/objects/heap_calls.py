"""Calls of CPython's own functions on containers, for what has no operation in the graph."""

import array
import types
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from guardjit.compiler import reasons
from guardjit.compiler.capture.deopt import exits
from guardjit.compiler.capture.objects import boxing, classes, nans, references
from guardjit.compiler.capture.state import profiles, saved_work
from guardjit.compiler.capture.state.heap_accesses import ANY_NAME, Access
from guardjit.compiler.capture.state.machine import Machine
from guardjit.compiler.capture.state.permanence import is_permanent
from guardjit.compiler.capture.state.profiles import (
    ITEM,
    KEY,
    LIKELY_LENGTH,
    VARIES,
    Contents,
    Kind,
    Slot,
)
from guardjit.compiler.capture.state.symbols import (
    MISSING,
    HeapObject,
    Keywords,
    Ref,
    Symbol,
    Unknown,
)
from guardjit.compiler.ir import primitives
from guardjit.compiler.ir.building.examples import MOST_ELEMENTS
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.materialisation import Make, flatten

_ADD_ONE = frozenset("add append appendleft insert setdefault".split())
_ADD_ALL = frozenset("extend extendleft symmetric_difference_update update".split())
_SEARCH = frozenset("add count discard get index pop remove setdefault".split())
_GIVE_NONE = (_ADD_ONE | _ADD_ALL) - {"setdefault"} | frozenset(
    "byteswap clear difference_update discard frombytes fromlist intersection_update remove "
    "reverse rotate sort subtract".split()
)
_GIVE_COPY = frozenset("copy difference intersection symmetric_difference union".split())
_GIVE_ITEM = frozenset("get pop popleft setdefault".split())
_EXAMPLES: dict[str, Any] = {
    **dict.fromkeys(["count", "find", "index", "total"], 1),
    **dict.fromkeys(["isdisjoint", "issubset", "issuperset"], True),
}
_DEEPEST = 4


def may_run_code(m: Machine, *items: Symbol, hooks: Sequence[str] = ("__hash__", "__eq__")) -> bool:
    """Whether to expect the user's code in hashing or comparing these, or feedback has shown it."""
    if "__eq__" in hooks:
        nans.note_searched(m, items)
    if m.state.location in m.feedback.runs_code:
        return True
    for item in items:
        if type(item) is tuple:
            if may_run_code(m, *item, hooks=hooks):
                return True
        elif (python := m.type_of(item)) is not Unknown and has_hook(python, hooks):
            return True
    return False


def has_hook(python: type, hooks: Sequence[str]) -> bool:
    if python in profiles.CONTAINERS or is_permanent(python):
        return python in profiles.SETS
    return any(
        name in vars(base) for base in python.__mro__ if not is_permanent(base) for name in hooks
    )


def holds_plain_data(m: Machine, known: Slot, depth: int = 0) -> bool:
    """Whether the profile has only numbers, strings and arrays, in tuples and lists."""
    for kind, held in list(known.find().kinds.items()):
        if kind.python in (list, tuple):
            if depth == _DEEPEST or not holds_plain_data(m, m.profiles.slot(held, ITEM), depth + 1):
                return False
        elif (
            kind != profiles.NONE and kind.python is not str and not classes.is_numeric(kind.python)
        ):
            return False
    return True


def require_plain(m: Machine, sequence: Symbol) -> Value:
    """The object for a list or tuple that NumPy and `sorted` can read without running code."""
    if not holds_plain_data(m, references.slot(m, sequence)):
        m.refuse("passing objects to a library", sequence)
    m.builder.check(references.operate(m, primitives.IS_PLAIN, sequence), reasons.RUNS_CODE)
    return references.hold(m, sequence).handle


def example_of(m: Machine, known: Contents) -> list[Any]:
    """A list like those of a profile, and of a bounded size."""
    known = known.find()
    if sample := next((s for s in known.samples if type(s) in (list, tuple) and s), None):
        if len(sample) > MOST_ELEMENTS or len(known.lengths) > 1:
            m.builder.examples.has_estimates = True
        if len(known.lengths) > 1 and len(sample) < LIKELY_LENGTH:
            sample = (sample * LIKELY_LENGTH)[:LIKELY_LENGTH]
        first = sample[0]
        size = (
            first.size
            if type(first) is np.ndarray
            else len(first)
            if type(first) in (list, tuple)
            else 1
        )
        return list(sample[: max(2, MOST_ELEMENTS // max(size, 1))])
    m.builder.examples.has_estimates = True
    kinds = m.profiles.rely_on(m.profiles.slot(known, ITEM)).kinds
    items = [example_of(m, held) if type(held) is Contents else held for held in kinds.values()]
    if any(type(item) in (list, np.ndarray) for item in items):
        items = items[-1:]
    length = min(known.lengths) if len(known.lengths) == 1 else VARIES
    length = length if length > 0 else LIKELY_LENGTH
    return (items * length)[: max(length, len(items))]


def call(
    m: Machine, function: Any, args: Sequence[Symbol], kwargs: "Keywords | None" = None
) -> Value:
    """Call a function, or a method by name, that may change its first argument and run any code.

    The instruction must do nothing afterwards that can exit.
    """
    trees = [boxing.tree(m, item) for item in args]
    named = {name: boxing.tree(m, item) for name, item in (kwargs or {}).items()}
    callee = function
    if type(function) is str:
        callee = _method_in_c(m.type_of(args[0]), function) or Make(getattr, trees.pop(0), function)
    exits.snapshot_before_instruction(m)
    m.count(saved_work.HEAP_CALL)
    nans.before_boxing(m, flatten(made := Make(callee, *trees, **named))[1])
    node = m.builder.call(made, op=primitives.CALL_USER)
    for place, item in enumerate(args):
        if (python := m.type_of(item)) in (list, dict):
            access = Access(references.hold(m, item).handle, python, place == 0, ANY_NAME)
            m.accesses.note_access(node, access)
    return node


def _method_in_c(python: type, name: str) -> Any:
    """The method that every object of a class has, which can be called without binding it."""
    found = vars(python).get(name) if python in profiles.CONTAINERS else None
    is_fixed = type(found) is types.MethodDescriptorType and not python.__dictoffset__
    return found if is_fixed else None


def held(m: Machine, container: Symbol) -> HeapObject:
    """`references.hold`, also for a constant tuple or frozenset, or a tuple of symbols."""
    if type(container) not in (tuple, frozenset):
        return references.hold(m, container)
    found = references.adopt(m, boxing.as_object(m, container), type(container))
    boxing.absorb(m, references.contents(m, found), tuple(container))  # type: ignore[arg-type]
    return found


def result(m: Machine, found: Value, example: Any = MISSING) -> HeapObject:
    """What a call gave, which is expected to be like the example or else is learnt by feedback."""
    known = m.profiles.root(m.state.location, Slot)
    m.profiles.add_objects(known, [] if example is MISSING else [example])
    return references.unchecked(m, found, known)


def method(
    m: Machine, owner: Symbol, name: str, args: Sequence[Symbol], kwargs: Keywords
) -> Symbol:
    """Any method of a built-in container."""
    if type(owner) is Ref:
        references.require_heap(m, owner)
    owner = held(m, owner) if type(owner) in (tuple, frozenset) else owner
    if name in _SEARCH:
        nans.note_searched(m, args[:1])
    found, python = call(m, name, (owner, *args), kwargs), m.type_of(owner)
    known, is_dict = references.contents(m, owner), python in profiles.DICTS
    _note_additions(m, known, is_dict, name, args)
    if name in _GIVE_NONE:
        m.profiles.add_length(known, VARIES)
        return None
    if name in _GIVE_COPY and python is not array.array:
        return references.adopt(m, found, python, known)
    if name in _GIVE_ITEM:
        items = m.profiles.slot(known, ITEM)
        if is_dict and (name != "pop" or len(args) > 1):
            boxing.observe(m, items, args[1] if len(args) > 1 else None)
        return references.unchecked(m, found, items)
    given = result(m, found, _EXAMPLES.get(name, MISSING))
    if name in ("popitem", "most_common", "tolist"):
        _note_listing(m, m.unchecked[found][1], known, name)
    return given


def _note_additions(
    m: Machine, known: Contents, is_dict: bool, name: str, args: Sequence[Symbol]
) -> None:
    if args and name in _ADD_ONE:
        boxing.observe(
            m, m.profiles.slot(known, KEY if is_dict else ITEM), args[0 if is_dict else -1]
        )
    for source in args if name in _ADD_ALL or name in ("union", "symmetric_difference") else ():
        if is_dict and m.type_of(source) in profiles.DICTS:
            m.profiles.merge(known, references.contents(m, source))
        elif not is_dict:
            boxing.absorb(m, known, source)


def _note_listing(m: Machine, given: Slot, known: Contents, name: str) -> None:
    profile = m.profiles
    if name != "popitem":
        listed = profile.add_kind(given, Kind(list))
        profile.add_length(listed, VARIES)
        given = profile.slot(listed, ITEM)
    if name == "tolist":
        profile.merge_slots(given, profile.slot(known, ITEM))
    else:
        note_pairs(m, given, known)


def note_pairs(m: Machine, given: Slot, mapping: Contents) -> None:
    """Note that a slot holds the (key, value) pairs of a dict."""
    pair = m.profiles.add_kind(given, Kind(tuple))
    m.profiles.add_length(pair, 2)
    for index, name in enumerate((KEY, ITEM)):
        m.profiles.merge_slots(m.profiles.slot(pair, index), m.profiles.slot(mapping, name))


def read_attribute(m: Machine, owner: Symbol, name: str) -> Symbol:
    """A data attribute of a built-in container, such as `maxlen`."""
    known = references.contents(m, owner)
    if type(getattr(m.type_of(owner), name)) is types.MemberDescriptorType:
        # It may be any object, and what is built is taken to be new.
        found = references.operate(m, primitives.LOAD_FIELD, owner, references.literal(m, name))
    else:
        call = Make(getattr, references.hold(m, owner).handle, name)
        found = m.once(lambda: boxing.build(m, call))
    return references.refine(m, found, m.profiles.slot(known, name), name)


def name_in(m: Machine, key: Symbol) -> Hashable:
    """What an `Access` needs to know of a key."""
    return key if type(key) is str else ANY_NAME if m.type_of(key) in (str, Unknown) else None
