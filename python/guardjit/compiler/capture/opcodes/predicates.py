"""The truth and the identity of objects."""

import operator
import types
from typing import cast

import numpy as np

from guardjit.compiler import reasons
from guardjit.compiler.bytecode import Opcode
from guardjit.compiler.capture.objects import boxing, protocol, references
from guardjit.compiler.capture.objects.numeric import arithmetic
from guardjit.compiler.capture.state import stores
from guardjit.compiler.capture.state.machine import Machine, handles
from guardjit.compiler.capture.state.symbols import GuardedInput, Ref, Symbol, Unknown, is_constant
from guardjit.compiler.ir import ops
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.integers import Truth
from guardjit.compiler.reasons import Decline
from guardjit.guards.values import is_permanent


def identical(m: Machine, left: Symbol, right: Symbol) -> Truth:
    if left is right:
        return True
    if references.heap_object(m, left) or references.heap_object(m, right):
        return _is_same_address(m, left, right)
    if right is not None and left is None:
        left, right = right, left
    if right is None:
        return type(left) is GuardedInput and m.type_of(left) is types.NoneType
    if type(left) is Ref or type(right) is Ref:
        return False
    left, right = ((type(i) is Value and m.inputs.origin(i)) or i for i in (left, right))
    if type(left) is GuardedInput and type(right) is GuardedInput:
        return stores.same(m, left, right)
    kinds = m.type_of(left), m.type_of(right)
    if kinds[0] is not kinds[1] and Unknown not in kinds:
        return False
    if kinds[0] is kinds[1] is bool:
        return cast(Truth, arithmetic.call(m, operator.eq, (left, right)))
    left, right = m.resolve(left), m.resolve(right)
    if all(_is_unique(item) or type(item) is GuardedInput for item in (left, right)):
        return left is right or _is_same_permanent(m, left, right)
    if kinds[0] is kinds[1] is np.ndarray and not any(
        _may_be_any_array(m.array(item)) for item in (left, right)
    ):
        return left is right
    raise Decline(reasons.UNKNOWN_OPERATION, f"`is` between two of {kinds[0].__name__}")


def _is_same_address(m: Machine, *pair: Symbol) -> Truth:
    kinds = [m.type_of(item) for item in pair]
    if kinds[0] is not kinds[1] and Unknown not in kinds:
        return False
    for item in pair:
        if not references.heap_object(m, item) and type(item) is not GuardedInput:
            if type(item) is Ref and item not in m.state.escaped:
                return False
            if not (item is None or type(item) is bool or _is_unique(item)):
                raise Decline(reasons.UNKNOWN_OPERATION, f"`is` with a {m.describe(item)}")
    return references.is_same(m, *[boxing.as_object(m, item) for item in pair])


def _is_unique(item: Symbol) -> bool:
    """Whether this is a constant of which Python has only one copy."""
    return is_constant(item) and (callable(item) or item is ... or item is NotImplemented)


def _is_same_permanent(m: Machine, left: Symbol, right: Symbol) -> bool:
    for given, constant in ((left, right), (right, left)):
        if type(given) is GuardedInput:
            if not is_permanent(constant) and not isinstance(constant, type):
                m.refuse("`is`", left, right)
            return m.guards.guard_same(given.source, m.guards.root(constant))
    return False


def _may_be_any_array(array: Value) -> bool:
    if array.op is ops.UNBOX:
        return array.args[0].op is not ops.INPUT
    return not array.op.is_new and not array.op.is_view


@handles(Opcode.TRUTH)
def to_bool(m: Machine, _: None) -> None:
    m.push(protocol.truth(m, m.pop()))


@handles(Opcode.NOT)
def negate(m: Machine, _: None) -> None:
    m.push(m.ints.negate(protocol.truth(m, m.pop())))


@handles(Opcode.IS)
def test_identity(m: Machine, negated: bool) -> None:
    same = identical(m, *m.pop_many(2))
    m.push(m.ints.negate(same) if negated else same)
