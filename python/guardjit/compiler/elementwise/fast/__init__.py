"""What `fastmath` puts in the place of exact operations on floats.

No result is more than four units in the last place from the true one. Operands outside the range
of a formula, infinities and NaNs among them, go to the C library.
"""

from functools import partial

from guardjit.compiler.elementwise import integral, probes
from guardjit.compiler.elementwise.fast import angles, exponentials
from guardjit.compiler.elementwise.terms import Formula, Term
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.op import takes_scalar

_LARGEST_MULTIPLIED_EXPONENT = 5


def _contracted(name: str, left: Term, right: Term) -> Term:
    """Lets LLVM fuse a product into a sum."""
    if left.lanes.width > 1 and left.lanes.width * left.dtype.itemsize < 16:
        return left.arithmetic(name, right)  # The spare lanes of the register might raise flags.
    return left.binary(f"f{name} contract", right)


_multiply = partial(_contracted, "mul")

_FORMULAS: dict[str, Formula] = {
    "add": partial(_contracted, "add"),
    "subtract": partial(_contracted, "sub"),
    "multiply": _multiply,
    "square": lambda x: _multiply(x, x),
    **exponentials.FORMULAS,
    **angles.FORMULAS,
}


def choose(name: str, node: Value) -> Formula | None:
    """The quicker formula for a node on floats, if there is one."""
    number = node.args[-1].constant
    if not probes.HAS_FMA or (name == "power" and number in (-1, 0.5)):
        return None
    if name == "divide" and number is not None and 1e-30 < abs(number) < 1e30:
        return lambda x, _: _multiply(x, x.like(1 / float(number)))
    if name == "power" and number is not None and number in range(_LARGEST_MULTIPLIED_EXPONENT + 1):
        return lambda x, _: integral.power_by_squaring(x, int(number), _multiply)
    if name == "power" and takes_scalar(node, 1):
        return partial(exponentials.power, root_at_half=probes.power_has_shortcuts(node.dtype))
    return _FORMULAS.get(name)
