"""`import` of a module that is loaded already, which only reads `sys.modules`."""

import importlib.util
import sys
from types import BuiltinFunctionType, ModuleType

from guardjit.compiler import reasons
from guardjit.compiler.bytecode import Opcode
from guardjit.compiler.capture.objects.protocol import kind_of
from guardjit.compiler.capture.opcodes.variables import globals_of, home_of
from guardjit.compiler.capture.state import stores
from guardjit.compiler.capture.state.machine import Control, Machine, handles
from guardjit.compiler.capture.state.paths import Place, Space
from guardjit.compiler.capture.state.symbols import MISSING, GuardedInput, Symbol, source_of
from guardjit.compiler.reasons import Decline

_MODULES = sys.modules  # The interpreter keeps to this dict, even if the name is assigned to.


def _left_to_python(why: str) -> Decline:
    return Decline(reasons.UNKNOWN_STATEMENT, why)


def _entry(m: Machine, mapping: GuardedInput, key: str) -> GuardedInput | None:
    found = stores.read(m, Place(Space.ITEM, mapping, key))
    if found is not MISSING and type(found) is not GuardedInput:
        raise _left_to_python(f"an import after a store to {key}")
    return found if type(found) is GuardedInput else None


def _require_builtin_import(m: Machine) -> None:
    scope = m.inputs.guarded(source_of(home_of(m)).attr("__builtins__"))
    hook = _entry(m, scope, "__import__") if m.type_of(scope) is dict else None
    if hook is not None and m.type_of(hook) is BuiltinFunctionType:
        found = hook.source.guard_identity()
        if (found.__module__, found.__name__) == ("builtins", "__import__"):
            return
    raise _left_to_python("an import through a replaced __import__")


def _absolute(m: Machine, name: str, level: int) -> str:
    package, spec = [_entry(m, globals_of(m), key) for key in ("__package__", "__spec__")]
    if package is not None and m.type_of(package) is str:
        base = package.source.guard_value()
        has_spec = spec is not None and m.type_of(spec) is not type(None)
        # Python warns if the two disagree.
        if not has_spec or source_of(spec).attr("parent").guard_value() == base:
            if base and level <= base.count(".") + 1:
                return importlib.util.resolve_name("." * level + name, base)
    raise _left_to_python("this relative import")


def _loaded(m: Machine, name: str) -> GuardedInput:
    modules = m.guards.root(sys).own_attr("modules")
    original = m.guards.root(_MODULES[__name__]).own_attr("_MODULES")
    if not (modules.guard_exists() and m.guards.guard_same(modules, original)):
        raise _left_to_python("an import after sys.modules was replaced")
    module = _entry(m, m.inputs.guarded(modules), name)
    if module is None or m.type_of(module) is not ModuleType:
        raise _left_to_python(f"an import of {name}, which is not loaded as a plain module")
    spec = module.source.own_attr("__spec__")
    if spec.guard_exists() and (is_loading := spec.own_attr("_initializing")).guard_exists():
        if is_loading.guard_type() is not bool or is_loading.guard_value():
            raise _left_to_python(f"an import of {name}, which is still loading")
    return module


@handles(Opcode.IMPORT)
def import_module(m: Machine, name: str) -> None:
    level, names = m.pop_many(2)
    assert type(level) is int
    _require_builtin_import(m)
    module = _loaded(m, _absolute(m, name, level) if level else name)
    if type(names) is not tuple:
        m.push(_loaded(m, name.partition(".")[0]))
        return
    for wanted in names:  # A package would load a submodule for a name that it lacks.
        if not module.source.own_attr(str(wanted)).guard_exists():
            raise _left_to_python(f"an import of {wanted!r}, which is not loaded")
    m.push(module)


@handles(Opcode.IMPORT_FROM)
def import_from(m: Machine, name: str) -> Control | None:
    module: Symbol = m.frame.stack[-1]
    if m.type_of(module) is not ModuleType:
        raise _left_to_python(f"an import of {name} from something that is no plain module")
    return m.deliver(kind_of(m, module).attribute(m, module, name))
