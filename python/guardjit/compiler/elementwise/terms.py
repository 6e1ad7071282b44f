"""Lanes with operators, so that an emitter reads as the formula that it writes.

LLVM requires every floating-point operation of a function to be constrained if any is. While the
flags matter all are, so that none is dropped or speculated; in a plan that reads no flags none is.
Comparisons are quiet, integer arithmetic wraps, and plain numbers become constants.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from guardjit.compiler.ir.types import DType
from guardjit.compiler.llvm.lanes import Lane, Lanes, part_count

if TYPE_CHECKING:
    from guardjit.compiler.ir.graph import Value

Formula: TypeAlias = Callable[..., "Term"]  # (*operand terms) -> result term
Operand: TypeAlias = "Term | float"

BIT = np.dtype(np.bool_)
INT32, INT64, UINT64 = np.dtype(np.int32), np.dtype(np.int64), np.dtype(np.uint64)
FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)

NEAREST = ("metadata", '!"round.tonearest"')
STRICT = ("metadata", '!"fpexcept.strict"')
IGNORE = ("metadata", '!"fpexcept.ignore"')  # For operations that raise no flag but "inexact".


def integer_dtype(kind: str, like: DType) -> DType:
    """The signed ("i") or unsigned ("u") integers that are as wide as `like`."""
    return np.dtype(f"{kind}{like.itemsize}")


def part_dtype(dtype: DType) -> DType:
    return np.dtype(dtype.char.lower()) if dtype.kind == "c" else dtype


class Term:
    """A lane, and the place where operations on it are written."""

    __slots__ = ("constant", "dtype", "lane", "lanes", "text")

    def __init__(self, lanes: Lanes, lane: Lane) -> None:
        self.lanes = lanes
        self.lane = lane
        self.dtype = lane.dtype
        self.text = lane.parts[0]
        self.constant = lane.constant

    @property
    def type(self) -> str:
        return self.lanes.type(self.dtype)

    @property
    def argument(self) -> tuple[str, str]:
        return self.type, self.text

    def like(self, number: Any, dtype: DType | None = None) -> Term:
        """A number as a constant of this dtype, or of another. A term is passed through."""
        if isinstance(number, Term):
            return number
        return Term(self.lanes, self.lanes.constant(self.dtype if dtype is None else dtype, number))

    def named(self, text: str, dtype: DType | None = None) -> Term:
        return Term(self.lanes, Lane(self.dtype if dtype is None else dtype, (text,)))

    def let(self, instruction: str, dtype: DType | None = None) -> Term:
        return self.named(self.lanes.writer.let(instruction), dtype)

    def binary(self, instruction: str, other: Operand, dtype: DType | None = None) -> Term:
        return self.let(f"{instruction} {self.type} {self.text}, {self.like(other).text}", dtype)

    def convert(self, instruction: str, dtype: DType) -> Term:
        target = self.lanes.type(dtype)
        if target == self.type:
            return self.named(self.text, dtype)
        return self.let(f"{instruction} {self.type} {self.text} to {target}", dtype)

    def intrinsic(self, name: str, *others: Operand, more: Sequence[tuple[str, str]] = ()) -> Term:
        arguments = [self.like(term).argument for term in (self, *others)]
        name = f"llvm.{name}.{self.lanes.suffix(self.dtype)}"
        return self.named(self.lanes.writer.call(self.type, name, *arguments, *more))

    def _constrained(self, name: str, *others: Operand) -> Term:
        return self.intrinsic(f"experimental.constrained.{name}", *others, more=(NEAREST, STRICT))

    # Arithmetic.

    def arithmetic(self, name: str, other: Operand) -> Term:
        if self.dtype.kind != "f":
            return self.binary(name, other)
        if self.lanes.flags_matter:
            return self._constrained("f" + name, other)
        return self.binary("f" + name, other)

    def __add__(self, other: Operand) -> Term:
        return self.arithmetic("add", other)

    def __sub__(self, other: Operand) -> Term:
        return self.arithmetic("sub", other)

    def __mul__(self, other: Operand) -> Term:
        return self.arithmetic("mul", other)

    def __truediv__(self, other: Operand) -> Term:
        return self.arithmetic("div", other)

    def __rsub__(self, other: float) -> Term:
        return self.like(other) - self

    def __rtruediv__(self, other: float) -> Term:
        return self.like(other) / self

    def __neg__(self) -> Term:
        return self.let(f"fneg {self.type} {self.text}") if self.dtype.kind == "f" else 0 - self

    def __abs__(self) -> Term:
        if self.dtype.kind == "i":
            return self.intrinsic("abs", more=[("i1", "false")])
        return self.intrinsic("fabs") if self.dtype.kind == "f" else self

    def fma(self, factor: Operand, addend: Operand) -> Term:
        """`self * factor + addend`, rounded once."""
        method = self._constrained if self.lanes.flags_matter else self.intrinsic
        return method("fma", factor, addend)

    def sqrt(self) -> Term:
        return self._constrained("sqrt") if self.lanes.flags_matter else self.intrinsic("sqrt")

    def rounded(self, how: str) -> Term:
        """By "floor", "ceil", "trunc" or "nearbyint"."""
        if not self.lanes.flags_matter:
            return self.intrinsic(how)
        more = (NEAREST, IGNORE) if how == "nearbyint" else (IGNORE,)
        return self.intrinsic(f"experimental.constrained.{how}", more=more)

    def is_whole(self) -> Term:
        return self.rounded("floor").equals(self)

    def copysign(self, sign: Operand) -> Term:
        return self.intrinsic("copysign", sign)

    # Bits.

    def __and__(self, other: Operand) -> Term:
        return self.binary("and", other)

    def __or__(self, other: Operand) -> Term:
        return self.binary("or", other)

    def __xor__(self, other: Operand) -> Term:
        return self.binary("xor", other)

    def __invert__(self) -> Term:
        return self ^ -1

    def __lshift__(self, count: Operand) -> Term:
        return self.binary("shl", count)

    def __rshift__(self, count: Operand) -> Term:
        return self.binary("ashr" if self.dtype.kind == "i" else "lshr", count)

    def view(self, dtype: DType) -> Term:
        return self.convert("bitcast", dtype)

    def bits(self, kind: str = "i") -> Term:
        return self.view(integer_dtype(kind, self.dtype))

    def resize(self, dtype: DType) -> Term:
        """An integer or boolean as another integer."""
        if dtype.itemsize < self.dtype.itemsize:
            return self.convert("trunc", dtype)
        return self.convert("sext" if self.dtype.kind == "i" else "zext", dtype)

    # Comparisons and masks.

    def compare(self, predicate: str, other: Operand, signalling: bool = False) -> Term:
        """Compare floats by one of LLVM's predicates. Only if `signalling` is a NaN invalid."""
        lanes = self.lanes
        if not lanes.flags_matter:
            return self.binary(f"fcmp {predicate}", other, BIT)
        name = f"llvm.experimental.constrained.fcmp{'s' * signalling}.{lanes.suffix(self.dtype)}"
        arguments = self.argument, self.like(other).argument, ("metadata", f'!"{predicate}"')
        mask = self.named(lanes.writer.call(lanes.type(BIT), name, *arguments, STRICT), BIT)
        fits = 1 < lanes.width <= lanes.target.vector_bytes // self.dtype.itemsize
        if fits and not lanes.target.has_masks:
            # This costs nothing, and tells LLVM that the mask need not be repacked to be tested.
            return mask.convert("sext", integer_dtype("i", self.dtype)) < 0
        return mask

    def _order(self, relation: str, other: Operand) -> Term:
        if self.dtype.kind == "f":
            return self.compare("o" + relation, other)
        return self.binary(f"icmp {'s' if self.dtype.kind == 'i' else 'u'}{relation}", other, BIT)

    def __lt__(self, other: Operand) -> Term:
        return self._order("lt", other)

    def __le__(self, other: Operand) -> Term:
        return self._order("le", other)

    def __gt__(self, other: Operand) -> Term:
        return self._order("gt", other)

    def __ge__(self, other: Operand) -> Term:
        return self._order("ge", other)

    def equals(self, other: Operand) -> Term:
        if self.dtype.kind == "c":
            other = self.like(other)
            return self.real.equals(other.real) & self.imag.equals(other.imag)
        if self.dtype.kind == "f":
            return self.compare("oeq", other)
        return self.binary("icmp eq", other, BIT)

    def differs(self, other: Operand) -> Term:
        if self.dtype.kind == "c":
            return ~self.equals(other)
        if self.dtype.kind == "f":
            return self.compare("une", other)
        return self.binary("icmp ne", other, BIT)

    def truth(self) -> Term:
        return self if self.dtype.kind == "b" else self.differs(0)

    def select(self, then: Operand, otherwise: Operand) -> Term:
        """Choose by this mask. One of the choices may be a plain number."""
        model = then if isinstance(then, Term) else otherwise
        assert isinstance(model, Term)
        chosen = self.lanes.select(self.text, model.like(then).lane, model.like(otherwise).lane)
        return Term(self.lanes, chosen)

    def packed(self) -> Term:
        """This mask as one word, with a bit for each lane."""
        width, writer = self.lanes.width, self.lanes.writer
        text = writer.let(f"bitcast {self.type} {self.text} to i{width}")
        text = text if width == 64 else writer.let(f"zext i{width} {text} to i64")
        return Term(Lanes(writer, 1), Lane(INT64, (text,)))

    def any(self) -> str:
        """The `i1` that says whether this mask holds in some lane."""
        return self.text if self.lanes.width == 1 else self.packed().truth().text

    # Complex numbers.

    @property
    def real(self) -> Term:
        return self._part(0, "real")

    @property
    def imag(self) -> Term:
        return self._part(1, "imag")

    def _part(self, index: int, name: str) -> Term:
        constant = None if self.constant is None else getattr(self.constant, name)
        return Term(self.lanes, Lane(part_dtype(self.dtype), (self.lane.parts[index],), constant))

    def with_imag(self, imag: Operand) -> Term:
        dtype = np.dtype(self.dtype.char.upper())
        return Term(self.lanes, Lane(dtype, (self.text, self.like(imag).text)))


Emit: TypeAlias = Callable[..., Lane]  # (lanes, node, *operand lanes) -> result lane


def emitter(formula: Formula) -> Emit:
    def emit(lanes: Lanes, node: Value, *operands: Lane) -> Lane:
        return formula(*[Term(lanes, lane) for lane in operands]).lane

    return emit


def rarely(mask: Term, dtype: DType, rare: Callable[[], Term], usual: Callable[[], Term]) -> Term:
    """Branch to `rare` if `mask` holds in any lane.

    LLVM repacks a vector mask that is used in another block, so `rare` had better make its own.
    """
    lanes = mask.lanes
    kinds = [lanes.type(dtype)] * part_count(dtype)
    arms = (lambda: rare().lane.parts), (lambda: usual().lane.parts)
    return Term(lanes, Lane(dtype, tuple(lanes.writer.choose(mask.any(), kinds, *arms, rare=True))))


def repeat(
    state: Sequence[Term], going: Formula, step: Callable[..., Sequence[Term]]
) -> Sequence[Term]:
    """Replace `state` by `step(*state)` for as long as `going(*state)` holds in any lane."""
    writer = state[0].lanes.writer
    before, head, body, after = writer.label, writer.fresh(), writer.fresh(), writer.fresh()
    writer.jump(head)
    writer.start(head)
    phis = [writer.phi(term.type) for term in state]
    current = [term.named(phi.name) for term, phi in zip(state, phis, strict=True)]
    writer.branch(going(*current).any(), body, after)
    writer.start(body)
    for phi, first, following in zip(phis, state, step(*current), strict=True):
        phi.add(first.text, before)
        phi.add(following.text, writer.label)
    writer.jump(head)
    writer.start(after)
    return current


def libm(name: str, *operands: Term) -> Term:
    """Call a function of the C library on each lane in turn."""
    first = operands[0]
    if first.lanes.width > 1:
        return _call_on_lanes(first.like(True, BIT).packed(), first, name, operands)
    symbol = name + "f" if first.dtype == FLOAT32 else name
    return first.named(first.lanes.writer.call(first.type, symbol, *[x.argument for x in operands]))


def libm_where(mask: Term, otherwise: Term, name: str, *operands: Term) -> Term:
    """As `libm`, but only in the lanes where `mask` holds, which it seldom does."""
    if mask.lanes.width == 1:
        return rarely(mask, otherwise.dtype, lambda: libm(name, *operands), lambda: otherwise)
    pending = mask.packed()
    arms = (
        (lambda: [_call_on_lanes(pending, otherwise, name, operands).text]),
        lambda: [otherwise.text],
    )
    (text,) = mask.lanes.writer.choose(pending.truth().text, [otherwise.type], *arms, rare=True)
    return otherwise.named(text)


def _call_on_lanes(chosen: Term, otherwise: Term, name: str, operands: Sequence[Term]) -> Term:
    """A loop over the set bits of a packed mask."""
    lanes, writer, dtype = otherwise.lanes, otherwise.lanes.writer, otherwise.dtype
    single, width = Lanes(writer, 1), lanes.width
    buffers = [writer.stack(width * dtype.itemsize) for _ in operands]
    for term, buffer in zip(operands, buffers, strict=True):
        lanes.store(term.lane, buffer)
    numbering = ", ".join([f"i{8 * dtype.itemsize} {lane}" for lane in range(width)])
    positions = otherwise.named(f"<{numbering}>", integer_dtype("i", dtype))

    def step(pending: Term, result: Term) -> list[Term]:
        lane = pending.intrinsic("cttz", more=[("i1", "true")])
        places = [writer.offset(buffer, (lane * dtype.itemsize).text) for buffer in buffers]
        found = libm(name, *[Term(single, single.load(dtype, place)) for place in places])
        here = positions.equals(Term(lanes, lanes.splat(lane.resize(positions.dtype).lane)))
        return [pending & (pending - 1), here.select(Term(lanes, lanes.splat(found.lane)), result)]

    return repeat([chosen, otherwise], lambda pending, result: pending.truth(), step)[1]


def branchless(formula: Formula, *operands: Term) -> Term:
    """Apply a formula that selects floats. On scalars LLVM would branch, so use a short vector."""
    lanes = operands[0].lanes
    if lanes.width > 1:
        return formula(*operands)
    wide = Lanes(lanes.writer, 16 // operands[0].dtype.itemsize, flags_matter=lanes.flags_matter)
    result = formula(*[Term(wide, wide.splat(term.lane)) for term in operands])
    return Term(lanes, wide.element(result.lane, 0))
