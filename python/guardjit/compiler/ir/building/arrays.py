"""Builds the nodes that touch arrays, and works out their types.

Nothing here checks shapes, indices or casts: callers do, before they write.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from guardjit.compiler import reasons
from guardjit.compiler.ir import ops
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.integers import LARGEST_SIZE, known
from guardjit.compiler.ir.op import Elementwise
from guardjit.compiler.ir.routines import Routine
from guardjit.compiler.ir.types import BOOL, INT, Array, DType, Number, Size, Type
from guardjit.compiler.reasons import Decline

if TYPE_CHECKING:
    from guardjit.compiler.ir.building.builder import Builder

# How one axis of a view moves through its base: (base axis, step) pairs. A new or broadcast axis
# has none, a slice one, a diagonal two.
Walk: TypeAlias = tuple[tuple[int, int], ...]


class Arrays:
    """The array operations of one builder."""

    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self._ints = builder.ints

    def dense(
        self, dtype: DType, shape: Sequence[Size], order: Sequence[int] | None = None
    ) -> Array:
        """The type of a new array: in C order, or with its axes in `order`, outermost first."""
        order = tuple(range(len(shape)) if order is None else order)
        strides: list[Size] = [dtype.itemsize] * len(shape)
        for outer, inner in reversed(list(pairwise(order))):
            strides[outer] = self._ints.multiply(strides[inner], shape[inner])
        return Array(dtype, tuple(map(known, shape)), tuple(strides), order, True)

    def adopt(self, boxed: Value, example: np.ndarray[Any, Any], static: Collection[int]) -> Value:
        """The array in an object whose dtype, rank and contiguity are known to be the example's.

        The sizes of the `static` axes, and the order of irregular strides, get decided.
        """
        builder, shape = self._builder, []
        for axis, present in enumerate(example.shape):
            size = self._ints.assume(
                builder.scalar(ops.SIZE, (boxed,), INT, axis=axis), 0, LARGEST_SIZE
            )
            fixed = axis in static and builder.decide(self._ints.equal(size, present))
            shape.append(present if fixed else size)
        if example.flags.c_contiguous:
            kind = self.dense(example.dtype, shape)
        elif example.flags.f_contiguous:
            kind = self.dense(example.dtype, shape, range(example.ndim)[::-1])
        else:
            kind = self._strided(boxed, example, shape)
        mapped = getattr(example, "_mmap", None) is not None
        kind = kind._replace(aligned=example.flags.aligned, box=type(example), mapped=mapped)
        return builder.scalar(ops.UNBOX, (boxed,), kind)

    def _strided(self, boxed: Value, example: np.ndarray[Any, Any], shape: list[Size]) -> Array:
        builder, ints, item = self._builder, self._ints, example.itemsize
        strides: list[Size] = []
        lengths: list[Size] = []
        for axis, present in enumerate(example.strides):
            stride: Size = builder.scalar(ops.STRIDE, (boxed,), INT, axis=axis)
            ints.assume(stride, -LARGEST_SIZE, LARGEST_SIZE)
            is_zero = builder.decide(ints.equal(stride, 0))
            if is_zero or (abs(present) == item and builder.decide(ints.equal(stride, present))):
                stride = 0 if is_zero else present
            strides.append(stride)
            backwards = builder.decide(ints.less(stride, 0))
            lengths.append(ints.subtract(0, stride) if backwards else stride)
        order = sorted(range(example.ndim), key=lambda axis: -abs(example.strides[axis]))
        for outer, inner in pairwise(order):
            builder.decide(ints.less(lengths[inner], lengths[outer]))
            builder.decide(ints.equal(lengths[inner], lengths[outer]))
        return Array(example.dtype, tuple(shape), tuple(strides), tuple(order), False)

    def empty(self, kind: Array) -> Value:
        """A new array of a `dense` type. Callers check that no size is negative."""
        return self._builder.emit(ops.EMPTY, (), kind)

    def view(
        self,
        base: Value,
        starts: Sequence[Size],
        axes: Sequence[Walk],
        shape: Sequence[Size],
        *,
        whole: bool = False,
        readonly: bool = False,
    ) -> Value:
        """Slice, index, transpose or broadcast: `starts` is the index in `base` of element zero.

        `whole` promises that every element of `base` is in the view.
        """
        source, ints = base.array, self._ints
        strides: list[Size] = []
        for walk in axes:
            stride: Size = 0
            for axis, step in walk:
                stride = ints.add(stride, ints.multiply(source.strides[axis], step))
            strides.append(stride)
        rank = {axis: place for place, axis in enumerate(source.order)}
        order = sorted(
            range(len(axes)), key=lambda i: min((rank[a] for a, _ in axes[i]), default=-1)
        )
        if not source.dense:
            self._sort_by_stride(order, shape, strides)
        kind = self.dense(source.dtype, shape, order)
        pairs = zip(kind.shape, strides, kind.strides, strict=True)
        kind = kind._replace(
            strides=tuple(strides),
            dense=all(size == 1 or found == wanted for size, found, wanted in pairs),
            readonly=readonly or source.readonly,
            aligned=source.aligned,
        )
        return self._builder.emit(ops.VIEW, (base, *starts), kind, axes=tuple(axes), whole=whole)

    def _sort_by_stride(self, order: list[int], shape: Sequence[Size], strides: list[Size]) -> None:
        """Where axes overlap, as those of sliding windows do, steps and ties change their order."""
        lengths = [abs(stride) if isinstance(stride, int) else stride for stride in strides]
        places = [at for at, axis in enumerate(order) if shape[axis] != 1 and lengths[axis] != 0]
        for before, after in [*pairwise(places)] * (len(places) - 1):
            outer, inner = order[before], order[after]
            if self._ints.bounds(lengths[outer])[0] >= 0:
                least, most = self._ints._difference(lengths[inner], lengths[outer])
                if least > 0 or (least == most == 0 and inner < outer):
                    order[before], order[after] = inner, outer

    def reshape(
        self, base: Value, shape: Sequence[Size], order: Sequence[int] | None = None
    ) -> Value:
        """The memory of a dense array under another shape with as many elements."""
        assert base.array.dense
        kind = self.dense(base.dtype, shape, order)
        kind = kind._replace(readonly=base.array.readonly, aligned=base.array.aligned)
        return self._builder.emit(ops.RESHAPE, (base,), kind)

    def part(self, base: Value, which: str) -> Value:
        """The "real" or "imag" view of a complex array."""
        dtype = np.dtype(base.dtype.char.lower())
        return self.field(base, dtype, dtype.itemsize * (which == "imag"))

    def field(self, base: Value, dtype: DType, offset: int) -> Value:
        """A view of what each element holds at `offset`. A dtype with a shape adds those axes."""
        outer, inner = base.array, self.dense(dtype.base, dtype.shape)
        known_alignment = base.dtype.alignment if outer.aligned else 1
        kind = Array(
            inner.dtype,
            outer.shape + inner.shape,
            outer.strides + inner.strides,
            outer.order + tuple([outer.ndim + axis for axis in inner.order]),
            dense=outer.dense and dtype.itemsize == base.dtype.itemsize,
            readonly=outer.readonly,
            aligned=not (known_alignment | offset) % dtype.alignment,
        )
        return self._builder.emit(ops.FIELD, (base,), kind, offset=offset)

    def map(self, op: Elementwise, operands: Sequence[Any], kind: Array, **attrs: Any) -> Value:
        """A new array. Operands are numbers, or arrays whose sizes equal those of `kind`."""
        return self._builder.emit(op, operands, kind, **attrs)

    def load(self, array: Value, index: Sequence[Size]) -> Value:
        """One element, at an index that is in range and not negative."""
        return self._builder.emit(ops.LOAD, (array, *index), Number(array.dtype))

    def require_writeable(self, array: Value) -> None:
        """Writes do this themselves; an operation with several targets does it for all first."""
        if array.array.readonly:
            raise Decline(reasons.WILL_RAISE, "the array is read-only")
        root = ops.root(array)
        if not root.op.is_new:
            writeable = self._builder.scalar(ops.IS_WRITEABLE, (root,), BOOL)
            self._builder.check(writeable, reasons.WILL_RAISE)

    def _require_distinct_elements(self, array: Value) -> None:
        """The passes take two indices in the target of a store or write to mean two places."""
        ints, kind = self._ints, ops.root(array).array
        if kind.dense:
            return
        extent: Size = kind.dtype.itemsize
        for axis in reversed(kind.order):
            size, stride = kind.shape[axis], kind.strides[axis]
            length = ints.maximum(stride, ints.subtract(0, stride))
            clears = ints.either(ints.less(size, 2), ints.at_most(extent, length))
            self._builder.check(clears, reasons.SELF_OVERLAP)
            extent = ints.add(
                extent, ints.multiply(length, ints.maximum(ints.subtract(size, 1), 0))
            )

    def store(
        self, array: Value, index: Sequence[Size], number: Any, *, fresh: bool = False
    ) -> None:
        """Set one element to a number of the array's dtype. `fresh` is as for `write`."""
        self.require_writeable(array)
        self._require_distinct_elements(array)
        self._builder.emit(ops.STORE, (array, number, *index), fresh=fresh)
        if not fresh:
            self._builder.state = None

    def write(self, target: Value, source: Any, *masks: Any, fresh: bool = False) -> None:
        """Fill `target` from a number, or an array of its shape, of its dtype, overlap or not.

        `fresh` says that the operation being built made the target, so that Python could still
        redo the operation, and the snapshot stands.
        """
        self.require_writeable(target)
        self._require_distinct_elements(target)
        self._builder.emit(ops.WRITE, (target, source, *masks), fresh=fresh)
        if not fresh:
            self._builder.state = None

    def update(self, routine: Routine, target: Value, *operands: Any) -> None:
        """Run a routine that writes. Its operands may overlap its target."""
        self.require_writeable(target)
        self._builder.emit(routine, (target, *operands))
        self._builder.state = None

    def roll(self, base: Value, shifts: Sequence[Size], kind: Array) -> Value:
        """A new array, rolled along each axis by a shift from zero to the size of that axis."""
        return self._builder.emit(ops.ROLL, (base, *shifts), kind)

    def gather(self, base: Value, indices: Sequence[Any], kind: Array) -> Value:
        """`base[indices]`, with an int64 number or array of the result's shape for every axis.

        Indices are in range, and may be negative.
        """
        return self._builder.emit(ops.GATHER, (base, *indices), kind)

    def iota(self, kind: Array, axis: int) -> Value:
        """An int64 array in which each element is its own index along `axis`."""
        return self._builder.emit(ops.IOTA, (), kind, axis=axis)

    def reduce(
        self, how: str, operand: Value, axes: Sequence[int], kind: Type, pairwise: int = 0
    ) -> Value:
        """Fold `axes` away, giving a new array of the other axes, or a number if there are none.

        `how` is "add", "multiply", "maximum", "minimum", "logical_and" or "logical_or", in the
        operand's dtype, or "argmax" or "argmin" over one axis. The last four need elements.
        Elements are visited in the operand's `order`, by rising index, and folded one by one into
        the identity, except that the `pairwise` innermost axes of a sum, which must all be among
        `axes`, form one run that is added pairwise as NumPy does.
        """
        attrs = {"how": how, "axes": tuple(sorted(axes)), "pairwise": pairwise}
        return self._builder.emit(ops.REDUCE, (operand,), kind, **attrs)

    def matmul(self, left: Value, right: Value, kind: Type) -> Value:
        """NumPy's own matmul loop, on operands of the result's dtype with their own strides.

        Each operand has rank one or two, or both have one rank and equal leading sizes.
        """
        return self._builder.emit(ops.MATMUL, (left, right), kind)

    def dot(self, left: Value, right: Value, single: bool = False) -> Value:
        """The dtype's own dot function, on two vectors of one length with their own strides.

        With `single`, vectors of length one give their plain product, as in `np.dot`.
        """
        return self._builder.emit(ops.DOT, (left, right), Number(left.dtype), single=single)
