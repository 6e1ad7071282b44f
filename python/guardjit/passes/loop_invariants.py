"""Takes out of a loop the scalar work that does not change, and checks that can be made once."""

from guardjit.ir import integers, ops
from guardjit.ir.editing import appending_to
from guardjit.ir.flow import Flow, Loop
from guardjit.ir.graph import Block, Exit, Graph, Value
from guardjit.ir.integers import Truth
from guardjit.ir.types import Size
from guardjit.passes.checkpoints import States
from guardjit.passes.hoisting import can_move

_SUMS = (integers.ADD, integers.CHECKED_ADD)
_DIFFERENCES = (integers.SUBTRACT, integers.CHECKED_SUBTRACT)


def hoist_from_loops(graph: Graph) -> None:
    flow = Flow(graph)
    states = States(flow)
    for loop in flow.loops:
        before = flow.dominator[loop.header]
        entries = [block for block in flow.predecessors[loop.header] if block not in loop.blocks]
        _Hoister(flow, loop, before, states.at_end[before] if entries == [before] else None).run()


class _Hoister:
    """Moves nodes to the end of `before`. Checks move only if it has a `state` to leave by."""

    def __init__(self, flow: Flow, loop: Loop, before: Block, state: Exit | None) -> None:
        self._flow, self._loop, self._before, self._state = flow, loop, before, state
        self._inside = {value for b in loop.blocks for value in b.parameters + b.nodes}
        self._moved: list[Value] = []
        self._builder = appending_to(self._moved)
        self._builder.state = state
        self._ints = self._builder.ints
        ends = [b for b in loop.blocks if not loop.blocks.issuperset(b.successors)]
        self._ends = [*loop.latches, *[block for block in ends if block is not loop.header]]
        self._counter: Value | None = None
        self._first: Size = 0
        self._last: Size | None = None
        self._entered: Truth | None = None

    def run(self) -> None:
        for block in sorted(self._loop.blocks, key=self._flow.rank.__getitem__):
            on_every_trip = all(self._flow.dominates(block, end) for end in self._ends)
            block.nodes = [
                node for node in block.nodes if not self._move(node, block, on_every_trip)
            ]
            if block is self._loop.header and self._state:
                self._find_counter()
        self._before.nodes[-1:-1] = self._moved

    def _move(self, node: Value, block: Block, on_every_trip: bool) -> bool:
        if not can_move(node) or (node.exit and not (self._state and on_every_trip)):
            return False
        if node.op is ops.CHECK:
            return self._move_check(node, block)
        if not self._inside.isdisjoint(node.args + node.sizes()):
            return False
        if node.exit:
            node.exit = self._state
        self._inside.remove(node)
        self._moved.append(node)
        return True

    def _move_check(self, node: Value, block: Block) -> bool:
        # A loop that makes no trip must not fail a check on behalf of its body.
        entered = True if block is self._loop.header else self._entered
        if entered is None or (holds := self._on_all_trips(node.args[0])) is None:
            return False
        holds = self._ints.either(self._ints.negate(entered), holds)
        if holds is False:
            return False
        self._builder.origin = node.origin
        self._builder.check(holds, node.attrs["reason"])
        return True

    def _on_all_trips(self, condition: Value) -> Truth | None:
        if condition not in self._inside:
            return condition
        if self._last is None or condition.op is not integers.WITHIN:
            return None
        index, size = condition.args
        if size in self._inside or not self._follows_counter(index):
            return None
        first, last = (self._at(index, trip) for trip in (self._first, self._last))
        return self._ints.both(self._ints.within(first, size), self._ints.within(last, size))

    def _follows_counter(self, index: Value) -> bool:
        """Whether `index` is the counter, or its negation, plus something fixed."""
        if index.op in _SUMS + _DIFFERENCES:
            varying = [arg for arg in index.args if arg in self._inside]
            return len(varying) == 1 and self._follows_counter(varying[0])
        return index is self._counter

    def _at(self, index: Value, counter: Size) -> Size:
        if index not in self._inside or index is self._counter:
            return counter if index is self._counter else index
        combine = self._ints.add if index.op in _SUMS else self._ints.subtract
        return combine(self._at(index.args[0], counter), self._at(index.args[1], counter), True)

    def _find_counter(self) -> None:
        """Recognise a header that goes on while `counter < stop`, or `stop < counter`."""
        header = self._loop.header
        last = header.nodes[-1]
        if last.op is not ops.BRANCH or (test := last.args[0]).op is not integers.LESS:
            return
        stays = [target in self._loop.blocks for target in header.successors]
        rising = test.args[0] in header.parameters
        counter, stop = test.args if rising else test.args[::-1]
        if stays != [True, False] or counter not in header.parameters or stop in self._inside:
            return
        place = header.parameters.index(counter)
        self._counter, self._first = counter, self._before.nodes[-1].args[place]
        self._entered = self._ints.less(*((self._first, stop) if rising else (stop, self._first)))
        steps = {_step(latch.nodes[-1].args[place], counter) for latch in self._loop.latches}
        if steps == {1 if rising else -1}:
            self._last = self._ints.add(stop, -1 if rising else 1)


def _step(following: Value, counter: Value) -> int | None:
    if following.op not in _SUMS + _DIFFERENCES or following.args[0] is not counter:
        return None
    amount: int | None = following.args[1].constant
    return amount if amount is None or following.op in _SUMS else -amount
