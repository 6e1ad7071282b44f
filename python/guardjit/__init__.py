"""A guard cache for CPython code objects, and a NumPy compiler built on it."""

import importlib as _importlib
import sys as _sys
import threading as _threading  # noqa: F401  It records the main thread, which a deferral hides.
import typing as _typing

# First, as it refuses a subinterpreter before NumPy is loaded there.
from guardjit import _cache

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
    from guardjit.cache.entry import CacheEntry
    from guardjit.debug.debugger import set_trace
    from guardjit.debug.explanation import explain
    from guardjit.debug.inspection import cache_entries, cache_info, live_objects, reset
    from guardjit.debug.lookup import why
    from guardjit.debug.profile import profile
    from guardjit.decorators import compile, prepare, skip, specialize
    from guardjit.errors import CompileWarning, RecompileError, RecompileWarning, Unsupported
    from guardjit.guards.frame import Frame
    from guardjit.guards.source import Source
    from guardjit.scopes import auto, disabled, frozen
else:
    _MODULES = {
        "cache.entry": "CacheEntry",
        "debug.explanation": "explain",
        "debug.inspection": "cache_entries cache_info live_objects reset",
        "debug.lookup": "why",
        "decorators": "compile prepare skip specialize",
        "errors": "CompileWarning RecompileError RecompileWarning Unsupported",
        "guards.frame": "Frame",
        "guards.source": "Source",
        "scopes": "auto disabled frozen",
    }
    # These would bring in pdb and the compiler, or are only for IPython.
    _LOADED_ON_USE = {
        "debug.debugger": "set_trace",
        "debug.profile": "profile",
        "notebooks": "load_ipython_extension unload_ipython_extension",
    }

    def _load(modules):
        for module, names in modules.items():
            loaded = _importlib.import_module(f"guardjit.{module}")
            globals().update({name: getattr(loaded, name) for name in names.split()})

    def __getattr__(name):
        for group in [_MODULES, *({key: names} for key, names in _LOADED_ON_USE.items())]:
            if any(name in names.split() for names in group.values()):
                _cache.call_deferring_interrupts(_load, group)
                return globals()[name]
        raise AttributeError(f"module 'guardjit' has no attribute {name!r}")

    def __dir__():
        return [*__all__, *(name for name in globals() if name.startswith("__"))]

    # `python -m guardjit run` leaves NumPy to the program, which may want to configure it first.
    if getattr(_sys, "argv", [])[:1] != ["-m"] or "run" not in _sys.orig_argv:
        _load(_MODULES)
