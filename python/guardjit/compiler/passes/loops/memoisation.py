"""Gives a memo to each pure call that a loop seems to repeat, so that it is made once.

The call stays where it is, so a loop that never reaches it never makes it. The memo compares the
operands' contents at run time, so a wrong guess costs a little time and changes no result.
"""

from guardjit.compiler.analysis.invariance import invariant_calls
from guardjit.compiler.ir import ops
from guardjit.compiler.ir.flow import Flow
from guardjit.compiler.ir.graph import Graph, Value
from guardjit.compiler.ir.types import OBJECT
from guardjit.compiler.passes.properties import Property, graph_pass


@graph_pass(needs=Property.REACHABLE | Property.VIEWS_BOXED, precedes=Property.FUSED)
def memoise_calls(graph: Graph) -> None:
    for call, before in invariant_calls(Flow(graph)).items():
        memo = Value(ops.MEMO, (), OBJECT, origin=call.origin)
        before.nodes.insert(-1, memo)
        call.attrs["memo"] = len(call.args)
        call.args = [*call.args, memo]
