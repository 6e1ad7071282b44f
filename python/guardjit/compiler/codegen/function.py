"""Writes the functions of a plan: their blocks and the flow between them."""

from collections.abc import Sequence
from functools import partial

from guardjit.compiler.codegen import calls as convention
from guardjit.compiler.codegen.context import Context, address, call_runtime
from guardjit.compiler.codegen.kernels.reducers import unflatten
from guardjit.compiler.codegen.sites import Tables
from guardjit.compiler.codegen.steps import element, write_step
from guardjit.compiler.ir import calls, ops
from guardjit.compiler.ir.flow import Flow
from guardjit.compiler.ir.graph import Block, Graph, Value
from guardjit.compiler.llvm.lanes import part_type
from guardjit.compiler.llvm.words import Word
from guardjit.compiler.llvm.writer import Module, Phi

# The work, in elements or trips, between two looks at the clock: some tens of microseconds.
_BUDGET = 50_000
_PARAMETERS = ", ".join(f"ptr {name}" for name in convention.PLAN_POINTERS)


class Timing:
    """Makes a plan add up the time of its steps in memory at `clock`. Step 0 is all the rest."""

    def __init__(self, clock: int, steps: list[Value]) -> None:
        self.clock = clock
        self.index = {step: index for index, step in enumerate(steps, 1)}


def write_plan(
    graph: Graph, tables: Tables, fastmath: bool, timing: Timing | None = None
) -> tuple[str, str]:
    """Fill `tables`, and return the text of a module and the name of its main function."""
    module = Module(fastmath)
    for index, callee in enumerate(graph.functions):
        context = Context(module, tables)
        context.end_with = partial(convention.write_left, context)
        listed = convention.parameters(context, callee)
        _Function(context, callee, graph, timing).write()
        module.define_as(convention.name_of(index), convention.RESULT_TYPE, listed, context.writer)
    context = Context(module, tables)
    _Function(context, graph, graph, timing).write()
    name = module.define("plan", "ptr", _PARAMETERS, context.writer)
    return module.text(), name


class _Function:
    def __init__(self, context: Context, graph: Graph, main: Graph, timing: Timing | None) -> None:
        self._main, self._is_callee = main, graph is not main
        self._context, self._writer, self._timing = context, context.writer, timing
        self._flow = Flow(graph)
        self._labels = {block: self._writer.fresh("block") for block in self._flow.order}
        self._polls = bool(main.functions) or any(node.op is ops.POLL for node in graph.nodes())
        self._needs_gil = any(node.op.needs_gil for b in self._flow.looping for node in b.nodes)
        self._needs_gil |= bool(main.functions)  # Each call would have to take it back.
        self._phis: dict[Block, list[Phi]] = {}
        # For each block: the label of each edge to it, and what that edge passes.
        self._edges: dict[Block, list[tuple[str, list[str]]]] = {b: [] for b in self._flow.order}

    def write(self) -> None:
        self._context.budget = _BUDGET if self._polls else None
        if self._main.functions:
            self._prepare_calls()
        if not self._is_callee:
            self._tick(0)
        self._go(self._flow.order[0], [])
        self._writer.jump(self._labels[self._flow.order[0]])
        for block in self._flow.order:
            self._begin(block)
            for node in block.nodes[:-1]:
                self._step(node)
            self._end(block.nodes[-1])
        for block, phis in self._phis.items():
            for label, passed in self._edges[block]:
                for phi, value in zip(phis, passed, strict=True):
                    phi.add(value, label)
        self._context.finish()

    def _prepare_calls(self) -> None:
        counts = [len(n.args) for n in self._main.all_nodes() if n.op is calls.RETURN]
        self._writer.stack(convention.RESULT_BYTES * max([1, *counts]), "%results")
        if self._is_callee:
            self._context.budget = "%budget"
        else:
            self._writer.do(
                f"%floor = add i64 {call_runtime(self._writer, 'i64', 'stack_floor')}, 0"
            )

    def _begin(self, block: Block) -> None:
        context, writer = self._context, self._writer
        writer.start(self._labels[block])
        context.in_loop = self._is_callee or block in self._flow.looping
        context.holds_gil = context.is_validated = False
        phis = self._phis[block] = []

        def receive(kind: str) -> str:
            phis.append(writer.phi(kind))
            return phis[-1].name

        for parameter in block.parameters:
            convention.receive(context, parameter, receive)
        if self._polls:
            context.budget = receive("i64")

    def _go(self, target: Block, arguments: list[Value]) -> None:
        context = self._context
        passed = [text for _, text in convention.registers(context, arguments)]
        if self._polls:
            passed.append(str(context.budget))
        self._edges[target].append((self._writer.label, passed))

    def _end(self, node: Value) -> None:
        if node.op is calls.RETURN:
            convention.write_return(self._context, node)
            return
        if node.op is ops.LEAVE:
            if not self._is_callee:
                self._tick(-1)
            self._context.leave(
                node.attrs["materialisation"], node.args, node.attrs.get("unwind", ()), -1
            )
            return
        targets = node.attrs["targets"]
        for target in targets:
            self._go(target, node.args if node.op is ops.JUMP else [])
        labels = [self._labels[target] for target in targets]
        if node.op is ops.JUMP:
            self._writer.jump(labels[0])
        else:
            self._writer.branch(self._context.number(node.args[0]).text, labels[0], labels[1])

    def _step(self, node: Value) -> None:
        if node.op is ops.POLL:
            self._poll(node)
            self._context.holds_gil = self._context.is_validated = False
        elif node.op is calls.INVOKE:
            convention.write_invoke(self._context, node, self._main.functions[node.attrs["callee"]])
            self._context.holds_gil = self._context.is_validated = False
        elif node.op is calls.ARGUMENT:
            pass  # It is a parameter of the function.
        elif self._timing and node in self._timing.index:
            self._tick(self._timing.index[node])
            write_step(self._context, node)
            self._tick(0)
        else:
            write_step(self._context, node)

    def _tick(self, step: int) -> None:
        if self._timing:
            call_runtime(self._writer, "void", "tick", address(self._timing.clock), step)

    def _poll(self, node: Value) -> None:
        context = self._context
        assert context.budget is not None
        left: Word = context.words.subtract(context.budget, 1)

        def serve() -> list[str]:
            must_exit = context.runtime("i64", "poll", int(not self._needs_gil))
            context.exit_if(context.is_set(must_exit), node)
            return [str(_BUDGET), *[part for item in reloads for part in self._reload(*item)]]

        reloads = _reloads(node)
        lanes = [context.number(carried) for _, carried, *_ in reloads]
        kinds = ["i64", *[part_type(lane.dtype) for lane in lanes for _ in lane.parts]]
        kept = [str(left), *[part for lane in lanes for part in lane.parts]]
        spent = context.words.less(left, 0)
        context.budget, *parts = self._writer.choose(spent, kinds, serve, lambda: kept, True)
        for (_, carried, *_), lane in zip(reloads, unflatten(lanes, parts), strict=True):
            context.numbers[carried] = lane

    def _reload(self, exists: Value, carried: Value, array: Value, *index: Value) -> Sequence[str]:
        context, held = self._context, self._context.number(carried)
        return self._writer.choose(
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
