"""Copies the operands that an operation cannot read where they are."""

from guardjit.compiler import elementwise
from guardjit.compiler.analysis import kernel_groups
from guardjit.compiler.analysis.aliasing import Aliasing
from guardjit.compiler.ir import ops
from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.building.editing import appending_to
from guardjit.compiler.ir.graph import Exit, Graph, Value
from guardjit.compiler.ir.routines import Routine
from guardjit.compiler.passes.properties import Property, graph_pass


@graph_pass(needs=Property.SIGNED_ZEROS, precedes=Property.FUSED, gives=Property.ISOLATED)
def isolate_operands(graph: Graph) -> None:
    """Before fusion: what a routine might overwrite as it reads, and runs to add that have gaps."""
    aliasing: Aliasing | None = None
    for block in graph.blocks:
        if not any(isinstance(node.op, Routine) or node.op is ops.REDUCE for node in block.nodes):
            continue
        nodes: list[Value] = []
        builder = appending_to(nodes)
        for node in block.nodes:
            builder.origin = node.origin
            if node.op is ops.REDUCE and not kernel_groups.can_run_as_one([node]):
                node.args[0] = _copy(builder, node.args[0])
            elif isinstance(node.op, Routine) and ops.is_effect(node):
                aliasing = aliasing or Aliasing(graph)
                for index, arg in enumerate(node.args[1:], 1):
                    pair = [node.args[0], arg]
                    if arg.is_array and aliasing.may_alias(*pair) and not _is_apart(nodes, pair):
                        node.args[index] = _copy(builder, arg)
            nodes.append(node)
        block.nodes = nodes


def _is_apart(earlier: list[Value], pair: list[Value]) -> bool:
    tests = (node.args[0] for node in earlier if node.op is ops.CHECK)
    return any(test.op is ops.DISJOINT and [*test.args] == pair for test in tests)


def _copy(builder: Builder, array: Value) -> Value:
    kind = array.array
    dense = builder.arrays.dense(kind.dtype, kind.shape, kind.order)
    return builder.arrays.map(elementwise.CAST, [array], dense)


@graph_pass(needs=Property.FUSED, precedes=Property.DEPENDENCES, invalidates=Property.NO_DEAD_CODE)
def isolate_broadcasts(graph: Graph) -> None:
    """After fusion: a row or column of a write's own target is cheaper to copy than the result."""
    for block in graph.blocks:
        nodes: list[Value] = []
        for node in block.nodes:
            body = node.attrs.get("body", ())
            written = [] if kernel_groups.is_sweep(body) else kernel_groups.targets(body)
            roots = set(map(ops.root, written))
            for array, in_step in dict.fromkeys(kernel_groups.reads(body) if roots else ()):
                if in_step and ops.root(array) in roots and _repeats(array):
                    copy = _compact_copy(appending_to(nodes), array, node.exit)
                    for member in body:
                        first = len(kernel_groups.memory_operands(member))
                        member.args[first:] = [
                            copy if a is array else a for a in member.args[first:]
                        ]
            nodes.append(node)
        block.nodes = nodes


def _repeats(array: Value) -> bool:
    kind = array.array
    return any(step == 0 and size != 1 for step, size in zip(kind.strides, kind.shape, strict=True))


def _compact_copy(builder: Builder, array: Value, state: Exit | None) -> Value:
    kind, builder.origin = array.array, array.origin
    corner = [0] * kind.ndim
    walks = [() if step == 0 else ((axis, 1),) for axis, step in enumerate(kind.strides)]
    # An empty view may begin outside its base, so its copy must be empty too.
    shape = [
        s if walk else builder.ints.minimum(s, 1) for walk, s in zip(walks, kind.shape, strict=True)
    ]
    copy = _copy(builder, builder.arrays.view(array, corner, walks, shape))
    builder.block.nodes.pop()
    builder.emit(ops.KERNEL, (), body=[copy]).exit = state
    return builder.arrays.view(copy, corner, walks, kind.shape)
