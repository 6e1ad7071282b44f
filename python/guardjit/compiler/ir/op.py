"""The record that defines an operation, and the table of all of them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from guardjit.compiler.ir.effects import Fusion, Heap, May, Result
from guardjit.compiler.reasons import Reason

if TYPE_CHECKING:
    from guardjit.compiler.ir.graph import Value

Evaluate: TypeAlias = Callable[..., Any]  # (node, *operands) -> result, with Python objects
Schema: TypeAlias = Mapping[str, type | tuple[type, ...]]  # The class of each attribute, by name.

TABLE: dict[str, Op] = {}

_NO_ATTRIBUTES: Schema = MappingProxyType({})


class Failed(Exception):
    """Raised by `evaluate` where machine code would take the operation's side exit."""


class Op:
    """What one kind of node means, which attributes it has, and what its effects are.

    required, optional: the schema of `Value.attrs`. An op that exits also requires `reason`.
    reads, writes:      the alias classes that it touches itself.
    has_target:         all that it writes lies in its first operand.
    flags:              whether a given node can set flags. Giving it implies `May.SET_FLAGS`.
    pinned:             it marks a place in the program, so it is neither moved nor removed.
    terminator:         it ends a block.

    Passes ask these questions of every node, so the answers are worked out here, once.
    """

    def __init__(
        self,
        name: str,
        evaluate: Evaluate | None = None,
        *,
        required: Schema = _NO_ATTRIBUTES,
        optional: Schema = _NO_ATTRIBUTES,
        reads: Heap = Heap.NONE,
        writes: Heap = Heap.NONE,
        has_target: bool = False,
        may: May = May.NOTHING,
        flags: Callable[[Value], bool] | None = None,
        result: Result = Result.COMPUTED,
        fusion: Fusion | None = None,
        pinned: bool = False,
        terminator: bool = False,
    ) -> None:
        assert name not in TABLE, f"two operations are called {name}"
        TABLE[name] = self
        self.name, self.evaluate, self._flags = name, evaluate, flags
        self.reads, self.writes, self.has_target = reads, writes, has_target
        self.result, self.fusion, self.terminator = result, fusion, terminator

        self.raises = May.RAISE in may
        self.exits = May.EXIT in may or self.raises
        self.sets_flags = May.SET_FLAGS in may or flags is not None
        self.runs_code = May.RUN_CODE in may
        self.may_lack_memory = May.RUN_OUT_OF_MEMORY in may
        self.traps = May.TRAP in may
        self.needs_gil = May.NEED_GIL in may
        self.boxes_operands = May.BOX_OPERANDS in may
        self.keeps_operands = May.KEEP_OPERANDS in may

        self.is_view = result is Result.VIEW
        self.is_counted = result in (Result.ALLOCATED, Result.OWNED)
        self.is_new = result in (Result.COMPUTED, Result.BUFFERED, Result.ALLOCATED)
        self.writes_arrays = Heap.ARRAY_DATA in writes
        # It reads or writes the elements of its operands, and has no use for the arrays themselves.
        self.uses_elements = Heap.ARRAY_DATA in reads | writes and not self.boxes_operands
        # It must run even if nothing uses the result. Tests may rest on its not having exited.
        self.needed = bool(writes) or self.exits or self.runs_code or pinned or terminator
        # The result depends on the operands alone, not on memory or on where the node stands.
        self.pure = not (
            reads or writes or self.runs_code or self.is_counted or fusion or pinned or terminator
        )

        self.required: Schema = {**required, "reason": Reason} if self.exits else required
        # `unwind` lists the references to release when the call ends at the node.
        can_leave = self.exits or self.may_lack_memory
        self.attributes: Schema = {**self.required, **optional} | (
            {"unwind": list} if can_leave else {}
        )

    def raises_flags(self, node: Value) -> bool:
        """Whether the node may meet a floating-point condition that NumPy would report."""
        return self.sets_flags and (self._flags is None or self._flags(node))

    def __repr__(self) -> str:
        return self.name


class Elementwise(Op):
    """An operation on numbers, or on each element of arrays of one shape.

    Operands already have the dtypes that the operation works in. `lower` gives code generation
    its emitter for a node, or None to have the inner loop of `ufunc` called on blocks of elements.

    `fast` on a node lets it trade bits for speed. `unwritten` says that the array which it gives
    keeps its first contents. `as_scalars` says that it stands for one operation on numbers for each
    element, where NumPy's results differ between the two.
    """

    def __init__(
        self,
        name: str,
        evaluate: Evaluate,
        lower: Callable[[Value], Any],
        *,
        ufunc: np.ufunc | None = None,
        flags: Callable[[Value], bool] | None = None,
        cost: int = 1,
        may: May = May.NOTHING,
    ) -> None:
        super().__init__(
            name,
            evaluate,
            optional={"fast": bool, "unwritten": bool, "as_scalars": bool},
            reads=Heap.ARRAY_DATA,
            may=may,
            flags=flags,
            fusion=Fusion(),
        )
        self.pure = True  # Of a node on numbers, which reads no array.
        self.lower = lower
        self.ufunc = ufunc
        self.cost = cost  # Roughly, in additions.


def takes_scalar(node: Value, place: int) -> bool:
    """Whether NumPy would get a scalar as this operand of an elementwise node."""
    operand = node.args[place]
    return not operand.is_array or "as_scalars" in node.attrs or "as_scalars" in operand.attrs
