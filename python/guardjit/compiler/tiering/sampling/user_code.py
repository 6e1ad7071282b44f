"""Tells the user's code from a library's, and finds it by address."""

import os
import sys
from collections.abc import Iterable, Iterator
from types import CodeType, FunctionType, ModuleType

from guardjit import errors

_OURS = os.path.dirname(errors.__file__) + os.sep
_STANDARD = os.path.dirname(os.__file__) + os.sep
_INSTALLED = [f"{os.sep}{folder}{os.sep}" for folder in ("site-packages", "dist-packages")]
_NUMPY = [f"{folder}numpy{os.sep}" for folder in _INSTALLED]
_IMPORT_SYSTEM = "<frozen importlib"
# Standard modules that the compiler does without, and after which scripts are often named.
NEVER_IMPORTED = frozenset(
    {"calendar", "chunk", "colorsys", "csv", "graphlib", "profile", "queue", "sched"}
    | {"statistics", "trace", "turtle", "wave"}
)

# A frame of a sample: its code, and its offset in code units, which is negative in compiled code.
SampledFrame = tuple[CodeType, int]


def is_library(filename: str) -> bool:
    """Whether a file was installed, with Python or later."""
    return filename.startswith((_OURS, _STANDARD, "<frozen ")) or any(
        folder in filename for folder in _INSTALLED
    )


def is_ours(filename: str) -> bool:
    """Whether a file is one of guardjit's."""
    return filename.startswith(_OURS)


def is_numpy(filename: str) -> bool:
    """Whether a file is one of NumPy's."""
    return any(folder in filename for folder in _NUMPY)


def is_importing_library(frames: list[SampledFrame]) -> bool:
    """Whether a stack, innermost first, is inside the import of a library."""
    callee = None
    for code, _ in frames:
        if code.co_filename.startswith(_IMPORT_SYSTEM):
            if callee is None or is_library(callee.co_filename) and callee.co_name == "<module>":
                return True
        callee = code
    return False


def with_nested(codes: Iterable[CodeType]) -> Iterator[CodeType]:
    """Give code objects, and those of the functions and classes defined in them."""
    for code in codes:
        yield code
        yield from with_nested(each for each in code.co_consts if type(each) is CodeType)


def defined_by_user() -> Iterator[CodeType]:
    """Give the code of the functions and methods of the user's modules. None of it is run."""
    for module in list(sys.modules.values()):
        if type(module) is not ModuleType:
            continue
        filename = vars(module).get("__file__", "" if module is sys.modules.get("__main__") else 0)
        if type(filename) is str and not is_library(filename):
            values = list(vars(module).values())
            for kind in [value for value in values if type(value) is type]:
                values += list(vars(kind).values())
            yield from with_nested(each.__code__ for each in values if type(each) is FunctionType)


def obstacle_to_importing() -> str:
    """Name a file of the program's that would hide a module that the compiler needs."""
    needed = (sys.stdlib_module_names - NEVER_IMPORTED) | {"numpy", "llvmlite", "bytecode"}
    for entry in sys.path:
        folder = os.path.join(os.path.abspath(entry), "") if type(entry) is str else ""
        if folder == _STANDARD:
            break
        if is_library(folder) or not os.path.isdir(folder) or not os.access(folder, os.R_OK):
            continue
        for name in sorted(os.listdir(folder)):
            if (module := name.removesuffix(".py")) in needed and _hides(module, folder + name):
                return name
    return ""


def _hides(module: str, path: str) -> bool:
    source = path if path.endswith(".py") else os.path.join(path, "__init__.py")
    if source != path and module not in sys.stdlib_module_names:  # A checkout, or `pip --target`.
        return False
    if module not in sys.modules:
        return os.path.isfile(source)
    return getattr(sys.modules[module], "__file__", None) == source


def may_yet_configure_numpy(frames: list[SampledFrame]) -> bool:
    """Whether a running module has still to import NumPy, and may set its environment first."""
    return "numpy" not in sys.modules and any(
        code.co_name == "<module>"
        and not {"environ", "putenv"}.isdisjoint(code.co_names)
        and not {"numpy", "scipy"}.isdisjoint(name.partition(".")[0] for name in code.co_names)
        for code, _ in frames
    )
