"""Forgets what is known of an object when compiling, so that one version of the code serves.

A guarded input, a virtual object and a heap object cannot meet in a parameter until all are heap
objects. Without this, all the code that follows would be captured once for each.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from guardjit.compiler.capture import loop_guesses
from guardjit.compiler.capture.deopt import exits
from guardjit.compiler.capture.objects import boxing, heap_calls, iteration, references
from guardjit.compiler.capture.objects.containers import sequences
from guardjit.compiler.capture.objects.containers.sequence_iterators import SequenceIterator
from guardjit.compiler.capture.state import profiles, saved_work
from guardjit.compiler.capture.state.hints import Abandon
from guardjit.compiler.capture.state.machine import Machine
from guardjit.compiler.capture.state.paths import State
from guardjit.compiler.capture.state.symbols import GuardedInput, HeapObject, Ref, Symbol
from guardjit.compiler.reasons import Decline

_FEW_INPUTS = 2  # So many may meet and keep their own versions, in which their fields are known.
_FEW_LENGTHS = 2  # Of a virtual list, at one join.
_MOST_UNROLLED = 200  # Instructions, in a loop over like items that does no work on arrays.


def _is_object(item: Symbol) -> bool:
    """Whether this is a guarded input that could as well be a heap object."""
    if type(item) is not GuardedInput or not item.source.exists():
        return False
    kind = profiles.kind_of_object(item.source.peek())
    return kind.python is list or (kind.detail is None and profiles.is_instance_class(kind.python))


def as_heap_object(m: Machine, item: Symbol, build: bool = False) -> Symbol:
    """A virtual object is changed only if it may be built. Most symbols stay as they are."""
    if _is_object(item):
        return references.hold(m, item)
    if build and type(item) is Ref and m.state.heap[item].slots() is not None:
        exits.keep_snapshot_current(m)
        mark, heap, escaped = m.builder.mark(), m.state.heap, m.state.escaped
        try:
            boxing.escape(m, item)
        except Decline:
            m.builder.roll_back(mark)
            m.state.heap, m.state.escaped = heap, escaped
    return item


def at_join(m: Machine, states: Sequence[State]) -> None:
    """Widen the inputs and lists that meet a heap object in a variable, and several inputs."""
    depth = len(states[0].frames) - 1
    frames = [state.frames[-1] for state in states]
    if any(frame.program is not frames[0].program for frame in frames):
        return
    for name in sorted(m.hints.live(states[0], depth)):
        column = [frame.locals.get(name) for frame in frames]
        grows = type(column[0]) is Ref and _has_many_lengths(m, states, column)
        if len(distinct := {id(item): item for item in column}) == 1 and not grows:
            continue
        inputs = sum(map(_is_object, distinct.values()))
        if inputs > _FEW_INPUTS or (inputs and any(map(_is_on_heap, states, column))):
            for frame in frames:
                if _is_object(item := frame.locals.get(name)):
                    frame.locals[name] = references.hold(m, item)
        if grows or any(map(_is_on_heap, states, column)):
            for state, item in zip(states, column, strict=True):
                if type(item) is Ref and state.heap[item].python_type is list:
                    _build_on(m, state, item)


def _has_many_lengths(m: Machine, states: Sequence[State], column: Sequence[Symbol]) -> bool:
    """Whether a list grows under several conditions, in code that has no arrays to fuse."""
    if any(frame.hidden for frame in states[0].frames):
        return False  # Adding to a real list there would be a write, and so a break.
    lists = [s.heap[item] for s, item in zip(states, column, strict=True) if type(item) is Ref]
    lengths = {len(each.slots() or ()) for each in lists if each.python_type is list}
    return len(lengths) > _FEW_LENGTHS and not m.saved_work.total(saved_work.ARRAY_OPERATION)


def _build_on(m: Machine, state: State, item: Ref) -> None:
    """Build an object at the end of a path that is waiting."""
    m.state, m.builder.block, m.builder.state = state, state.block, state.snapshot
    if not state.uncommitted:
        with suppress(Abandon):
            as_heap_object(m, item, build=True)
    state.snapshot = m.builder.state


def _is_on_heap(state: State, item: Symbol) -> bool:
    return type(state.heap[item] if type(item) is Ref else item) is HeapObject


def before_loop(m: Machine, builds: bool) -> None:
    """Do at once what the bytecode of a rolled loop shows that its later trips would call for."""
    state, frame = m.state, m.frame
    for name in sorted(
        m.hints.live(state, len(state.frames) - 1).intersection(loop_guesses.reloaded(frame))
    ):
        if _is_object(item := frame.locals.get(name)):
            frame.locals[name] = references.hold(m, item)
    # An empty list that a trip replaces, as in `best = []`, will be replaced by a longer one.
    rebound = m.hints.live(state, len(state.frames) - 1) & frame.program.loops[frame.index].assigned
    held = [frame.locals.get(name) for name in sorted(rebound)]
    empty = [item for item in held if type(item) is Ref and state.heap[item].slots() == []]
    # So will a method add to a list that is kept in a field, and has just been begun.
    stored = [item for item in state.stores.values() if type(item) is Ref]
    begun = [ref for ref in stored if state.heap[ref].python_type is list and _is_short(state, ref)]
    for item in [*loop_guesses.growing(frame), *empty, *begun] if builds else ():
        if type(item) is Ref and state.heap[item].python_type in (list, dict):
            _build_on(m, state, item)


def _is_short(state: State, ref: Ref) -> bool:
    return (slots := state.heap[ref].slots()) is not None and len(slots) <= 1


def roll_sequences(m: Machine, weight: int) -> int | None:
    """Put on the heap the short sequences of a loop that begins, if unrolling would be dear.

    `weight` is the size of the body. Gives the number of trips, if the loop can now be rolled.
    """
    fixed = [pair for pair in iteration.beneath(m, m.frame.stack[-1]) if not pair[1].can_roll(m)]
    lengths = [_length_if_uniform(m, iterator) for _, iterator in fixed]
    if not lengths or min(lengths) < 2 or min(lengths) * weight <= _MOST_UNROLLED:
        return None
    m.builder.state = m.state.snapshot
    try:
        exits.keep_snapshot_current(m)
    except Abandon:
        return None
    m.state.snapshot = m.builder.state
    for ref, iterator in fixed:
        assert type(iterator) is SequenceIterator
        items = iterator.sequence
        held = boxing.escape(m, items) if type(items) is Ref else heap_calls.held(m, items)
        m.put(ref, replace(iterator, sequence=held))
    return min(lengths)


def _length_if_uniform(m: Machine, iterator: object) -> int:
    """Of the list or tuple of an iterator at its start, if one body serves all items. Else 0."""
    if type(iterator) is not SequenceIterator or iterator.drained_at or not iterator.forwards:
        return 0
    if type(iterator.next_index) is not int or iterator.next_index or m.state.uncommitted:
        return 0
    if m.type_of(sequence := iterator.sequence) not in (list, tuple):
        return 0
    is_input = type(sequence) is GuardedInput
    items = m.peek(sequence) if is_input else sequences.items(m, sequence)
    shapes = {sequences.shape_of(item) if is_input else sequences.shape(m, item) for item in items}
    return len(items) if len(shapes) == 1 and None not in shapes else 0
