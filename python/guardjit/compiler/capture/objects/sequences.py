"""Subscripts, concatenation and repetition of tuples, lists, ranges and strings."""

import operator
from typing import Any

from guardjit.compiler import reasons
from guardjit.compiler.capture.deopt.materialisation import Materialiser
from guardjit.compiler.capture.objects import (
    arithmetic,
    dicts,
    frames,
    heap_lists,
    iterators,
    lists,
    strings,
)
from guardjit.compiler.capture.state import models
from guardjit.compiler.capture.state.machine import Control, Machine, will_raise
from guardjit.compiler.capture.state.paths import Mode
from guardjit.compiler.capture.state.symbols import MISSING, Symbol
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.materialisation import Make
from guardjit.compiler.reasons import Decline

_FEW_COPIES = 64


def _bounds(m: Machine, key: Symbol) -> list[Any]:
    key = m.resolve(key)
    parts = key.start, key.stop, key.step
    return [None if m.type_of(p) is type(None) else arithmetic.integer(m, p) for p in parts]


def subscript(m: Machine, sequence: Symbol, key: Symbol) -> Symbol:
    kind = m.type_of(sequence)
    if m.type_of(key) is not slice:
        index = arithmetic.integer(m, key)
        if kind is range:
            return _of_range(m, sequence, index)
        read = strings.subscript if kind in strings.KINDS else lists.get
        return read(m, sequence, index)
    bounds = _bounds(m, key)
    if kind is list and lists.is_long(m, sequence):
        call = Make(operator.getitem, heap_lists.handle(m, sequence), slice(*bounds))
        return lists.derive(m, call, sequence)
    cut = slice(*[None if bound is None else m.builder.fix(bound) for bound in bounds])
    if kind in strings.KINDS:
        return _fold(dicts.constant(m, sequence), cut)
    if kind is range:
        return _fold(range(*map(m.builder.fix, iterators.range_parts(m, sequence))), cut)
    content = _fold(lists.items(m, sequence), cut)
    return lists.new(m, content) if kind is list else tuple(content)


def _fold(sequence: Any, key: Any) -> Any:
    try:
        return sequence[key]
    except (IndexError, ValueError) as error:
        raise will_raise(type(error)) from None


def _of_range(m: Machine, sequence: Symbol, index: Any) -> Symbol:
    ints, (start, stop, step) = m.ints, iterators.range_parts(m, sequence)
    size = iterators.range_length(m, start, stop, step)
    index = ints.select(ints.less(index, 0), ints.add(index, size), index)
    m.builder.check(ints.within(index, size), reasons.OUT_OF_RANGE)
    return ints.add(start, ints.multiply(index, step, checked=True), checked=True)


def extend(m: Machine, target: Symbol, added: Symbol, result: Symbol = MISSING) -> Control | None:
    """Add the items of any iterable to a list. `result` is what the instruction then leaves."""
    if iterators.is_countable(m, iterators.start(m, added)):
        lists.extend(m, target, iterators.items_of(m, added))
        return None
    if m.type_of(added) is list:  # It may be the target itself.
        added = lists.derive(m, Make(list, heap_lists.handle(m, added)), added)
    stack = m.frame.stack
    frames.enter_model(m, models.extend, target, added)
    m.frame.mode = Mode.DISCARD
    if result is not MISSING:
        stack.append(result)
    return Control.MOVED


def combine(m: Machine, name: str, left: Symbol, right: Symbol) -> Symbol:
    """`+` or `*` on tuples and lists, and `|` on dicts. Gives MISSING for anything else."""
    first, second = m.type_of(left), m.type_of(right)
    if first is list and name == "iadd" and not arithmetic.is_numeric(second):
        return extend(m, left, right, left) or left
    if first is second and first in (tuple, list) and name in ("add", "iadd"):
        if heap_lists.is_heap_list(m, left) or heap_lists.is_heap_list(m, right):
            return lists.derive(m, _real_call(m, operator.add, left, right), left, right)
        content = lists.items(m, left) + lists.items(m, right)
        return lists.new(m, content) if first is list else tuple(content)
    if first is second is dict and name == "or":
        return dicts.new(m, dicts.entries(m, left) | dicts.entries(m, right))
    if name == "mul" or (name == "imul" and first is not list):
        for sequence, count in ((left, right), (right, left)):
            if m.type_of(sequence) in (tuple, list) and m.type_of(count) in (int, bool):
                return _repeat(m, sequence, arithmetic.integer(m, count))
    return MISSING


def _repeat(m: Machine, sequence: Symbol, count: Any) -> Symbol:
    is_list = m.type_of(sequence) is list
    if is_list and (
        isinstance(count, Value) or count > _FEW_COPIES or heap_lists.is_heap_list(m, sequence)
    ):
        return lists.derive(m, _real_call(m, operator.mul, sequence, count), sequence)
    content, count = lists.items(m, sequence), m.builder.fix(count)
    if len(content) * count > lists.MOST_ITEMS:
        raise Decline(reasons.TOO_LONG, "a long tuple")
    return lists.new(m, content * count) if is_list else tuple(content * count)


def _real_call(m: Machine, function: Any, *operands: Symbol) -> Make:
    """A call on copies of the lists that are not real, which must hold nothing mutable."""
    materialiser, trees = Materialiser(m, m.state), list[Any]()
    for item in operands:
        if m.type_of(item) is list and not heap_lists.is_heap_list(m, item):
            trees.append([materialiser.tree(part) for part in lists.items(m, item)])
        else:
            trees.append(heap_lists.handle(m, item) if m.type_of(item) is list else item)
    if materialiser.built:
        raise Decline(reasons.NOT_CONSTANT, "the length of a list of mutable objects")
    return Make(function, *trees)
