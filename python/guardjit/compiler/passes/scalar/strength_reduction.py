"""Replaces the division of an array of integers by one number with a multiplication."""

from guardjit.compiler.analysis.kernel_groups import static_size
from guardjit.compiler.elementwise import fixed_divisors
from guardjit.compiler.ir.graph import Graph, Value
from guardjit.compiler.ir.types import Number
from guardjit.compiler.passes.properties import Property, graph_pass

_FEW = 32  # Elements, which are divided sooner than the reciprocal is found.


@graph_pass(precedes=Property.FUSED)
def reduce_divisions(graph: Graph) -> None:
    """LLVM does this itself for a constant divisor."""
    for block in graph.blocks:
        nodes: list[Value] = []
        for node in block.nodes:
            if node.op in fixed_divisors.BY_FACTORS and _has_fixed_divisor(node):
                divisor, kind = node.args[1], Number(fixed_divisors.factor_dtype(node.dtype))
                factors = [
                    Value(op, [divisor], kind, origin=node.origin) for op in fixed_divisors.FACTORS
                ]
                node.op, node.args = fixed_divisors.BY_FACTORS[node.op], [*node.args, *factors]
                nodes += factors
            nodes.append(node)
        block.nodes = nodes


def _has_fixed_divisor(node: Value) -> bool:
    if not node.is_array or any(arg.dtype.kind not in "iu" for arg in node.args):
        return False
    divisor, size = node.args[1], static_size(node.array.shape)
    return not divisor.is_array and divisor.constant is None and (size is None or size > _FEW)
