"""Builds a graph: blocks, scalar nodes, checks, calls and exits.

`builder.ints` does integer arithmetic and `builder.arrays` makes the nodes that touch arrays.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Protocol

from guardjit.compiler import reasons
from guardjit.compiler.ir import heap, ops
from guardjit.compiler.ir.building.arrays import Arrays
from guardjit.compiler.ir.building.examples import Examples
from guardjit.compiler.ir.building.facts import Facts
from guardjit.compiler.ir.graph import NOWHERE, Block, Exit, Graph, Value
from guardjit.compiler.ir.integers import NOT, Integers, Truth, known
from guardjit.compiler.ir.materialisation import Make, flatten
from guardjit.compiler.ir.op import Op
from guardjit.compiler.ir.types import BOOL, NOTHING, OBJECT, Number, Type
from guardjit.compiler.reasons import Decline, Reason

NO_EXAMPLE: Any = object()


class Oracle(Protocol):
    """Turns questions about the inputs into guards."""

    def settle(self, value: Value) -> Any:
        """Guard a number on its present value and return that, or None if no guard can."""


class Mark:
    __slots__ = ("block", "facts", "length", "snapshot")

    def __init__(self, block: Block, length: int, facts: int, snapshot: Exit | None) -> None:
        self.block, self.length, self.facts, self.snapshot = block, length, facts, snapshot


class Builder:
    """Appends nodes to `block`, each marked as coming from `origin`.

    A check leaves by `state`, the last snapshot. Writes and merges clear it, and whoever drives
    the builder sets a new one before the next operation.
    """

    def __init__(self, oracle: Oracle) -> None:
        self.graph = Graph()
        self.oracle = oracle
        # Asks a function of one ignored argument about global state. Capture guards the answer.
        self.hold: Callable[[Callable[[object], Any]], Any] = lambda question: question(None)
        # Tells the user why the operation at `origin` is done in a slower way than usual.
        self.explain: Callable[[Decline], None] = lambda why: None
        self.origin = NOWHERE
        self.ints = Integers(self)
        self.arrays = Arrays(self)
        self.examples = Examples()
        self._constants: dict[Hashable, Value] = {}
        # What is known in each block: nodes that can be reused, and the outcomes of tests.
        self._facts = Facts(self.graph.blocks[0])
        self._inherited: dict[Block, Exit | None] = {}
        self.block = self.new_block(self.graph.blocks[0])
        self.state: Exit | None = None
        self._writing_calls = 0

    def finish(self) -> Graph:
        """Hand over the graph. Every block must have been ended."""
        with self.at_entry():
            self.jump(self.graph.blocks[1])
        self.close()
        return self.graph

    def close(self) -> None:
        """Let go of the user's objects at once, as the builder itself is part of a cycle."""
        self.examples.known.clear()
        self.__dict__.pop("oracle", None)
        self.__dict__.pop("hold", None)
        self.__dict__.pop("explain", None)

    # Nodes.

    def constant(self, number: Any) -> Value:
        """A Python number or NumPy scalar as a value. A value is passed through."""
        if isinstance(number, Value):
            return number
        key: Any = (type(number), repr(number))
        if key not in self._constants:
            self._constants[key] = ops.constant(number)
        return self._constants[key]

    def emit(self, op: Op, args: Sequence[Any], type: Type = NOTHING, **attrs: Any) -> Value:
        """Append a node. Numbers among `args` become constants. One that exits needs a `reason`."""
        if op.exits and self.state is None:
            raise Decline(reasons.AFTER_WRITE)
        assert not attrs or attrs.keys() <= op.attributes.keys(), f"{op} got {list(attrs)}"
        operands = [arg if isinstance(arg, Value) else self.constant(arg) for arg in args]
        node = Value(op, operands, type, attrs, self.origin, self.state if op.exits else None)
        self.block.nodes.append(node)
        return node

    def scalar(
        self, op: Op, args: Sequence[Any], type: Type, key: Hashable = None, /, **attrs: Any
    ) -> Value:
        """Append a node that reads no memory, unless an equal one is at hand."""
        operands = [arg if isinstance(arg, Value) else self.constant(arg) for arg in args]
        key = key or (op, tuple(operands), type, *attrs.items())
        facts, block = self._facts, self.block
        node: Value | None = facts.get(block, key)
        if node is None and op.sets_flags:
            node = facts.get(block, (key, self._writing_calls))
        if node is None:
            node = self.emit(op, operands, type, **attrs)
            # A call may enter or leave an `errstate`, after which a condition is reported anew.
            facts.add(block, (key, self._writing_calls) if op.raises_flags(node) else key, node)
        return node

    def reuse(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """What was made for the key on the way to this block, or else what `make` gives."""
        node: Value | None = self._facts.get(self.block, key)
        if node is None:
            self._facts.add(self.block, key, node := make())
        return node

    def input(self, index: int, example: object) -> Value:
        """The entry's argument at `index`, as an object. Unbox it inside `at_entry`."""
        with self.at_entry():
            node = self.scalar(ops.INPUT, (), OBJECT, index=index)
        self.examples.known[node] = example
        return node

    def unbox(self, boxed: Value, kind: Number) -> Value:
        """The number in an object that a guard or `expect` has shown to be of that kind."""
        return self.scalar(ops.UNBOX, (boxed,), kind)

    def expect(self, boxed: Value, kind: Any) -> None:
        """Check for a `Number`, or for an array of `(dtype, rank, "C" | "F" | "A")`."""
        self.check(self.scalar(ops.IS_INSTANCE, (boxed,), BOOL, kind=kind), reasons.SPECULATION)

    def call(
        self, call: object, example: Any = NO_EXAMPLE, op: Op = ops.CALL, **attrs: Any
    ) -> Value:
        """Run a tree of calls that are none of the user's. `op` says what it reads and writes."""
        materialisation, values = flatten(call)
        node = self.emit(
            op, values, OBJECT, materialisation=materialisation, reason=reasons.WILL_RAISE, **attrs
        )
        if example is not NO_EXAMPLE:
            self.examples.known[node] = example
        if op.writes:
            self.state = None
            self._writing_calls += 1
        return node

    def store(self, op: heap.Store, owner: Value, key: object, value: object) -> None:
        """Put what the tree `value` makes into an input. The key is a constant, or an input."""
        materialisation, values = flatten(value)
        attrs: dict[str, Any]
        operands, attrs = ([owner, key], {}) if type(key) is Value else ([owner], {"key": key})
        reason = reasons.STORE_DECLINED
        self.emit(op, operands + values, materialisation=materialisation, reason=reason, **attrs)
        self.state = None

    def revalidate(self, key: Hashable) -> None:
        """Mark a load of the place under `key`, whose value was read or stored earlier."""
        for node in reversed(self.block.nodes):
            if isinstance(node.op, heap.Store) or node.attrs.get("key", self) is key:
                return
            if node.op.runs_code or any(value.is_array for value in (node, *node.args)):
                break
        if self.state is not None:
            self.emit(heap.REVALIDATE, (), key=key, reason=reasons.INTERRUPTED)

    # Assumptions.

    def recall(self, condition: Truth) -> Truth:
        """The outcome of `condition` if an earlier test has decided it, or else itself."""
        condition = known(condition)
        if isinstance(condition, bool):
            return condition
        if condition.op is NOT:
            inner = self.recall(condition.args[0])
            return not inner if isinstance(inner, bool) else condition
        outcome: Truth = self._facts.get(self.block, condition, condition)
        return outcome

    def check(self, condition: Truth, reason: Reason, *subject: Value) -> None:
        """Take a side exit unless `condition` holds. Declines if it never can."""
        condition = self.recall(condition)
        if condition is False:
            raise Decline(reason)
        if isinstance(condition, Value):
            self.emit(ops.CHECK, (condition, *subject), reason=reason)
            self._learn(self.block, condition, True)

    def decide(self, condition: Truth) -> bool:
        """Commit to the present outcome: by a guard if it can be, or else by a check."""
        outcome = self.guard(condition)
        if outcome is None:
            assert isinstance(condition, Value)
            outcome = bool(self.examples[condition])
            self.check(condition if outcome else self.ints.negate(condition), reasons.SPECULATION)
        return outcome

    def guard(self, condition: Truth) -> bool | None:
        """The present outcome if it is known or a guard can hold it, or else None."""
        condition = self.recall(condition)
        if isinstance(condition, bool):
            return condition
        outcome = self.oracle.settle(condition)
        if outcome is None:
            return None
        self._learn(self.block, condition, bool(outcome))
        return bool(outcome)

    def fix(self, number: Any) -> Any:
        """A number's present value, under a guard. Declines if it is computed from data."""
        number = known(number)
        if isinstance(number, Value) and (number := self.oracle.settle(number)) is None:
            raise Decline(reasons.NOT_CONSTANT)
        return number

    def _learn(self, block: Block, condition: Value, outcome: bool) -> None:
        if condition.op is NOT:
            condition, outcome = condition.args[0], not outcome
        self._facts.add(block, condition, outcome)

    def mark(self) -> Mark:
        block = self.block
        return Mark(block, len(block.nodes), self._facts.count(block), self.state)

    def roll_back(self, mark: Mark) -> None:
        """Forget the nodes of an operation that was declined half-way. Inputs stay."""
        assert mark.block is self.block
        del self.block.nodes[mark.length :]
        self._facts.truncate(self.block, mark.facts)
        self.state = mark.snapshot

    # Control flow.

    def new_block(self, dominator: Block) -> Block:
        """A block that every path reaches through the whole of `dominator`."""
        block = Block()
        self.graph.blocks.append(block)
        self._facts.add_block(block, dominator)
        return block

    def common_dominator(self, blocks: Sequence[Block]) -> Block:
        return self._facts.common_dominator(blocks)

    def enter(self, block: Block) -> None:
        """Go on in `block`. The arms of a branch keep its snapshot; a merge needs a new one."""
        self.block, self.state = block, self._inherited.get(block)

    @contextmanager
    def at_entry(self) -> Iterator[None]:
        """Build in the entry block, which dominates all others and cannot exit."""
        saved = self.block, self.state
        self.block, self.state = self.graph.blocks[0], None
        try:
            yield
        finally:
            self.block, self.state = saved

    def jump(self, target: Block, arguments: Sequence[Any] = ()) -> None:
        node = self.emit(ops.JUMP, arguments, targets=(target,))
        if not any(parameter in self.examples.first_visit for parameter in target.parameters):
            self.examples.first_visit.update(zip(target.parameters, node.args, strict=True))

    def branch(self, condition: Value) -> tuple[Block, Block]:
        """End the block with a test of a BOOL. Returns the arms for true and for false."""
        arms = self.new_block(self.block), self.new_block(self.block)
        self.emit(ops.BRANCH, (condition,), targets=arms)
        for arm, outcome in zip(arms, (True, False), strict=True):
            self._learn(arm, condition, outcome)
            self._inherited[arm] = self.state
        return arms

    def snapshot(self, resume: object, effects: Sequence[Make] = ()) -> None:
        """Record the state in which Python resumes if a check fails from here on."""
        self.state = Exit(*flatten(resume, effects))
        self.emit(ops.SNAPSHOT, ()).exit = self.state

    def poll(self, recheck: Value, resume: object, effects: Sequence[Make] = ()) -> None:
        """At a loop header: now and then, let signal handlers and other threads run.

        Leaves by `resume` if a handler raised or calling `recheck` gives False.
        """
        node = self.emit(ops.POLL, [recheck], reason=reasons.INTERRUPTED)
        node.exit = Exit(*flatten(resume, effects))

    def leave(self, result: object, effects: Sequence[Make] = ()) -> None:
        """End the block, and the call, by making the `effects` and returning `result`."""
        materialisation, values = flatten(result, effects)
        self.emit(ops.LEAVE, values, materialisation=materialisation)
