"""Range analysis: the bounds of each integer at each place, from the tests that lead there.

Capture knows only the bounds that hold wherever a value is defined, and none for what a loop
carries. Here the parameters of blocks are widened until they hold on every path.
"""

from collections.abc import Callable, Hashable

import numpy as np

from guardjit.compiler import elementwise
from guardjit.compiler.elementwise import numbers
from guardjit.compiler.ir import integers, ops
from guardjit.compiler.ir.flow import Flow
from guardjit.compiler.ir.graph import Block, Value
from guardjit.compiler.ir.integers import LARGEST, LARGEST_SIZE, SMALLEST, Bounds
from guardjit.compiler.ir.types import BOOL, INT

ANY: Bounds = SMALLEST, LARGEST
_EITHER: Bounds = 0, 1

# A parameter's bounds are widened to the nearest of these.
_LOWS = 0, -1, -2 * LARGEST_SIZE, SMALLEST
_HIGHS = 2**32 - 1, 2 * LARGEST_SIZE, LARGEST
_MOST_ROUNDS = 8

# Steps of this size would need decades to take a small number past 2**62.
_SMALL_STEP, _SMALL_START = 4, 2**32
_COUNT: Bounds = -(2**62), 2**62


def _product(left: Bounds, right: Bounds) -> Bounds:
    corners = [a * b for a in left for b in right]
    return min(corners), max(corners)


def _hull(left: Bounds, right: Bounds) -> Bounds:
    return min(left[0], right[0]), max(left[1], right[1])


def _common_bits(left: Bounds, right: Bounds) -> Bounds:
    highs = [high for low, high in (left, right) if low >= 0]
    return (0, min(highs)) if highs else ANY


def _shifted(number: Bounds, count: Bounds) -> Bounds:
    if not 0 <= count[0] == count[1] < 64:
        return _hull(number, (0, 0))
    return number[0] >> count[0], number[1] >> count[0]


def _quotient(left: Bounds, right: Bounds) -> Bounds:
    return _hull(left, (0, 0)) if right[0] >= 0 else ANY


def _remainder(left: Bounds, right: Bounds) -> Bounds:
    return min(right[0] + 1, 0), max(right[1] - 1, 0)


# The bounds of the exact result, from those of the operands.
_RULES: dict[object, Callable[..., Bounds]] = {
    integers.ADD: lambda a, b: (a[0] + b[0], a[1] + b[1]),
    integers.SUBTRACT: lambda a, b: (a[0] - b[1], a[1] - b[0]),
    integers.MULTIPLY: _product,
    integers.QUOTIENT: lambda a, b: (0, a[1]) if a[0] >= 0 else ANY,
    integers.SELECT: lambda test, a, b: _hull(a, b),
    numbers.MIN: lambda a, b: (min(a[0], b[0]), min(a[1], b[1])),
    numbers.MAX: lambda a, b: (max(a[0], b[0]), max(a[1], b[1])),
    numbers.FLOOR_DIVIDE: _quotient,
    numbers.REMAINDER: _remainder,
    numbers.NATURAL_REMAINDER: lambda a, b: _remainder(a, b) if b[0] >= 0 else ANY,
    elementwise.for_ufunc(np.bitwise_and): _common_bits,
    elementwise.for_ufunc(np.right_shift): _shifted,
}
_TESTS = integers.LESS, integers.EQUAL, integers.WITHIN
_REMAINDERS: tuple[object, ...] = numbers.REMAINDER, numbers.NATURAL_REMAINDER


class Ranges:
    """What can be said of the nodes of a graph. The bounds of a truth are zero and one."""

    def __init__(self, flow: Flow) -> None:
        self._flow, self._counts = flow, _find_counts(flow)
        self._parameters: dict[Value, Bounds] = {}
        for _ in range(_MOST_ROUNDS):
            if not self._visit_all():
                return
        self._parameters = dict.fromkeys(self._parameters, ANY)
        self._visit_all()

    def _visit_all(self) -> bool:
        """Whether a loop carries more than its header assumed."""
        self.cannot_exit: set[Value] = set()
        self.outcomes: dict[Value, bool] = {}  # Of the selects and branches that have only one.
        self.on_naturals: set[Value] = set()  # The remainders with no negative operand.
        self._defined: dict[Value, Bounds] = {}
        self._same: dict[Value, Value] = {}
        self._has_widened = False
        flow, at_end = self._flow, dict[Block, dict[Hashable, Bounds]]()
        for block in flow.order:
            # By value, and for a comparison by its op and operands.
            self._facts = at_end[block] = dict(at_end.get(flow.dominator[block], {}))
            sources = flow.predecessors[block]
            if len(sources) == 1 and (last := sources[0].nodes[-1]).op is ops.BRANCH:
                self._learn(last.args[0], block is sources[0].successors[0])
            for node in block.nodes:
                if node.op is ops.JUMP:
                    self._pass_on(block, node)
                else:
                    self._visit(node)
        return self._has_widened

    def constants(self) -> dict[Value, int]:
        """The results of integer arithmetic that can be only one number."""
        return {node: low for node, (low, high) in self._defined.items() if low == high}

    def _of(self, value: Value) -> Bounds:
        value = self._same.get(value, value)
        if value.constant is not None:
            return int(value.constant), int(value.constant)
        if found := self._facts.get(value) or self._defined.get(value):
            return found
        if value.type != INT:
            return _EITHER
        bounds = self._parameters.get(value, ANY)
        return _meet(bounds, _COUNT) if value in self._counts else bounds

    def _pass_on(self, block: Block, jump: Value) -> None:
        (target,) = block.successors
        is_back = self._flow.rank[target] <= self._flow.rank[block]
        for parameter, arg in zip(target.parameters, jump.args, strict=True):
            if parameter.type != INT:
                continue
            given = self._of(arg) if arg.type == INT else ANY
            before = self._parameters.get(parameter, given)
            low, high = _hull(before, given)
            if is_back and (low, high) != before:
                low = low if low == before[0] else next(n for n in _LOWS if n <= low)
                high = high if high == before[1] else next(n for n in _HIGHS if n >= high)
                self._has_widened = True
            self._parameters[parameter] = low, high

    def _visit(self, node: Value) -> None:
        op = node.op
        if op in (ops.CHECK, ops.BRANCH, integers.SELECT) and node.args[0].type == BOOL:
            low, high = self._truth(node.args[0])
            if op is ops.CHECK:
                self.cannot_exit.update([node] * low)
                self._learn(node.args[0], True)
            elif low == high:
                self.outcomes[node] = bool(low)
                if op is integers.SELECT:
                    self._equate(node, node.args[2 - low])
        if op is integers.CONFINE:
            self._equate(node, node.args[0])
        elif node.type == INT and node not in self._same:
            self._defined[node] = self._result(node)

    def _equate(self, node: Value, value: Value) -> None:
        if value.type == INT:
            self._same[node] = self._same.get(value, value)

    def _result(self, node: Value) -> Bounds:
        op = node.op
        if op in (ops.SIZE, ops.LENGTH):
            return 0, LARGEST_SIZE
        if op is elementwise.CAST and (dtype := node.args[0].dtype).kind in "biu":
            if dtype.itemsize < 8:
                return _EITHER if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        rule = _RULES.get(integers.UNCHECKED.get(op, op))
        if rule is None or any(arg.type not in (INT, BOOL) for arg in node.args):
            return ANY
        operands = [self._of(arg) for arg in node.args]
        if op is numbers.REMAINDER and min(operands)[0] >= 0:
            self.on_naturals.add(node)
        exact = rule(*operands)
        if SMALLEST <= exact[0] and exact[1] <= LARGEST:
            self.cannot_exit.add(node)
            return exact
        return _meet(exact, ANY) if op.exits else ANY

    def _key(self, test: Value) -> tuple[object, ...]:
        operands = [self._same.get(arg, arg) for arg in test.args]
        return test.op, *[arg if arg.constant is None else arg.constant for arg in operands]

    def _truth(self, test: Value) -> Bounds:
        op = test.op
        if op is integers.NOT:
            low, high = self._truth(test.args[0])
            return 1 - high, 1 - low
        if op not in _TESTS or any(arg.type != INT for arg in test.args):
            return self._of(test)
        if found := self._facts.get(self._key(test)):
            return found
        (a, b), (c, d) = map(self._of, test.args)
        if op is integers.EQUAL:
            return int(a == b == c == d), int(a <= d and c <= b)
        if op is integers.LESS:
            return int(b < c), int(a < d)
        _, index, size = self._key(test)
        is_below = b < c or self._facts.get((integers.LESS, index, size)) == (1, 1)
        if type(index) is Value and index.op in _REMAINDERS:
            is_below |= c > 0 and self._same.get(index.args[1], index.args[1]) is size
        return int(a >= 0 and is_below), 1

    def _learn(self, test: Value, outcome: bool) -> None:
        op = test.op
        if op is integers.NOT:
            return self._learn(test.args[0], not outcome)
        if op is (integers.AND if outcome else integers.OR):
            for part in test.args:
                self._learn(part, outcome)
        if op not in _TESTS or any(arg.type != INT for arg in test.args):
            self._facts[test] = int(outcome), int(outcome)
            return None
        self._facts[self._key(test)] = int(outcome), int(outcome)
        left, right = test.args
        (a, b), (c, d) = self._of(left), self._of(right)
        if op is integers.LESS:
            self._narrow(left, (a, d - 1) if outcome else (c, b))
            self._narrow(right, (a + 1, d) if outcome else (c, b))
        elif op is integers.WITHIN and outcome:
            self._narrow(left, (0, d - 1))
        elif op is integers.EQUAL and outcome:
            self._narrow(left, (c, d))
        elif op is integers.EQUAL and c == d:
            self._narrow(left, (a + (a == c), b - (b == c)))
        return None

    def _narrow(self, value: Value, bounds: Bounds) -> None:
        value = self._same.get(value, value)
        self._facts[value] = _meet(self._of(value), bounds)


def _meet(bounds: Bounds, other: Bounds) -> Bounds:
    """What both allow. If that is nothing, the place is not reached, and any bounds will do."""
    low, high = max(bounds[0], other[0]), min(bounds[1], other[1])
    return (low, high) if low <= high else (0, 0)


def _find_counts(flow: Flow) -> set[Value]:
    """The parameters that start small and change only by small steps."""
    incoming = {
        parameter: [_before_steps(source.nodes[-1].args[k]) for source in flow.predecessors[block]]
        for block in flow.order
        for k, parameter in enumerate(block.parameters)
        if parameter.type == INT
    }
    counts = set(incoming)
    while others := {
        parameter
        for parameter in counts
        if not all(v in counts or _is_within(v, _SMALL_START) for v in incoming[parameter])
    }:
        counts -= others
    return counts


def _is_within(value: Value, limit: int) -> bool:
    return value.constant is not None and abs(int(value.constant)) <= limit


def _before_steps(value: Value) -> Value:
    while value.op is integers.CONFINE or (
        integers.UNCHECKED.get(value.op, value.op) in (integers.ADD, integers.SUBTRACT)
        and _is_within(value.args[1], _SMALL_STEP)
    ):
        value = value.args[0]
    return value
