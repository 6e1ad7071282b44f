"""Builds tuples, lists, dicts and slices, and unpacks them."""

import numpy as np

from guardjit.compiler import reasons
from guardjit.compiler.bytecode import Opcode
from guardjit.compiler.capture.objects import classes, heap_calls, iteration, references
from guardjit.compiler.capture.objects.containers import dicts, lists, sequences
from guardjit.compiler.capture.objects.containers.sequence_iterators import SequenceIterator
from guardjit.compiler.capture.objects.protocol import kind_of
from guardjit.compiler.capture.state import saved_work
from guardjit.compiler.capture.state.hints import Drain
from guardjit.compiler.capture.state.machine import Control, Machine, handles, will_raise
from guardjit.compiler.capture.state.symbols import Symbol, ref_of
from guardjit.compiler.reasons import Decline


@handles(Opcode.BUILD_TUPLE)
def build_tuple(m: Machine, count: int) -> None:
    m.push(tuple(m.pop_many(count)))


@handles(Opcode.BUILD_LIST)
def build_list(m: Machine, count: int) -> None:
    m.push(lists.new(m, m.pop_many(count)))


@handles(Opcode.BUILD_SLICE)
def build_slice(m: Machine, count: int) -> None:
    m.push(slice(*m.pop_many(count)))


@handles(Opcode.BUILD_DICT)
def build_dict(m: Machine, count: int) -> None:
    flat = m.pop_many(2 * count)
    mapping = dicts.new(m, {})
    for key, value in zip(flat[::2], flat[1::2], strict=True):
        kind_of(m, mapping).set_item(m, mapping, key, value)
    m.push(mapping)


@handles(Opcode.BUILD_KEYED_DICT)
def build_keyed_dict(m: Machine, keys: tuple[Symbol, ...]) -> None:
    m.push(dicts.new(m, dict(zip(keys, m.pop_many(len(keys)), strict=True))))


@handles(Opcode.LIST_TO_TUPLE)
def list_to_tuple(m: Machine, _: None) -> None:
    m.push(sequences.as_tuple(m, m.pop()))


def _is_growing(m: Machine, found: SequenceIterator) -> bool:
    return m.type_of(found.sequence) is list and sequences.is_long(m, found.sequence)


def _unpacked(m: Machine, item: Symbol, count: int) -> list[Symbol]:
    """The items of an iterable that should have `count`, which is checked if it is not known."""
    if m.type_of(item) is np.ndarray and (shape := m.array(item).array.shape):
        m.builder.check(m.settled(m.ints.equal(shape[0], count)), reasons.WILL_RAISE)
        m.count(saved_work.ARRAY_OPERATION)  # NumPy ends the iteration by raising an IndexError.
    elif (m.type_of(item) is list or classes.is_tuple(m, item)) and sequences.is_long(m, item):
        m.builder.check(m.ints.equal(sequences.length(m, item), count), reasons.WILL_RAISE)
        return [references.load_item(m, item, index)[1] for index in range(count)]
    elif iteration.is_generator(m, item):
        raise Drain(ref_of(item), count)
    elif (
        type(found := m.view(item)) is SequenceIterator and found.forwards and _is_growing(m, found)
    ):
        left = m.ints.subtract(sequences.length(m, found.sequence), found.next_index)
        m.builder.check(m.ints.equal(left, count), reasons.WILL_RAISE)
        content = [iteration.take(m, item) for _ in range(count)]
        iteration.exhaust(m, item)
        return content
    else:
        return iteration.items_of(m, item)
    iterator = iteration.start(m, item)
    return [iteration.take(m, iterator) for _ in range(count)]


@handles(Opcode.UNPACK)
def unpack(m: Machine, count: int) -> None:
    content = _unpacked(m, m.pop(), count)
    if len(content) != count:
        raise will_raise(ValueError, "in unpacking")
    m.frame.stack += reversed(content)


@handles(Opcode.UNPACK_STAR)
def unpack_with_star(m: Machine, counts: tuple[int, int]) -> None:
    content = iteration.items_of(m, m.pop())
    before, end = counts[0], len(content) - counts[1]
    if end < before:
        raise will_raise(ValueError, "in unpacking")
    m.frame.stack += reversed(
        [*content[:before], lists.new(m, content[before:end]), *content[end:]]
    )


def _target(m: Machine, depth: int, kind: type) -> Symbol:
    """The container under construction. After a break it is a guarded input."""
    target = m.frame.stack[-depth]
    if m.type_of(target) is not kind:
        m.refuse("building", target)
    return target


@handles(Opcode.LIST_APPEND)
def append(m: Machine, depth: int) -> None:
    item = m.pop()
    lists.extend(m, _target(m, depth, list), [item])


@handles(Opcode.LIST_EXTEND)
def extend(m: Machine, depth: int) -> Control | None:
    added = m.pop()
    return lists.extend_from(m, _target(m, depth, list), added)


@handles(Opcode.DICT_ADD)
def add_entry(m: Machine, depth: int) -> None:
    key, value = m.pop_many(2)
    target = _target(m, depth, dict)
    kind_of(m, target).set_item(m, target, key, value)


@handles(Opcode.DICT_UPDATE, Opcode.DICT_MERGE)
def add_entries(m: Machine, depth: int) -> None:
    mapping = m.pop()
    target = _target(m, depth, dict)
    if m.type_of(mapping) is not dict:
        m.refuse("unpacking", mapping)
    if m.frame.instruction.op is Opcode.DICT_UPDATE and (
        dicts.is_long(m, target) or references.is_on_heap(m, mapping)
    ):
        heap_calls.method(m, target, "update", (mapping,), {})
        return
    added = dicts.entries(m, mapping)
    if (
        m.frame.instruction.op is Opcode.DICT_MERGE
        and added.keys() & dicts.entries(m, target).keys()
    ):
        raise Decline(reasons.WILL_RAISE, "a keyword is repeated")
    for key, value in added.items():
        dicts.assign(m, target, key, value)
