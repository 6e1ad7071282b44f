"""Calls of ufuncs: the choice of loop, broadcasting, `out` and `where`."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from guardjit.compiler import elementwise, reasons
from guardjit.compiler.elementwise import storage
from guardjit.compiler.ir import ops, routines
from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.types import BOOL, INT, DType, is_native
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
    scalar_paths,
)
from guardjit.compiler.lowering.core.maps import Domain
from guardjit.compiler.lowering.core.options import is_array
from guardjit.compiler.lowering.core.quiet import quietly
from guardjit.compiler.lowering.core.table import Tree, handles, unhandled
from guardjit.compiler.lowering.scalars.storage import is_tested, require_no_overflow
from guardjit.compiler.reasons import Decline

_COMPARISONS = (np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal)
_WEAK_TYPES = {"i": int, "f": float, "c": complex}
_DEAR = 12  # The cost from which it pays to pick out the elements under a mask.
_FEW = 64  # Elements.


def _promoted_as(ufunc: np.ufunc, inputs: Sequence[Tree]) -> list[Any]:
    """What each input counts as when the loop is chosen: a dtype, or a weak Python type."""
    dtypes = [maps.dtype_of(item) for item in inputs]
    if all(map(maps.is_weak, inputs)):
        return dtypes
    found = [
        _WEAK_TYPES[d.kind] if maps.is_weak(x) else d for x, d in zip(inputs, dtypes, strict=True)
    ]
    if ufunc in _COMPARISONS and all(dtype.kind in "iu" for dtype in dtypes):
        # NumPy compares with a Python integer by value, even if the other dtype cannot hold it.
        for index, other in ((0, dtypes[1]), (1, dtypes[0])):
            number, limits = inputs[index], np.iinfo(other)
            fits = type(number) is int and limits.min <= number <= limits.max
            if found[index] is int and not fits:
                found[index] = INT.dtype
    return found


def _require_silent(ufunc: np.ufunc, given: tuple[Any, ...], forced: dict[str, Any]) -> None:
    with quietly() as listener:
        ufunc.resolve_dtypes(given, **forced)
    if listener.heard:
        raise unhandled(f"{ufunc.__name__} warns of these dtypes")


def resolve(
    ufunc: np.ufunc, inputs: Sequence[Tree], out: Value | None = None, dtype: DType | None = None
) -> tuple[DType, ...]:
    """The dtypes of the loop that NumPy picks: those of the inputs, then of the result."""
    given = (*_promoted_as(ufunc, inputs), None if out is None else out.dtype)
    forced: dict[str, Any] = {} if dtype is None else {"signature": (*[None] * ufunc.nin, dtype)}
    is_stored = any(isinstance(item, np.dtype) and not is_native(item) for item in given)
    try:
        if is_stored:
            _require_silent(ufunc, given, forced)
        loop = ufunc.resolve_dtypes(given, **forced)
    except (TypeError, OverflowError) as error:
        raise Decline(reasons.WILL_RAISE, str(error)) from None
    # Mixed comparisons name their inputs `longlong`, where that is another name for int64.
    loop = (*[np.dtype(item.str) if item.kind in "iu" else item for item in loop[:-1]], loop[-1])
    if not is_stored and not all(map(is_native, loop)):
        raise unhandled(f"{ufunc.__name__} in dtype {loop[-1]}")
    return loop


def _is_native(builder: Builder, ufunc: np.ufunc, inputs: Sequence[Tree], loop: Any) -> bool:
    if not scalars.rely_on(builder, ufunc, loop[0]):
        return False
    if not all(map(is_native, loop)):
        # An integer that NumPy takes for a duration is left to it, as releases differ on that.
        pairs = zip(map(maps.dtype_of, inputs), loop, strict=False)
        if any(storage.is_time(given) != storage.is_time(taken) for given, taken in pairs):
            return False
        return elementwise.supports(ufunc, loop) and is_tested(builder, loop[0])
    if ufunc is np.power and loop[-1].kind == "i":
        # The loop raises for a negative exponent.
        if maps.dtype_of(inputs[1]).kind in "bu":
            return True
        if is_array(inputs[1]):
            return False
        exponent = options.integer(builder, inputs[1])
        builder.check(builder.ints.at_most(0, exponent), reasons.WILL_RAISE)
        return True
    return elementwise.for_ufunc(ufunc) is not None and elementwise.supports(ufunc, loop)


def _loop_operand(builder: Builder, operand: Tree, dtype: DType, domain: Domain) -> Tree:
    """An operand as NumPy's buffers would give it to a loop: of its dtype, and aligned."""
    if is_array(operand) and not operand.array.aligned:
        return maps.copy(builder, operand, dtype, domain.order)
    return maps.convert(builder, operand, dtype, domain)


def _compute(
    builder: Builder, ufunc: np.ufunc, aligned: Sequence[Tree], loop: Any, domain: Domain
) -> Value:
    op = elementwise.for_ufunc(ufunc)
    assert op is not None
    converted = [_loop_operand(builder, x, d, domain) for x, d in zip(aligned, loop, strict=False)]
    if storage.is_time(loop[0]) and ufunc in (np.add, np.subtract):
        for operand in converted:
            require_no_overflow(builder, operand, 2)
    return maps.compute(builder, op, converted, loop[-1], domain)


def _as_narrow(builder: Builder, number: Tree, other: Tree) -> Tree:
    """A Python int in the dtype of the array that it is compared with, if a guard shows it fits."""
    if type(number) is not Value or number.type != INT or not is_array(other):
        return number
    if other.dtype.kind not in "iu" or other.dtype.itemsize == INT.dtype.itemsize:
        return number
    ints, limits = builder.ints, np.iinfo(other.dtype)
    if builder.guard(ints.at_most(limits.min, number)) and builder.guard(
        ints.at_most(number, limits.max)
    ):
        return scalars.cast(builder, number, other.dtype)
    return number


def apply(builder: Builder, ufunc: np.ufunc, *arguments: Tree, dtype: DType | None = None) -> Tree:
    """The new array, or the number, that a ufunc with one result gives."""
    inputs = [operands.operand(builder, item) for item in arguments]
    if ufunc in _COMPARISONS:
        inputs = [_as_narrow(builder, *pair) for pair in (inputs, inputs[::-1])]
    loop = resolve(ufunc, inputs, dtype=dtype)
    has_loop = _is_native(builder, ufunc, inputs, loop)
    if not has_loop or scalar_paths.may_apply(builder, ufunc, inputs, loop):
        return calls.pure(builder, ufunc, inputs, {} if dtype is None else {"dtype": dtype})
    aligned, domain = maps.align(builder, inputs)
    return _compute(builder, ufunc, aligned, loop, domain)


@cache
def _takes_ones(ufunc: np.ufunc, loop: tuple[DType, ...]) -> bool:
    """Whether ones can replace the elements that `where` skips without raising a flag."""
    with quietly() as listener:
        ufunc(*[np.ones(1, dtype) for dtype in loop[:-1]])
    # The other two round differently once a number has become an array.
    return not listener.heard and ufunc not in (np.power, elementwise.CLIP.ufunc)


def apply_into(
    builder: Builder, ufunc: np.ufunc, arguments: Sequence[Tree], out: Tree, where: Tree = True
) -> Value:
    """Compute in full and then write, which is what NumPy's handling of overlap amounts to."""
    if not is_array(out):
        raise unhandled("an output that is no array")
    assert isinstance(out, Value)
    inputs = [operands.operand(builder, item) for item in arguments]
    loop, domain = resolve(ufunc, inputs, out), maps.domain_of(out)
    if not _is_native(builder, ufunc, inputs, loop):
        if where is not True:
            raise unhandled(f"{ufunc.__name__} with a mask")
        result = operands.operand(builder, calls.pure(builder, ufunc, inputs))
        if maps.dtype_of(result) != loop[-1]:
            raise unhandled("an output that changes the choice of loop")
        [result] = broadcasting.stretch_all(builder, [result], domain.shape)
    elif where is True and scalar_paths.may_apply(builder, ufunc, inputs, loop, out):
        calls.into(builder, ufunc, inputs, out)
        return out
    elif where is True:
        aligned = broadcasting.stretch_all(builder, inputs, domain.shape)
        result = _compute(builder, ufunc, aligned, loop, domain)
    else:
        mask = operands.operand(builder, where)
        if not _update_selection(builder, ufunc, inputs, loop, out, mask):
            _update_masked(builder, ufunc, inputs, loop, out, mask)
        return out
    maps.overwrite(builder, out, maps.convert(builder, result, out.dtype, domain))
    return out


def _update_selection(
    builder: Builder, ufunc: np.ufunc, inputs: Sequence[Tree], loop: Any, out: Value, mask: Tree
) -> bool:
    """Apply a dear ufunc only to the elements that the mask selects, if they can be picked out."""
    op, shape = elementwise.for_ufunc(ufunc), out.array.shape
    if op is None or op.cost < _DEAR or out.dtype != loop[-1] or out.dtype.kind not in "fc":
        return False
    if not is_array(mask) or mask.dtype != BOOL.dtype or not any(map(is_array, inputs)):
        return False
    if builder.ints.at_most(builder.ints.product(shape), _FEW) is True:
        return False
    mask, *aligned = broadcasting.stretch_all(builder, [mask, *inputs], shape)
    arrays = [item for item in (out, mask, *aligned) if is_array(item)]
    if not all(layout.is_c_dense(item.array) for item in arrays) or not _takes_ones(ufunc, loop):
        return False
    if any(
        is_array(item) and not np.can_cast(item.dtype, d)
        for item, d in zip(aligned, loop, strict=False)
    ):
        return False
    if not ops.root(mask).op.is_new and not ops.root(out).op.is_new:
        builder.check(builder.emit(ops.DISJOINT, (out, mask), BOOL), reasons.INTERLEAVED)
    picked = [masks.compress(builder, x, mask) if is_array(x) else x for x in aligned]
    result = _compute(builder, ufunc, picked, loop, Domain([masks.count(builder, mask)], [0]))
    builder.arrays.update(routines.EXPAND, out, mask, result)
    return True


def _update_masked(
    builder: Builder, ufunc: np.ufunc, inputs: Sequence[Tree], loop: Any, out: Value, mask: Tree
) -> None:
    # NumPy also casts what `out` holds to the loop's dtype, which may warn.
    is_plain = maps.dtype_of(mask) == BOOL.dtype and np.can_cast(out.dtype, loop[-1])
    if not is_plain or not out.array.ndim or not _takes_ones(ufunc, loop):
        raise unhandled(f"{ufunc.__name__} with this mask")
    domain = maps.domain_of(out)
    mask, *aligned = broadcasting.stretch_all(builder, [mask, *inputs], domain.shape)
    harmless = [
        maps.choose(
            builder, mask, maps.convert(builder, item, dtype, domain), dtype.type(1), domain
        )
        for item, dtype in zip(aligned, loop, strict=False)
    ]
    result = maps.convert(builder, _compute(builder, ufunc, harmless, loop, domain), out.dtype)
    maps.overwrite(builder, out, result, where=mask)


def call(
    builder: Builder, ufunc: np.ufunc, /, *args: Tree, where: Tree = True, **kwargs: Tree
) -> Tree:
    """A call of an elementwise ufunc, as the user wrote it."""
    inputs, outputs = args[: ufunc.nin], list(args[ufunc.nin :])
    if "out" in kwargs:
        out = kwargs.pop("out")
        outputs += out if type(out) is tuple and len(out) == 1 else [out]
    dtype = kwargs.pop("dtype", None)
    if kwargs or ufunc.nout != 1 or len(inputs) != ufunc.nin or len(outputs) > 1:
        raise unhandled(f"these options of {ufunc.__name__}")
    if outputs and outputs[0] is not None and dtype is None:
        return apply_into(builder, ufunc, inputs, outputs[0], where)
    if where is not True or any(item is not None for item in outputs):
        raise unhandled(f"these options of {ufunc.__name__}")
    return apply(builder, ufunc, *inputs, dtype=None if dtype is None else options.dtype(dtype))


@handles("ufunc.outer")
def ufunc_outer(builder: Builder, ufunc: np.ufunc, left: Tree, right: Tree, /) -> Tree:
    if (ufunc.nin, ufunc.nout, ufunc.signature) != (2, 1, None):
        raise unhandled(f"{ufunc.__name__}.outer")
    left, right = operands.array(builder, left), operands.array(builder, right)
    added = range(left.array.ndim, left.array.ndim + right.array.ndim)
    return apply(builder, ufunc, axes.insert(builder, left, added), right)


@handles("where")
def where_or_nonzero(builder: Builder, condition: Tree, /, *choices: Tree) -> Tree:
    if len(choices) not in (0, 2):
        raise Decline(reasons.WILL_RAISE, "where takes both choices or neither")
    return where(builder, condition, *choices) if choices else masks.nonzero(builder, condition)


def where(builder: Builder, condition: Tree, chosen: Tree, other: Tree) -> Value:
    inputs = [operands.operand(builder, item) for item in (condition, chosen, other)]
    samples = [
        _WEAK_TYPES[maps.dtype_of(x).kind]() if maps.is_weak(x) else maps.dtype_of(x)
        for x in inputs[1:]
    ]
    dtype = np.result_type(*samples)
    (mask, *choices), domain = maps.align(builder, inputs)
    if not is_array(mask):
        mask = scalars.cast(builder, mask, BOOL.dtype)
    chosen, other = [maps.convert(builder, item, dtype, domain) for item in choices]
    mask = maps.convert(builder, mask, BOOL.dtype, domain)
    result = maps.choose(builder, mask, chosen, other, domain)
    return result if domain.shape else maps.filled(builder, result, builder.arrays.dense(dtype, ()))
