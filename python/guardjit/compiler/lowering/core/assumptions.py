"""Ways to rely on a condition that differ in what happens when it does not hold."""

from typing import Any

from guardjit.compiler import reasons
from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.integers import Truth
from guardjit.compiler.lowering.core.table import unhandled
from guardjit.compiler.reasons import Decline


def hint(builder: Builder, number: Any, otherwise: Any = None) -> Any:
    """What a number probably is in the call being compiled. It proves nothing."""
    if not isinstance(number, Value):
        return number
    try:
        return builder.examples.find(number)
    except Decline:
        return otherwise


def require(builder: Builder, condition: Truth, raises: bool = True) -> None:
    """Check what NumPy needs in order not to raise or, unless it `raises`, to go its usual way.

    If the inputs of this very call fail it, decline under a guard, so that calls that pass get an
    entry of their own.
    """
    condition = builder.recall(condition)
    reason = reasons.WILL_RAISE if raises else reasons.SPECULATION
    if not hint(builder, condition, True) and builder.guard(condition) is False:
        raise Decline(reason)
    builder.check(condition, reason)


def is_special(builder: Builder, condition: Truth) -> bool:
    """Commit to the outcome of a test for a corner case, such as a size of one.

    A loop that starts in the corner soon leaves it, so that outcome needs a guard.
    """
    outcome = builder.guard(condition)
    if outcome is not None:
        return outcome
    if hint(builder, condition, True):
        raise unhandled("a layout that changes as the function runs")
    builder.check(builder.ints.negate(condition), reasons.SPECULATION)
    return False
