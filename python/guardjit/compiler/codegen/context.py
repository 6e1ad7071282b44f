"""The state of writing a function of a plan: where each value is, and how to pass it on."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from guardjit._runtime import OFFSETS
from guardjit.compiler.analysis.kernel_groups import may_be_long
from guardjit.compiler.codegen import side_exits
from guardjit.compiler.codegen.kernels.chains import Chains
from guardjit.compiler.codegen.sites import SpillSite, Tables, box_of, is_part, words_of
from guardjit.compiler.ir import calls, integers, ops
from guardjit.compiler.ir.graph import Exit, Value
from guardjit.compiler.ir.materialisation import Materialisation
from guardjit.compiler.ir.types import Number, Size
from guardjit.compiler.llvm.lanes import Lane, Lanes
from guardjit.compiler.llvm.words import Word, Words
from guardjit.compiler.llvm.writer import Module, Phi, Writer

ACTIVATION = ("ptr", "%activation")
SPILL = "%spill"
SYMBOL_PREFIX = "guardjit_"
VIEW_BIT, SLOT_BIT = 1, 2  # Of a handle, as cpp/runtime/activation.h reads them.


class Pointer(str):
    """The name of a `ptr`, where a plain string would be an `i64`."""


def address(number: int) -> Pointer:
    return Pointer(f"inttoptr (i64 {number} to ptr)" if number else "null")


def typed(word: Word) -> tuple[str, str]:
    return ("ptr" if isinstance(word, Pointer) else "i64"), str(word)


def call_runtime(writer: Writer, result: str, name: str, *arguments: Word) -> str:
    return writer.call(result, SYMBOL_PREFIX + name, *map(typed, arguments))


def store_words(writer: Writer, base: str, words: Sequence[Word]) -> Pointer:
    for index, word in enumerate(words):
        kind, text = typed(word)
        writer.do(f"store {kind} {text}, ptr {writer.offset(base, 8 * index)}")
    return Pointer(base)


class Held(NamedTuple):
    """An array in registers. Its sizes and strides are values of their own."""

    handle: Pointer
    data: Pointer


class Context:
    is_worker = False  # The function runs on the executor's threads, and its arrays are apart.

    def __init__(self, module: Module, tables: Tables) -> None:
        self.module, self.tables = module, tables
        self.writer = Writer(module)
        self.words = Words(self.writer)
        self.lanes = Lanes(self.writer, 1, flags_matter=tables.reads_flags)
        self.numbers: dict[Value, Lane] = {}
        self.arrays: dict[Value, Held] = {}
        self.objects: dict[Value, Pointer] = {}
        self.in_loop = False
        self.chains = Chains()
        # Since the last step that may have let other code run: whether these are known.
        self.holds_gil = self.is_validated = False
        self.has_polled = ""  # The address of a word that polls set, if a loop asks for it.
        self.keeps_gil = True  # Whether its loops need it.
        self.budget: Word | None = None  # The work left until the next poll, if there are polls.
        # Ends the function with what the executor made of an exit or a result.
        self.end_with: Callable[[str], None] = lambda made: self.writer.do(f"ret ptr {made}")
        self._spill_words = 1
        self._exits: dict[tuple[Exit | None, tuple[Value, ...]], tuple[str, Phi]] = {}

    def number(self, value: Value) -> Lane:
        if value.op is ops.CONSTANT:
            return self.lanes.constant(value.dtype, value.constant)
        return self.numbers[value]

    def word(self, size: Size) -> Word:
        if isinstance(size, int):
            return size
        return self.numbers[size].text if size.constant is None else int(size.constant)

    def all_words(self, sizes: Sequence[Size]) -> list[Word]:
        return [self.word(size) for size in sizes]

    def test(self, condition: Value) -> tuple[str, bool]:
        """An `i1`, and what it is if the condition holds. A negation would cost a register."""
        if condition.op is integers.NOT and condition.args[0] in self.numbers:
            return self.number(condition.args[0]).text, False
        return self.number(condition).text, True

    def handle(self, value: Value) -> Pointer:
        return self.arrays[value].handle if value.is_array else self.objects[value]

    def field(self, pointer: str, name: str, kind: str = "ptr") -> str:
        return self.writer.let(f"load {kind}, ptr {self.writer.offset(pointer, OFFSETS[name])}")

    def runtime(self, result: str, name: str, *arguments: Word) -> str:
        return call_runtime(self.writer, result, name, Pointer(ACTIVATION[1]), *arguments)

    def is_zero(self, word: Word) -> str:
        kind, text = typed(word)
        return self.writer.let(f"icmp eq {kind} {text}, zeroinitializer")

    def is_set(self, word: Word) -> str:
        return self.writer.let(f"icmp ne i64 {word}, 0")

    def is_exposed(self) -> str:
        return self.writer.let(f"trunc i8 {self.writer.let('load i8, ptr %is_exposed')} to i1")

    def charge(self, work: Word) -> None:
        """Count work towards the next poll."""
        if self.budget is not None and self.in_loop:
            self.budget = self.words.subtract(self.budget, work)

    def ask_to_exit(self) -> Word:
        """At a poll whose budget is spent: a word that is not zero if the function must leave."""
        if self.has_polled:
            store_words(self.writer, self.has_polled, [1])
        return self.runtime("i64", "poll", int(not self.keeps_gil))

    def can_poll(self, node: Value) -> bool:
        """Whether long work may first serve signals, and leave for Python to raise from there."""
        return (node.exit is not None or self.tables.restart >= 0) and may_be_long(node)

    def spill(self, words: Sequence[Word], at: int = 0) -> Pointer:
        """Put words where the runtime can read them, until the next spill."""
        self._spill_words = max(self._spill_words, at + len(words))
        return store_words(self.writer, self.writer.offset(SPILL, 8 * at), words)

    def layout(self, array: Value, data: str = "") -> list[Word]:
        """The words of cpp/arrays/strided.h."""
        kind = array.array
        head: list[Word] = [
            Pointer(data or self.arrays[array].data),
            kind.dtype.itemsize,
            kind.ndim,
        ]
        return head + self.all_words(kind.shape + kind.strides)

    def site(
        self, materialisation: Materialisation, values: Sequence[Value], owned: Sequence[Value] = ()
    ) -> int:
        """Spill what a materialisation takes, and enter it in the tables."""
        self.spill([self.handle(value) for value in owned])
        site, offset = (
            SpillSite([], materialisation.steps, materialisation.result, len(owned)),
            len(owned),
        )
        for value in values:
            site.boxes.append((*box_of(value), offset))
            self.spill_value(value, offset)
            offset += words_of(value)
        return self.tables.add(site)

    def spill_value(self, value: Value, at: int) -> None:
        """Put a value where the runtime can box it as `box_of` says."""
        self._spill_words = max(self._spill_words, at + words_of(value))
        if isinstance(value.type, Number):
            self.lanes.store(self.number(value), self.spill((), at))
        else:
            self.spill([self.handle(value), *(self.layout(value) if is_part(value) else ())], at)

    def exit_if(self, condition: str, node: Value) -> None:
        """Leave by the exit of `node`. A node that has none has run out of memory."""
        key = (node.exit, tuple(node.attrs.get("unwind", ())))
        if key not in self._exits:
            self._exits[key] = self.writer.fresh("exit"), Phi("%" + self.writer.fresh("v"), "i64")
        label, check = self._exits[key]
        counted = node.op.exits and node.op not in (ops.POLL, calls.CHECK_DEPTH)
        check.add(str(len(self.tables.checks) if counted else -1), self.writer.label)
        if counted:
            self.tables.checks.append((node.origin, node.attrs["reason"]))
        following = self.writer.fresh()
        self.writer.branch(condition, label, following, rare=True)
        self.writer.start(following)

    def leave(
        self,
        materialisation: Materialisation,
        values: list[Value],
        owned: Sequence[Value],
        check: Word,
    ) -> None:
        site = self.site(materialisation, values, owned)
        self.end_with(self.runtime("ptr", "leave", site, Pointer(SPILL), check))

    def finish(self) -> None:
        resuming = [
            side_exits.SideExit(label, check, state, owned)
            for (state, owned), (label, check) in self._exits.items()
            if state
        ]
        self._write_side_exits(resuming)
        for (state, owned), (label, _) in self._exits.items():
            if not state:
                self.writer.start(label)
                handles = self.spill([self.handle(value) for value in owned])
                self.end_with(self.runtime("ptr", "out_of_memory", handles, len(owned)))
        self.writer.stack(8 * self._spill_words, SPILL)

    def _write_side_exits(self, exits: list[side_exits.SideExit]) -> None:
        """Each exit spills what is its own, and jumps to code that spills what it shares."""
        layout, writer = side_exits.SharedLayout(exits), self.writer
        labels: dict[side_exits.Stores, str] = {}
        for each in exits:
            writer.start(each.label)
            writer.do(str(each.check).strip())
            self.spill([self.tables.add(layout.site(each)), each.check.name], layout.numbers_at)
            stores = layout.stores(each)
            while stores not in labels:
                if stores.is_junction:
                    labels[stores] = writer.fresh("spill")
                    writer.jump(labels[stores])
                    writer.start(labels[stores])
                if stores.rest is None:
                    places = [self.spill((), layout.numbers_at + n) for n in range(2)]
                    site, check = [writer.let(f"load i64, ptr {place}") for place in places]
                    self.end_with(self.runtime("ptr", "leave", site, Pointer(SPILL), check))
                    break
                at, value = stores.first
                if at < layout.numbers_at:
                    self.spill([self.handle(value)], at)
                else:
                    self.spill_value(value, at)
                stores = stores.rest
            else:
                writer.jump(labels[stores])
