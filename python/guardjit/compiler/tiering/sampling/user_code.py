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
    needed = (sys.stdlib_module_names | {"numpy", "llvmlite", "bytecode"}) - sys.modules.keys()
    folder = sys.path[0] if sys.path and type(sys.path[0]) is str else _STANDARD
    if is_library(os.path.join(folder, "")):
        return ""
    try:
        present = set(os.listdir(folder or os.curdir))
    except OSError:
        return ""
    return min(present.intersection(f"{name}.py" for name in needed), default="")


def may_yet_configure_numpy(frames: list[SampledFrame]) -> bool:
    """Whether a running module has still to import NumPy, and may set its environment first."""
    return "numpy" not in sys.modules and any(
        code.co_name == "<module>"
        and not {"environ", "putenv"}.isdisjoint(code.co_names)
        and not {"numpy", "scipy"}.isdisjoint(name.partition(".")[0] for name in code.co_names)
        for code, _ in frames
    )
