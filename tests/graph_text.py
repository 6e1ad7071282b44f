"""Tests a pass by the printed graph before and after, and checks that the meaning stays."""

import copy
import textwrap

from guardjit.compiler import backend
from guardjit.compiler.ir.parser import parse
from guardjit.compiler.ir.printer import show
from guardjit.compiler.ir.verifier import verify
from oracle import assert_same


def graph_of(text):
    return parse(textwrap.dedent(text))


def after(text, *passes):
    graph = graph_of(text)
    for run in passes:
        run(graph)
        verify(graph)
    return graph


def assert_pass(run, before, becomes):
    assert show(after(before, run)) == show(graph_of(becomes))


def operations(graph):
    """The names of the nodes of each block, with each kernel as a list of its own."""

    def name(node):
        body = node.attrs.get("body")
        return [member.op.name for member in body] if body else node.op.name

    return [[name(node) for node in block.nodes] for block in graph.blocks]


def assert_same_meaning(text, *arguments):
    """All passes and machine code give what the graph means as written."""
    outcomes = []
    for name in ("native", "numpy"):
        given = copy.deepcopy(arguments)
        outcomes.append((backend.build(graph_of(text), name=name)(*given), given))
    assert_same(*outcomes)
