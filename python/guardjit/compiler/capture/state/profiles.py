"""What the containers and fields that are read at run time are expected to hold.

A profile comes from a few of the objects that the call was given, from what the function stores,
and from feedback. It is only a guess: each item that is read has its type checked.
"""

from __future__ import annotations

import array
import collections
import enum
import itertools
import types
import weakref
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from guardjit import _runtime
from guardjit.compiler.capture.state.permanence import is_inert, is_permanent
from guardjit.compiler.capture.state.symbols import Missing, Unknown
from guardjit.compiler.ir.building.examples import MOST_ELEMENTS, corner
from guardjit.compiler.ir.types import is_native, number_type

ITEM, KEY = "item", "key"  # The slots of a container, besides those for its own attributes.
SHORT_TUPLE = 16  # A tuple also has a slot for each index below this.
VARIES = -1  # As a length or a size.
# Stands for a length that varies. Its slices must not have one item, or they seem to broadcast.
LIKELY_LENGTH = 6
DICTS = (dict, collections.defaultdict, collections.Counter)
SETS = (set, frozenset)
CONTAINERS = (list, tuple, collections.deque, array.array, bytearray, *DICTS, *SETS)

_KNOWN_BY_IDENTITY = (types.FunctionType, types.ModuleType, type, enum.Enum)
_LOOKED_AT, _SAMPLES, _INSTANCES, _OUTLINE_DEPTH = 32, 6, 16, 3


class Kind(NamedTuple):
    """What a check of an item establishes.

    The detail is (dtype, rank, layout) for an ndarray and the type code for an `array.array`. For
    a function, class, module or member of an enum it is the address, as each is a kind by itself.
    """

    python: type
    detail: Any = None


OPAQUE = Kind(Unknown)  # Can only be passed on.
NONE, ABSENT = Kind(types.NoneType), Kind(Missing)


def is_instance_class(python: type) -> bool:
    """Whether the instances have nothing but a dict, slots and perhaps the items of a tuple."""
    if python is types.SimpleNamespace:
        return True
    if python is Unknown or is_permanent(python) or issubclass(python, enum.Enum):
        return False
    return all(base in (object, tuple) or not is_permanent(base) for base in python.__mro__)


def kind_of_object(found: Any) -> Kind:
    python = type(found)
    if not is_inert(python):
        return OPAQUE
    if python is np.ndarray:
        flags = found.flags
        layout = "C" if flags.c_contiguous else "F" if flags.f_contiguous else "A"
        usable = is_native(found.dtype) and flags.aligned
        return Kind(python, (found.dtype, found.ndim, layout)) if usable else OPAQUE
    if found is _runtime.ABSENT:
        return ABSENT
    if python is array.array:
        return Kind(python, found.typecode)
    if found is None or python is str or python in CONTAINERS or number_type(found):
        return Kind(python)
    is_builtin = python is np.ufunc or (
        python is types.BuiltinFunctionType and type(found.__self__) is types.ModuleType
    )
    # A member of an enum of ints takes no weak reference, so no guard can hold it.
    if is_builtin or (issubclass(python, _KNOWN_BY_IDENTITY) and python.__weakrefoffset__):
        return Kind(python, id(found))
    return Kind(python) if is_instance_class(python) else OPAQUE


def has_contents(kind: Kind) -> bool:
    return kind.python in CONTAINERS or (issubclass(kind.python, tuple) and kind.detail is None)


def first_items(items: Iterable[Any], most: int) -> list[Any]:
    """The start of a built-in container, or less of it if another thread is changing it."""
    found: list[Any] = []
    with suppress(RuntimeError):
        found += itertools.islice(items, most)
    return found


def some_items(container: Any, slot: Hashable) -> list[Any]:
    """A bounded number of the objects in a slot."""
    if isinstance(slot, str) and slot not in (ITEM, KEY):
        return [getattr(container, slot)] if hasattr(type(container), slot) else []
    if isinstance(container, dict):
        view = dict.keys(container) if slot == KEY else dict.values(container)
        return first_items(view, _LOOKED_AT)
    base: Any = tuple if isinstance(container, tuple) else type(container)
    if isinstance(slot, int):
        return list(base.__getitem__(container, slice(slot, slot + 1))) if base is tuple else []
    if base not in (list, tuple):
        return first_items(container, _LOOKED_AT)
    step = base.__len__(container) // _LOOKED_AT + 1
    cuts = slice(2), slice(-1, None), slice(2, -1, step)
    return [item for cut in cuts for item in base.__getitem__(container, cut)]


def _length(container: Any) -> int:
    return tuple.__len__(container) if isinstance(container, tuple) else len(container)


class Outline(NamedTuple):
    """An object that failed a check, to some depth, in a form that keeps nothing of it alive."""

    python: Callable[[], type | None]
    detail: Any
    example: Callable[[], Any]
    length: int
    parts: tuple[tuple[Hashable, Outline], ...]  # By slot, or by the name of a field.


def outline_of(found: Any, depth: int = _OUTLINE_DEPTH) -> Outline:
    kind, length, example = kind_of_object(found), VARIES, None
    parts: list[tuple[Hashable, Any]] = []
    if has_contents(kind):
        length = _length(found)
        slots = [ITEM, KEY] if isinstance(found, dict) else [ITEM]
        indices = range(min(length, SHORT_TUPLE) if isinstance(found, tuple) else 0)
        for slot in (*slots, *indices):
            distinct = {kind_of_object(item): item for item in some_items(found, slot)}
            parts += [(slot, item) for item in distinct.values()]
    elif kind.python is np.ndarray:
        example = (found if found.size <= MOST_ELEMENTS else corner(found)).copy("K")
    elif number_type(found):
        example = found
    elif kind.detail is None and is_instance_class(kind.python):
        names = [*_runtime.field_names(found)]
        for base in type(found).__mro__[:-1]:
            names += vars(base).copy()
        fields = [(name, _runtime.read_field(found, name)) for name in names if type(name) is str]
        parts += [field for field in fields if field[1] is not _runtime.ABSENT][:_LOOKED_AT]
    is_weak = type(kind.detail) is int and not isinstance(found, np.ufunc)
    held = found if isinstance(found, np.ufunc) else example
    return Outline(
        weakref.ref(kind.python),
        kind.detail,
        weakref.ref(found) if is_weak else lambda: held,
        length,
        tuple([(slot, outline_of(part, depth - 1)) for slot, part in parts if depth]),
    )


class _Node:
    """A member of a disjoint set: nodes that may describe the same object are made one."""

    def __init__(self) -> None:
        self.merged: Any = None
        self.used_in = -1  # The last attempt that relied on it.

    def find(self) -> Any:
        node = self
        while node.merged is not None:
            node = node.merged
        return node


class Slot(_Node):
    """What a field, or the items or keys of some containers, may hold."""

    def __init__(self) -> None:
        super().__init__()
        self.kinds: dict[Kind, Any] = {}  # With an example, or for a container its `Contents`.
        self.shapes: dict[Kind, tuple[int, ...]] = {}


class Contents(_Node):
    """What is known of some containers."""

    def __init__(self) -> None:
        super().__init__()
        self.samples: list[Any] = []
        self.slots: dict[Hashable, Slot] = {}
        self.lengths: set[int] = set()


class Profiles:
    """All that the attempts at one capture have learnt. Fields are profiled by class and name."""

    def __init__(self) -> None:
        self._roots: dict[tuple[Hashable, type], Any] = {}
        self._fields: dict[type, dict[str, Slot]] = collections.defaultdict(dict)
        self._instances: dict[type, list[Any]] = collections.defaultdict(list)
        self._nodes: list[_Node] = []
        self._attempt = 0
        self.is_outgrown = False  # The present attempt has relied on something that then changed.

    def begin_attempt(self) -> None:
        self._attempt += 1
        self.is_outgrown = False

    def close(self) -> None:
        """Let go of the user's objects at once, as the nodes make cycles."""
        for node in self._nodes:
            vars(node).clear()
        vars(self).clear()

    def _new(self, kind: type[Any]) -> Any:
        self._nodes.append(kind())
        return self._nodes[-1]

    def _changed(self, node: _Node) -> None:
        self.is_outgrown |= node.used_in == self._attempt

    def rely_on(self, node: Any) -> Any:
        node = node.find()
        node.used_in = self._attempt
        return node

    def root(self, origin: Hashable, kind: type[Any] = Contents) -> Any:
        """The node for an input, or for what an instruction makes."""
        if (origin, kind) not in self._roots:
            self._roots[origin, kind] = self._new(kind)
        return self._roots[origin, kind].find()

    def slot(self, contents: Contents, name: Hashable) -> Slot:
        contents = contents.find()
        if name not in contents.slots:
            contents.slots[name] = slot = self._new(Slot)
            for sample in list(contents.samples):
                self.add_objects(slot, some_items(sample, name))
        found: Slot = contents.find().slots[name].find()
        return found

    def field(self, python: type, name: str) -> Slot:
        fields = self._fields[python]
        if name not in fields:
            fields[name] = slot = self._new(Slot)
            for instance in list(self._instances[python]):
                self._add_field(slot, instance, name)
        found: Slot = fields[name].find()
        return found

    def _add_field(self, slot: Slot, instance: Any, name: str) -> None:
        found = _runtime.read_field(instance, name)
        self.add_objects(slot, [found])
        if type(found) is type(instance):  # A chain has an end, if far from here.
            self.add_kind(slot, NONE)

    def add_kind(self, slot: Slot, kind: Kind, example: Any = None, shape: Any = None) -> Any:
        """Gives the `Contents` for a kind of container. An array needs its `shape`."""
        slot = slot.find()
        if kind not in slot.kinds:
            slot.kinds[kind] = self._new(Contents) if has_contents(kind) else example
            self._changed(slot)
        if shape is not None:
            before = slot.shapes.get(kind, shape)
            slot.shapes[kind] = tuple(
                [a if a == b else VARIES for a, b in zip(before, shape, strict=True)]
            )
            if slot.shapes[kind] != before:
                self._changed(slot)
        return slot.kinds[kind]

    def add_objects(self, slot: Slot, objects: Iterable[Any]) -> None:
        for found in objects:
            kind = kind_of_object(found)
            held = self.add_kind(
                slot, kind, found, found.shape if kind.python is np.ndarray else None
            )
            if has_contents(kind):
                self.add_sample(held, found, _SAMPLES)
            elif kind.detail is None and is_instance_class(kind.python):
                self.add_instance(found, _INSTANCES)

    def add_length(self, contents: Contents, length: int) -> None:
        contents = contents.find()
        if length not in contents.lengths:
            if len(contents.lengths) < 2:
                self._changed(contents)
            contents.lengths.add(length)

    def add_sample(self, contents: Contents, container: Any, most: int = 4 * _SAMPLES) -> None:
        contents = contents.find()
        self.add_length(contents, _length(container))
        if len(contents.samples) < most and not any(container is s for s in contents.samples):
            contents.samples.append(container)
            for name, slot in list(contents.slots.items()):
                self.add_objects(slot, some_items(container, name))

    def add_instance(self, instance: Any, most: int = 4 * _INSTANCES) -> None:
        known = self._instances[type(instance)]
        if len(known) < most and not any(instance is other for other in known):
            known.append(instance)
            for name, slot in list(self._fields[type(instance)].items()):
                self._add_field(slot, instance, name)

    def add_outline(self, slot: Slot, outline: Outline) -> None:
        python, example = outline.python(), outline.example()
        if python is None or (type(outline.detail) is int and example is None):
            return
        kind = Kind(python, outline.detail)
        held = self.add_kind(slot, kind, example, example.shape if python is np.ndarray else None)
        if has_contents(kind):
            self.add_length(held, outline.length)
        for name, part in outline.parts:
            inner = self.slot(held, name) if has_contents(kind) else self.field(python, str(name))
            self.add_outline(inner, part)

    def merge_slots(self, first: Slot, second: Slot) -> None:
        first, second = first.find(), second.find()
        if first is second:
            return
        if first.kinds.keys() - second.kinds.keys() or first.shapes != second.shapes:
            self._changed(second)
        second.merged = first
        for kind, held in list(second.kinds.items()):
            if has_contents(kind) and kind not in (root := first.find()).kinds:
                root.kinds[kind] = held  # A new node would unroll a cycle without end.
                self._changed(root)
            ours = self.add_kind(first, kind, held, second.shapes.get(kind))
            if has_contents(kind):
                self.merge(ours, held)
        first.find().used_in = max(first.find().used_in, second.used_in)

    def merge(self, first: Contents, second: Contents) -> None:
        first, second = first.find(), second.find()
        if first is second:
            return
        if len(second.lengths) < 2 and first.lengths - second.lengths:
            self._changed(second)
        second.merged = first
        for name, slot in list(second.slots.items()):
            self.merge_slots(self.slot(first, name), slot)
        for length in second.lengths:
            self.add_length(first, length)
        for sample in second.samples:
            self.add_sample(first, sample)
        first.find().used_in = max(first.find().used_in, second.used_in)
