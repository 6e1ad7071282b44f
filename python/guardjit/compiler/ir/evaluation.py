"""Runs single nodes with NumPy: the meaning that machine code must match."""

from collections.abc import Callable
from typing import Any

from guardjit.compiler.ir import ops
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.types import Array


def evaluate(node: Value, lookup: Callable[[Value], Any]) -> Any:
    """The result of `node`, given a way to find the values that it reads."""
    meaning = node.op.evaluate
    assert meaning is not None, f"{node.op} has no meaning by itself"
    operands = [lookup(operand) for operand in node.args]
    if not isinstance(node.type, Array):
        return meaning(node, *operands)
    shape = tuple([lookup(size) if isinstance(size, Value) else size for size in node.type.shape])
    if not node.op.is_new or node.op is ops.EMPTY:
        return meaning(node, *operands, shape=shape)
    result = ops.allocate(node, shape)
    result[...] = meaning(node, *operands, **({} if node.op.pure else {"shape": shape}))
    return result
