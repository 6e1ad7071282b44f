"""Writes calls of the executor's routines, which take the layouts of their operands."""

from collections.abc import Callable, Sequence

from guardjit import _runtime
from guardjit.compiler.codegen.context import Context, Pointer, address, call_runtime
from guardjit.compiler.codegen.kernels.inner_loops import in_memory
from guardjit.compiler.ir import library_routines
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.library_routines import LibraryRoutine
from guardjit.compiler.ir.routines import Routine
from guardjit.compiler.ir.types import OBJECT, Number
from guardjit.compiler.llvm.words import Word

_LIBRARY_WORK = 4  # For each element: these routines do more than a kernel does with one.


def result_place(context: Context, node: Value) -> str:
    """Memory for a result that is a number. That of an array is the node's last operand."""
    return context.writer.stack(node.dtype.itemsize) if isinstance(node.type, Number) else ""


def layouts_of(context: Context, node: Value, operands: Sequence[Value], result: str) -> Pointer:
    """Spill the layouts of the operands and of the result. A number is an array without axes."""
    words: list[Word] = []
    for operand in operands:
        if operand.is_array:
            words += context.layout(operand)
        else:
            place, _ = in_memory(context.lanes, context.number(operand))
            words += [Pointer(place), operand.dtype.itemsize, 0]
    return context.spill([*words, Pointer(result), node.dtype.itemsize, 0] if result else words)


def write_routine(context: Context, node: Value) -> None:
    assert isinstance(node.op, Routine)
    result = result_place(context, node)
    layouts = layouts_of(context, node, node.args, result)
    driver = node.args[node.op.has_target]  # A target may be far larger than what is written.
    work = context.words.product(context.all_words(driver.array.shape))
    context.runtime("void", node.op.symbol(node), layouts, work)
    context.charge(work)
    if result:
        context.numbers[node] = context.lanes.load(node.dtype, result)


def write_library_routine(context: Context, node: Value) -> None:
    assert isinstance(node.op, LibraryRoutine)
    operands, memo = without_memo(context, node)
    result, words = result_place(context, node), context.words
    name, *callee = node.op.bind(node.attrs["variant"], operands[0].dtype)
    largest = operands[node.op is library_routines.SEARCHSORTED]
    shape = context.all_words(largest.array.shape) if largest.is_array else [1]
    work = words.product([_LIBRARY_WORK, *shape, *shape[:1] * (node.op.power - 1)])
    is_done = context.runtime(
        "i64",
        "library_routine",
        *map(address, [_runtime.library_routine(name), *callee]),
        layouts_of(context, node, operands, result),
        len(operands) - node.is_array,
        work,
        memo,
    )
    context.exit_if(context.is_zero(is_done), node)
    context.charge(work)
    if result:
        context.numbers[node] = context.lanes.load(node.dtype, result)


def without_memo(context: Context, node: Value) -> tuple[list[Value], Pointer]:
    """A node's other operands, and its memo or null."""
    operands = list(node.args)
    if "memo" not in node.attrs:
        return operands, address(0)
    return operands, context.objects[operands.pop(node.attrs["memo"])]


def through_memo(
    context: Context, node: Value, operands: list[Value], memo: Pointer, call: Callable[[], str]
) -> str:
    """The result of a call, which is made only if the memo lacks it. Inputs never change."""
    writer, keyed = context.writer, [value for value in operands if value.type != OBJECT]

    def key() -> tuple[Word, ...]:
        return memo, layouts_of(context, node, keyed, ""), len(keyed)

    def make() -> list[str]:
        made = call()
        call_runtime(writer, "void", "remember", *key(), Pointer(made))
        return [made]

    is_known = context.is_set(call_runtime(writer, "i64", "has_result", *key()))
    return writer.choose(is_known, ["ptr"], lambda: [context.runtime("ptr", "recall", memo)], make)[
        0
    ]
