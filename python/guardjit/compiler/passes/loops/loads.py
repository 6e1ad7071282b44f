"""Keeps elements in registers: from a store or load to a later load, and from trip to trip."""

from guardjit.compiler.analysis.aliasing import Aliasing
from guardjit.compiler.analysis.induction_variables import Affine, InductionVariable, plain_loops
from guardjit.compiler.ir import ops
from guardjit.compiler.ir.building.editing import appending_to, replace
from guardjit.compiler.ir.flow import Flow
from guardjit.compiler.ir.graph import Block, Graph, Value
from guardjit.compiler.ir.types import NOTHING, Number, is_native
from guardjit.compiler.passes.properties import Property, graph_pass

Place = tuple[Value, ...]  # An array, and then an index.


def _place(access: Value) -> Place:
    return (access.args[0], *access.args[1 + (access.op is ops.STORE) :])


@graph_pass(needs=Property.REACHABLE, precedes=Property.FUSED, invalidates=Property.NO_DEAD_CODE)
def reuse_loads(graph: Graph) -> None:
    if not any(node.op is ops.LOAD for node in graph.nodes()):
        return
    flow, aliasing = Flow(graph), Aliasing(graph)
    replacements: dict[Value, Value] = {}
    at_end: dict[Block, dict[Place, Value]] = {}
    for block in flow.order:
        sources = flow.predecessors[block]
        known = at_end[block] = dict(at_end[sources[0]]) if len(sources) == 1 else {}
        for node in block.nodes:
            if node.op is ops.LOAD and known.setdefault(_place(node), node) is not node:
                replacements[node] = known[_place(node)]
            elif node.op.writes_arrays or node.op.runs_code:
                for place in [place for place in known if aliasing.may_write(node, place[0])]:
                    del known[place]
                # A Python number would come out of an exit as the wrong type.
                if node.op is ops.STORE and node.args[1].type == Number(node.args[0].dtype):
                    known[_place(node)] = node.args[1]
        block.nodes = [node for node in block.nodes if node not in replacements]
    replace(graph, replacements)


@graph_pass(needs=Property.REACHABLE, precedes=Property.FUSED, invalidates=Property.NO_DEAD_CODE)
def carry_recurrences(graph: Graph) -> None:
    """In `x[i] = f(x[i - 1])`, pass the element on instead of waiting for it from memory."""
    if not (loops := plain_loops(graph)):
        return
    aliasing, replacements = Aliasing(graph), dict[Value, Value]()
    for counter, body in loops:
        if pairs := _recurrences(counter, body, aliasing):
            replacements |= _carry(graph, counter, body, pairs)
    replace(graph, replacements)


def _indices(counter: InductionVariable, access: Value) -> list[Affine | None]:
    return [counter.affine(index) for index in _place(access)[1:]]


def _recurrences(
    counter: InductionVariable, body: Block, aliasing: Aliasing
) -> list[tuple[Value, Value]]:
    """The loads of what a store wrote on the trip before, each with that store."""
    pairs = []
    for load in body.nodes:
        if load.op is not ops.LOAD or load.args[0] in counter.inside or not is_native(load.dtype):
            continue
        writers = [node for node in body.nodes if aliasing.may_write(node, load.args[0])]
        if not writers or body.nodes.index(writers[0]) < body.nodes.index(load):
            continue
        store, wanted = writers[-1], _indices(counter, load)
        if store.op is not ops.STORE or store.args[0] is not load.args[0] or None in wanted:
            continue
        step = counter.direction
        later = [i._replace(constant=i.constant + i.slope * step) for i in wanted if i]
        if later == _indices(counter, store) and store.args[1].type == load.type:
            pairs.append((load, store))
    return pairs


def _carry(
    graph: Graph, counter: InductionVariable, body: Block, pairs: list[tuple[Value, Value]]
) -> dict[Value, Value]:
    header, entry = counter.loop.header, counter.before.nodes.pop()
    builder = appending_to(counter.before.nodes)
    # The first elements exist only if the loop makes a trip.
    entered, arms = builder.constant(counter.entered(builder.ints)), (Block(), Block())
    builder.emit(ops.BRANCH, (entered,), targets=arms)
    jumps = [Value(ops.JUMP, entry.args, NOTHING, dict(entry.attrs), entry.origin) for _ in arms]
    builder, replacements = appending_to(arms[0].nodes), {}
    for load, store in pairs:
        index = [i.at(builder.ints, counter.first) for i in _indices(counter, load) if i]
        jumps[0].args.append(builder.arrays.load(load.args[0], index))
        jumps[1].args.append(ops.constant(load.dtype.type(0)))
        body.nodes[-1].args.append(store.args[1])
        body.nodes.remove(load)
        replacements[load] = Value(ops.PARAMETER, (), load.type)
        header.parameters.append(replacements[load])
        _reload_at_poll(counter, replacements[load], load)
    for arm, jump in zip(arms, jumps, strict=True):
        arm.nodes.append(jump)
    place = graph.blocks.index(header)
    graph.blocks[place:place] = arms
    return replacements


def _reload_at_poll(counter: InductionVariable, carried: Value, load: Value) -> None:
    """A signal handler or another thread may write the element while the loop is polling."""
    header = counter.loop.header
    poll = next((node for node in header.nodes if node.op is ops.POLL and node.args), None)
    if poll is None:
        return
    added: list[Value] = []
    builder = appending_to(added)
    goes_on = builder.ints.less(*[counter.parameter, counter.stop][:: counter.direction])
    index = [i.at(builder.ints, counter.parameter) for i in _indices(counter, load) if i]
    poll.args += map(builder.constant, [goes_on, carried, load.args[0], *index])
    place = header.nodes.index(poll)
    header.nodes[place:place] = added
