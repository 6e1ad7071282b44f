"""Reads and changes tuples and lists.

The items of a list are normally known when compiling. One that grows in a rolled loop, or is
changed at an index known only at run time, is real: the graph calls its methods as Python would.
"""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from guardjit import reasons
from guardjit.capture import ledger, stores
from guardjit.capture.machine import Machine, will_raise
from guardjit.capture.notes import Restart
from guardjit.capture.recipes import Recipes
from guardjit.capture.state import Place, Space
from guardjit.capture.symbols import (
    MISSING,
    Escaped,
    List,
    Named,
    Outside,
    RealList,
    Ref,
    Site,
    Symbol,
)
from guardjit.guards.values import is_self_contained
from guardjit.ir import ops
from guardjit.ir.graph import Value
from guardjit.ir.integers import LARGEST_SIZE
from guardjit.ir.recipe import Make
from guardjit.ir.types import BOOL, INT, Number, Size, is_native, number_type
from guardjit.reasons import Decline

MOST_ITEMS = 256
_FEW_ITEMS = 8  # Up to this many, a run-time index is a branch for each item.
_NESTED, _OTHER = "nested", "other"  # Kinds of item: plain containers of numbers, and the rest.


def new(m: Machine, content: Sequence[Symbol]) -> Ref:
    ref = m.new(List(*content))
    if ref.site in m.notes.real:
        made = m.builder.call(Make(list, _boxed(m, ref.site, tuple(content), each=True)))
        m.put(ref, RealList(made))
    return ref


def derive(m: Machine, call: Make, *parents: Symbol) -> Ref:
    """The new real list that a call gives, with the items of other sequences."""
    ref = m.new(RealList(m.builder.call(call)))
    for parent in parents:
        if not is_long(m, parent):
            for item in items(m, parent):
                _observe(m, ref.site, item)
            continue
        origin = _origin(m, parent)
        m.consulted.add(origin)
        _note_kinds(m, ref.site, _kinds(m, parent))
        m.samples[ref.site] = m.samples.get(origin, MISSING)
    return ref


def is_tuple(m: Machine, item: Symbol) -> bool:
    """Whether this is a tuple, or a subclass that reads as one, as named tuples do."""
    kind = m.type_of(item)
    if kind is tuple or not issubclass(kind, tuple):
        return kind is tuple
    owner = item.parts[0] if type(item) is Named else m.inputs.outside(item.source.type())
    if type(owner) is not Outside:
        return True
    found = [
        (name, owner.source.type_attr(name)) for name in ("__getitem__", "__iter__", "__len__")
    ]
    return all(s.peek() is vars(tuple)[name] and s.guard_identity() for name, s in found)


def _origin(m: Machine, item: Symbol) -> Site | Outside:
    if type(item) is Ref:
        return item.site
    real = [other for other in m.notes.real if type(other) is Outside]
    return next((other for other in real if stores.same(m, other, item)), item)


def is_real(m: Machine, item: Symbol) -> bool:
    if type(item) is Outside:
        return m.type_of(item) is list and _origin(m, item) in m.notes.real
    return type(m.view(item)) is RealList


def make_real(m: Machine, item: Symbol) -> None:
    """See that a list is real, which takes another attempt if it is not yet."""
    if not is_real(m, item):
        m.prefer_unrolling()
        m.notes.real[_origin(m, item)] = None
        raise Restart


def is_untouched(m: Machine, item: Symbol) -> bool:
    """Whether this is an outside sequence to which no store is owed."""
    spaces = (Space.ELEMENT, Space.TAIL)
    return type(item) is Outside and not any(list(stores.changes(m, s, item)) for s in spaces)


def handle(m: Machine, item: Symbol) -> Value:
    """The object for a real list or an outside sequence."""
    return m.inputs.forward(item) if type(item) is Outside else m.view(item).parts[0]


def _tail(m: Machine, item: Outside) -> tuple[Symbol, ...]:
    held = stores.held(m, Place(Space.TAIL, item, None))
    return () if held is MISSING else held


def _fixed_length(m: Machine, item: Outside) -> int:
    size = item.source.stored_length()
    if not m.inputs.sizes.may_pin(str(item.source), size.peek()):
        raise Decline(reasons.NOT_CONSTANT, f"the length of {item.source} keeps changing")
    return int(size)


def items(m: Machine, item: Symbol) -> list[Symbol]:
    """Everything in a tuple or list, whose length must be known."""
    if is_real(m, item):
        raise Decline(reasons.NOT_CONSTANT, "the length of a list that grows in a loop")
    if type(item) is not Outside:
        viewed = m.view(item)
        return list(viewed if type(viewed) is tuple else viewed.parts[type(viewed) is Named :])
    size = item.source.stored_length()
    if size.peek() > MOST_ITEMS:
        raise Decline(reasons.TOO_LONG, f"{item.source} has over {MOST_ITEMS} items")
    count = _fixed_length(m, item)
    found: list[Symbol] = [m.inputs.outside(item.source.stored_item(i)) for i in range(count)]
    for index, value in stores.changes(m, Space.ELEMENT, item):
        found[index] = value  # type: ignore[call-overload]
    return [*found, *_tail(m, item)]


def is_long(m: Machine, item: Symbol) -> bool:
    """Whether a sequence is better read at run time, as a loop that rolls would read it."""
    if is_real(m, item):
        return True
    if type(item) is not Outside or not is_untouched(m, item):
        return False
    size = item.source.stored_length()
    if size.peek() <= _FEW_ITEMS or number_type(item.source.stored_item(0).peek()) is None:
        return False
    return bool(size > _FEW_ITEMS)


def length(m: Machine, item: Symbol, exact: bool = False) -> Size:
    """Unless `exact`, the length of an outside list is fixed only as the size of an array is."""
    if is_real(m, item):
        return _measure(m, handle(m, item))
    if type(item) is not Outside:
        return len(items(m, item))
    size = item.source.stored_length()
    if exact or (m.type_of(item) is not list and size.peek() <= MOST_ITEMS):
        return _fixed_length(m, item) + len(_tail(m, item))
    if m.inputs.sizes.fixes(item.source, -1, size.peek()):
        return int(size) + len(_tail(m, item))
    return m.ints.add(_measure(m, handle(m, item), size.peek()), len(_tail(m, item)))


def _call(m: Machine, purpose: str, call: Make, example: Any = None) -> Value:
    m.count(ledger.LIST_CALL)
    node = m.builder.call(call, example, writes=purpose == "change")
    node.attrs["list"] = purpose
    return node


def _measure(m: Machine, sequence: Value, example: int = 2) -> Size:
    counted = _call(m, "length", Make(len, sequence), example)
    return m.ints.assume(m.builder.unbox(counted, INT), 0, LARGEST_SIZE)


def get(m: Machine, item: Symbol, index: Size) -> Symbol:
    if is_real(m, item) or (isinstance(index, Value) and is_long(m, item)):
        return _fetch(m, item, Make(operator.getitem, handle(m, item), index))
    if isinstance(index, int) and is_untouched(m, item):
        found = m.inputs.find(item.source.stored_item(index))
        if found is MISSING:
            raise will_raise(IndexError)
        return found
    if isinstance(index, int) and index < 0 and type(item) is Outside:
        if -index <= len(tail := _tail(m, item)):
            return tail[index]
    content = items(m, item)
    if isinstance(index, Value):
        m.prefer_unrolling()
        if len(content) > _FEW_ITEMS:
            return _get_from_many(m, item, content, index)
        index = _branch_on(m, index, len(content))
    if not -len(content) <= index < len(content):
        raise will_raise(IndexError)
    return content[index]


def _branch_on(m: Machine, index: Value, size: int) -> int:
    ints = m.ints
    place = ints.select(ints.less(index, 0), ints.add(index, size), index)
    m.builder.check(ints.within(place, size), reasons.OUT_OF_RANGE)
    return next((i for i in range(size - 1) if m.choose(ints.equal(place, i))), size - 1)


def _get_from_many(m: Machine, item: Symbol, content: list[Symbol], index: Value) -> Symbol:
    if m.type_of(item) is list:
        make_real(m, item)
    if not is_self_contained(tuple(content)):
        raise Decline(reasons.NOT_CONSTANT, "an index into a long tuple")
    found = m.builder.call(Make(operator.getitem, tuple(content), index), content[0])
    return _speculate(m, found, list(dict.fromkeys(map(_kind, content))), MISSING)


def assign(m: Machine, item: Symbol, index: Size, value: Symbol) -> None:
    if isinstance(index, Value):
        make_real(m, item)
    if is_real(m, item):
        _change(m, item, operator.setitem, index, _boxed(m, _origin(m, item), value))
        return
    size = length(m, item, exact=True)
    assert isinstance(index, int) and isinstance(size, int)
    if not -size <= index < size:
        raise will_raise(IndexError)
    index %= size
    if type(item) is not Outside:
        content = items(m, item)
        m.put(item, List(*content[:index], value, *content[index + 1 :]))
    elif (offset := index - size + len(tail := _tail(m, item))) >= 0:
        changed = (*tail[:offset], value, *tail[offset + 1 :])
        stores.write(m, Place(Space.TAIL, item, None), changed, None)
    else:
        stores.write(m, Place(Space.ELEMENT, item, index), value, operator.setitem)


def extend(m: Machine, item: Symbol, added: Sequence[Symbol]) -> None:
    if is_real(m, item):
        boxed = _boxed(m, _origin(m, item), tuple(added), each=True)
        single = type(boxed) is tuple and len(boxed) == 1
        _change(m, item, list.append if single else list.extend, boxed[0] if single else boxed)
    elif type(item) is Outside:
        stores.write(m, Place(Space.TAIL, item, None), (*_tail(m, item), *added), None)
    else:
        replace(m, item, [*items(m, item), *added])


def replace(m: Machine, item: Symbol, content: Sequence[Symbol]) -> None:
    """Give other items to a list that the function made."""
    if type(m.view(item)) is not List:
        m.refuse("this change", item)
    if len(content) > 4 * MOST_ITEMS:
        make_real(m, item)
    m.put(item, List(*content))


def pop(m: Machine, item: Symbol, index: Size) -> Symbol:
    if isinstance(index, Value):
        make_real(m, item)
    found = get(m, item, index)
    if is_real(m, item):
        _change(m, item, list.pop, index)
    else:
        content = items(m, item)
        del content[index]  # type: ignore[arg-type]
        replace(m, item, content)
    return found


def _change(m: Machine, item: Symbol, function: Any, *arguments: Any) -> None:
    target, anchor = handle(m, item), m.state.anchor
    _call(m, "change", Make(function, target, *arguments))
    # If the list was made since the anchor, Python can still redo everything from there.
    if target.op is ops.CALL and anchor is not None and item not in anchor.heap:
        m.next_anchor = anchor


# What real lists hold.


def _boxed(m: Machine, origin: Site | Outside, value: Symbol, each: bool = False) -> Any:
    """The tree for what goes into a real list. Objects in it can no longer be followed."""
    for item in value if each else (value,):
        _observe(m, origin, item)
    recipes = Recipes(m, m.state)
    tree = recipes.tree(value)
    if all(type(built) is Value for built in recipes.built.values()):
        return tree
    return _escape(m, recipes, tree)


def _escape(m: Machine, recipes: Recipes, tree: Any) -> Value:
    refs = [ref for ref, built in recipes.built.items() if type(built) is not Value]
    bundle = recipes.after_effects((tree, *[recipes.built[ref] for ref in refs]))
    made = m.builder.call(Make(tuple, bundle))
    for number, ref in enumerate(refs, 1):
        found, record = m.builder.call(Make(operator.getitem, made, number)), m.state.heap[ref]
        if type(record) is List:
            for item in record.parts:
                _observe(m, ref.site, item)
        m.put(ref, RealList(found) if type(record) is List else Escaped(found))
    return m.builder.call(Make(operator.getitem, made, 0))


def _kind(found: Any) -> Any:
    """What `builder.expect` would check an object for."""
    if type(found) is np.ndarray and is_native(found.dtype):
        flags = found.flags
        return found.dtype, found.ndim, "C" if flags.c_contiguous else "A"
    return number_type(found) or _OTHER


def _kind_of_symbol(m: Machine, item: Symbol) -> Any:
    if type(item) is Outside and m.inputs.is_numeric(item):
        item = m.resolve(item)
    if type(item) is Value and item.is_array:
        ordered = item.array.dense and item.array.order == tuple(range(item.array.ndim))
        return item.dtype, item.array.ndim, "C" if ordered else "A"
    if type(item) is Value:
        return item.type if isinstance(item.type, Number) else _OTHER
    record = m.state.heap[item] if type(item) is Ref else item
    if type(record) in (tuple, List):
        parts = record if type(record) is tuple else record.parts
        return _OTHER if _OTHER in [_kind_of_symbol(m, part) for part in parts] else _NESTED
    return _OTHER if type(item) is Outside else _kind(item)


def _observe(m: Machine, origin: Site | Outside, item: Symbol) -> None:
    _note_kinds(m, origin, [_kind_of_symbol(m, item)])
    m.samples[origin] = _sample(m, item)


def _sample(m: Machine, item: Symbol) -> Any:
    """A symbol as a tree that later changes do not reach."""
    record = m.state.heap[item] if type(item) is Ref else item
    if type(record) in (tuple, List):
        return [_sample(m, part) for part in (record if type(record) is tuple else record.parts)]
    return item


def _note_kinds(m: Machine, origin: Site | Outside, kinds: list[Any]) -> None:
    known = m.notes.item_kinds.setdefault(origin, [])
    for kind in kinds:
        if not any(type(kind) is type(other) and kind == other for other in known):
            known.append(kind)
            m.spoiled |= origin in m.consulted


def _kinds(m: Machine, item: Symbol) -> list[Any]:
    origin = _origin(m, item)
    if type(item) is Outside:
        for index in range(min(item.source.stored_length().peek(), _FEW_ITEMS)):
            found = m.inputs.outside(item.source.stored_item(index))
            _note_kinds(m, origin, [_kind(m.peek(found))])
            m.samples.setdefault(origin, found)
    m.consulted.add(origin)
    return m.notes.item_kinds.get(origin, [])


def _example(m: Machine, sample: Any) -> Any:
    if type(sample) is list:
        return [_example(m, part) for part in sample]
    return m.builder.examples[sample] if type(sample) is Value else m.peek(sample)


def _fetch(m: Machine, item: Symbol, call: Make) -> Symbol:
    kinds = _kinds(m, item)
    return _speculate(m, _call(m, "item", call), kinds, m.samples.get(_origin(m, item), MISSING))


def _speculate(m: Machine, found: Value, kinds: list[Any], sample: Any) -> Symbol:
    """An item as one of the kinds that the list is known to hold, with a check."""
    builder = m.builder
    if not kinds or any(type(kind) is str for kind in kinds):
        raise Decline(reasons.NOT_CONSTANT, "an item that is neither a number nor an array")
    numbers = [kind for kind in kinds if isinstance(kind, Number)]
    for number in numbers:
        if number is kinds[-1] and len(numbers) == len(kinds):
            builder.expect(found, number)
        elif not m.choose(builder.scalar(ops.IS_INSTANCE, (found,), BOOL, kind=number)):
            continue
        builder.examples.known[found] = number.box(1)
        return builder.unbox(found, number)
    example = None if sample is MISSING else _example(m, sample)
    if type(example) is not np.ndarray:
        raise Decline(reasons.NO_EXAMPLE)
    builder.examples.known[found] = example = np.array(example, order="C")
    builder.expect(found, _kind(example))
    return builder.arrays.adopt(found, example, [a for a, n in enumerate(example.shape) if n == 1])


def plain_object(m: Machine, item: Ref) -> tuple[Value, list[Any]]:
    """A real list that NumPy can read without running the user's code, and an example of it."""
    if any(kind is _OTHER for kind in _kinds(m, item)):
        m.refuse("passing to NumPy", item)
    sample = m.samples.get(item.site, MISSING)
    return handle(m, item), [] if sample is MISSING else [_example(m, sample)] * 2
