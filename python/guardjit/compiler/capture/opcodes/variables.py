"""The stack, locals, cells and globals."""

import builtins
from types import FunctionType, ModuleType
from typing import Any

from guardjit._cache import UNBOUND
from guardjit.compiler import reasons
from guardjit.compiler.bytecode import Function, Opcode
from guardjit.compiler.capture.objects.callables import cells
from guardjit.compiler.capture.objects.callables.closures import Closure
from guardjit.compiler.capture.objects.containers import dicts, sequences
from guardjit.compiler.capture.state import stores
from guardjit.compiler.capture.state.machine import Machine, handles, will_raise
from guardjit.compiler.capture.state.paths import Place, Space
from guardjit.compiler.capture.state.symbols import MISSING, GuardedInput, Ref, Symbol, source_of
from guardjit.compiler.reasons import Decline


@handles(Opcode.NOP)
def do_nothing(m: Machine, _: None) -> None:
    pass


@handles(Opcode.LOAD_CONST)
def load_constant(m: Machine, constant: Any) -> None:
    m.push(constant)


def _drop(m: Machine, item: Symbol) -> None:
    """Leave it to Python to let go of an object that it handed over, if a finaliser may run."""
    if type(item) is GuardedInput and item in m.handed_over:
        if item.source.type().type_attr("__del__").exists():
            raise Decline(reasons.UNKNOWN_CALL, f"{m.type_of(item).__name__}.__del__")


@handles(Opcode.POP)
def pop(m: Machine, _: None) -> None:
    _drop(m, m.pop())


@handles(Opcode.COPY)
def copy(m: Machine, depth: int) -> None:
    m.push(m.frame.stack[-depth])


@handles(Opcode.SHUFFLE)
def shuffle(m: Machine, order: tuple[int, ...]) -> None:
    top = m.pop_many(len(order))
    m.frame.stack += [top[i] for i in order]


def _local(m: Machine, name: str) -> Symbol:
    item = m.frame.locals.get(name, MISSING)
    if type(item) is GuardedInput and item in m.maybe_unbound:
        if m.type_of(item) is type(UNBOUND) and m.guards.guard_same(
            item.source, m.guards.root(UNBOUND)
        ):
            return MISSING
    return item


@handles(Opcode.LOAD_LOCAL)
def load_local(m: Machine, name: str) -> None:
    if (item := _local(m, name)) is MISSING:
        raise will_raise(UnboundLocalError, name)
    m.push(item)


@handles(Opcode.STORE_LOCAL)
def store_local(m: Machine, name: str) -> None:
    _drop(m, m.frame.locals.get(name))
    m.frame.locals[name] = m.pop()


@handles(Opcode.DELETE_LOCAL)
def delete_local(m: Machine, name: str) -> None:
    if _local(m, name) is MISSING:
        raise will_raise(UnboundLocalError, name)
    _drop(m, m.frame.locals[name])
    del m.frame.locals[name]


@handles(Opcode.CLEAR_LOCAL)
def clear_local(m: Machine, name: str) -> None:
    m.frame.locals.pop(name, None)


@handles(Opcode.MAKE_CELL)
def make_cell(m: Machine, name: str) -> None:
    m.frame.locals[name] = cells.new(m, name, _local(m, name))


def _cell(m: Machine, name: str) -> Symbol:
    frame = m.frame
    if name not in frame.program.free:
        return frame.locals[name]
    number = frame.program.free.index(name)
    if type(frame.function) is GuardedInput:
        return m.inputs.guarded(frame.function.source.closure_cell(number))
    return m.record(frame.function, Closure).cells[number]


def read_cell(m: Machine, name: str) -> Symbol:
    if (item := cells.read(m, _cell(m, name), name)) is MISSING:
        raise will_raise(NameError, name)
    return item


@handles(Opcode.LOAD_CLOSURE)
def load_closure(m: Machine, name: str) -> None:
    m.push(_cell(m, name))


@handles(Opcode.LOAD_CELL)
def load_cell(m: Machine, name: str) -> None:
    m.push(read_cell(m, name))


@handles(Opcode.STORE_CELL)
def store_cell(m: Machine, name: str) -> None:
    cells.write(m, _cell(m, name), name, m.pop())


@handles(Opcode.DELETE_CELL)
def delete_cell(m: Machine, name: str) -> None:
    cell = _cell(m, name)
    if type(cell) is not Ref or cell in m.state.escaped:
        raise Decline(reasons.UNKNOWN_STATEMENT, f"del {name}")
    _drop(m, read_cell(m, name))
    cells.write(m, cell, name, MISSING)


def home_of(m: Machine) -> Symbol:
    """The input function, or the model, whose globals the innermost frame has."""
    function = m.frame.function
    return m.record(function, Closure).home if type(function) is Ref else function


def globals_of(m: Machine) -> GuardedInput:
    return m.inputs.guarded(source_of(home_of(m)).globals())


@handles(Opcode.LOAD_GLOBAL)
def load_global(m: Machine, name: str) -> None:
    home = home_of(m)
    item: Symbol = MISSING
    if type(home) is FunctionType:
        m.push(home.__globals__[name] if name in home.__globals__ else getattr(builtins, name))
        return
    if stores.holds(m, Space.ITEM, name):
        item = stores.held(m, Place(Space.ITEM, globals_of(m), name))
        if item is MISSING and not source_of(home).globals().stored_item(name).guard_exists():
            fallback = m.inputs.guarded(source_of(home).attr("__builtins__"))
            item = stores.held(m, Place(Space.ITEM, fallback, name))
    if item is MISSING and (item := m.inputs.find(source_of(home).global_(name))) is MISSING:
        raise will_raise(NameError, name)
    if not callable(found := m.peek(item)) and type(found) is not ModuleType:
        m.builder.revalidate(name)
    m.push(item)


@handles(Opcode.STORE_GLOBAL)
def store_global(m: Machine, name: str) -> None:
    if m.type_of(scope := globals_of(m)) is not dict:
        m.refuse("a store to the globals", scope)
    dicts.assign(m, scope, name, m.pop())


@handles(Opcode.MAKE_FUNCTION)
def make_function(m: Machine, function: Function) -> None:
    given = dict(zip(function.parts, m.pop_many(len(function.parts)), strict=True))
    if "annotations" in given and m.type_of(given["annotations"]) is tuple:
        flat = sequences.items(m, given["annotations"])
        given["annotations"] = dicts.new(m, dict(zip(flat[::2], flat[1::2], strict=True)))
    # The code is reached through that of its parent, as a plan may not hold a code object.
    maker = m.frame.function
    parent = (
        m.record(maker, Closure).code_input.source
        if type(maker) is Ref
        else source_of(maker).code()
    )
    number = [constant is function.code for constant in m.frame.code.co_consts].index(True)
    code = m.inputs.guarded(parent.attr("co_consts").stored_item(number))
    m.push(m.new(Closure(home_of(m), code, given)))
