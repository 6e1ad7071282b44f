"""Block parameters: how values that differ from one edge to the next meet.

An array is passed together with those of its sizes and strides that vary.
"""

from collections.abc import Collection, Hashable

from guardjit.compiler.ir import ops
from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.graph import Block, Value
from guardjit.compiler.ir.integers import LARGEST_SIZE
from guardjit.compiler.ir.types import INT, Array, Size


def kind_of(value: Value) -> Hashable:
    """Values can share a parameter only if their kinds are equal."""
    kind = value.type
    if not isinstance(kind, Array):
        return kind
    # Broadcasting and layout are decided from these constants, so they may not come to vary.
    ones = tuple(size == 1 for size in kind.shape)
    zeros = tuple(stride == 0 for stride in kind.strides)
    storage = kind.dtype.char, kind.aligned, kind.box, kind.mapped
    return kind.dtype, kind.order, kind.dense, kind.readonly, ones, zeros, storage


def _extents(value: Value) -> tuple[Size, ...]:
    return value.array.shape + value.array.strides if value.is_array else ()


def differences(first: Value, second: Value) -> set[int]:
    """The places, among sizes and then strides, at which two values of one kind differ."""
    pairs = zip(_extents(first), _extents(second), strict=True)
    return {place for place, (a, b) in enumerate(pairs) if a != b}


class Parameter:
    """A parameter added to `block` for values of the kind of `like`.

    Outside the `varying` places it has the sizes and strides of `like`, which must dominate.
    """

    def __init__(
        self, builder: Builder, block: Block, like: Value, varying: Collection[int] = ()
    ) -> None:
        kind, extents = like.type, list(_extents(like))
        # Sizes of one and strides of zero are part of the kind, whatever else has varied there.
        self.varying = [p for p in sorted(varying) if extents[p] != int(p < like.array.ndim)]
        for place in self.varying:
            extents[place] = extent = Value(ops.PARAMETER, (), INT)
            low = 0 if place < like.array.ndim else -LARGEST_SIZE
            builder.ints.assume(extent, low, LARGEST_SIZE)
            block.parameters.append(extent)
        if isinstance(kind, Array):
            rank = kind.ndim
            kind = kind._replace(shape=tuple(extents[:rank]), strides=tuple(extents[rank:]))
        self.value = Value(ops.PARAMETER, (), kind, origin=builder.origin)
        block.parameters.append(self.value)

    def unforeseen(self, value: Value) -> set[int]:
        """The places that would also have to vary for `value` to be passed."""
        return differences(self.value, value) - set(self.varying)

    def arguments(self, value: Value) -> list[Size]:
        """What a jump passes for `value`."""
        return [*[_extents(value)[place] for place in self.varying], value]
