"""The modulus of a complex number that is only compared with a bound, as in an escape test.

The sum of squares settles the comparison unless it is within a few last digits of the bound's
square. Only then is the modulus itself computed, so the outcome is always that of the original.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from guardjit.compiler.elementwise import libm, numbers, ufuncs
from guardjit.compiler.elementwise.terms import Emit, Term, rarely
from guardjit.compiler.ir.effects import May
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.op import Elementwise, Op
from guardjit.compiler.llvm.lanes import Lane, Lanes

_MARGIN = 32  # In last digits of a square. The roundings of both forms add up to less than ten.


def _bits_of_power(term: Term, exponent: int) -> int:
    return int(term.dtype.type(2.0**exponent).view(f"i{term.dtype.itemsize}"))


def _against(exact: Callable[[], Term], number: Term, bound: Term) -> Term:
    """A number on the same side of `bound` as the modulus. It raises no flag."""
    info = np.finfo(bound.dtype)
    reach, doubts, squares = info.maxexp // 8, [], []
    for part in (number.real, number.imag):
        bits = abs(part).bits()
        is_large = bits > _bits_of_power(part, 2 * reach)  # Or not a number.
        is_negligible = bits < _bits_of_power(part, -2 * reach)
        kept = (is_large | is_negligible).select(0, bits).view(part.dtype)
        doubts.append(is_large)
        squares.append(kept * kept)
    doubt = doubts[0] | doubts[1]
    if bound.constant is None or not 2.0**-reach <= float(bound.constant) <= 2.0**reach:
        bits = bound.bits()
        is_odd = (bits < _bits_of_power(bound, -reach)) | (bits > _bits_of_power(bound, reach))
        bound = is_odd.select(_bits_of_power(bound, 0), bits).view(bound.dtype)
        doubt |= is_odd
    square = bound * bound
    excess = squares[0] + squares[1] - square
    doubt |= abs(excess) <= square * (_MARGIN * float(info.eps))
    return rarely(doubt, bound.dtype, exact, lambda: bound + bound.copysign(excess))


def _lower(modulus: Elementwise, node: Value) -> Emit:
    def emit(lanes: Lanes, node: Value, number: Lane, bound: Lane) -> Lane:
        def exact() -> Term:
            return Term(lanes, modulus.lower(node)(lanes, node, number))

        return _against(exact, Term(lanes, number), Term(lanes, bound)).lane

    return emit


def _record(modulus: Elementwise) -> Elementwise:
    def evaluate(node: Value, number: Any, bound: Any) -> Any:
        assert modulus.evaluate
        operand_only = Value(modulus, node.args[:1], node.type, node.attrs)
        return modulus.evaluate(operand_only, number)

    name = f"{modulus.name}.against"
    may = May.RAISE if modulus.exits else May.NOTHING
    return Elementwise(name, evaluate, partial(_lower, modulus), cost=4, may=may)


# By the op for a modulus: one that also takes the bound, and is good only for comparing with it.
AGAINST: dict[Op, Elementwise] = {
    modulus: _record(modulus)
    for modulus in (ufuncs.RECORDS[np.absolute], numbers.SCALAR_MODULUS, libm.MODULUS)
}
