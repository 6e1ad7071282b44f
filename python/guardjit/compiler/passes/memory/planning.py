"""Plans where managed temporaries live: on the stack, or in shared slots of the arena."""

from collections import Counter
from collections.abc import Hashable

from guardjit.compiler.analysis import kernel_groups
from guardjit.compiler.ir import ops
from guardjit.compiler.ir.flow import Flow
from guardjit.compiler.ir.graph import Block, Graph, Value
from guardjit.compiler.passes.properties import Property, graph_pass

_LARGEST_ON_STACK = 512  # Bytes.
_STACK_BUDGET = 8192


@graph_pass(needs=Property.OWNERSHIP, precedes=Property.STORAGE, gives=Property.STORAGE)
def plan_memory(graph: Graph) -> None:
    """Set `stack` or `slot` on each managed array. Arrays share a slot if never alive together."""
    _place_on_stack(graph)
    sizes: list[Hashable] = []  # For each slot, the size of the first array in it.
    alive_at: dict[Block, set[Value]] = {}
    for block in Flow(graph).order:
        alive = set(alive_at.get(block, ()))
        for index, node in enumerate(block.nodes):
            if node.op is ops.RELEASE:
                alive.discard(node.args[0])
            elif node.attrs.get("managed") and not node.attrs.get("stack"):
                _assign(node, alive, sizes, block.nodes[index + 1 :])
                alive.add(node)
        alive_at.update(dict.fromkeys(block.successors, alive))


def _place_on_stack(graph: Graph) -> None:
    """Python may keep what it gets to see, so such an array needs storage that can outlive us."""
    seen = {
        ops.owner(value)
        for node in graph.nodes()
        if node.exit
        for value in node.exit.values + (node.args if node.op.boxes_operands else [])
    }
    budget = _STACK_BUDGET
    for node in graph.nodes():
        if node.attrs.get("managed") and node not in seen:
            size = kernel_groups.static_size([*node.array.shape, node.dtype.itemsize])
            if size is not None and size <= min(budget, _LARGEST_ON_STACK):
                node.attrs["stack"] = True
                budget -= size


def _size(array: Value) -> Hashable:
    shape = array.array.shape
    fixed = kernel_groups.static_size(
        [array.dtype.itemsize, *[s for s in shape if isinstance(s, int)]]
    )
    return fixed, frozenset(Counter(size for size in shape if isinstance(size, Value)).items())


def _assign(array: Value, alive: set[Value], sizes: list[Hashable], following: list[Value]) -> None:
    holders = Counter(other.attrs["slot"] for other in alive)
    for operand in _overwritable(array, following):
        if operand in alive and holders[operand.attrs["slot"]] == 1:
            array.attrs.update(slot=operand.attrs["slot"], in_place=True)
            return
    free = [slot for slot in range(len(sizes)) if slot not in holders]
    if not free:
        free.append(len(sizes))
        sizes.append(_size(array))
    array.attrs["slot"] = next((slot for slot in free if sizes[slot] == _size(array)), free[0])


def _overwritable(result: Value, following: list[Value]) -> list[Value]:
    """The operands that die in the kernel that makes `result`, and that it can replace in place."""
    index, kernel = next((i, n) for i, n in enumerate(following) if n.op is not ops.EMPTY)
    body = kernel.attrs.get("body", ())
    written = [node for node in body if node.op is ops.WRITE]
    if any(node.op is ops.REDUCE for node in body) or not all(
        n.attrs.get("private") for n in written
    ):
        return []
    if result not in kernel_groups.targets(body):
        return []
    dying = []
    for node in following[index + 1 :]:
        if node.op is not ops.RELEASE:
            break
        dying.append(node.args[0])
    reads = list(kernel_groups.reads(body))
    layout = result.dtype.itemsize, result.array.order, result.array.shape
    return [
        operand
        for operand in dying
        if operand.op is ops.EMPTY
        and (operand.dtype.itemsize, operand.array.order, operand.array.shape) == layout
        and {read for read in reads if ops.root(read[0]) is operand} == {(operand, True)}
    ]
