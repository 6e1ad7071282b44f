"""The steps of reductions, as functions on lanes."""

from collections.abc import Callable

from guardjit.compiler.elementwise import complexes
from guardjit.compiler.elementwise.terms import Formula, Term
from guardjit.compiler.elementwise.ufuncs import FORMULAS
from guardjit.compiler.llvm.lanes import Lane, Lanes


def _step(name: str) -> Callable[..., Lane]:
    def emit(lanes: Lanes, *operands: Lane) -> Lane:
        kind = operands[0].dtype.kind
        formula: Formula = (
            complexes.multiply if (name, kind) == ("multiply", "c") else FORMULAS[kind][name]
        )
        return formula(*[Term(lanes, lane) for lane in operands]).lane

    return emit


add = _step("add")
multiply = _step("multiply")
maximum = _step("maximum")
minimum = _step("minimum")
logical_and = _step("logical_and")
logical_or = _step("logical_or")
greater = _step("greater")
less = _step("less")
equal = _step("equal")
isnan = _step("isnan")
