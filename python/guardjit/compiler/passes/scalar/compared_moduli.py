"""Spares the root and the division in `abs(z) < 2` and its like."""

from collections import Counter

import numpy as np

from guardjit.compiler.elementwise.moduli import AGAINST
from guardjit.compiler.ir.graph import Graph, Value
from guardjit.compiler.ir.op import Elementwise
from guardjit.compiler.passes.properties import Property, graph_pass

_ORDERS = (np.less, np.less_equal, np.greater, np.greater_equal)


def _is_modulus(node: Value) -> bool:
    if node.op not in AGAINST or node.args[0].dtype.kind != "c":
        return False
    return isinstance(node.op, Elementwise) and node.op.lower(node) is not None


@graph_pass(needs=Property.NO_DEAD_CODE, precedes=Property.FUSED)
def cheapen_compared_moduli(graph: Graph) -> None:
    """Exact because the comparison, which is the only use, has the same outcome."""
    if not (moduli := set(filter(_is_modulus, graph.nodes()))):
        return
    uses = Counter(operand for node in graph.nodes() for operand in node.operands())
    for block in graph.blocks:
        position = {node: index for index, node in enumerate(block.nodes)}
        for node in block.nodes:
            if not isinstance(node.op, Elementwise) or node.op.ufunc not in _ORDERS:
                continue
            for modulus, bound in (node.args, node.args[::-1]):
                if modulus in moduli and uses[modulus] == 1 and not bound.is_array:
                    if position.get(bound, -1) < position.get(modulus, -1):
                        modulus.op, modulus.args = AGAINST[modulus.op], [modulus.args[0], bound]
