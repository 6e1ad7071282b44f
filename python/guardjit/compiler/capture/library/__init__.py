"""The builtins and the functions of the standard library."""

import importlib
import sys


def load_for_imported_modules() -> None:
    """Enter the handlers of what is slow to import, once the program has imported it."""
    if hasattr(sys.modules.get("logging"), "getLogger"):
        importlib.import_module(f"{__name__}.loggers")
