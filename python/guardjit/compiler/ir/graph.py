"""Values, blocks and graphs."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from guardjit.compiler.ir.op import Op
from guardjit.compiler.ir.types import Array, DType, Number, Type

if TYPE_CHECKING:
    from guardjit.compiler.ir.materialisation import Materialisation


class Origin(NamedTuple):
    """Where in the user's source a node comes from. `key` names the instruction to capture."""

    file: str = "<unknown>"
    line: int = 0
    function: str = ""
    key: Hashable = None


NOWHERE = Origin()


class Exit:
    """A snapshot: how to materialise the frame, and from which values. Nodes share these."""

    __slots__ = ("materialisation", "values")

    def __init__(self, materialisation: Materialisation, values: Sequence[Value]) -> None:
        self.materialisation = materialisation
        self.values = list(values)


class Value:
    """A node and its result. Values compare by identity."""

    __slots__ = ("args", "attrs", "constant", "exit", "op", "origin", "type")

    def __init__(
        self,
        op: Op,
        args: Sequence[Value],
        type: Type,
        attrs: dict[str, Any] | None = None,
        origin: Origin = NOWHERE,
        exit: Exit | None = None,
    ) -> None:
        self.op = op
        self.args = list(args)
        self.type = type
        self.attrs = attrs or {}
        self.origin = origin
        self.exit = exit
        # The number that this is known to be, or None.
        self.constant: Any = attrs.get("constant") if attrs else None

    @property
    def is_array(self) -> bool:
        return type(self.type) is Array

    @property
    def array(self) -> Array:
        assert isinstance(self.type, Array), f"{self.op} gives no array"
        return self.type

    @property
    def dtype(self) -> DType:
        assert isinstance(self.type, Array | Number), f"{self.op} gives no numbers"
        return self.type.dtype

    def sizes(self) -> list[Value]:
        """The run-time integers in this value's type."""
        if not isinstance(self.type, Array):
            return []
        return [s for s in self.type.shape + self.type.strides if isinstance(s, Value)]

    def operands(self) -> list[Value]:
        """Everything that the node reads: its arguments, sizes, and the state of its exit."""
        return [*self.args, *self.sizes(), *(self.exit.values if self.exit else ())]

    def __repr__(self) -> str:
        return f"<{self.op}>" if self.constant is None else f"<{self.constant!r}>"


class Block:
    """Straight-line code. The last node jumps, branches or leaves."""

    __slots__ = ("nodes", "parameters")

    def __init__(self) -> None:
        self.parameters: list[Value] = []
        self.nodes: list[Value] = []

    @property
    def successors(self) -> Sequence[Block]:
        targets: Sequence[Block] = self.nodes[-1].attrs.get("targets", ())
        return targets


class Graph:
    """A function from the arguments of a cache entry to its result. The entry block is first."""

    def __init__(self) -> None:
        self.blocks = [Block()]
        self.functions: list[Graph] = []  # Those that it calls, directly or not. They have none.
        # The ufuncs that the graph takes to be unchanged, each with its first operand's type code.
        self.inner_loops: set[tuple[np.ufunc, str]] = set()

    def nodes(self) -> Iterator[Value]:
        """Every node, with the members of a kernel just before it."""
        for block in self.blocks:
            for node in block.nodes:
                if "body" in node.attrs:
                    yield from node.attrs["body"]
                yield node

    def all_nodes(self) -> Iterator[Value]:
        """Its nodes, and those of the functions that it calls."""
        for function in (self, *self.functions):
            yield from function.nodes()
