"""The analyses answer their questions, and leave the graph as it was."""

from graph_text import TWO_VECTORS, counted_loop
from guardjit.compiler.analysis import kernel_groups
from guardjit.compiler.analysis.aliasing import Aliasing
from guardjit.compiler.analysis.induction_variables import Affine, plain_loops
from guardjit.compiler.analysis.snapshots import States
from guardjit.compiler.ir.flow import Flow
from guardjit.compiler.ir.text.parser import parse
from guardjit.compiler.ir.text.printer import show


def named(graph, name):
    return [node for node in graph.nodes() if node.op.name == name]


def test_inputs_may_alias_each_other_and_a_new_array_only_its_views():
    text = """
        %t: float64[%n] = empty
        %v: float64[3] = view %t, 1 | axes=(((0, 1),),), whole=False
        store %v, 1.0, 0
        leave %x"""
    graph = parse(TWO_VECTORS + text)
    aliasing, (x, y) = Aliasing(graph), named(graph, "unbox")
    (new,), (view,), (store,) = [named(graph, name) for name in ("empty", "view", "store")]
    assert aliasing.may_alias(x, y) and aliasing.may_alias(view, new)
    assert aliasing.may_write(store, new) and not aliasing.may_write(store, x)
    assert aliasing.is_visible(x) and not aliasing.is_visible(view)


def test_an_index_is_affine_in_the_induction_variable():
    graph = parse(TWO_VECTORS + counted_loop("%j: int = int.subtract 7, %i", first=2))
    ((counter, body),) = plain_loops(graph)
    assert counter.first.constant == 2 and counter.affine(body.nodes[0]) == Affine(-1, 7)


def test_a_snapshot_lapses_at_a_write_and_at_a_merge():
    graph = parse(TWO_VECTORS + counted_loop("snapshot | exit=['%i']\nstore %x, 1.0, %i"))
    states = States(Flow(graph))
    assert [bool(states.at_end[block]) for block in graph.blocks] == [True, False, False, False]


def test_asking_about_a_reduction_does_not_mark_it():
    text = "%s: np.float64 = reduce %x | how='maximum', axes=(0,), pairwise=0\nleave %s"
    graph = parse(TWO_VECTORS + text)
    before, body = show(graph), named(graph, "reduce")
    assert kernel_groups.depends_on_signed_zeros(*body) and kernel_groups.can_run_as_one(body)
    assert show(graph) == before
