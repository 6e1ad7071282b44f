"""Random numbers, drawn in the graph by the very calls that Python would make."""

import random
import types
from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from guardjit.compiler import reasons
from guardjit.compiler.capture.deopt import exits
from guardjit.compiler.capture.objects.instances import PythonObject
from guardjit.compiler.capture.objects.numeric import arithmetic
from guardjit.compiler.capture.objects.protocol import represents
from guardjit.compiler.capture.state import saved_work
from guardjit.compiler.capture.state.machine import Machine, Outcome
from guardjit.compiler.capture.state.symbols import GuardedInput, Keywords, Symbol
from guardjit.compiler.ir import ops
from guardjit.compiler.ir.examples import is_array_example
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.materialisation import Make
from guardjit.compiler.lowering.core import calls as numpy_calls
from guardjit.compiler.lowering.core import result_types
from guardjit.compiler.reasons import Decline

# These check their arguments before they draw, and change nothing but the generator.
_DRAWS = frozenset(
    "beta binomial chisquare choice exponential gamma geometric gumbel integers laplace logistic "
    "lognormal normal permutation poisson rand randint randn random random_sample rayleigh "
    "standard_cauchy standard_exponential standard_gamma standard_normal standard_t triangular "
    "uniform vonmises weibull".split()
)


def _spare(kind: type) -> Any:
    """A generator of the same class to try a call on, if the class is one of those known."""
    if kind is random.Random:
        return random.Random(0)
    if str(getattr(kind, "__module__", "")).startswith("numpy.random"):
        if kind is np.random.Generator or kind is np.random.RandomState:
            return kind(np.random.PCG64(0))
    return None


def _is_generator(kind: type) -> bool:
    return kind is random.Random or kind.__name__ in ("Generator", "RandomState")


@represents(when=_is_generator)
class RandomGenerator(PythonObject):
    # The functions of `random` and `np.random` are bound methods of a global generator.
    native_method_types = (types.BuiltinMethodType, types.MethodType)

    def call_method(
        self, m: Machine, this: Symbol, name: str, args: Sequence[Symbol], kwargs: Keywords
    ) -> Outcome:
        if type(this) is not GuardedInput:
            return super().call_method(m, this, name, args, kwargs)
        return _draw(m, this, name, args, kwargs)


def _draw(
    m: Machine, owner: GuardedInput, name: str, args: Sequence[Symbol], kwargs: dict[str, Symbol]
) -> Symbol:
    """Must be the whole of a call instruction."""
    spare = _spare(m.type_of(owner))
    if spare is None or name not in _DRAWS or "out" in kwargs or not exits.ends_in_call(m):
        raise Decline(reasons.UNKNOWN_CALL, f"{m.describe(owner)}.{name}")
    operands = [arithmetic.operand(m, item, converted=True) for item in args]
    keywords = {key: arithmetic.operand(m, item, True) for key, item in kwargs.items()}
    numpy_calls.require_plain(operands, keywords)
    if name.startswith(("random", "standard")) and any(map(_is_array, operands[1:])):
        raise Decline(reasons.UNKNOWN_CALL, f"{name} into an array")
    try:
        example = result_types.infer(
            m.builder, Make(getattr(spare, name), *operands, **keywords), name
        )
    except Decline:
        raise Decline(reasons.NO_EXAMPLE, name) from None
    # Looking the method up in the class means that no attribute of the object can stand in for it.
    call = Make(getattr(type(spare), name), m.inputs.forward(owner), *operands, **keywords)
    drawn = m.builder.call(call, example, ops.DRAW)
    exits.snapshot_with_result(m, drawn)
    m.count(saved_work.ARRAY_OPERATION if is_array_example(example) else saved_work.SCALAR_DRAW)
    return cast(Symbol, numpy_calls.adopt(m.builder, drawn, example))


def _is_array(tree: Any) -> bool:
    return type(tree) is Value and tree.is_array
