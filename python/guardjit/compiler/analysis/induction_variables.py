"""Finds the induction variable, or counter, of a loop, and the indices that are affine in it."""

from typing import NamedTuple

from guardjit.compiler.ir import integers, ops
from guardjit.compiler.ir.flow import Flow, Loop
from guardjit.compiler.ir.graph import Block, Graph, Value
from guardjit.compiler.ir.integers import Integers, Truth
from guardjit.compiler.ir.types import Size

_SIGNS = {
    integers.ADD: 1,
    integers.CHECKED_ADD: 1,
    integers.SUBTRACT: -1,
    integers.CHECKED_SUBTRACT: -1,
}


class Affine(NamedTuple):
    """`slope * counter + constant`, plus or minus each of some values that do not change."""

    slope: int
    constant: int
    terms: tuple[tuple[Value, int], ...] = ()

    def at(self, ints: Integers, counter: Size, checked: bool = False) -> Size:
        total: Size = self.constant
        for term, sign in [(counter, self.slope), *self.terms]:
            total = ints.add(total, ints.multiply(term, sign, checked), checked)
        return total


def _tests_sign(select: Value) -> bool:
    test, _, index = select.args
    return test.op is integers.LESS and test.args[0] is index and test.args[1].constant == 0


def unwrapped(position: Value, size: Size) -> Value | None:
    """The index, if `position` is `index + size if index < 0 else index`."""
    if position.op is not integers.SELECT or not _tests_sign(position):
        return None
    _, from_end, index = position.args
    is_sum = from_end.op is integers.ADD and from_end.args[0] is index
    return index if is_sum and integers.known(from_end.args[1]) == integers.known(size) else None


def values_in(loop: Loop) -> set[Value]:
    return {value for block in loop.blocks for value in block.parameters + block.nodes}


class InductionVariable:
    """A parameter of a header that goes on while `counter < stop`, or while `stop < counter`."""

    def __init__(self, loop: Loop, before: Block, inside: set[Value], rising: bool) -> None:
        test = loop.header.nodes[-1].args[0]
        self.parameter, self.stop = test.args if rising else test.args[::-1]
        self.place = loop.header.parameters.index(self.parameter)
        self.loop, self.before, self.inside = loop, before, inside
        self.first = before.nodes[-1].args[self.place]
        self.direction = 1 if rising else -1
        following = {self.affine(latch.nodes[-1].args[self.place]) for latch in loop.latches}
        self.counts_by_one = following == {Affine(1, self.direction)}

    def entered(self, ints: Integers) -> Truth:
        return ints.less(*[self.first, self.stop][:: self.direction])

    def affine(self, index: Value, is_natural: bool = False) -> Affine | None:
        """With `is_natural`, an index that wraps around if negative is taken not to be."""
        if index.constant is not None:
            return Affine(0, int(index.constant))
        if index is self.parameter:
            return Affine(1, 0)
        if index not in self.inside:
            return Affine(0, 0, ((index, 1),))
        if is_natural and index.op is integers.SELECT and _tests_sign(index):
            return self.affine(index.args[2])
        if index.op is integers.CONFINE:
            return self.affine(index.args[0])
        if index.op not in _SIGNS or not (left := self.affine(index.args[0])):
            return None
        if not (right := self.affine(index.args[1])):
            return None
        sign = _SIGNS[index.op]
        terms = left.terms + tuple((term, sign * own) for term, own in right.terms)
        return Affine(left.slope + sign * right.slope, left.constant + sign * right.constant, terms)

    def plain_body(self, may_exit: bool = False) -> Block | None:
        """The body, if it is one block, by default with no exit, in a loop that counts by one."""
        header, body = self.loop.header, self.loop.latches[0]
        if not self.counts_by_one or self.loop.blocks != {header, body} or body is header:
            return None
        bookkeeping = (ops.SNAPSHOT, ops.POLL, integers.LESS, ops.BRANCH)
        is_bare = all(node.op in bookkeeping for node in header.nodes)
        exits = not may_exit and any(node.op.exits for node in body.nodes)
        return body if is_bare and not exits else None


def only_entry(flow: Flow, loop: Loop) -> Block | None:
    entries = [block for block in flow.predecessors[loop.header] if block not in loop.blocks]
    return entries[0] if len(entries) == 1 else None


def find_induction_variable(flow: Flow, loop: Loop, inside: set[Value]) -> InductionVariable | None:
    header, before = loop.header, only_entry(flow, loop)
    last = header.nodes[-1]
    if not before or last.op is not ops.BRANCH or (test := last.args[0]).op is not integers.LESS:
        return None
    if [target in loop.blocks for target in header.successors] != [True, False]:
        return None
    for rising in (True, False):
        if test.args[not rising] in header.parameters and test.args[rising] not in inside:
            return InductionVariable(loop, before, inside, rising)
    return None


def plain_loops(graph: Graph, may_exit: bool = False) -> list[tuple[InductionVariable, Block]]:
    """The loops that have a `plain_body`, each as its counter and that body."""
    flow = Flow(graph)
    short = [loop for loop in flow.loops if len(loop.blocks) == 2]
    counters = [find_induction_variable(flow, loop, values_in(loop)) for loop in short]
    return [(c, body) for c in counters if c and (body := c.plain_body(may_exit))]
