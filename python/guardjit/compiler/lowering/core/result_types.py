"""Finds out what kind of result a call gives by making it on examples."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from guardjit.compiler import reasons
from guardjit.compiler.ir import ops
from guardjit.compiler.ir.builder import Builder
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.materialisation import Make, Materialisation, flatten
from guardjit.compiler.ir.types import Number
from guardjit.compiler.lowering.core.assumptions import hint
from guardjit.compiler.lowering.core.quiet import quietly
from guardjit.compiler.reasons import Decline

# Which kinds of dtype get made-up contents, and what integers then hold, from attempt to attempt.
_ATTEMPTS = (("", 0), ("fc", 0), ("fcbiu", 0), ("fcbiu", 1))


class Trial(NamedTuple):
    """`final` says that the call has constant arguments and gave no warning."""

    result: Any
    final: bool


def _made_up(builder: Builder, value: Value, integer: int) -> Any:
    """Contents that few functions refuse: rising and positive, and positive definite if square."""
    if not value.is_array:
        assert isinstance(value.type, Number)
        return value.type.box(integer if value.dtype.kind in "iu" else 1)
    shape = [builder.examples[s] if isinstance(s, Value) else s for s in value.array.shape]
    array = ops.allocate(value, shape)
    if value.dtype.kind not in "fc":
        array[...] = integer if value.dtype.kind in "iu" else True
    elif len(shape) >= 2 and shape[-1] == shape[-2]:
        array[...] = np.eye(shape[-1]) + 0.5
    else:
        array[...] = np.linspace(0.25, 0.75, array.size).reshape(shape)
    return array


def _argument(builder: Builder, value: Value, kinds: str, integer: int) -> Any:
    example = None if value.is_array and value.dtype.kind in kinds else hint(builder, value)
    # The function may have cleaned its data by a write, and LAPACK can hang or print on the rest.
    if example is None or (value.is_array and not np.isfinite(example).all()):
        example = _made_up(builder, value, integer)
    if value.is_array:
        # A function that would write to an argument fails here, and the user's data is safe.
        example = example.view()
        example.flags.writeable = False
    return example


def attempt(builder: Builder, call: Make, name: str) -> Trial:
    """Make the call on examples or, as these may be misleading, on made-up arrays."""
    materialisation, values = flatten(call)
    attempts: Sequence[tuple[str, int]] = _ATTEMPTS if values else _ATTEMPTS[:1]
    problems = []
    for kinds, integer in attempts:
        with quietly() as listener:
            try:
                result = materialisation.run(
                    [_argument(builder, v, kinds, integer) for v in values]
                )
            except Decline:
                raise
            except Exception as error:
                if "read-only" in str(error):
                    raise Decline(reasons.NUMPY_USE, f"{name} writes to an argument") from None
                problems.append(f"{name} gave {type(error).__name__}: {error}")
            else:
                return Trial(result, not values and not listener.heard)
    raise Decline(reasons.WILL_RAISE, problems[0])


def replay(materialisation: Materialisation, examples: Sequence[Any]) -> Any:
    """The example of a result that is known to be an array."""
    with quietly():
        try:
            return materialisation.run(examples)
        except Exception:
            raise Decline(reasons.NO_EXAMPLE) from None
