"""Tests a pass by the printed graph before and after, and checks that the meaning stays."""

import copy

import numpy as np

from guardjit.compiler import backend
from guardjit.compiler.ir import ops
from guardjit.compiler.ir.text.parser import parse
from guardjit.compiler.ir.text.printer import show
from guardjit.compiler.ir.verifier import verify
from oracle import assert_same

# How graphs begin: with a vector `%x`, or with that and `%y`, which must be as long.
ONE_VECTOR = """
block0:
  %0: object = input | index=0
  %n: int = size %0 | axis=0
  %x: float64[%n] = unbox %0
  snapshot | exit=['%0']
"""
TWO_VECTORS = ONE_VECTOR + "  %1: object = input | index=1\n  %y: float64[%n] = unbox %1\n"
X, Y = np.linspace(1.0, 2.0, 37), np.linspace(-3.0, 5.0, 37)


def counted_loop(body, first=0, stop="%n"):
    """`for %i in range(first, stop): body`, and then `leave %x`."""
    return f"""
      jump {first}, block1
    block1(%i: int):
      %more: bool = int.less %i, {stop}
      branch %more, block2, block3
    block2:
      {body}
      %next: int = int.add %i, 1
      jump %next, block1
    block3:
      leave %x
    """


def after(text, *passes):
    graph = parse(text)
    verify(graph)
    for run in passes:
        run(graph)
        verify(graph)
    return graph


def assert_pass(run, before, becomes, *, start=ONE_VECTOR, given=None):
    """Both texts follow `start`. They must mean the same on `given`, or on `X` and `Y`."""
    graph = after(start + before, run)
    assert show(graph) == show(parse(start + becomes))
    given = given or (X, Y)
    assert_same(_interpret(graph, given), _interpret(parse(start + before), given))


def assert_unchanged(run, text, **options):
    assert_pass(run, text, text, **options)


def _interpret(graph, arguments):
    """The result and the arguments' final contents. A kernel means its members, one by one."""
    for block in graph.blocks:
        nodes = [member for node in block.nodes for member in node.attrs.get("body", [node])]
        block.nodes = [n for n in nodes if n.op not in (ops.RETAIN, ops.RELEASE, ops.NO_FLAGS)]
    arguments = copy.deepcopy(arguments)
    return backend.build(graph, name="numpy")(*arguments), arguments


def operations(graph):
    """The names of the nodes of each block, with each kernel as a list of its own."""

    def name(node):
        body = node.attrs.get("body")
        return [member.op.name for member in body] if body else node.op.name

    return [[name(node) for node in block.nodes] for block in graph.blocks]


def assert_same_meaning(text, *arguments):
    """All passes and machine code give what the graph means as written."""
    given = copy.deepcopy(arguments)
    assert_same((backend.build(parse(text))(*given), given), _interpret(parse(text), arguments))
