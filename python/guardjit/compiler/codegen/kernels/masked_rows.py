"""Lets a kernel that writes only under a mask pass over the stretches where the mask is false."""

from collections.abc import Callable

import numpy as np

from guardjit.compiler import elementwise
from guardjit.compiler.codegen.context import Pointer, call_runtime
from guardjit.compiler.codegen.kernels.elements import Row
from guardjit.compiler.codegen.kernels.nest import Nest
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.op import Elementwise
from guardjit.compiler.llvm.words import Word, Words
from guardjit.compiler.llvm.writer import Writer

_LONG = 256


def mask_of(nest: Nest, row: Row, count: Word) -> Value | None:
    """A contiguous mask in memory, outside which the kernel changes nothing and raises no flag."""
    if nest.reductions or nest.rolls or nest.direction or nest.is_sweep or not nest.writes:
        return None
    if isinstance(count, int) and count < _LONG:
        return None
    masks = set()
    for write in nest.writes:
        target, choice = write.args[:2]
        if choice.op is not elementwise.WHERE or choice not in nest.body:
            return None
        if choice.args[2] is not target or target in nest.body:
            return None
        masks.add(choice.args[0])
    mask = masks.pop()
    if masks or mask in nest.body or mask not in row.strips or row.strips[mask].step != 1:
        return None
    return mask if all(_is_quiet_outside(nest, node, mask) for node in nest.body) else None


def _is_quiet_outside(nest: Nest, node: Value, mask: Value) -> bool:
    if not node.op.raises_flags(node):
        return True
    is_chosen = [
        a in nest.body and a.op is elementwise.WHERE and a.args[0] is mask for a in node.args
    ]
    if not isinstance(node.op, Elementwise) or not node.op.ufunc or not all(is_chosen):
        return False
    idle = [arg.args[2].constant for arg in node.args]
    if any(number is None for number in idle):
        return False
    try:
        with np.errstate(all="raise"):
            node.op.ufunc(*[a.dtype.type(x) for a, x in zip(node.args, idle, strict=True)])
    except FloatingPointError:
        return False
    return True


def write(
    writer: Writer,
    nest: Nest,
    row: Row,
    span: tuple[Word, Word],
    mask: Value,
    stretch: Callable[[tuple[Word, Word]], object],
) -> None:
    """`stretch` writes the work on a part of the row."""
    words, marks = Words(writer), Pointer(row.strips[mask].data)
    grain = max(16, 128 // nest.writes[0].args[0].dtype.itemsize)  # Whole vectors.
    may_skip = words.less(_LONG - 1, words.subtract(span[1], span[0]))
    for node in nest.writes:  # One that the executor has sent to scratch memory must fill it.
        same = writer.let(f"icmp eq ptr {row.strips[node].data}, {row.strips[node.args[0]].data}")
        may_skip = writer.let(f"and i1 {may_skip}, {same}")

    def following(start: Word, _: list[str]) -> tuple[Word, list[str]]:
        def find() -> list[str]:
            first = call_runtime(writer, "i64", "skip_false", marks, start, span[1])
            return [first, call_runtime(writer, "i64", "skip_marked", marks, first, span[1], grain)]

        first, stop = writer.choose(may_skip, ["i64"] * 2, find, lambda: [str(start), str(span[1])])
        stretch((first, stop))
        return stop, []

    words.repeat(span, following)
