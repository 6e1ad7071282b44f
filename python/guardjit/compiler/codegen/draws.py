"""Writes random draws. cpp/runtime/draws.h has the other half."""

from guardjit import _runtime
from guardjit.compiler.codegen.context import Context, Pointer, address
from guardjit.compiler.codegen.routines import layouts_of, result_place
from guardjit.compiler.ir import draws
from guardjit.compiler.ir.graph import Value

_MOST_PARAMETERS = 3
_DRAW_WORK = 10


def write_draw(context: Context, node: Value) -> None:
    generator, *operands = node.args
    source = address(_runtime.distribution(node.attrs["distribution"])), context.objects[generator]
    if node.op is draws.DRAW:
        result = context.writer.stack(8 * _MOST_PARAMETERS)
        for index, parameter in enumerate(operands):
            context.lanes.store(context.number(parameter), context.writer.offset(result, 8 * index))
        has_drawn = context.runtime("i64", "draw_one", *source, Pointer(result))
    else:
        result = result_place(context, node)
        layouts = layouts_of(context, node, operands, result)
        count = len(operands) - node.is_array
        has_drawn = context.runtime("i64", "draw_many", *source, layouts, count)
    context.exit_if(context.is_zero(has_drawn), node)
    if result:
        context.numbers[node] = context.lanes.load(node.dtype, result)
    shape = next((value.array.shape for value in reversed(operands) if value.is_array), ())
    context.charge(context.words.product([_DRAW_WORK, *context.all_words(shape)]))
