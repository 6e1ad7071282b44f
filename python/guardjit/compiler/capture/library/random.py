"""Random numbers, drawn from the user's own generator in the order that Python would draw them."""

import _random
import random
import sys
import types
from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from guardjit.compiler import reasons
from guardjit.compiler.capture.deopt import exits
from guardjit.compiler.capture.objects import calls
from guardjit.compiler.capture.objects.instances import PythonObject
from guardjit.compiler.capture.objects.methods import BuiltinMethod
from guardjit.compiler.capture.objects.numeric import arithmetic
from guardjit.compiler.capture.objects.protocol import kind_of, represents
from guardjit.compiler.capture.state import saved_work
from guardjit.compiler.capture.state.machine import Machine, Outcome
from guardjit.compiler.capture.state.symbols import MISSING, GuardedInput, Keywords, Symbol
from guardjit.compiler.ir import ops
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.materialisation import Make
from guardjit.compiler.ir.types import FLOAT, INT
from guardjit.compiler.lowering.core import calls as numpy_calls
from guardjit.compiler.lowering.core import options, result_types
from guardjit.compiler.lowering.core.assumptions import hint
from guardjit.compiler.lowering.functions import storage
from guardjit.compiler.lowering.random import distributions, numpy_methods
from guardjit.compiler.reasons import Decline

# NumPy may be called for these: they check their arguments first, and change only the generator.
CALLED = frozenset(
    """
    beta binomial chisquare choice dirichlet exponential f gamma geometric gumbel hypergeometric
    integers laplace logistic lognormal logseries multinomial negative_binomial noncentral_chisquare
    noncentral_f normal pareto permutation poisson power rand randint randn random random_sample
    rayleigh standard_cauchy standard_exponential standard_gamma standard_normal standard_t
    triangular uniform vonmises wald weibull zipf
    """.split()
)

# The methods of `random.Random` that are written in Python, and are captured like the user's own.
INLINED = """
    betavariate choice expovariate gammavariate gauss lognormvariate normalvariate paretovariate
    randint randrange shuffle triangular uniform vonmisesvariate weibullvariate
""".split()
calls.INLINED.update((random.__file__, f"Random.{name}") for name in INLINED)


@represents(when=lambda kind: issubclass(kind, _random.Random))
class PythonGenerator(PythonObject):
    """The functions of `random` are bound methods of a global one of these."""

    native_method_types = (types.BuiltinMethodType,)

    def call_method(
        self, m: Machine, this: Symbol, name: str, args: Sequence[Symbol], kwargs: Keywords
    ) -> Outcome:
        if type(this) is GuardedInput and not kwargs:
            if name == "random" and not args:
                m.count(saved_work.SCALAR_OPERATION)
                return distributions.draw(
                    m.builder, "Random.random", m.inputs.forward(this), [], FLOAT
                )
            if name == "getrandbits" and len(args) == 1 and m.type_of(args[0]) is int:
                count = options.integer(m.builder, m.resolve(args[0]))
                m.builder.check(m.ints.less(count, 64), reasons.OVERFLOW)
                return _natural(m, "Random.getrandbits", this, count, 1)
        return super().call_method(m, this, name, args, kwargs)


def _natural(m: Machine, name: str, owner: GuardedInput, parameter: Any, example: int) -> Value:
    m.count(saved_work.SCALAR_OPERATION)
    drawn = distributions.draw(m.builder, name, m.inputs.forward(owner), [parameter], INT, example)
    m.ints.assume(drawn, 0)
    return drawn


@calls.shortcut_for(random, "Random._randbelow_with_getrandbits")
def below(m: Machine, code: types.CodeType, args: Sequence[Symbol], kwargs: Keywords) -> Outcome:
    """One draw stands for the loop of rejections, unless `getrandbits` has been replaced."""
    if kwargs or len(args) != 2 or type(owner := args[0]) is not GuardedInput:
        return MISSING
    kind = kind_of(m, owner)
    if not isinstance(kind, PythonGenerator) or m.type_of(args[1]) is not int:
        return MISSING
    method = kind.attribute(m, owner, "getrandbits")
    if type(method) is not BuiltinMethod:
        raise Decline(reasons.UNKNOWN_CALL, f"{m.describe(owner)}.getrandbits")
    stop = options.integer(m.builder, m.resolve(args[1]))
    drawn = _natural(m, "Random.below", owner, stop, max(hint(m.builder, stop, 1) - 1, 0))
    return cast(Value, m.ints.assume(drawn, 0, max(m.ints.bounds(stop)[1] - 1, 0)))


def _is_numpys(kind: type) -> bool:
    module = sys.modules.get("numpy.random")  # Loading it would take longer than most compiles.
    return any(kind is getattr(module, family, None) for family in numpy_methods.METHODS)


@represents(when=_is_numpys)
class NumpyGenerator(PythonObject):
    """The functions of `np.random` are bound methods of a global `RandomState`."""

    native_method_types = (types.BuiltinMethodType, types.MethodType)

    def call_method(
        self, m: Machine, this: Symbol, name: str, args: Sequence[Symbol], kwargs: Keywords
    ) -> Outcome:
        family = m.type_of(this).__name__
        if type(this) is not GuardedInput or not (name in CALLED or name == "shuffle"):
            return super().call_method(m, this, name, args, kwargs)
        if name == "shuffle" and any(m.type_of(item) is not np.ndarray for item in args):
            return super().call_method(m, this, name, args, kwargs)
        operands = [arithmetic.operand(m, item, converted=True) for item in args]
        keywords = {key: arithmetic.operand(m, item, True) for key, item in kwargs.items()}
        numpy_calls.require_plain(operands, keywords)
        if storage.is_involved(operands, keywords):
            raise Decline(reasons.UNKNOWN_CALL, f"{m.describe(this)}.{name} of this kind of array")
        source = numpy_methods.Source(m.builder, family, m.inputs.forward(this))
        mark = m.builder.mark()
        try:
            drawn = numpy_methods.call(source, name, operands, keywords)
        except Decline as decline:
            m.builder.roll_back(mark)
            if name not in CALLED or "out" in kwargs or not exits.ends_in_call(m):
                raise Decline(reasons.UNKNOWN_CALL, f"{m.describe(this)}.{name}") from None
            if decline.reason is reasons.UNTESTED_NUMPY:
                m.builder.explain(decline)
            return _by_call(m, source, name, operands, keywords)
        m.count(saved_work.DRAW)
        return arithmetic.absorb(m, drawn)


def _by_call(
    m: Machine, source: numpy_methods.Source, name: str, args: list[Any], kwargs: dict[str, Any]
) -> Symbol:
    """Must be the whole of a call instruction."""
    if name.startswith(("random", "standard")) and any(map(options.is_array, args[1:])):
        raise Decline(reasons.UNKNOWN_CALL, f"{name} into an array")
    spare = distributions.spare(source.family)
    try:
        example = result_types.infer(m.builder, Make(getattr(spare, name), *args, **kwargs), name)
    except Decline:
        raise Decline(reasons.NO_EXAMPLE, name) from None
    call = Make(getattr(type(spare), name), source.generator, *args, **kwargs)
    drawn = m.builder.call(call, example, ops.CALL_GENERATOR)
    exits.snapshot_with_result(m, drawn)
    m.count(saved_work.KEPT_CALL)
    return cast(Symbol, numpy_calls.adopt(m.builder, drawn, example))
