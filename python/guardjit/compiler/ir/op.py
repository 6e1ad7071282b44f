"""The record that defines an operation, and the table of all of them."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from guardjit.compiler.llvm.lanes import Lane

if TYPE_CHECKING:
    from guardjit.compiler.ir.graph import Value

Evaluate: TypeAlias = Callable[..., Any]  # (node, *operands) -> result, with Python objects
Emit: TypeAlias = Callable[..., Lane]  # (lanes, node, *operand lanes) -> result lane

TABLE: dict[str, Op] = {}


class Failed(Exception):
    """Raised by `evaluate` where machine code would take the operation's side exit."""


class Op:
    """What one kind of node means.

    pure:   the result depends on the operands alone, not on memory that can be written.
    exits:  it can fail, and then leaves by the snapshot in force.
    needed: it must run even if nothing uses the result.
    """

    def __init__(
        self,
        name: str,
        evaluate: Evaluate | None = None,
        *,
        pure: bool = False,
        exits: bool = False,
        needed: bool = False,
    ) -> None:
        assert name not in TABLE, f"two operations are called {name}"
        TABLE[name] = self
        self.name = name
        self.evaluate = evaluate
        self.pure = pure
        self.exits = exits
        self.needed = needed

    def raises_flags(self, node: Value) -> bool:
        """Whether the node may meet a floating-point condition that NumPy would report."""
        return False

    def __repr__(self) -> str:
        return self.name


class Elementwise(Op):
    """An operation on numbers, or on each element of arrays of one shape.

    Operands already have the dtypes that the operation works in. `lower` gives the emitter for a
    node, or None to have the inner loop of `ufunc` called on blocks of elements.
    """

    def __init__(
        self,
        name: str,
        evaluate: Evaluate,
        lower: Callable[[Value], Emit | None],
        *,
        ufunc: np.ufunc | None = None,
        flags: Callable[[Value], bool] | None = None,
        cost: int = 1,
        exits: bool = False,
        needed: bool = False,
    ) -> None:
        super().__init__(name, evaluate, pure=True, exits=exits, needed=needed)
        self.lower = lower
        self.ufunc = ufunc
        self.cost = cost  # Roughly, in additions.
        self._flags = flags

    def raises_flags(self, node: Value) -> bool:
        return self._flags is not None and self._flags(node)
