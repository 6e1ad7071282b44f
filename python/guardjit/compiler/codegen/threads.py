"""Hands the trips of an independent loop to the executor's threads.

The loop is written a second time, as a function over a span of its trips that gives up wherever the
loop would leave. cpp/runtime/shared_loops.h has the other half.
"""

from guardjit.compiler.analysis.independent_trips import MOST_SUMS, IndependentLoop
from guardjit.compiler.codegen import calls as convention
from guardjit.compiler.codegen.context import Context, Pointer, call_runtime, store_words
from guardjit.compiler.ir import ops
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.llvm.words import Word

PARAMETERS = "ptr %arguments, i64 %start, i64 %stop, ptr %sums, ptr %batch"
_GIVE_UP = "give_up"
_STATE_WORDS = 3
_CAN_GIVE_UP, _IS_PRIVATE = 1, 2


class WorkerContext(Context):
    """For that function. It has no activation."""

    is_worker = True
    can_give_up = False

    def runtime(self, result: str, name: str, *arguments: Word) -> str:
        raise AssertionError(f"{name} cannot be called from another thread")

    def ask_to_exit(self) -> Word:
        return call_runtime(self.writer, "i64", "must_give_up", Pointer("%batch"))

    def give_up(self) -> str:
        """The label for an edge that does so."""
        self.can_give_up = True
        return _GIVE_UP

    def exit_if(self, condition: str, node: Value) -> None:
        following = self.writer.fresh()
        self.writer.branch(condition, self.give_up(), following, rare=True)
        self.writer.start(following)

    def finish(self) -> None:
        self.writer.start(_GIVE_UP)
        self.writer.do("ret i64 0")
        super().finish()


class SharedLoop:
    """An independent loop, as the function that holds it sees it."""

    def __init__(self, context: Context, loop: IndependentLoop) -> None:
        self.loop, self._context = loop, context
        self._state = store_words(
            context.writer, context.writer.stack(8 * _STATE_WORDS), [0] * _STATE_WORDS
        )
        self._inputs: list[Value] = []

    def new_worker(self) -> WorkerContext:
        """A context that has all that the loop takes from before it."""
        counter, outer = self.loop.counter, self._context
        worker = WorkerContext(outer.module, outer.tables)
        used: dict[Value, None] = {}
        for block in self.loop.blocks:
            for step in block.nodes:
                for node in (*step.attrs.get("body", ()), step):
                    args = node.args[node.op is ops.POLL :]
                    used |= dict.fromkeys([*args, *node.sizes()])
                    used |= dict.fromkeys(size for arg in args for size in arg.sizes())
        known = outer.numbers.keys() | outer.arrays.keys()
        self._inputs = [value for value in used if value in known and value not in counter.inside]
        places = iter(range(0, 2**31, 8))

        def load(kind: str) -> str:
            place = worker.writer.offset("%arguments", next(places))
            return worker.writer.let(f"load {kind}, ptr {place}")

        for value in self._inputs:
            convention.receive(worker, value, load)
        return worker

    def share(self, worker: WorkerContext) -> list[str]:
        """Gives the header's parameters for the first trip that is still to be made."""
        context, loop = self._context, self.loop
        name = context.module.define("trips", "i64", PARAMETERS, worker.writer)
        passed = convention.registers(context, self._inputs)
        for place, (kind, text) in enumerate(passed):
            context.writer.do(f"store {kind} {text}, ptr {context.spill((), place)}")
        words: list[Word] = [len(loop.written), len(loop.read)]
        for array in (*loop.written, *loop.read):
            words += [*loop.written.get(array, (0, 0)), context.handle(array)]
            words += context.layout(array)
        arrays = context.spill(words, len(passed))
        span = context.all_words([loop.counter.parameter, loop.counter.stop])
        traits = (
            _CAN_GIVE_UP * (worker.can_give_up or bool(loop.sums)) + _IS_PRIVATE * loop.is_private
        )
        job = Pointer("@" + name), context.spill(()), arrays, traits, self._state
        writer, totals = context.writer, [*context.all_words(loop.sums), *[0] * MOST_SUMS]
        sums = store_words(writer, writer.stack(8 * MOST_SUMS), totals[:MOST_SUMS])
        reached = context.runtime("i64", "share_trips", *job, *span, sums)
        found = [
            writer.let(f"load i64, ptr {writer.offset(sums, 8 * k)}") for k in range(len(loop.sums))
        ]
        found.insert(loop.counter.place, reached)
        return found
