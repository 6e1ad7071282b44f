"""Writing into arrays: by subscript, and by the functions that change an argument."""

import operator

import numpy as np

from guardjit.compiler import reasons
from guardjit.compiler.ir import ops, routines
from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.types import BOOL
from guardjit.compiler.lowering import scalars
from guardjit.compiler.lowering.core import (
    axes,
    broadcasting,
    calls,
    layout,
    maps,
    masks,
    operands,
    options,
    slices,
    ufuncs,
)
from guardjit.compiler.lowering.core.assumptions import require
from guardjit.compiler.lowering.core.options import is_array
from guardjit.compiler.lowering.core.table import Tree, handles, unhandled
from guardjit.compiler.lowering.indexing import overlap, selection, subscripts
from guardjit.compiler.lowering.indexing.subscripts import Subscript
from guardjit.compiler.lowering.scalars.conversions import is_doubtful_cast
from guardjit.compiler.reasons import Decline

_FEW = [(count,) for count in range(1, 5)]  # The shapes of index arrays that are unrolled.
_LONGEST_SCATTERED_ROW = 8


def _target(tree: Tree) -> Value:
    if not is_array(tree):
        raise unhandled("a target that is no array")
    assert isinstance(tree, Value)
    return tree


def _number(builder: Builder, target: Value, tree: Tree) -> Tree:
    """A number, or an array without axes, as an element of `target`."""
    if is_array(tree) and not tree.array.ndim:
        tree = builder.arrays.load(tree, ())
    if not scalars.is_number(tree):
        raise unhandled("a sequence stored as one element")
    return scalars.assign(builder, tree, target.dtype)


def _source(builder: Builder, target: Value, tree: Tree) -> Tree:
    """A number of the target's dtype, or an array with axes."""
    if options.is_sequence(tree):
        return operands.assemble(builder, tree, target.dtype)
    return tree if is_array(tree) and tree.array.ndim else _number(builder, target, tree)


def _is_same_view(left: Value, right: Value) -> bool:
    if left.op is not right.op or left.op not in (ops.VIEW, ops.FIELD) or left.dtype != right.dtype:
        return False
    return (left.args, left.attrs, left.array.shape) == (right.args, right.attrs, right.array.shape)


def _may_share(source: Value, target: Value) -> bool:
    root = ops.root(source)
    return root is ops.root(target) or not root.op.is_new


def _fit(builder: Builder, source: Value, target: Value) -> Value:
    """Broadcast for an assignment, which also drops leading axes of size one."""
    extra = source.array.ndim - target.array.ndim
    if extra > 0:
        for size in source.array.shape[:extra]:
            require(builder, builder.ints.equal(size, 1))
        source = axes.arrange(builder, source, range(extra, source.array.ndim))
    return broadcasting.stretch(builder, source, target.array.shape)


def assign(builder: Builder, target: Value, tree: Tree, fresh: bool = False) -> None:
    """`target[...] = tree`."""
    source = _source(builder, target, tree)
    if is_array(source):
        if options.is_sequence(tree) and source.array.ndim > target.array.ndim:
            raise unhandled("a list nested too deeply")
        if _is_same_view(source, target):  # The end of `a[i:j] += b`.
            return builder.arrays.require_writeable(target)
        given, source = source, _fit(builder, source, target)
        if options.is_sequence(tree):  # NumPy writes the items of a list one after the other.
            items = [item for item in calls.leaves([tree]) if is_array(item)]
            if not all(overlap.rule_out(builder, item, target) for item in items):
                if any(item.dtype != target.dtype for item in items):
                    raise unhandled("a list that overlaps its target and needs a cast")
                return calls.writing(builder, operator.setitem, target, ..., tree)
        elif not fresh and not overlap.copies_safely(builder, source, target):
            return calls.writing(builder, operator.setitem, target, ..., given)
    maps.overwrite(builder, target, source, fresh)


def _assign_where(builder: Builder, target: Value, mask: Tree, source: Tree) -> None:
    mask, source = broadcasting.stretch_all(builder, [mask, source], target.array.shape)
    maps.overwrite(builder, target, source, where=mask)


def _assign_to_few(
    builder: Builder, target: Value, axis: int, indices: Value, source: Tree
) -> None:
    """A scatter to so few positions along one axis that each gets a write of its own."""
    shape, count = list(target.array.shape), indices.array.shape[0]
    assert isinstance(count, int)
    picks = [builder.arrays.load(indices, [at]) for at in range(count)]
    positions = [slices.position(builder, pick, shape[axis]) for pick in picks]
    shape[axis] = count
    if is_array(source):  # The copy keeps the later parts safe from the earlier writes.
        source = maps.copy(builder, broadcasting.stretch(builder, source, shape), target.dtype)
    parts = [
        axes.pick(builder, source, axis, at) if is_array(source) else source for at in range(count)
    ]
    for position, part in zip(positions, parts, strict=True):
        if len(shape) == 1:
            builder.arrays.store(target, [position], part)
        else:
            maps.overwrite(builder, axes.pick(builder, target, axis, position), part)


def _assign_natively(builder: Builder, base: Value, index: Tree, tree: Tree) -> None:
    found = subscripts.parse(builder, base, index)
    if found.is_element:
        return builder.arrays.store(base, found.starts, _number(builder, base, tree))
    view = found.view(builder, base)
    if not found.arrays:
        return assign(builder, view, tree)
    if _reads_as_it_writes(builder, base, found, tree):
        raise unhandled("a masked assignment that may overlap its target")
    _assign_selected(builder, view, found, tree)


def _reads_as_it_writes(builder: Builder, base: Value, found: Subscript, tree: Tree) -> bool:
    """Under one mask of full rank, NumPy copies neither the mask nor the values first."""
    mask, *others = found.arrays.values()
    if others or mask.dtype != BOOL.dtype or mask.array.ndim != len(found.shape):
        return False
    if not overlap.masks_safely(builder, mask, base):
        return True
    return is_array(tree) and tree.array.shape not in ((), (1,)) and _may_share(tree, base)


def _assign_masked(builder: Builder, target: Value, first: int, mask: Value, source: Tree) -> None:
    selection.require_mask_fits(builder, target, first, mask)
    if is_array(source):
        mask = masks.marks(builder, mask)
        shape = [masks.count(builder, mask), *target.array.shape[mask.array.ndim :]]
        values = maps.contiguous(
            builder, broadcasting.stretch(builder, source, shape), target.dtype
        )
        return builder.arrays.update(routines.EXPAND, target, mask, values)
    covered = range(first, first + mask.array.ndim)
    if added := [axis for axis in range(target.array.ndim) if axis not in covered]:
        mask = axes.insert(builder, mask, added)
    _assign_where(builder, target, mask, source)


def _goes_backwards(builder: Builder, array: Value) -> bool:
    """Commit to whether some axis runs towards lower addresses."""
    kind = array.array
    steps = [step for size, step in zip(kind.shape, kind.strides, strict=True) if size != 1]
    return any(builder.decide(builder.ints.less(step, 0)) for step in steps)


def _may_be_turned(builder: Builder, index: Value) -> bool:
    """NumPy turns an axis along which no operand goes forwards, and another duplicate wins."""
    if index.dtype == BOOL.dtype:
        return False
    return bool(layout.repeated_axes(index.array)) or _goes_backwards(builder, index)


def _assign_selected(builder: Builder, target: Value, found: Subscript, tree: Tree) -> None:
    source, shape = _source(builder, target, tree), target.array.shape
    if is_array(source) and any(_may_be_turned(builder, item) for item in found.arrays.values()):
        raise unhandled("index arrays that NumPy may go through backwards")
    (first, index), *others = found.arrays.items()
    if not others and index.dtype == BOOL.dtype:
        if not is_array(source) or (not first and layout.is_c_dense(target.array)):
            return _assign_masked(builder, target, first, index, source)
    elif not others and found.adjacent and index.array.shape in _FEW:
        return _assign_to_few(builder, target, first, index, source)
    row = builder.ints.product(n for axis, n in enumerate(shape) if axis not in found.arrays)
    if builder.guard(builder.ints.at_most(row, _LONGEST_SCATTERED_ROW)) is not True:
        raise unhandled("a scatter of long rows, which NumPy copies faster")
    chosen = selection.select(builder, target, found.arrays, found.place, in_c=True)
    selection.scatter(builder, target, chosen, source)


@handles("operator.setitem")
def set_item(builder: Builder, base: Tree, index: Tree, tree: Tree, /) -> None:
    base, mark = _target(base), builder.mark()
    try:
        return _assign_natively(builder, base, index, tree)
    except Decline as decline:
        # A value with surplus axes of size one is legal, though it does not broadcast.
        if decline.reason is reasons.OUT_OF_RANGE:
            raise
        builder.roll_back(mark)
    items = index if type(index) is tuple else [index]
    if is_array(tree) and tree.array.ndim and tree.dtype.char != base.dtype.char:
        # The strides of the value have a say in the direction, and a cast copy has others.
        is_turned = any(is_array(item) and _may_be_turned(builder, item) for item in items)
        if is_turned or is_doubtful_cast(builder, tree.dtype, base.dtype):
            if tree.dtype.kind == "c" and base.dtype.kind not in "cb":
                raise unhandled("a cast that drops the imaginary part")
            calls.require_lenient_errors(builder)  # A condition is reported only after the writes.
            return calls.writing(builder, operator.setitem, base, index, tree)
    if options.is_sequence(tree):
        # Under a basic index a list may not have more axes than its target, though an array may.
        if not any(type(item) is list or (is_array(item) and item.array.ndim) for item in items):
            raise unhandled("this list as a value")
    calls.writing(builder, operator.setitem, base, index, _ready(builder, base, tree))


def _ready(builder: Builder, target: Value, tree: Tree) -> Tree:
    """A value that is cast already, so that NumPy can no longer fail once it has begun to write."""
    source = _source(builder, target, tree)
    return maps.convert(builder, source, target.dtype) if is_array(source) else source


@handles("ndarray.fill")
def fill(builder: Builder, target: Value, value: Tree, /) -> None:
    maps.overwrite(builder, target, _number(builder, target, value))


@handles("copyto")
def copy_to(builder: Builder, dst: Tree, src: Tree, *, where: Tree = True) -> None:
    target, source = _target(dst), operands.operand(builder, src)
    if maps.is_weak(source):
        allowed = np.result_type(target.dtype, maps.dtype_of(source).type(0).item()) == target.dtype
    else:
        allowed = np.can_cast(maps.dtype_of(source), target.dtype, "same_kind")
    if not allowed:
        raise Decline(reasons.WILL_RAISE, "the cast is not of the same kind")
    if where is True:
        source = source if is_array(source) else maps.convert(builder, source, target.dtype)
        return assign(builder, target, source)
    mask = operands.operand(builder, where)
    # A cast that can overflow must not touch the elements that the mask skips.
    narrows = is_array(source) and not np.can_cast(source.dtype, target.dtype)
    if narrows or maps.dtype_of(mask) != BOOL.dtype or not target.array.ndim:
        raise unhandled("copyto with this mask")
    if is_array(mask) and not overlap.masks_safely(builder, mask, target):
        raise unhandled("copyto with a mask that may overlap its target")
    if is_array(source):
        source = broadcasting.stretch(builder, source, target.array.shape)
        if not overlap.copies_safely(builder, source, target):
            raise unhandled("copyto with a mask between vectors that may overlap")
    _assign_where(builder, target, mask, maps.convert(builder, source, target.dtype))


@handles("fill_diagonal")
def fill_diagonal(builder: Builder, a: Tree, val: Tree) -> None:
    target = _target(a)
    if target.array.ndim != 2:
        raise unhandled("fill_diagonal on anything but a matrix")
    diagonal = axes.diagonal(builder, target, 0, 0, 1, readonly=False)
    if is_array(val) and val.array.ndim == 1:  # NumPy would repeat a shorter one.
        if not builder.decide(builder.ints.equal(val.array.shape[0], diagonal.array.shape[0])):
            raise unhandled("a diagonal of another length")
        if _may_share(val, target):
            return calls.writing(builder, np.fill_diagonal, target, _ready(builder, target, val))
        return assign(builder, diagonal, val)
    if not maps.is_weak(val) and not np.can_cast(maps.dtype_of(val), target.dtype):
        raise unhandled("this value for a diagonal")
    maps.overwrite(builder, diagonal, _number(builder, target, val))


@handles("ndarray.partition")
def partition(builder: Builder, target: Value, /, *args: Tree, **kwargs: Tree) -> None:
    calls.writing(builder, np.ndarray.partition, target, *args, **kwargs)


@handles("putmask")
def put_mask(builder: Builder, a: Tree, /, mask: Tree, values: Tree) -> None:
    calls.writing(builder, np.putmask, _target(a), mask, values)


@handles("ufunc.at")
def ufunc_at(builder: Builder, ufunc: np.ufunc, a: Tree, indices: Tree, b: Tree, /) -> None:
    if ufunc not in (np.add, np.subtract, np.multiply, np.maximum, np.minimum, np.bitwise_or):
        raise unhandled(f"{ufunc.__name__}.at")
    target, values = _target(a), operands.operand(builder, b)
    dtype = ufuncs.resolve(ufunc, [target, operands.strong(builder, values)])[-1]
    if dtype.kind == "c" and target.dtype.kind != "c":
        raise unhandled("a cast that drops the imaginary part")
    if dtype.kind in "fc":
        calls.require_lenient_errors(builder)  # A condition is reported only after the writes.
    calls.writing(builder, ufunc.at, target, indices, values)
