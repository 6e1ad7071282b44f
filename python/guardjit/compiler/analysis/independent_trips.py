"""Finds the loops whose trips may run in any order, on any thread.

Such a loop carries nothing but its counter and sums of Python's integers, which are exact in any
order. It needs no interpreter, and each trip keeps to its own row of every array that the loop
writes. That different arrays are apart is tested when it runs.
"""

from collections.abc import Iterator
from typing import NamedTuple

from guardjit.compiler import elementwise
from guardjit.compiler.analysis import kernel_groups
from guardjit.compiler.analysis.aliasing import Aliasing
from guardjit.compiler.analysis.induction_variables import (
    InductionVariable,
    find_induction_variable,
    unwrapped,
    values_in,
)
from guardjit.compiler.ir import integers, ops
from guardjit.compiler.ir.flow import Flow, Loop
from guardjit.compiler.ir.graph import Block, Graph, Value
from guardjit.compiler.ir.types import INT

_MOST_NODES = 600
_MOST_ARRAYS, MOST_SUMS = 24, 4
_LARGEST_OFFSET = 2**32
_STEPS = ops.LOAD, ops.STORE, ops.KERNEL, ops.DOT, ops.POLL, ops.JUMP, ops.BRANCH, ops.DISJOINT
# Which operands of a node may be the sum so far.
_PLACES_OF_SUM: dict[object, list[list[int]]] = {
    integers.ADD: [[0], [1]],
    integers.SUBTRACT: [[0]],
    elementwise.WHERE: [[1, 2]],
}


class Row(NamedTuple):
    """The elements whose index along `axis` is the counter plus `offset`."""

    axis: int
    offset: int


class IndependentLoop(NamedTuple):
    counter: InductionVariable
    blocks: list[Block]  # In order.
    written: dict[Value, Row]
    read: list[Value]  # The other arrays from before the loop.
    is_private: bool  # Nothing but this call can reach what it writes.

    @property
    def sums(self) -> list[Value]:
        return [p for p in self.blocks[0].parameters if p is not self.counter.parameter]


def independent_loops(graph: Graph, flow: Flow) -> dict[Block, IndependentLoop]:
    """The outermost of them, by header."""
    found: dict[Block, IndependentLoop] = {}
    for loop in reversed(flow.loops):
        if any(loop.header in other.counter.loop.blocks for other in found.values()):
            continue
        blocks = sorted(loop.blocks, key=flow.rank.__getitem__)
        if (counter := _counter(flow, loop)) and (uses := _uses(counter, blocks)):
            aliasing, (written, read) = Aliasing(graph), uses
            is_private = all(map(aliasing.is_private, written))
            found[loop.header] = IndependentLoop(counter, blocks, written, read, is_private)
    return found


def _counter(flow: Flow, loop: Loop) -> InductionVariable | None:
    header = loop.header
    if len(header.parameters) > 1 + MOST_SUMS or [n.op for n in header.nodes[-2:-1]] != [ops.POLL]:
        return None
    inside = values_in(loop)
    if len(inside) > _MOST_NODES or not all(map(_is_self_contained, inside)):
        return None
    if not all(node.op.pure and not node.op.sets_flags for node in header.nodes[:-2]):
        return None
    counter = find_induction_variable(flow, loop, inside)
    if not counter or not counter.counts_by_one or counter.direction < 0:
        return None
    others = [parameter for parameter in header.parameters if parameter is not counter.parameter]
    return counter if all(_is_sum(loop, parameter) for parameter in others) else None


def _is_sum(loop: Loop, total: Value) -> bool:
    """Whether the loop only adds to this parameter of its header, and never looks at it."""
    if total.type != INT:
        return False
    nodes = [
        n for b in loop.blocks for step in b.nodes for n in (*step.attrs.get("body", ()), step)
    ]
    passed = [
        pair
        for node in nodes
        if node.op is ops.JUMP
        for pair in zip(node.attrs["targets"][0].parameters, node.args, strict=True)
    ]
    nodes = [node for node in nodes if node.op is not ops.JUMP]
    partial, count = {total}, 0
    while count < len(partial):
        count = len(partial)
        partial.update(node for node in nodes if not partial.isdisjoint(node.args + node.sizes()))
        partial.update(parameter for parameter, arg in passed if arg in partial)
    for node in filter(partial.__contains__, nodes):
        places = [place for place, arg in enumerate(node.args) if arg in partial]
        if places not in _PLACES_OF_SUM.get(integers.UNCHECKED.get(node.op, node.op), ()):
            return False
    is_kept = all(arg in partial for parameter, arg in passed if parameter in partial)
    return is_kept and partial.intersection(loop.header.parameters) == {total}


def _is_self_contained(node: Value) -> bool:
    if node.op in (ops.EMPTY, ops.RELEASE):
        return bool((node if node.op is ops.EMPTY else node.args[0]).attrs.get("stack"))
    if node.op is ops.PARAMETER:
        return not ops.is_reference(node)
    if node.op in _STEPS:
        return True
    on_objects = any(ops.is_reference(v) and not v.is_array for v in (node, *node.args))
    return node.op.pure and not node.op.needs_gil and not on_objects


def _accesses(node: Value) -> Iterator[tuple[Value, list[Value], bool]]:
    """Each array that the node touches, the index if it is of one element, and if it is written."""
    if node.op in (ops.LOAD, ops.STORE):
        yield node.args[0], node.args[1 + (node.op is ops.STORE) :], node.op is ops.STORE
    elif node.op is ops.DOT:
        yield from ((vector, [], False) for vector in node.args)
    elif node.op is ops.KERNEL:
        yield from ((array, [], False) for array, _ in kernel_groups.reads(node.attrs["body"]))
        yield from ((array, [], True) for array in kernel_groups.targets(node.attrs["body"]))


def _uses(
    counter: InductionVariable, blocks: list[Block]
) -> tuple[dict[Value, Row], list[Value]] | None:
    rows: dict[Value, set[Row]] = {}
    written: dict[Value, None] = {}
    for block in blocks:
        for node in block.nodes:
            if node.op is ops.KERNEL and _overlaps_itself(counter, node.attrs["body"]):
                return None
            for array, index, writes in _accesses(node):
                base, kept_to = _locate(counter, array, dict(enumerate(index)))
                if base not in counter.inside:
                    rows[base] = rows.get(base, kept_to) & kept_to
                    written |= {base: None} if writes else {}
    if not written and len(blocks[0].parameters) == 1:
        return None
    if len(rows) > _MOST_ARRAYS or not all(rows[array] for array in written):
        return None
    return {array: min(rows[array]) for array in written}, [a for a in rows if a not in written]


def _overlaps_itself(counter: InductionVariable, body: list[Value]) -> bool:
    """Whether the kernel may need scratch memory even if the loop's arrays are apart."""
    reads = [array for array, _ in kernel_groups.reads(body)]
    return any(
        _locate(counter, reads[place], {})[0] is _locate(counter, node.args[0], {})[0]
        for node in body
        for place in node.attrs.get("hazards", ())
    )


def _locate(
    counter: InductionVariable, array: Value, index: dict[int, Value]
) -> tuple[Value, set[Row]]:
    """The array behind the views that the loop makes, and the rows of it that an access is in."""
    while array in counter.inside and array.op.is_view:
        walked = {axis for walk in array.attrs.get("axes", ()) for axis, _ in walk}
        starts = array.args[1:] if array.op is ops.VIEW else []
        index = {axis: start for axis, start in enumerate(starts) if axis not in walked}
        array = array.args[0]
    rows = set()
    for axis, position in index.items():
        # The executor sees to it that the index is not negative.
        if position.op is integers.POSITION:
            position = position.args[0]
        form = counter.affine(unwrapped(position, array.array.shape[axis]) or position)
        if form and form.slope == 1 and not form.terms and abs(form.constant) < _LARGEST_OFFSET:
            rows.add(Row(axis, form.constant))
    return array, rows
