"""The verifier holds nodes to their records, and printed graphs parse back."""

import pytest

from graph_text import ONE_VECTOR, after
from guardjit.compiler.backend.pipeline import stages
from guardjit.compiler.ir.text.parser import parse
from guardjit.compiler.ir.text.printer import show
from guardjit.compiler.ir.verifier import Malformed, verify, verify_ownership
from guardjit.compiler.passes.memory.ownership import place_ownership


@pytest.mark.parametrize(
    ("node", "problem"),
    [
        ("%m: int = size %0 | axis=0, colour='red'", "size has no attribute 'colour'"),
        ("%m: int = size %0 | axis='first'", "'axis' cannot be a str"),
        ("%m: int = size %0", "'axis' is missing"),
        ("check True | exit=['%0']", "'reason' is missing"),
        ("check True | reason='overflow'", "no exit"),
        ("kernel\n  %v: np.float64 = load %x, 0", "cannot be fused"),
        ("write %x, 1", "the dtypes differ"),
        ("leave %n", "terminator"),
    ],
)
def test_a_node_must_fit_its_op(node, problem):
    with pytest.raises(Malformed, match=problem):
        verify(parse(f"{ONE_VECTOR}{node}\nleave %x"))


OWNED = """
block0:
  %0: object = input | index=0
  %flag: bool = unbox %0
  %a: float64[3] = empty
  %b: float64[3] = empty
  branch %flag, block1, block2
block1:
  jump %a, %a, block3
block2:
  jump %b, %a, block3
block3(%p: float64[3]; %q: float64[3]):
  leave %p"""


@pytest.mark.parametrize("lost", ["retain", "release"])
def test_it_finds_a_missing_count(lost):
    graph = after(OWNED, place_ownership)
    verify_ownership(graph)
    lines = show(graph).splitlines()
    lines.remove(next(line for line in lines if lost in line))
    with pytest.raises(Malformed):
        verify_ownership(parse("\n".join(lines)))


def test_it_finds_a_use_that_a_path_misses():
    text = OWNED.replace("block2:", "block2:\n  %c: float64[3] = empty")
    with pytest.raises(Malformed, match="not defined on every path"):
        verify(parse(text.replace("leave %p", "leave %c")))


def test_the_graph_parses_back_after_every_pass():
    text = """
        %a: float64[%n] = multiply %x, %x
        %s: np.float64 = reduce %a | how='add', axes=(0,), pairwise=1
        %b: float64[%n] = divide %a, %s
        leave %b"""
    graph = parse(ONE_VECTOR + text)
    for passes in stages(fastmath=True, checks_flags=True, separate_writes=False).values():
        for run in passes:
            run(graph)
            assert show(parse(show(graph))) == show(graph), run.name
