"""The operators that make a container from others: `+`, `*` and `|`."""

import operator
from typing import Any

from guardjit.compiler import reasons
from guardjit.compiler.capture.deopt.materialisation import Materialiser
from guardjit.compiler.capture.objects import classes, iteration, protocol
from guardjit.compiler.capture.objects.containers import dicts, heap_lists, lists, sequences
from guardjit.compiler.capture.state.machine import Machine, Outcome
from guardjit.compiler.capture.state.symbols import MISSING, Symbol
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
        if heap_lists.is_heap_list(m, left) or heap_lists.is_heap_list(m, right):
            return lists.derive(m, _heap_call(m, operator.add, left, right), left, right)
        content = sequences.items(m, left) + sequences.items(m, right)
        return lists.new(m, content) if first is list else tuple(content)
    if first is second is dict and name == "or":
        return dicts.new(m, dicts.entries(m, left) | dicts.entries(m, right))
    if name == "mul" or (name == "imul" and first is not list):
        for sequence, count in ((left, right), (right, left)):
            if m.type_of(sequence) in (tuple, list) and m.type_of(count) in (int, bool):
                return _repeat(m, sequence, protocol.integer(m, count))
    return MISSING


def _repeat(m: Machine, sequence: Symbol, count: Any) -> Symbol:
    is_list = m.type_of(sequence) is list
    if is_list and (
        isinstance(count, Value) or count > _FEW_COPIES or heap_lists.is_heap_list(m, sequence)
    ):
        return lists.derive(m, _heap_call(m, operator.mul, sequence, count), sequence)
    content, count = sequences.items(m, sequence), m.builder.fix(count)
    if len(content) * count > iteration.MOST_ITEMS:
        raise Decline(reasons.TOO_LONG, "a long tuple")
    return lists.new(m, content * count) if is_list else tuple(content * count)


def _heap_call(m: Machine, function: Any, *operands: Symbol) -> Make:
    """A call on copies of the lists that are not heap lists, which must hold nothing mutable."""
    materialiser, trees = Materialiser(m, m.state), list[Any]()
    for item in operands:
        if m.type_of(item) is list and not heap_lists.is_heap_list(m, item):
            trees.append([materialiser.tree(part) for part in sequences.items(m, item)])
        else:
            trees.append(heap_lists.handle(m, item) if m.type_of(item) is list else item)
    if materialiser.built:
        raise Decline(reasons.NOT_CONSTANT, "the length of a list of mutable objects")
    return Make(function, *trees)
