"""A guard cache for CPython code objects, and a NumPy compiler built on it."""

import importlib as _importlib
import typing as _typing

# First, as it refuses a subinterpreter before NumPy is loaded there.
from guardjit import _cache
from guardjit.cache.entry import CacheEntry
from guardjit.debug.explanation import explain
from guardjit.debug.inspection import cache_entries, cache_info, live_objects, reset
from guardjit.debug.lookup import why
from guardjit.decorators import compile, prepare, skip, specialize
from guardjit.errors import CompileWarning, RecompileError, RecompileWarning, Unsupported
from guardjit.guards.frame import Frame
from guardjit.guards.source import Source
from guardjit.scopes import auto, disabled, frozen

__all__ = [
    "CacheEntry",
    "CompileWarning",
    "Frame",
    "RecompileError",
    "RecompileWarning",
    "Source",
    "Unsupported",
    "auto",
    "cache_entries",
    "cache_info",
    "compile",
    "disabled",
    "explain",
    "frozen",
    "live_objects",
    "prepare",
    "profile",
    "reset",
    "set_trace",
    "skip",
    "specialize",
    "why",
]

if _typing.TYPE_CHECKING:
    from guardjit.debug.debugger import set_trace
    from guardjit.debug.profile import profile
else:
    # These two would bring in pdb and the compiler.
    _LOADED_ON_USE = {"profile": "guardjit.debug.profile", "set_trace": "guardjit.debug.debugger"}

    def __getattr__(name):
        if name not in _LOADED_ON_USE:
            raise AttributeError(f"module 'guardjit' has no attribute {name!r}")
        module = _cache.call_deferring_interrupts(_importlib.import_module, _LOADED_ON_USE[name])
        return getattr(module, name)

    def __dir__():
        return [*__all__, *(name for name in globals() if name.startswith("__"))]
