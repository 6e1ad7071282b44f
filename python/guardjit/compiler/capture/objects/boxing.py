"""Turns symbols into the real objects that go into containers and fields at run time.

An object that the function made stays virtual until then. Afterwards it is a `HeapObject`, as other
references to it may turn up anywhere.
"""

from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from guardjit.compiler import reasons
from guardjit.compiler.capture.deopt.materialisation import Materialiser
from guardjit.compiler.capture.objects import classes, nans, references
from guardjit.compiler.capture.state import profiles, saved_work
from guardjit.compiler.capture.state.flattening import children_of
from guardjit.compiler.capture.state.heap_accesses import Access
from guardjit.compiler.capture.state.machine import Birth, Machine
from guardjit.compiler.capture.state.profiles import ITEM, VARIES, Kind, Slot
from guardjit.compiler.capture.state.symbols import (
    GuardedInput,
    HeapObject,
    Record,
    Ref,
    Symbol,
    TaggedUnion,
    Unknown,
    is_constant,
)
from guardjit.compiler.ir import ops, primitives
from guardjit.compiler.ir.building.examples import MOST_ELEMENTS, corner
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.materialisation import Make, flatten
from guardjit.compiler.ir.types import OBJECT, Number, is_ordinary
from guardjit.compiler.reasons import Decline


def build(m: Machine, tree: Any, *read: Symbol, effects: Any = ()) -> Value:
    """Make an object by calls that run no code of the user's, and read only these containers."""
    for container in read:
        if type(container) is GuardedInput or references.heap_object(m, container):
            references.rule_out_sorting(m, container)
    materialisation, values = flatten(tree, effects)
    m.count(saved_work.ALLOCATION)
    nans.before_boxing(m, values)
    node = m.builder.emit(
        primitives.BUILD, values, OBJECT, materialisation=materialisation, reason=reasons.WILL_RAISE
    )
    m.born[node] = Birth(m.builder.state, m.state.fallback)
    for container in read:
        if m.type_of(container) is dict:
            m.accesses.note_access(node, Access(references.hold(m, container).handle, dict, False))
    return node


def _refs_in(item: Any) -> Iterator[Ref]:
    if type(item) is Ref:
        yield item
    for child in children_of(item):
        yield from _refs_in(child)


def is_temporary(m: Machine, operand: Symbol) -> bool:
    """Whether nothing holds an operand of this instruction, and no object was built for it."""

    def holds(item: Any) -> bool:
        return item is operand or any(map(holds, children_of(item)))

    state = m.state
    held = [item for frame in state.frames for item in (*frame.locals.values(), *frame.stack)]
    return not any(map(holds, [*held, *state.heap.values(), *state.stores.values(), *m.built]))


def escape(m: Machine, ref: Ref, pending: tuple[Ref, ...] = ()) -> HeapObject:
    """Build a list, dict or instance, after all that it holds."""
    record = m.state.heap[ref]
    if type(record) is HeapObject:
        return record
    if (parts := record.slots()) is None:
        if record.python_type is Unknown:
            raise Decline(reasons.GENERATOR_ESCAPES)
        raise Decline(reasons.UNKNOWN_OPERATION, f"a {m.describe(ref)} is put in a container")
    if ref in pending:  # It must exist before the cycle is closed.
        references.require_heap(m, ref)
    for inner in _refs_in(record):
        escape(m, inner, (*pending, ref))
    python, out = m.type_of(ref), Materialiser(m, m.state)
    made = out.tree(ref)
    handle = made if type(made) is Value else build(m, made, effects=out.effects)
    m.state.escaped = {other: held for other, held in m.state.escaped.items() if other is not ref}
    is_container = profiles.has_contents(Kind(python))
    known = m.profiles.root(ref.location) if is_container else None
    if known:
        m.profiles.add_length(known, len(parts))
    for name, part in parts:
        observe(m, m.profiles.slot(known, name) if known else m.profiles.field(python, name), part)
    m.put(ref, held := references.adopt(m, handle, python, known))
    return held


def escape_tuple(m: Machine, item: Symbol, origin: Hashable) -> HeapObject:
    """Build a tuple. Those of one origin share a profile."""
    known = m.profiles.root(origin, Slot)
    handle = as_item(m, item, known)
    return references.adopt(m, handle, tuple, m.profiles.add_kind(known, Kind(tuple)))


def tree(m: Machine, item: Symbol) -> Any:
    """The tree for a symbol, once every mutable object in it has been built."""
    for ref in _refs_in(item):
        escape(m, ref)
    out = Materialiser(m, m.state)
    return out.after_effects(out.tree(item))


def as_object(m: Machine, item: Symbol) -> Value:
    if type(item) is GuardedInput:
        return m.inputs.forward(item)
    made = tree(m, item)
    if type(made) is Value and made.op is ops.UNBOX:
        return made.args[0]
    if type(made) is Value and made.type == OBJECT:
        return made
    if is_constant(item):
        return references.literal(m, item)
    m.built.append(item)
    parts = [references.hold(m, ref).handle for ref in _refs_in(item)]
    return m.builder.reuse((primitives.BUILD, id(item), *parts), lambda: build(m, made))


def as_stored(m: Machine, item: Symbol) -> Value:
    """`as_object` for what a container will keep. From now on a tuple is that very object."""
    handle = as_object(m, item)
    if handle.op is primitives.BUILD and (type(item) is tuple or isinstance(item, Record)):
        if not references.heap_object(m, item) and issubclass(m.type_of(item), tuple):
            m.state.boxed = m.state.boxed | {id(item): (handle, item)}
    return handle


def as_item(m: Machine, item: Symbol, known: Slot | None = None) -> Value:
    """An operand for a primitive, in which a number may stay unboxed. `known` learns of it."""
    item = m.resolve(item) if type(item) is TaggedUnion else item
    if type(item) is Value and _fits_a_word(item):
        found = item
        nans.before_boxing(m, [item])
        nans.note_stored(m, item)
    else:
        found = as_object(m, item) if known is None else as_stored(m, item)
    if known is not None:
        observe(m, known, item)
    return found


def _fits_a_word(value: Value) -> bool:
    """Whether this is a real number that has no object yet."""
    if not isinstance(value.type, Number) or value.op is ops.UNBOX:
        return False
    return is_ordinary(value.type) and value.dtype.kind != "c" and value.dtype.itemsize <= 8


def observe(m: Machine, known: Slot, item: Symbol) -> None:
    """Note that a slot may hold a symbol, whose mutable parts have been built."""
    profile = m.profiles
    if held := references.heap_object(m, item):
        kind = Kind(m.type_of(held), held.type_code)
        inner = profile.add_kind(known, kind)
        if profiles.has_contents(kind):
            profile.merge(inner, references.contents(m, held))
    elif type(item) is TaggedUnion:
        profile.add_objects(known, [kind.box(1) for kind in item.types])
    elif type(item) is Value:
        _observe_value(m, known, item)
    elif type(item) is GuardedInput or is_constant(item):
        profile.add_objects(known, [m.peek(item)])
    elif classes.is_tuple(m, item):
        parts = item.stored_items() if isinstance(item, Record) else item
        assert type(parts) is tuple
        inner = profile.add_kind(known, Kind(m.type_of(item)))
        profile.add_length(inner, len(parts))
        for index, part in enumerate(parts):
            for name in (ITEM, index) if index < profiles.SHORT_TUPLE else (ITEM,):
                observe(m, profile.slot(inner, name), part)
    else:
        profile.add_kind(known, Kind(str) if m.type_of(item) is str else profiles.OPAQUE)


def _observe_value(m: Machine, known: Slot, value: Value) -> None:
    if not is_ordinary(value.type):  # Its class alone does not tell how to unbox it again.
        m.profiles.add_kind(known, profiles.OPAQUE)
        return
    if isinstance(value.type, Number):
        nans.note_stored(m, value)
        m.profiles.add_objects(known, [value.type.box(1)])
        return
    kind, axes = value.array, tuple(range(value.array.ndim))
    layout = (
        "A"
        if not kind.dense
        else "C"
        if kind.order == axes
        else "F"
        if kind.order == axes[::-1]
        else "A"
    )
    wanted, shape = (
        Kind(np.ndarray, (kind.dtype, kind.ndim, layout)),
        [s if type(s) is int else VARIES for s in kind.shape],
    )
    example = None if wanted in known.find().kinds else _array_example(m, value, layout)
    m.profiles.add_kind(known, wanted, example, tuple(shape))


def _array_example(m: Machine, value: Value, layout: str) -> Any:
    try:
        example = m.builder.examples[value]
    except Decline:
        example = np.ones(
            [size if type(size) is int else 2 for size in value.array.shape], value.dtype
        )
    if example.size > MOST_ELEMENTS:
        example = corner(example)
    if layout != "A":
        return np.array(example, order="C" if layout == "C" else "F")
    return example if not example.flags.forc else np.stack([example] * 2, -1)[..., 0]


def store_field(m: Machine, owner: Symbol, name: str, value: Symbol) -> None:
    python = m.type_of(owner)
    references.hold(m, owner)
    item = as_item(m, value, m.profiles.field(python, name))
    m.accesses.note_dynamic_field(name, writes=True)
    operands, path = (references.literal(m, name), item), references.field_path(python, name)
    references.operate(
        m, primitives.SET_FIELD, owner, *operands, reason=reasons.STORE_DECLINED, **path
    )


def derive(m: Machine, python: type, call: Make, *parents: Symbol) -> HeapObject:
    """The new container that a call gives, with the items of some others."""
    known = m.profiles.root(m.state.location)
    m.profiles.add_length(known, VARIES)
    for parent in parents:
        absorb(m, known, parent)
    return references.adopt(m, build(m, call, *parents), python, known)


def absorb(m: Machine, known: profiles.Contents, source: Symbol, name: str = ITEM) -> None:
    """Note that a slot of a container gets all that a loop over another would give."""
    target, python = m.profiles.slot(known, name), m.type_of(source)
    found = m.view(source) if type(source) is not GuardedInput else None
    parts = found.stored_items() if isinstance(found, Record) else found
    if type(parts) is tuple or type(parts) is frozenset:
        for part in parts:
            observe(m, target, part)
    elif python in (range, str):
        m.profiles.add_objects(target, [1 if python is range else ""])
    elif profiles.has_contents(Kind(python)) and (found is None or type(found) is HeapObject):
        wanted = profiles.KEY if python in profiles.DICTS else ITEM
        m.profiles.merge_slots(target, references.slot(m, source, wanted))
