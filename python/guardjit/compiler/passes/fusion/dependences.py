"""Tells the write of each kernel which way to go, and which reads need a test at launch."""

from guardjit.compiler.analysis import kernel_groups
from guardjit.compiler.analysis.aliasing import Aliasing
from guardjit.compiler.analysis.dependences import find_dependences
from guardjit.compiler.ir.graph import Graph
from guardjit.compiler.passes.properties import Property, graph_pass


@graph_pass(needs=Property.FUSED, precedes=Property.BUFFERS, gives=Property.DEPENDENCES)
def mark_dependences(graph: Graph) -> None:
    kernels = [node for node in graph.nodes() if kernel_groups.targets(node.attrs.get("body", ()))]
    if not kernels:
        return
    aliasing = Aliasing(graph)
    for kernel in kernels:
        body = kernel.attrs["body"]
        for node in body:
            if node.op.has_target and aliasing.is_private(node.args[0]):
                del node.args[2:]  # No other thread can see it, and whole vectors are quicker.
        if kernel.attrs.pop("apart", False):
            continue
        write = next(node for node in body if node.op.has_target)
        direction, hazards = find_dependences(write, body, aliasing)
        if direction:
            write.attrs["direction"] = direction
        if hazards:
            write.attrs["hazards"] = hazards
