"""Runs single nodes with NumPy: the meaning that machine code must match."""

from collections.abc import Callable
from typing import Any

import numpy as np

from guardjit.compiler.ir import ops
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.op import Failed
from guardjit.compiler.ir.types import Array
from guardjit.compiler.reasons import NO_EXAMPLE, Decline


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


class Examples:
    """What values might hold in the call being compiled, worked out only when asked for.

    Writes are ignored and a parameter has the value of its first visit, so an example is a hint
    for choosing what to check at run time, and never a fact.
    """

    def __init__(self) -> None:
        self.known: dict[Value, Any] = {}
        self.first_visit: dict[Value, Value] = {}
        # Arrays that an operation filled by writes: a function that gives them, and its operands.
        self.filled: dict[Value, tuple[Callable[[list[Any]], Any], list[Value]]] = {}

    def __getitem__(self, value: Value) -> Any:
        pending = [value]
        while pending:
            node = pending.pop()
            if node in self.known:
                continue
            needs = [self.first_visit[node]] if node in self.first_visit else node.args
            needs = self.filled[node][1] if node in self.filled else needs
            missing = [need for need in needs + node.sizes() if need not in self.known]
            if missing:
                pending += [node, *missing]
            else:
                self.known[node] = self._compute(node)
        return self.known[value]

    def _compute(self, node: Value) -> Any:
        if node in self.first_visit:
            return self.known[self.first_visit[node]]
        if node.op.evaluate is None or node.op.writes or node.op.needs_gil:
            raise Decline(NO_EXAMPLE)
        try:
            with np.errstate(all="ignore"):
                if node in self.filled:
                    function, operands = self.filled[node]
                    return function([self.known[operand] for operand in operands])
                result = evaluate(node, self.known.__getitem__)
        except (Failed, ArithmeticError, LookupError, ValueError, MemoryError):
            raise Decline(NO_EXAMPLE) from None
        if node.op is ops.EMPTY:
            result.fill(0)
        return result
