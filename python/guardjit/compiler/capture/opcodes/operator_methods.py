"""Calls the method that a class has for an operator.

Python resumes in such a method as in any other, and then takes its result for the operator's. So a
method that might give `NotImplemented` is run under a model, in which nothing may be written.
"""

from types import FunctionType

from guardjit.compiler.bytecode import Opcode, Program, program_of
from guardjit.compiler.capture.objects import calls, classes
from guardjit.compiler.capture.objects.callables import functions
from guardjit.compiler.capture.state import models, stores
from guardjit.compiler.capture.state.machine import Machine, Outcome
from guardjit.compiler.capture.state.paths import Space
from guardjit.compiler.capture.state.symbols import MISSING, GuardedInput, Symbol

# An operator turns `NotImplemented` into an exception, and its name is no constant.
_SAFE = frozenset(
    Opcode[name]
    for name in "BINARY COMPARE UNARY IS CONTAINS NOT LOAD_CONST BUILD_TUPLE BUILD_LIST".split()
)


def call(m: Machine, method: Symbol, owner: Symbol, other: Symbol) -> Outcome:
    if type(method) is GuardedInput and m.type_of(method) is FunctionType:
        code = functions.code_of(m, method)
        program = program_of(code)
        returns = [i for i, step in enumerate(program.instructions) if step.op is Opcode.RETURN]
        if code.co_argcount and all(_is_safe(m, method, program, index) for index in returns):
            return calls.call(m, method, (owner, other), {})
    return calls.call_model(m, models.operate, method, owner, other)


def _producer(program: Program, index: int) -> int | None:
    """The instruction that runs just before one, if that is always the same."""
    while index > 0 and index not in program.merges:
        if index not in program.instructions[index - 1].successors:
            break
        if program.instructions[index := index - 1].op is not Opcode.NOP:
            return index
    return None


def _is_safe(
    m: Machine, method: GuardedInput, program: Program, user: int, seen: tuple[str, ...] = ()
) -> bool:
    """Whether the value that an instruction takes from the stack cannot be `NotImplemented`."""
    if (index := _producer(program, user)) is None:
        return False
    step = program.instructions[index]
    if step.op is Opcode.CALL:
        return _makes_instance(m, method, program, index)
    if step.op is not Opcode.LOAD_LOCAL:
        return step.op in _SAFE
    if step.arg in seen:
        return True
    # The parameters come first among the locals, and the second is the other operand.
    code = functions.code_of(m, method)
    is_given = step.arg in program.locals[1 : code.co_argcount + code.co_kwonlyargcount]
    return not is_given and all(
        _is_safe(m, method, program, place, (*seen, step.arg))
        for place, other in enumerate(program.instructions)
        if other.op is Opcode.STORE_LOCAL and other.arg == step.arg
    )


def _makes_instance(m: Machine, method: GuardedInput, program: Program, call: int) -> bool:
    """Whether a call is of a global that is an ordinary class, under guards."""
    instructions = program.instructions
    with_callee = instructions[call].depth - instructions[call].arg.count
    index = call
    while instructions[index].depth > with_callee:  # Back to the start of the first argument.
        if (found := _producer(program, index)) is None:
            return False
        index = found
    loader = _producer(program, index)
    if loader is None or instructions[loader].op is not Opcode.LOAD_GLOBAL:
        return False
    if stores.holds(m, Space.ITEM, name := instructions[loader].arg):
        return False
    kind = m.inputs.find(method.source.global_(name))
    if kind is MISSING or not classes.is_plain_metaclass(m.type_of(kind)):
        return False
    return classes.inherits(m, m.resolve(kind), "__new__", object)
