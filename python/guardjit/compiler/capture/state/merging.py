"""Merges the paths that meet at one instruction, as far as their states agree."""

import math
from collections.abc import Hashable, Sequence

import numpy as np

from guardjit.compiler.capture.state import flattening, stores, tagged_unions
from guardjit.compiler.capture.state.flattening import Layout
from guardjit.compiler.capture.state.hints import Restart
from guardjit.compiler.capture.state.machine import Machine
from guardjit.compiler.capture.state.paths import State
from guardjit.compiler.capture.state.symbols import GuardedInput, Symbol
from guardjit.compiler.ir.building import joins
from guardjit.compiler.ir.graph import Block, Value
from guardjit.compiler.ir.types import FLOAT, INT, Size, number_type
from guardjit.compiler.reasons import Decline

MOST_VERSIONS = 16
_MOST_COPIED_LINES = 8
_SMALL_LOOP = 80  # Instructions.
_FEW_ALIKE = 2  # Virtual objects from one instruction, as for a present and a previous value.


def identical(first: Symbol, second: Symbol) -> bool:
    if first is second:
        return True
    if type(first) is not type(second) or type(first) in (Value, GuardedInput):
        return False
    return bool(first == second) and repr(first) == repr(second)


def _is_shared_nan(leaf: Symbol) -> bool:
    if type(leaf) is GuardedInput:
        return type(found := leaf.source.peek()) is float and math.isnan(found)
    return leaf is math.nan or leaf is np.nan


def _is_guarded_nan(m: Machine, leaf: Symbol) -> bool:
    if type(leaf) is not GuardedInput or type(leaf.source.peek()) not in (float, np.float64):
        return _is_shared_nan(leaf)
    m.type_of(leaf)
    return bool(leaf.source.guard_key(math.isnan))


def _can_vary(m: Machine, leaf: Symbol) -> bool:
    if m.hints.searches_merged_float and _is_guarded_nan(m, leaf):
        return False
    if _is_shared_nan(leaf):
        if m.hints.keeps_nans_apart:
            return False
        m.hints.merges_nan = True
    if type(leaf) is GuardedInput:
        return m.inputs.is_numeric(leaf)
    return type(leaf) is Value or number_type(leaf) is not None


def as_value(m: Machine, leaf: Symbol) -> Value | None:
    """A leaf as something that a jump can pass, if it can be."""
    return m.builder.constant(m.resolve(leaf)) if _can_vary(m, leaf) else None


def compatible(m: Machine, first: Symbol, second: Symbol) -> bool:
    """Whether one parameter could take both leaves."""
    if not (_can_vary(m, first) and _can_vary(m, second)):
        return False
    left, right = (m.builder.constant(m.resolve(leaf)) for leaf in (first, second))
    return joins.kind_of(left) == joins.kind_of(right)


def differences(m: Machine, first: Value, second: Value, dominates: bool) -> set[int]:
    """The extents of `second` for which those of `first` cannot stand.

    They can if they are equal, and reach where `second` is: because `first` itself `dominates`
    that place, or because they are constants or come from the entry block.
    """
    places = joins.differences(first, second)
    if not places:
        return places
    left, right = ((*v.array.shape, *v.array.strides) for v in (first, second))
    entry = m.builder.graph.blocks[0].nodes
    reach = {p for p in places if dominates or isinstance(left[p], int) or left[p] in entry}
    return places - {place for place in reach if _equal(m, left[place], right[place])}


def _equal(m: Machine, left: Size, right: Size) -> bool:
    return m.ints.alike(left, right) or m.inputs.oracle.equate(left, right)


def merge(m: Machine, states: list[State]) -> list[State]:
    """One state for each set of those given that agree. The others are its versions."""
    if len(states) == 1:
        return states
    dead = {state: flattening.strip(m.hints, state) for state in states}
    groups = _grouped(m, _with_aligned_stores(m, states))
    m.copied_lines += len(groups) - 1
    if len(groups) > 1 and _prefers_tags(m, [group[0].state for group in groups]):
        groups = _grouped_with_tags(m, states, groups)
    if len(groups) > MOST_VERSIONS // 2:
        move_lists_to_heap(m, [group[0] for group in groups])
    merged = [group[0].state if len(group) == 1 else _join(m, group) for group in groups]
    for state, group in zip(merged, groups, strict=True):
        flattening.restore(state, flattening.common([dead[layout.state] for layout in group]))
        state.closing = states[0].closing
    return merged


def _grouped(m: Machine, states: list[State]) -> list[list[Layout]]:
    groups: list[list[Layout]] = []
    for layout in map(Layout, states):
        group = next((group for group in groups if _agrees(m, group[0], layout)), None)
        if group is None:
            groups.append([layout])
        else:
            group.append(layout)
    return groups


def is_in_small_loop(state: State) -> bool:
    """A small inner loop keeps a few versions, since a tag there would be tested on every trip."""
    frame = state.frames[-1]
    loop = frame.program.loops.get(frame.index) or (frame.loops[-1].loop if frame.loops else None)
    if loop is None or len(loop.body) > _SMALL_LOOP:
        return False
    return sum(header in loop.body for header in frame.program.loops) == 1


def _prefers_tags(m: Machine, versions: list[State]) -> bool:
    if len(versions) > tagged_unions.FEW_VERSIONS:
        return True
    if is_in_small_loop(versions[0]):
        return False
    if m.copied_lines > _MOST_COPIED_LINES:
        return True
    # Little branches on the tag of a float.
    types = tagged_unions.mixed(m, versions).values()
    return all(kind.dtype == FLOAT.dtype for kinds in types for kind in kinds)


def _grouped_with_tags(
    m: Machine, states: list[State], groups: list[list[Layout]]
) -> list[list[Layout]]:
    """Tag the numbers whose types differ, if that lets more of the states merge."""
    types = tagged_unions.mixed(m, [group[0].state for group in groups])
    if not types:
        return groups
    untagged = [([(f.locals, f.stack) for f in state.frames], state.stores) for state in states]
    for state in states:
        tagged_unions.tag(m, state, types)
    if len(fewer := _grouped(m, states)) < len(groups):
        return fewer
    for state, (variables, known) in zip(states, untagged, strict=True):
        state.stores = known
        for frame, own in zip(state.frames, variables, strict=True):
            frame.locals, frame.stack = own
    return groups


def move_lists_to_heap(m: Machine, versions: Sequence[Layout]) -> None:
    """Start again if growing lists, or chains of objects, are what keeps the versions apart."""
    growing = []
    for origin in dict.fromkeys(origin for version in versions for origin in version.counts):
        lengths = {v.lengths[origin] for v in versions if origin in v.lengths}
        counts = {v.counts.get(origin, 0) for v in versions}
        if len(lengths) > 1 or (len(counts) > 1 and max(counts) > _FEW_ALIKE and not lengths):
            growing += [origin] * (origin not in m.hints.on_heap)
    if growing:
        m.prefer_unrolling(if_cheap=True)
        m.hints.on_heap.update(dict.fromkeys(growing))
        raise Restart


def _with_aligned_stores(m: Machine, states: list[State]) -> list[State]:
    places = dict.fromkeys(place for state in states for place in state.stores)
    for state in states:
        for place in places:
            try:
                stores.provide(m, state, place)
            except Decline:
                continue  # The states stay apart.
        stores.reorder(state, states[0].stores)
    return states


def _agrees(m: Machine, first: Layout, second: Layout) -> bool:
    if first.structure != second.structure:
        return False
    pairs = zip(first.leaves, second.leaves, strict=True)
    return all(identical(a, b) or compatible(m, a, b) for a, b in pairs)


def _join(m: Machine, group: list[Layout]) -> State:
    builder, states = m.builder, [layout.state for layout in group]
    block = builder.new_block(builder.common_dominator([state.block for state in states]))
    parameters: dict[Hashable, joins.Parameter] = {}
    leaves: list[Symbol] = []
    for column in zip(*[layout.leaves for layout in group], strict=True):
        if all(identical(column[0], leaf) for leaf in column):
            leaves.append(column[0])
            continue
        values = tuple([builder.constant(m.resolve(leaf)) for leaf in column])
        if len(set(values)) > 1 and values not in parameters:
            parameters[values] = _parameter(m, block, values)
        leaves.append(parameters[values].value if values in parameters else column[0])
    for edge, state in enumerate(states):
        builder.block = state.block
        passed = [p.arguments(values[edge]) for values, p in parameters.items()]  # type: ignore[index]
        builder.jump(block, [argument for arguments in passed for argument in arguments])
    joined = group[0].rebuild(leaves)
    joined.block, joined.snapshot = block, None
    joined.forks = max(state.forks for state in states)
    if any(state.fallback is not joined.fallback for state in states):
        joined.fallback = None
    return joined


def _parameter(m: Machine, block: Block, values: tuple[Value, ...]) -> joins.Parameter:
    first = values[0]
    varying = {p for other in values[1:] for p in differences(m, first, other, dominates=False)}
    parameter = joins.Parameter(m.builder, block, first, varying)
    if first.type == INT:
        lows, highs = zip(*map(m.ints.bounds, values), strict=True)
        m.ints.assume(parameter.value, min(lows), max(highs))
    return parameter
