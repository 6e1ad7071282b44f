"""The C library's own results for the ufuncs that NumPy leaves to it, at less cost.

A scalar needs no ufunc loop around the call. And glibc's `exp`, `log`, `sin`, `cos` and `pow` are
off by little more than half the last digit, so unless the true result lies near the midpoint of
two doubles, they must give the nearer one. Vector code finds the true result to some extra bits,
and leaves to the library only the few elements that are near a midpoint or might raise a flag.
"""

from collections.abc import Callable
from functools import partial

from guardjit.ir.elementwise import probes
from guardjit.ir.elementwise.precise import formulas, loops
from guardjit.ir.elementwise.terms import FLOAT64, Formula, libm
from guardjit.ir.graph import Value

_FEWEST_ELEMENTS = 32  # For which it is worth compiling a loop.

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


def _is_tiny(node: Value) -> bool:
    count = 1
    for size in node.array.shape:
        count *= size if isinstance(size, int) else _FEWEST_ELEMENTS
    return count < _FEWEST_ELEMENTS


def quicker_loop(node: Value, function: int, data: int) -> tuple[int, int]:
    """The addresses of NumPy's inner loop for a node and of its data, or those of a better loop."""
    name = node.op.name
    symbol = "pow" if name == "power" else name
    if symbol not in formulas.ATTEMPTS or not node.is_array or node.dtype != FLOAT64:
        return function, data
    if _is_tiny(node) or not (
        probes.library_is_nearly_exact() and probes.calls_library(name, symbol)
    ):
        return function, data
    exponent = node.args[-1].constant if symbol == "pow" else None
    whole = int(exponent) if formulas.is_small_exponent(exponent) else 0
    return loops.compiled(symbol, whole, function).address, data
