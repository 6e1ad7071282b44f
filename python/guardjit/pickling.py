"""Pickles decorated functions: by name if they can be imported, or else by value.

By value, the function and its options travel, and its machine code does not.
"""

import importlib
import sys
from types import CodeType, FunctionType
from typing import Any

from guardjit.compiler.client import BuiltInClient

_BY_VALUE_PICKLERS = frozenset({"cloudpickle", "dill"})

# A worker unpickles the same function for every task. Entries hang on code objects, so it must get
# the same ones each time, and they must outlive the task.
_CODE_OBJECTS_KEPT = 256
_received: dict[tuple[CodeType, str, str], CodeType] = {}


def reduce(decorated: Any, pickler: str) -> Any:
    """`pickler` is the name of the module that is pickling."""
    if _can_be_imported(decorated) and not _is_wanted_by_value(decorated.__module__, pickler):
        return decorated.__qualname__
    client = decorated._client
    how: tuple[object, ...]
    if isinstance(client, BuiltInClient):
        how = "compile", (), client.options._asdict()
    else:
        how = "specialize", (client.compiler,), {"max_entries": client.max_entries}
    return rebuild, (decorated._function, *how), dict(vars(decorated))


def _can_be_imported(decorated: Any) -> bool:
    found = sys.modules.get(decorated.__module__)
    for name in decorated.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is decorated


def _is_wanted_by_value(module: str, pickler: str) -> bool:
    if _BY_VALUE_PICKLERS.isdisjoint(pickler.split(".")):
        return False
    listing: Any = getattr(sys.modules.get(pickler), "list_registry_pickle_by_value", set)
    registered = listing()
    return module == "__main__" or any(f"{module}.".startswith(f"{name}.") for name in registered)


def rebuild(
    function: FunctionType, decorator: str, arguments: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    _reuse_code(function)
    decorate = getattr(importlib.import_module("guardjit"), decorator)(*arguments, **options)
    return decorate(function)


def restore(decorated: Any, attributes: dict[str, Any]) -> None:
    """Finish unpickling, once the functions that this one calls have arrived too."""
    vars(decorated).update(attributes)
    pending, seen = [decorated._function], set()
    while pending:
        function = pending.pop()
        if function not in seen and _reuse_code(function):
            seen.add(function)
            pending += [each for each in _neighbours(function) if type(each) is FunctionType]


def _neighbours(function: FunctionType) -> list[object]:
    found = [*function.__globals__.values(), *(function.__defaults__ or ())]
    for cell in function.__closure__ or ():
        try:
            found.append(cell.cell_contents)
        except ValueError:
            continue
    return found


def _reuse_code(function: FunctionType) -> bool:
    """Give a function that came by value the code of its last copy. False for any other."""
    module = sys.modules.get(function.__globals__.get("__name__", ""))
    if getattr(module, "__dict__", None) is function.__globals__:
        return False
    code = function.__code__
    key = code, code.co_filename, code.co_qualname
    function.__code__ = _received.setdefault(key, code)
    for old in list(_received)[:-_CODE_OBJECTS_KEPT]:
        _received.pop(old, None)
    return True
