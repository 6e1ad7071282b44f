"""Writes polls. A budget of work is counted down, and the clock is read when it is spent."""

from collections.abc import Sequence

from guardjit.compiler.analysis.induction_variables import (
    InductionVariable,
    find_induction_variable,
    values_in,
)
from guardjit.compiler.codegen.context import Context
from guardjit.compiler.codegen.kernels.reducers import unflatten
from guardjit.compiler.codegen.steps import element
from guardjit.compiler.ir import ops
from guardjit.compiler.ir.flow import Flow
from guardjit.compiler.ir.graph import Block, Value
from guardjit.compiler.llvm.lanes import Lane, part_type
from guardjit.compiler.llvm.words import Word

# The work, in elements or trips, between two looks at the clock: some tens of microseconds.
BUDGET = 50_000
_FEW_TRIPS = 1000


def write_poll(context: Context, poll: Value) -> None:
    assert context.budget is not None
    left: Word = context.words.subtract(context.budget, 1)
    carried = [reload[1] for reload in _reloads(poll)]
    lanes = list(map(context.number, carried))

    def served() -> list[str]:
        return [
            str(BUDGET),
            *[part for lane in serve(context, poll).values() for part in lane.parts],
        ]

    kinds = ["i64", *[part_type(lane.dtype) for lane in lanes for _ in lane.parts]]
    kept = [str(left), *[part for lane in lanes for part in lane.parts]]
    spent = context.words.less(left, 0)
    context.budget, *parts = context.writer.choose(spent, kinds, served, lambda: kept, True)
    context.numbers.update(zip(carried, unflatten(lanes, parts), strict=True))


def serve(context: Context, poll: Value) -> dict[Value, Lane]:
    """Look at the clock. Gives the elements that the loop carries, which may have been changed."""
    context.exit_if(context.is_set(context.ask_to_exit()), poll)
    return {r[1]: Lane(r[1].dtype, tuple(_reload(context, *r))) for r in _reloads(poll)}


def _reload(
    context: Context, exists: Value, carried: Value, array: Value, *index: Value
) -> Sequence[str]:
    held = context.number(carried)
    return context.writer.choose(
        context.number(exists).text,
        [part_type(held.dtype)] * len(held.parts),
        lambda: context.lanes.load(held.dtype, element(context, array, list(index))).parts,
        lambda: held.parts,
    )


def _reloads(poll: Value) -> list[list[Value]]:
    """For each element that the loop carries: if it exists, its parameter, array and index."""
    rest, found = poll.args[1:], []
    while rest:
        length = 3 + rest[2].array.ndim
        found.append(rest[:length])
        rest = rest[length:]
    return found


class StripMinedLoop:
    """A counted loop whose one test also tells when to poll.

    In it, the budget is the value of the counter at which it will be spent, and `limit` is the
    nearer of that and the end of the loop.
    """

    def __init__(self, counter: InductionVariable) -> None:
        self.counter, self.blocks = counter, counter.loop.blocks
        self.header = counter.loop.header
        self.limit: Word = ""
        first, stop = counter.first.constant, counter.stop.constant
        self.is_short = None not in (first, stop) and abs(stop - first) <= _FEW_TRIPS

    def deadline(self, context: Context, arguments: list[Value], budget: Word) -> Word:
        """The budget for a strip that starts with these arguments of the header."""
        first, is_rising = context.word(arguments[self.counter.place]), self.counter.direction > 0
        if isinstance(first, int) and abs(first) < 2**32:
            return (context.words.add if is_rising else context.words.subtract)(first, budget)
        name = f"llvm.s{'add' if is_rising else 'sub'}.sat.i64"
        return context.writer.call("i64", name, ("i64", str(first)), ("i64", str(budget)))

    def find_limit(self, context: Context) -> None:
        if not self.is_short:
            name = f"llvm.s{'min' if self.counter.direction > 0 else 'max'}.i64"
            ends = [("i64", str(end)) for end in (context.budget, context.word(self.counter.stop))]
            self.limit = context.writer.call("i64", name, *ends)

    def is_before(self, context: Context, end: Word) -> str:
        return context.words.less(*self._ordered(context, end))

    def budget_left(self, context: Context) -> Word:
        assert context.budget is not None
        return context.words.subtract(*self._ordered(context, context.budget)[::-1])

    def _ordered(self, context: Context, end: Word) -> list[Word]:
        return [context.word(self.counter.parameter), end][:: self.counter.direction]


def strip_mined_loops(flow: Flow) -> dict[Block, StripMinedLoop]:
    """By each of their blocks: the counted loops in which nothing but a trip is charged."""
    found: dict[Block, StripMinedLoop] = {}
    for loop in flow.loops:
        others = [
            node
            for block in loop.blocks
            for node in block.nodes
            if not (node.op.pure or node.op in (ops.LOAD, ops.STORE, ops.JUMP, ops.BRANCH))
            or node.op.needs_gil
        ]
        if len(others) != 1 or others != loop.header.nodes[-2:-1] or others[0].op is not ops.POLL:
            continue
        if any(not node.op.pure or node.op.sets_flags for node in loop.header.nodes[:-2]):
            continue
        counter = find_induction_variable(flow, loop, values_in(loop))
        if counter and counter.counts_by_one:
            found |= dict.fromkeys(loop.blocks, StripMinedLoop(counter))
    return found
