"""Writes calls of the executor's routines, which take the layouts of their operands."""

from collections.abc import Sequence

from guardjit.compiler.codegen.context import Context, Pointer
from guardjit.compiler.codegen.kernels.inner_loops import in_memory
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.routines import Routine
from guardjit.compiler.ir.types import Number
from guardjit.compiler.llvm.words import Word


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
