"""Changes to whole graphs: replacing values, and copying."""

from collections.abc import Iterable, Mapping

from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.graph import Block, Exit, Graph, Value
from guardjit.compiler.ir.integers import known
from guardjit.compiler.ir.types import Array, Size


def substitute(nodes: Iterable[Value], replacements: Mapping[Value, Value]) -> None:
    """Make `nodes` read the replacements. An exit changes for all nodes that share it."""

    def final(value: Value) -> Value:
        while value in replacements:
            value = replacements[value]
        return value

    def sizes(before: tuple[Size, ...]) -> tuple[Size, ...]:
        return tuple([known(final(size)) if isinstance(size, Value) else size for size in before])

    for node in nodes:
        node.args = [final(arg) for arg in node.args]
        if node.exit:
            node.exit.values = [final(value) for value in node.exit.values]
        if isinstance(kind := node.type, Array) and any(s in replacements for s in node.sizes()):
            node.type = kind._replace(shape=sizes(kind.shape), strides=sizes(kind.strides))


def replace(graph: Graph, replacements: Mapping[Value, Value]) -> None:
    if replacements:
        parameters = [parameter for block in graph.blocks for parameter in block.parameters]
        substitute([*parameters, *graph.nodes()], replacements)


def clone(node: Value) -> Value:
    return Value(node.op, node.args, node.type, dict(node.attrs), node.origin, node.exit)


def copy(graph: Graph) -> Graph:
    """An independent copy of a graph that no pass has run on."""
    result = copy_blocks(graph.blocks)
    result.functions = list(map(copy, graph.functions))
    return result


def copy_blocks(originals: Iterable[Block]) -> Graph:
    """A function with a copy of each block. No other block may define what they use."""
    blocks = {block: Block() for block in originals}
    values: dict[Value, Value] = {}
    exits: dict[Exit, Exit] = {}
    for block, twin in blocks.items():
        twin.parameters = [values.setdefault(old, clone(old)) for old in block.parameters]
        twin.nodes = [values.setdefault(old, clone(old)) for old in block.nodes]
        if targets := tuple(blocks[target] for target in block.successors):
            twin.nodes[-1].attrs["targets"] = targets
        for node in twin.nodes:
            if node.exit:
                node.exit = exits.setdefault(
                    node.exit, Exit(node.exit.materialisation, node.exit.values)
                )
    result = Graph()
    result.blocks = list(blocks.values())
    replace(result, values)
    return result


class _NoGuards:
    def settle(self, value: Value) -> None:
        return None


def appending_to(nodes: list[Value]) -> Builder:
    """A builder for a pass: it adds to `nodes`, and knows nothing of those already there."""
    builder = Builder(_NoGuards())
    builder.block.nodes = nodes
    return builder
