"""Keeps the compiler's modules from the cyclic collector.

They hold several times as many objects as a small program does. Examining those would make each of
the program's full collections many times longer, and add a tenth of a second to its exit.
"""

import atexit
import gc
import sys
from collections.abc import Sequence
from types import ModuleType

from guardjit import _cache

_OURS = ("guardjit", "llvmlite", "bytecode")


def freeze_modules(names: Sequence[str]) -> None:
    """For modules that were imported while the collector was paused, and so are still young."""
    groups: tuple[list[object], list[object]] = [], []
    for name in names:
        if type(module := sys.modules.get(name)) is ModuleType:
            groups[name.partition(".")[0] in _OURS].extend([module, vars(module)])
    _cache.freeze_objects(tuple(gc.get_objects(0)), *map(tuple, groups))


@atexit.register
def _let_go_of_the_program() -> None:
    """What the program has left in other modules must still be finalized."""
    _cache.thaw_objects()
    # Our annotations keep these caches alive, and they hold any class that was used in a type.
    for clear in getattr(sys.modules.get("typing"), "_cleanups", ()):
        clear()
