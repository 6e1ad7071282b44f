"""The C library's own results for the ufuncs that NumPy leaves to it, at less cost.

A scalar needs no ufunc loop around the call. And glibc's `exp`, `log`, `sin`, `cos` and `pow` are
off by little more than half the last digit, so unless the true result lies near the midpoint of
two doubles, they must give the nearer one. Vector code finds the true result to some extra bits,
and leaves to the library only the few elements that are near a midpoint or might raise a flag.
"""

from collections.abc import Callable
from functools import partial

from guardjit.compiler.elementwise import probes
from guardjit.compiler.elementwise.precise import formulas
from guardjit.compiler.elementwise.terms import FLOAT64, Formula, libm
from guardjit.compiler.ir.graph import Value

_SYMBOLS = {
    **{name: name for name in "exp exp2 expm1 log log2 log10 log1p cbrt".split()},
    **{name: name for name in "sin cos tan sinh cosh tanh".split()},
    **{f"arc{name}": f"a{name}" for name in "sin cos tan tan2 sinh cosh tanh".split()},
}


def _choose_call(name: str, node: Value) -> Formula | None:
    if node.is_array or node.dtype != FLOAT64 or not probes.calls_library(name, _SYMBOLS[name]):
        return None
    return partial(libm, _SYMBOLS[name])


CHOICES: dict[str, Callable[[Value], Formula | None]] = {
    name: partial(_choose_call, name) for name in _SYMBOLS
}


def vector_symbol(node: Value) -> str | None:
    """The function of the library that NumPy calls for a node, if a vector formula can match it."""
    symbol = "pow" if node.op.name == "power" else node.op.name
    if symbol not in formulas.ATTEMPTS or node.dtype != FLOAT64:
        return None
    matches = probes.library_is_nearly_exact() and probes.calls_library(node.op.name, symbol)
    return symbol if matches else None
