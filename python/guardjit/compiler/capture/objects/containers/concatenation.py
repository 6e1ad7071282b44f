"""The operators that make a container from others: `+`, `*` and `|`."""

import operator
from typing import Any

from guardjit.compiler import reasons
from guardjit.compiler.capture.objects import (
    boxing,
    classes,
    heap_calls,
    iteration,
    protocol,
    references,
)
from guardjit.compiler.capture.objects.containers import dicts, lists, sequences
from guardjit.compiler.capture.objects.containers.virtual_lists import VirtualList
from guardjit.compiler.capture.state import profiles
from guardjit.compiler.capture.state.machine import Machine, Outcome
from guardjit.compiler.capture.state.symbols import MISSING, HeapObject, Ref, Symbol, is_constant
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.materialisation import Make
from guardjit.compiler.reasons import Decline

_FEW_COPIES = 64


def combine(m: Machine, name: str, left: Symbol, right: Symbol) -> Outcome:
    """`+` or `*` on tuples and lists, and `|` on dicts. Gives MISSING for anything else."""
    first, second = m.type_of(left), m.type_of(right)
    if first is list and name == "iadd" and not classes.is_numeric(second):
        return lists.extend_from(m, left, right, left) or left
    if first is second and first in (tuple, list) and name in ("add", "iadd"):
        if sequences.is_long(m, left) or sequences.is_long(m, right):
            return _derive(m, first, operator.add, left, right)
        content = sequences.items(m, left) + sequences.items(m, right)
        return lists.new(m, content) if first is list else tuple(content)
    if first is second is dict and name == "or":
        if not (dicts.is_long(m, left) or dicts.is_long(m, right)):
            return dicts.new(m, dicts.entries(m, left) | dicts.entries(m, right))
    if name == "mul" or (name == "imul" and first is not list):
        for sequence, count in ((left, right), (right, left)):
            if m.type_of(sequence) in (tuple, list) and m.type_of(count) in (int, bool):
                return _repeat(m, sequence, protocol.integer(m, count))
    return _by_call(m, name, left, right)


def _repeat(m: Machine, sequence: Symbol, count: Any) -> Symbol:
    python = m.type_of(sequence)
    if sequences.is_long(m, sequence) or (
        python is list and (isinstance(count, Value) or count > _FEW_COPIES)
    ):
        return _derive(m, python, operator.mul, sequence, count)
    content, count = sequences.items(m, sequence), m.builder.fix(count)
    if len(content) * count > iteration.MOST_ITEMS:
        raise Decline(reasons.TOO_LONG, "a long tuple")
    return lists.new(m, content * count) if python is list else tuple(content * count)


def _derive(m: Machine, python: type, function: Any, *operands: Symbol) -> Symbol:
    """A call on copies of the virtual lists, which so stay virtual."""
    trees, parents = list[Any](), list[Symbol]()
    for item in operands:
        if type(m.view(item) if m.type_of(item) is list else None) is VirtualList:
            item = tuple(sequences.items(m, item))
            trees.append([boxing.tree(m, part) for part in item])
        else:
            trees.append(boxing.tree(m, item))
        parents += [item] * (m.type_of(item) in (list, tuple))
    return boxing.derive(m, python, Make(function, *trees), *parents)


def _by_call(m: Machine, name: str, left: Symbol, right: Symbol) -> Symbol:
    """Any other operator between built-in containers, or between one and a count."""
    first, second = m.type_of(left), m.type_of(right)
    if first not in profiles.CONTAINERS or second not in (*profiles.CONTAINERS, int):
        return MISSING
    if is_constant((left, right)) or (second is int and name not in ("mul", "imul")):
        return MISSING
    function = getattr(operator, f"__{name}__")
    if name in ("eq", "ne", "lt", "le", "gt", "ge"):
        return heap_calls.result(m, heap_calls.call(m, function, (left, right)), True)
    if first is not second and second is not int and not {first, second} <= {*profiles.SETS}:
        return MISSING
    if name.startswith("i") and type(left) is Ref:
        references.require_heap(m, left)
    found, held = heap_calls.call(m, function, (left, right)), heap_calls.held(m, left)
    m.profiles.add_length(known := references.contents(m, held), profiles.VARIES)
    if second is not int:
        m.profiles.merge(known, references.contents(m, heap_calls.held(m, right)))
    return HeapObject(references.adopt(m, found, first, known).handle, held.cls, held.type_code)
