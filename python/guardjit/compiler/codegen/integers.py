"""Writes the arithmetic on Python integers, sizes and indices."""

from guardjit.compiler.codegen.context import Context
from guardjit.compiler.ir import integers
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.op import Op
from guardjit.compiler.llvm.lanes import Lane

_INSTRUCTIONS: dict[Op, str] = {
    integers.ADD: "add i64 {}, {}",
    integers.SUBTRACT: "sub i64 {}, {}",
    integers.MULTIPLY: "mul i64 {}, {}",
    integers.QUOTIENT: "udiv i64 {}, {}",
    integers.LESS: "icmp slt i64 {}, {}",
    integers.EQUAL: "icmp eq i64 {}, {}",
    integers.WITHIN: "icmp ult i64 {}, {}",
    integers.SELECT: "select i1 {}, i64 {}, i64 {}",
    integers.CONFINE: "add i64 {}, 0",
    integers.NOT: "xor i1 {}, true",
    integers.AND: "and i1 {}, {}",
    integers.OR: "or i1 {}, {}",
}
_CHECKED: dict[Op, str] = {
    integers.CHECKED_ADD: "sadd",
    integers.CHECKED_SUBTRACT: "ssub",
    integers.CHECKED_MULTIPLY: "smul",
}
_BY_SHIFTING = {"3", "4", "5", "8", "9"}  # Factors that take one shift and at most one addition.

OPS = (*_INSTRUCTIONS, *_CHECKED, integers.POSITION)


def _position(context: Context, node: Value, index: str, size: str) -> str:
    let = context.writer.let

    def from_end() -> list[str]:
        wrapped = let(f"add i64 {index}, {size}")
        context.exit_if(let(f"icmp uge i64 {wrapped}, {size}"), node)
        return [wrapped]

    is_outside = let(f"icmp uge i64 {index}, {size}")
    return context.writer.choose(is_outside, ["i64"], from_end, lambda: [index], rare=True)[0]


def write_integer(context: Context, node: Value) -> None:
    writer, operands = context.writer, [context.number(arg).text for arg in node.args]
    if node.op is integers.QUOTIENT and (node.args[1].constant or 0) < 1:
        operands[1] = writer.call("i64", "llvm.smax.i64", ("i64", operands[1]), ("i64", "1"))
    if node.op is integers.POSITION:
        result = _position(context, node, *operands)
    elif node.op in _INSTRUCTIONS:
        result = writer.let(_INSTRUCTIONS[node.op].format(*operands))
    else:
        intrinsic = f"llvm.{_CHECKED[node.op]}.with.overflow.i64"
        pair = writer.call("{i64, i1}", intrinsic, *[("i64", text) for text in operands[:2]])
        result = writer.let(f"extractvalue {{i64, i1}} {pair}, 0")
        if node.op is integers.CHECKED_MULTIPLY and {*operands[:2]} & _BY_SHIFTING:
            result = writer.let("mul i64 {}, {}".format(*operands))  # The test need not be awaited.
        overflows = writer.let(f"extractvalue {{i64, i1}} {pair}, 1")
        if len(operands) == 2:
            context.exit_if(overflows, node)
        else:
            with writer.when(overflows, rare=True):
                context.exit_if(operands[2], node)
    context.numbers[node] = Lane(node.dtype, (result,))
