"""Keeps the two ways of reaching the heap from seeing different things.

A place is either *guarded*, when it is read through a source and stores to it are forwarded, or
*dynamic*, when each load and store is made at run time. A place that is written must be only one
of these. Fields are settled by name. Containers are told apart by a check at run time.
"""

from collections.abc import Hashable
from typing import NamedTuple

from guardjit.compiler import reasons
from guardjit.compiler.capture.state.hints import Hints
from guardjit.compiler.capture.state.inputs import Inputs
from guardjit.compiler.capture.state.profiles import DICTS, Contents
from guardjit.compiler.capture.state.symbols import GuardedInput
from guardjit.compiler.ir import ops, primitives
from guardjit.compiler.ir.building.editing import appending_to
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.types import BOOL

ANY_NAME = object()


class Access(NamedTuple):
    """A dynamic access to a container."""

    handle: Value
    python: type
    writes: bool
    name: Hashable = None  # For a dict, the string that the key is, or ANY_NAME if it may be one.


class HeapAccesses:
    """What one attempt has done to containers and instances."""

    def __init__(self, inputs: Inputs, hints: Hints) -> None:
        self._inputs, self._hints = inputs, hints
        self._on_heap_at_first = set(hints.on_heap)
        self._nan_rules = hints.nan_rules()
        self.may_store_nan = False  # A float was boxed with no check.
        self._contents: dict[Value, Contents] = {}
        # With each, whether it is written.
        self._guarded_containers: dict[GuardedInput, bool] = {}
        self._guarded_fields: dict[str, dict[GuardedInput, bool]] = {}
        self._dynamic_fields: dict[str, bool] = {}
        self._accesses: dict[Value, list[Access]] = {}

    def contents(self, handle: Value) -> Contents:
        """The profile of a container. A parameter has that of its first argument, for now."""
        while handle not in self._contents:
            handle = self._inputs.builder.examples.first_visit[handle]
        found: Contents = self._contents[handle].find()
        return found

    def describe(self, handle: Value, contents: Contents) -> None:
        self._contents[handle] = contents

    def note_guarded_container(self, owner: GuardedInput, writes: bool = False) -> None:
        self._guarded_containers[owner] = writes or self._guarded_containers.get(owner, False)

    def note_guarded_field(self, owner: GuardedInput, name: str, writes: bool) -> int:
        """Gives the number of objects whose field of this name is guarded."""
        owners = self._guarded_fields.setdefault(name, {})
        owners[owner] = writes or owners.get(owner, False)
        return len(owners)

    def note_dynamic_field(self, name: str, writes: bool) -> None:
        self._dynamic_fields[name] = writes or self._dynamic_fields.get(name, False)

    def note_access(self, node: Value, access: Access) -> None:
        if node.exit is not None and access.handle.op is not primitives.BUILD:
            self._accesses.setdefault(node, []).append(access)

    def settle(self) -> bool:
        """Add the hints that the whole attempt calls for. Gives whether it can stand."""
        hints, before = self._hints, len(self._hints.dynamic_fields)
        is_shared = False
        for name, writes in self._dynamic_fields.items():
            owners = self._guarded_fields.get(name, {})
            if owners and (writes or any(owners.values())):
                hints.dynamic_fields.add(name)
                # What its other fields lead to would be found to be shared, an attempt at a time.
                hints.dynamic_classes.update(type(owner.source.peek()) for owner in owners)
        for access in {access for accesses in self._accesses.values() for access in accesses}:
            for rival in self._rivals(access):
                found = rival.source.peek()
                if any(found is sample for sample in self.contents(access.handle).samples):
                    hints.on_heap[id(found)] = None
                    is_shared |= id(found) not in self._on_heap_at_first
        self._merge_parameters()
        is_same = before == len(hints.dynamic_fields) and not is_shared
        is_same = is_same and self._nan_rules == hints.nan_rules()
        is_same = is_same and not (self.may_store_nan and hints.searches_floats)
        return is_same and not hints.profiles.is_outgrown

    def _merge_parameters(self) -> None:
        for block in self._inputs.builder.graph.blocks:
            if block.nodes and (last := block.nodes[-1]).op is ops.JUMP:
                for pair in zip(block.successors[0].parameters, last.args, strict=True):
                    self.unite(*pair)

    def unite(self, first: Value, second: Value) -> None:
        """Note that one parameter takes both. If they are containers, they share a profile."""
        if self._is_container(first) and self._is_container(second):
            self._hints.profiles.merge(self.contents(first), self.contents(second))

    def _is_container(self, value: Value | None) -> bool:
        while value is not None and value not in self._contents:
            value = self._inputs.builder.examples.first_visit.get(value)
        return value is not None

    def _rivals(self, access: Access) -> list[GuardedInput]:
        """The guarded containers that the one of an access must not be."""
        return [
            owner
            for owner, written in self._guarded_containers.items()
            if (written or access.writes) and type(owner.source.peek()) is access.python
        ]

    def _namespaces(self, access: Access, scope: GuardedInput) -> list[GuardedInput]:
        """The same, for the dicts that hold globals and fields."""
        if access.python not in DICTS or access.name is None:
            return []
        return [scope] * access.writes + [
            self._inputs.guarded(owner.source.attribute_storage())
            for name, owners in self._guarded_fields.items()
            for owner, written in owners.items()
            if (written or access.writes) and access.name in (ANY_NAME, name)
        ]

    def add_checks(self, scope: GuardedInput) -> None:
        """Before each dynamic access, rule out the guarded places. `scope` has the globals."""
        for block in self._inputs.builder.graph.blocks[1:] if self._accesses else ():
            builder = appending_to([])
            for node in block.nodes:
                builder.state, builder.origin = node.exit, node.origin
                for access in self._accesses.get(node, ()):
                    for rival in dict.fromkeys(
                        self._rivals(access) + self._namespaces(access, scope)
                    ):
                        pair = access.handle, self._inputs.forward(rival)
                        same = builder.scalar(primitives.IS_SAME, pair, BOOL)
                        builder.check(builder.ints.negate(same), reasons.SHARED_CONTAINER)
                builder.block.nodes.append(node)
            block.nodes = builder.block.nodes
