"""One record for each of NumPy's ufuncs with one output, and those for `astype` and `where`."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from guardjit.compiler import on_demand
from guardjit.compiler.elementwise import (
    complexes,
    extents,
    installation,
    integral,
    reals,
    storage,
)
from guardjit.compiler.elementwise.terms import Emit, Formula, Term, emitter, part_dtype
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.op import Elementwise
from guardjit.compiler.ir.types import DType, Number, is_native

_LOGICAL: dict[str, Formula] = {
    "logical_and": lambda x, y: x.truth() & y.truth(),
    "logical_or": lambda x, y: x.truth() | y.truth(),
    "logical_xor": lambda x, y: x.truth() ^ y.truth(),
    "logical_not": lambda x: ~x.truth(),
}
# By the kind of the first operand.
FORMULAS: dict[str, dict[str, Formula]] = {
    "b": integral.BOOLEANS | _LOGICAL,
    "i": integral.INTEGERS | _LOGICAL,
    "u": integral.INTEGERS | _LOGICAL,
    "f": reals.FORMULAS | _LOGICAL,
    "c": complexes.FORMULAS | _LOGICAL,
}
_CHOICES = {"f": reals.CHOICES, "c": complexes.CHOICES}

_COMPARISONS = ("less", "less_equal", "greater", "greater_equal", "equal", "not_equal")
_QUIET_ON_COMPLEX = frozenset(
    "negative positive conjugate absolute equal not_equal isnan isinf isfinite".split()
).union(_LOGICAL)
_QUIET_ON_REALS = _QUIET_ON_COMPLEX.union(
    _COMPARISONS,
    "fabs copysign signbit sign heaviside floor ceil trunc rint".split(),
    "maximum minimum fmax fmin clip".split(),
)
_PROOFS: dict[str, Callable[[Value], bool]] = {
    **dict.fromkeys(("add", "subtract"), extents.sum_may_raise),
    **dict.fromkeys(("multiply", "square", "divide", "reciprocal"), extents.scaling_may_raise),
    "sqrt": extents.root_may_raise,
}
_DIVISIONS = ("floor_divide", "remainder", "fmod")
_COSTS = {"divide": 4, "reciprocal": 4, "sqrt": 6, **dict.fromkeys(_DIVISIONS, 12)}
_LOOP_COST = 20


def typed(node: Value, operands: Sequence[Any]) -> list[Any]:
    """The operands of a node as NumPy's own objects, so that none is weakly typed."""
    pairs = zip(node.args, operands, strict=True)
    return [found if value.is_array else value.dtype.type(found) for value, found in pairs]


def boxed(node: Value, result: Any) -> Any:
    """A result of NumPy's as the class of object that the node's type stands for."""
    if not isinstance(node.type, Number):
        return result
    return result.item() if node.type.python else node.dtype.type(result)


def _evaluate(function: Callable[..., Any], node: Value, *operands: Any) -> Any:
    return boxed(node, function(*typed(node, operands)))


def _lower(name: str, node: Value) -> Emit | None:
    if storage.has_own_formulas(node.args[0].dtype):
        return emitter(partial(storage.apply, name, node.dtype))
    kind = node.args[0].dtype.kind
    if kind == "f" and node.attrs.get("fast"):
        if quicker := on_demand.module("guardjit.compiler.elementwise.fast").choose(name, node):
            return emitter(quicker)
    choose = _CHOICES.get(kind, {}).get(name)
    formula = choose(node) if choose else FORMULAS[kind].get(name)
    return None if formula is None else emitter(formula)


def _may_raise(name: str, node: Value) -> bool:
    if storage.has_own_formulas(node.args[0].dtype):
        return storage.may_raise(name, node.args[0].dtype)
    kind = node.args[0].dtype.kind
    if kind == "c":
        return name not in _QUIET_ON_COMPLEX
    if kind == "f":
        return _PROOFS[name](node) if name in _PROOFS else name not in _QUIET_ON_REALS
    return node.args[1].constant in (None, 0, -1) if name in _DIVISIONS else name == "reciprocal"


def _record(ufunc: np.ufunc) -> Elementwise:
    name = ufunc.__name__
    native = name in FORMULAS["f"] or name in FORMULAS["b"] or name.endswith("_shift")
    return Elementwise(
        name,
        partial(_evaluate, ufunc),
        partial(_lower, name),
        ufunc=ufunc,
        flags=partial(_may_raise, name),
        cost=_COSTS.get(name, 1 if native else _LOOP_COST),
    )


RECORDS = {
    ufunc: _record(ufunc)
    for ufunc in installation.UFUNCS
    if ufunc.nout == 1 and ufunc.signature is None
}
CLIP = RECORDS[installation.CLIP]


def for_ufunc(ufunc: np.ufunc) -> Elementwise | None:
    return RECORDS.get(ufunc)


@cache
def _loop_index(ufunc: np.ufunc, dtypes: tuple[DType, ...]) -> int | None:
    letters = "".join([dtype.char for dtype in dtypes])
    signature = f"{letters[:-1]}->{letters[-1]}"
    return ufunc.types.index(signature) if signature in ufunc.types else None


def supports(ufunc: np.ufunc, dtypes: Sequence[DType]) -> bool:
    """Whether machine code can apply `ufunc`, with these input and output dtypes, and not fail."""
    if ufunc not in RECORDS:
        return False
    if ufunc.__name__ in _COMPARISONS and {dtype.str[1:] for dtype in dtypes} == {"i8", "u8", "b1"}:
        return True
    if ufunc is np.power and dtypes[1].kind == "i":
        return False
    if not all(map(is_native, dtypes)):
        return storage.has_formula(ufunc.__name__, dtypes)
    return _loop_index(ufunc, tuple(dtypes)) is not None


def inner_loop(node: Value) -> int:
    """The place of the node's loop among the `functions` of its ufunc."""
    assert isinstance(node.op, Elementwise) and node.op.ufunc is not None
    index = _loop_index(node.op.ufunc, tuple([value.dtype for value in (*node.args, node)]))
    assert index is not None, f"{node.op} has no loop for these dtypes"
    return index


def _evaluate_cast(node: Value, operand: Any) -> Any:
    source = np.asarray(*typed(node, [operand]))
    if source.dtype.kind == "c" and node.dtype.kind not in "bc":
        source = source.real
    return boxed(node, source.astype(node.dtype)[()])


def _cast_may_raise(node: Value) -> bool:
    source, target = part_dtype(node.args[0].dtype), part_dtype(node.dtype)
    if target == storage.HALF:
        return source != target
    if source.kind != "f" or target.kind == "b":
        return False
    if target.kind != "f":
        return extents.truncation_may_raise(node)
    return target.itemsize < source.itemsize and extents.scaling_may_raise(node)


CAST = Elementwise(
    "astype",
    _evaluate_cast,
    lambda node: emitter(lambda term: storage.cast(term, node.dtype)),
    flags=_cast_may_raise,
)
WHERE = Elementwise("where", partial(_evaluate, np.where), lambda node: emitter(Term.select))
