"""Writes the functions of a plan: their blocks and the flow between them."""

from functools import partial

from guardjit import _runtime
from guardjit.compiler.analysis.independent_trips import IndependentLoop, independent_loops
from guardjit.compiler.codegen import calls as convention
from guardjit.compiler.codegen import polls, threads
from guardjit.compiler.codegen.context import Context, address, call_runtime, store_words
from guardjit.compiler.codegen.kernels.launch import can_join_chain
from guardjit.compiler.codegen.sites import Tables
from guardjit.compiler.codegen.steps import write_step
from guardjit.compiler.ir import calls, ops
from guardjit.compiler.ir.flow import Flow
from guardjit.compiler.ir.graph import Block, Graph, Value
from guardjit.compiler.llvm.words import Word
from guardjit.compiler.llvm.writer import Module, Phi

Label = Block | polls.StripMinedLoop  # The latter stands for the start of each strip.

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
    def __init__(
        self,
        context: Context,
        graph: Graph,
        main: Graph,
        timing: Timing | None,
        flow: Flow | None = None,
    ) -> None:
        self._main, self._is_callee = main, graph is not main
        self._context, self._writer, self._timing = context, context.writer, timing
        self._flow = flow or Flow(graph)
        self._polls = bool(main.functions) or any(node.op is ops.POLL for node in graph.nodes())
        needs_gil = any(node.op.needs_gil for b in self._flow.looping for node in b.nodes)
        context.keeps_gil = needs_gil or bool(main.functions)  # A call would have to take it back.
        self._strips = polls.strip_mined_loops(self._flow)
        self._shared: dict[Block, threads.SharedLoop] = {}
        self._block = self._flow.order[0]
        labelled: list[Label] = [*self._flow.order, *dict.fromkeys(self._strips.values())]
        self._labels = {label: self._writer.fresh("block") for label in labelled}
        self._phis: dict[Label, list[Phi]] = {}
        # For each block: the label of each edge to it, and what that edge passes.
        self._edges: dict[Label, list[tuple[str, list[str]]]] = {label: [] for label in labelled}

    def write(self) -> None:
        self._context.budget = polls.BUDGET if self._polls else None
        if self._main.functions:
            self._prepare_calls()
        if not self._is_callee:
            self._tick(0)
        if self._flow.loops and not (self._is_callee or self._timing) and _runtime.has_threads():
            self._prepare_sharing()
        if not (self._is_callee or self._timing):
            self._context.chains.find(self._flow, can_join_chain, self._shared)
        self._writer.jump(self._go(self._flow.order[0], []))
        self._write_blocks(self._flow.order)

    def _prepare_sharing(self) -> None:
        context = self._context
        for header, loop in independent_loops(self._main, self._flow).items():
            self._shared[header] = threads.SharedLoop(context, loop)
        if self._shared:
            context.has_polled = store_words(self._writer, self._writer.stack(8), [0])

    def _write_blocks(self, blocks: list[Block]) -> None:
        for block in blocks:
            self._begin(block)
            self._write_block(block)
        for target, phis in self._phis.items():
            for label, passed in self._edges[target]:
                for phi, value in zip(phis, passed, strict=True):
                    phi.add(value, label)
        self._context.finish()

    def _write_block(self, block: Block) -> None:
        if block in self._context.chains.after_loops:
            self._context.runtime("void", "finish_chain")
        strip = self._strips.get(block)
        is_header = strip and block is strip.header
        for node in block.nodes[: -2 if is_header else -1]:
            self._step(node)
        if strip and is_header:
            self._test_strip(strip)
            return
        if block in self._shared:
            # Threads are worth asking for only once the loop has spent a budget.
            has_polled = self._writer.let(f"load i64, ptr {self._context.has_polled}")
            with self._writer.when(self._context.is_set(has_polled), rare=True):
                store_words(self._writer, self._context.has_polled, [0])
                self._share(block)
        self._end(block.nodes[-1])

    def _share(self, header: Block) -> None:
        """If threads make some trips, go back to the header, and poll there."""
        context, writer, shared = self._context, self._writer, self._shared[header]
        worker = shared.new_worker()
        _Trips(worker, self._main, self._main, None, self._flow).write_trips(shared.loop)
        passed, counter = shared.share(worker), shared.loop.counter
        reached = passed[counter.place]
        moved, stayed = writer.fresh(), writer.fresh()
        writer.branch(context.words.less(context.word(counter.parameter), reached), moved, stayed)
        writer.start(moved)
        strip = self._strips.get(header)
        self._edges[strip or header].append((moved, [*passed, reached if strip else "0"]))
        writer.jump(self._labels[strip or header])
        writer.start(stayed)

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
        context, strip = self._context, self._strips.get(block)
        context.in_loop = self._is_callee or block in self._flow.looping
        context.holds_gil = context.is_validated = False
        if strip and block is strip.header:
            self._receive(strip, block)
            strip.find_limit(context)
            self._writer.jump(self._pass(block, block.parameters, context.budget))
        self._receive(block, block)
        self._block = block
        for source in self._flow.predecessors[block]:
            if not strip and source in self._strips:
                context.budget = self._strips[source].budget_left(context)

    def _receive(self, label: Label, block: Block) -> None:
        context, writer = self._context, self._writer
        writer.start(self._labels[label])
        phis = self._phis[label] = []

        def receive(kind: str) -> str:
            phis.append(writer.phi(kind))
            return phis[-1].name

        for parameter in block.parameters:
            convention.receive(context, parameter, receive)
        if self._polls:
            context.budget = receive("i64")

    def _pass(self, target: Label, arguments: list[Value], budget: Word | None) -> str:
        passed = [text for _, text in convention.registers(self._context, arguments)]
        self._edges[target].append((self._writer.label, passed + [str(budget)] * self._polls))
        return self._labels[target]

    def _go(self, target: Block, arguments: list[Value]) -> str:
        """Note an edge from here, and give the label that it leads to."""
        strip, budget = self._strips.get(target), self._context.budget
        if not strip or self._block in strip.blocks:
            return self._pass(target, arguments, budget)
        assert budget is not None
        return self._pass(strip, arguments, strip.deadline(self._context, arguments, budget))

    def _test_strip(self, strip: polls.StripMinedLoop) -> None:
        context, writer, header = self._context, self._writer, strip.header
        if strip.is_short:
            self._end(header.nodes[-1])
            return
        (body, after), ended, spent = header.successors, writer.fresh(), writer.fresh()
        writer.branch(strip.is_before(context, strip.limit), self._go(body, []), ended)
        writer.start(ended)
        goes_on = strip.is_before(context, context.word(strip.counter.stop))
        writer.branch(goes_on, spent, self._go(after, []), rare=True)
        writer.start(spent)
        reloaded = polls.serve(context, header.nodes[-2])
        if header in self._shared:
            self._share(header)
        held = {value: context.numbers[value] for value in reloaded}
        context.numbers |= reloaded
        deadline = strip.deadline(context, header.parameters, polls.BUDGET)
        writer.jump(self._pass(strip, header.parameters, deadline))
        context.numbers |= held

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
        arguments = node.args if node.op is ops.JUMP else []
        labels = [self._go(target, arguments) for target in node.attrs["targets"]]
        if node.op is ops.JUMP:
            self._writer.jump(labels[0])
        else:
            test, holds = self._context.test(node.args[0])
            self._writer.branch(test, labels[not holds], labels[holds])

    def _step(self, node: Value) -> None:
        if node.op is ops.POLL:
            polls.write_poll(self._context, node)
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


class _Trips(_Function):
    """An independent loop alone, from the trip `%start` up to `%stop`."""

    def write_trips(self, loop: IndependentLoop) -> None:
        self._loop, header = loop, loop.blocks[0]
        self._strips = {b: s for b, s in self._strips.items() if s.header is not header}
        firsts = ["0" if parameter in loop.sums else "%start" for parameter in header.parameters]
        self._edges[header].append((self._writer.label, [*firsts, str(polls.BUDGET)]))
        self._writer.jump(self._labels[header])
        self._write_blocks(loop.blocks)

    def _write_block(self, block: Block) -> None:
        if block is not self._loop.blocks[0]:
            super()._write_block(block)
            return
        for node in block.nodes[:-2]:  # The executor keeps a span of trips short.
            self._step(node)
        context, writer, finished = self._context, self._writer, self._writer.fresh()
        goes_on = context.words.less(context.word(self._loop.counter.parameter), "%stop")
        writer.branch(goes_on, self._go(block.successors[0], []), finished)
        writer.start(finished)
        store_words(writer, "%sums", context.all_words(self._loop.sums))
        writer.do("ret i64 1")

    def _go(self, target: Block, arguments: list[Value]) -> str:
        if target in self._loop.counter.loop.blocks:
            return super()._go(target, arguments)
        assert isinstance(self._context, threads.WorkerContext)
        return self._context.give_up()
