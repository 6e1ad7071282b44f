"""Objects that the graph reaches at run time: operating on them, and checking what they give."""

import array
import collections
from collections.abc import Hashable, Sequence
from typing import Any, NoReturn

import numpy as np

from guardjit import _runtime
from guardjit.compiler import reasons
from guardjit.compiler.capture.objects import classes, nans
from guardjit.compiler.capture.state import models, profiles, saved_work
from guardjit.compiler.capture.state.heap_accesses import Access
from guardjit.compiler.capture.state.hints import Abandon, NeedsHeap, Restart
from guardjit.compiler.capture.state.machine import Machine
from guardjit.compiler.capture.state.permanence import is_permanent
from guardjit.compiler.capture.state.profiles import VARIES, Contents, Kind, Slot
from guardjit.compiler.capture.state.symbols import (
    MISSING,
    GuardedInput,
    HeapObject,
    Ref,
    Symbol,
    Unknown,
)
from guardjit.compiler.ir import ops, primitives
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.integers import LARGEST_SIZE, Truth
from guardjit.compiler.ir.primitives import Primitive
from guardjit.compiler.ir.types import BOOL, INT, OBJECT, Number, Size, number_type
from guardjit.compiler.reasons import Decline, Reason

MOST_KINDS = 6  # At one place. Items of any other are only passed on.
_SMALL_SIZE = 4  # An axis up to this long is fixed for as long as all the arrays agree.
_SIZED_IN_LINE = (list, tuple, collections.deque, array.array, bytearray)


def heap_object(m: Machine, item: Symbol) -> HeapObject | None:
    """The record of a symbol that is known only by its address."""
    found = m.state.heap[item] if type(item) is Ref else item
    return found if type(found) is HeapObject else None


def is_on_heap(m: Machine, item: Symbol) -> bool:
    """Whether the contents of a container may only be read at run time."""
    if type(item) is not GuardedInput:
        return heap_object(m, item) is not None
    found = item.source.peek()
    is_shared = m.feedback.shares_containers and type(found) in (list, dict)
    return is_shared or id(found) in m.hints.on_heap


def require_heap(m: Machine, item: Symbol) -> None:
    """Have a container treated as `is_on_heap`, which takes another attempt if it is not yet."""
    if not is_on_heap(m, item):
        if type(item) is Ref:
            m.prefer_unrolling(if_cheap=True)
        m.hints.on_heap[item.location if type(item) is Ref else id(m.peek(item))] = None
        raise NeedsHeap(item) if type(item) is Ref else Restart


def hold(m: Machine, item: Symbol) -> HeapObject:
    """A heap object or a guarded input, as the former."""
    if type(item) is not GuardedInput:
        return m.record(item, HeapObject)
    python, found, handle = m.type_of(item), item.source.peek(), m.inputs.forward(item)
    if profiles.has_contents(Kind(python)):
        contents = m.profiles.root(id(found))
        m.profiles.add_sample(contents, found)
        m.accesses.describe(handle, contents)
    elif profiles.is_instance_class(python):
        m.profiles.add_instance(found)
    code = item.source.attr("typecode").guard_value() if python is array.array else None
    return HeapObject(handle, classes.symbol_for(m, python), code)


def contents(m: Machine, item: Symbol) -> Contents:
    return m.accesses.contents(hold(m, item).handle)


def slot(m: Machine, item: Symbol, name: Hashable = profiles.ITEM) -> Slot:
    return m.profiles.slot(contents(m, item), name)


def adopt(m: Machine, handle: Value, python: type, known: Contents | None = None) -> HeapObject:
    """An object of a known class. By default a container has the profile of this instruction."""
    if profiles.has_contents(Kind(python)):
        m.accesses.describe(handle, known or m.profiles.root(m.state.location))
    return HeapObject(handle, classes.symbol_for(m, python))


def literal(m: Machine, constant: object) -> Value:
    with m.builder.at_entry():
        key = primitives.LITERAL, id(constant)
        node = m.builder.scalar(primitives.LITERAL, (), OBJECT, key, object=constant)
    m.builder.examples.known[node] = constant
    return node


def is_same(m: Machine, left: Value, right: Value) -> Truth:
    return left is right or m.builder.scalar(primitives.IS_SAME, (left, right), BOOL)


def rule_out_sorting(m: Machine, container: Symbol) -> None:
    """A list looks empty to the key of its own `sort`, so Python must run a key that reads it."""
    frames = m.state.frames
    for depth, frame in enumerate(frames):
        if frame.code is models.sort.__code__ and m.type_of(container) is list:
            if not any(inner.code is models.mapped.__code__ for inner in frames[depth:]):
                continue
            pair = hold(m, frame.locals["items"]).handle, hold(m, container).handle
            m.builder.check(m.ints.negate(is_same(m, *pair)), reasons.SPECULATION)


def operate(
    m: Machine,
    op: Primitive,
    owner: Symbol,
    *operands: Size,
    reason: Reason = reasons.WILL_RAISE,
    name: Hashable = None,
    **attrs: Any,
) -> Value:
    """Emit a primitive on an object. `name` is as for an `Access`."""
    held, builder = hold(m, owner), m.builder
    rule_out_sorting(m, held)
    if op.exits:
        attrs["reason"] = reason
    born = m.born.get(held.handle) if op.writes else None
    if born and born.snapshot is builder.state:
        attrs["fresh"] = True

    def emit() -> Value:
        m.count(saved_work.HEAP_ACCESS)
        node = builder.emit(op, (held.handle, *operands), op.gives, **attrs)
        builder.examples.known[node] = op.gives.box(1) if type(op.gives) is Number else None
        return node

    node = emit() if op.writes else m.once(emit)
    if (python := m.type_of(held)) in (list, dict):
        m.accesses.note_access(node, Access(held.handle, python, bool(op.writes), name))
    if op.writes and "fresh" not in attrs:
        builder.state = None
        # If the object was made since the fallback snapshot, Python can still redo all from there.
        m.next_fallback = m.state.fallback if born and born.fallback is m.state.fallback else None
    return node


def layout(m: Machine, sequence: Symbol) -> dict[str, Any]:
    """The attribute that lets machine code read the items of a list or tuple itself."""
    python = m.type_of(sequence)
    return (
        {"layout": "list"}
        if python is list
        else {"layout": "tuple"}
        if issubclass(python, tuple)
        else {}
    )


def count(m: Machine, container: Symbol) -> Size:
    python = m.type_of(container)
    attrs = {"layout": "sized"} if issubclass(python, _SIZED_IN_LINE) else {}
    node = operate(m, primitives.COUNT_ITEMS, container, **attrs)  # type: ignore[arg-type]
    lengths = contents(m, container).lengths if python is not str else ()
    is_steady = len(lengths) == 1 and min(lengths) > 0
    m.builder.examples.known[node] = max([*lengths, 0 if is_steady else profiles.LIKELY_LENGTH])
    return m.ints.assume(node, 0, LARGEST_SIZE)


def usual_length(m: Machine, sequence: Symbol, most: int) -> int | None:
    """The length of a sequence, with a check, if all that have been seen here have one."""
    known, site = contents(m, sequence), (*m.state.location, "length")
    for outline in m.feedback.misses.get(site, ()):
        m.profiles.add_length(known, outline.length)
    if len(lengths := known.find().lengths) != 1 or not 0 <= min(lengths) <= most:
        return None
    m.profiles.rely_on(known)
    (length,) = lengths
    _expect(m, m.ints.equal(count(m, sequence), length), hold(m, sequence).handle, site)
    return int(length)


def index(position: Size) -> Size:
    if isinstance(position, int) and number_type(position) != INT:
        raise Decline(reasons.WILL_RAISE, "the index is out of range")
    return position


def note_write(m: Machine, node: Value, owner: Symbol) -> None:
    """Record a call that changes a list or a dict."""
    m.accesses.note_access(node, Access(hold(m, owner).handle, m.type_of(owner), True))


def load_item(m: Machine, sequence: Symbol, position: Size) -> tuple[Value, Symbol]:
    """An item of a list, tuple or deque: as an object, and as a symbol."""
    found = operate(m, primitives.LOAD_ITEM, sequence, index(position), **layout(m, sequence))
    is_field = issubclass(m.type_of(sequence), tuple) and type(position) is int
    name = position if is_field and position in range(profiles.SHORT_TUPLE) else profiles.ITEM
    return found, refine(m, found, slot(m, sequence, name), name)


def load_field(m: Machine, owner: Symbol, name: str) -> Symbol:
    """What an instance's own dict or slot holds, or MISSING."""
    python = m.type_of(owner)
    m.accesses.note_dynamic_field(name, writes=False)
    found = operate(m, primitives.LOAD_FIELD, owner, literal(m, name), **field_path(python, name))
    known = m.profiles.field(python, name)
    if not known.kinds and classes.lookup(m, python, name) is not MISSING:
        if type(classes.lookup(m, python, name)).__name__ != "member_descriptor":
            m.profiles.add_kind(known, profiles.ABSENT)
    return refine(m, found, known, name)


def field_path(python: type, name: str) -> dict[str, Any]:
    path = _runtime.field_path(python, name)
    return {} if path is None else {"path": path}


def refine(m: Machine, found: Value, known: Slot, name: Hashable = None) -> Symbol:
    """An object as one of the kinds in a slot, with a branch for each and a check for the last.

    `name` tells apart the loads of one instruction, for feedback.
    """
    site = (*m.state.location, name)
    for outline in m.feedback.misses.get(site, ()):
        m.profiles.add_outline(known, outline)
    known = m.profiles.rely_on(known)
    # Another arm may have added a kind since the branch was made.
    kinds = m.once(lambda: _alternatives(known))
    if not kinds:
        _leave_unseen(m, found, site)
    for kind in kinds[:-1]:
        if m.choose(_test(m, found, kind, known), guard=False):
            return _as_kind(m, found, kind, known, site)
    if kinds[-1] != profiles.OPAQUE:
        _expect(m, _test(m, found, kinds[-1], known), found, site)
    elif found.op is primitives.LOAD_FIELD:
        _expect(m, m.ints.negate(_test(m, found, profiles.ABSENT, known)), found, site)
    return _as_kind(m, found, kinds[-1], known, site)


def _alternatives(known: Slot) -> tuple[Kind, ...]:
    kinds = [kind for kind in known.kinds if kind != profiles.OPAQUE]
    # Arrays of any layout pass the test for the last of these.
    kinds.sort(key=lambda k: (k != profiles.ABSENT, k.python is np.ndarray and k.detail[2] == "A"))
    if len(kinds) > MOST_KINDS or profiles.OPAQUE in known.kinds:
        return (*kinds[:MOST_KINDS], profiles.OPAQUE)
    return tuple(kinds)


def _expect(m: Machine, condition: Truth, found: Value, site: Hashable) -> None:
    """A check that tells the next compile what it met."""
    builder, origin = m.builder, m.builder.origin
    builder.origin = origin._replace(key=site)
    try:
        builder.check(condition, reasons.ITEM_TYPE, found)
    finally:
        builder.origin = origin


def _leave_unseen(m: Machine, found: Value, site: Hashable) -> NoReturn:
    """End a path that reads from a container which has always been empty so far."""
    _expect(
        m, m.ints.negate(m.builder.scalar(primitives.IS_SAME, (found, found), BOOL)), found, site
    )
    state = m.builder.state
    assert state is not None
    m.builder.emit(ops.LEAVE, state.values, materialisation=state.materialisation)
    raise Abandon


def _as_object(m: Machine, constant: object) -> Value:
    """A class, or an object that is known by its identity."""
    if isinstance(constant, type) and is_permanent(constant):
        return literal(m, constant)
    return m.inputs.forward(m.inputs.guarded(m.guards.root(constant)))


def _test(m: Machine, found: Value, kind: Kind, known: Slot) -> Truth:
    builder, python = m.builder, kind.python
    if kind in (profiles.NONE, profiles.ABSENT):
        return is_same(m, found, literal(m, None if kind == profiles.NONE else _runtime.ABSENT))
    if python is np.ndarray or classes.is_number(python):
        wanted = kind.detail or number_type(python(0))
        return builder.scalar(ops.IS_INSTANCE, (found,), BOOL, kind=wanted)
    if python is array.array:
        formats = primitives.ARRAY_FORMAT
        own = builder.scalar(formats, (found, literal(m, python)), INT)
        return m.ints.equal(own, formats.evaluate(own, array.array(kind.detail), python))  # type: ignore[misc]
    if kind.detail is not None:
        return is_same(m, found, _as_object(m, known.find().kinds[kind]))
    return builder.scalar(primitives.HAS_TYPE, (found, _as_object(m, python)), BOOL)


def _as_kind(m: Machine, found: Value, kind: Kind, known: Slot, site: Hashable) -> Symbol:
    builder, example = m.builder, known.find().kinds.get(kind)
    if kind in (profiles.NONE, profiles.ABSENT):
        return None if kind == profiles.NONE else MISSING
    if kind.python is np.ndarray:
        return _as_array(m, found, example, known.find().shapes[kind], site)
    if classes.is_number(kind.python):
        builder.examples.known[found] = example
        number = builder.unbox(found, number_type(example))  # type: ignore[arg-type]
        return nans.after_unboxing(m, number)
    if type(kind.detail) is int:
        return m.inputs.guarded(m.guards.root(example))
    if profiles.has_contents(kind):
        m.accesses.describe(found, example)
    return HeapObject(found, classes.symbol_for(m, kind.python), kind.detail)


def _as_array(
    m: Machine, found: Value, example: Any, shape: Sequence[int], site: Hashable
) -> Value:
    builder = m.builder
    builder.examples.known[found] = example
    builder.examples.has_estimates |= VARIES in shape
    fixed = [axis for axis, size in enumerate(shape) if 0 < size <= _SMALL_SIZE]
    for axis in fixed:
        size = m.ints.assume(builder.scalar(ops.SIZE, (found,), INT, axis=axis), 0, LARGEST_SIZE)
        _expect(m, m.ints.equal(size, shape[axis]), found, site)
    return builder.arrays.adopt(found, example, fixed)


def unchecked(m: Machine, found: Value, known: Slot) -> HeapObject:
    """The result of a write, which can be checked only once the next instruction has a snapshot."""
    m.unchecked[found] = (result := HeapObject(found, Unknown)), known
    return result


def has_unchecked_result(m: Machine) -> bool:
    top = m.frame.stack[-1] if m.frame.stack else None
    return (
        type(top) is HeapObject
        and top.cls is Unknown
        and top.handle in m.unchecked
        and m.unchecked[top.handle][0] is top
    )


def check_result(m: Machine) -> None:
    """Refine what `unchecked` left on the stack."""
    handle = m.record(m.frame.stack[-1], HeapObject).handle
    m.frame.stack[-1] = refine(m, handle, m.unchecked[handle][1], "result")
    m.operands = list(m.frame.stack)
