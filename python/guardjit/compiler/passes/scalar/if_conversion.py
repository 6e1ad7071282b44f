"""If-conversion: a branch between two cheap arms becomes a select, which cannot be mispredicted."""

from guardjit.compiler import elementwise
from guardjit.compiler.ir import ops
from guardjit.compiler.ir.editing import appending_to
from guardjit.compiler.ir.flow import Flow
from guardjit.compiler.ir.graph import Block, Graph, Value
from guardjit.compiler.ir.integers import IntegerOp
from guardjit.compiler.ir.op import Elementwise
from guardjit.compiler.ir.types import Number
from guardjit.compiler.passes.properties import Property, graph_pass
from guardjit.compiler.passes.scalar.control_flow import simplify_control
from guardjit.compiler.passes.scalar.hoisting import can_move

_MOST_COST = 4  # Of one arm.
_MOST_SELECTS = 4


@graph_pass(needs=Property.REACHABLE, precedes=Property.FUSED, invalidates=Property.NO_DEAD_CODE)
def convert_ifs(graph: Graph) -> None:
    while sum(map(_convert, filter(Flow(graph).looping.__contains__, graph.blocks))):
        simplify_control(graph)


def _work(arm: Block) -> list[Value]:
    return [node for node in arm.nodes[:-1] if node.op is not ops.SNAPSHOT]


def _is_cheap(arm: Block) -> bool:
    cost = 0
    for node in _work(arm):
        if not isinstance(node.op, Elementwise | IntegerOp) or not can_move(node) or node.exit:
            return False
        cost += node.op.cost
    return cost <= _MOST_COST and arm.nodes[-1].op is ops.JUMP


def _convert(block: Block) -> bool:
    branch, arms = block.nodes[-1], block.successors
    if branch.op is not ops.BRANCH or not all(map(_is_cheap, arms)):
        return False
    jumps = [arm.nodes[-1] for arm in arms]
    if arms[0].successors != arms[1].successors:
        return False
    pairs = list(zip(jumps[0].args, jumps[1].args, strict=True))
    differing = [first for first, second in pairs if first is not second]
    if len(differing) > _MOST_SELECTS or not all(isinstance(v.type, Number) for v in differing):
        return False
    (condition,), builder = branch.args, appending_to(block.nodes)
    builder.origin = block.nodes.pop().origin
    block.nodes += _work(arms[0]) + _work(arms[1])
    jumps[0].args = [
        a if a is b else builder.emit(elementwise.WHERE, (condition, a, b), a.type)
        for a, b in pairs
    ]
    block.nodes.append(jumps[0])
    return True
