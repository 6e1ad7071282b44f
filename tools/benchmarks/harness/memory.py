"""The heap of a measuring process. Both functions need Linux and glibc to have an effect."""

import ctypes
import gc
import platform
import re
from pathlib import Path
from typing import Any

from benchmarks.workload import Function

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3
_RESET_HIGH_WATER_MARK = "5"


def steady_heap() -> None:
    """Keep freed pages. Page faults alone can make one function twice as slow as itself."""
    if _GLIBC:
        _GLIBC.mallopt(_TRIM_THRESHOLD, 2**30)
        _GLIBC.mallopt(_MMAP_THRESHOLD, 2**25)


def peak_growth(function: Function, args: tuple[Any, ...]) -> int | None:
    """Bytes by which one call raises the resident set, whichever allocator it uses."""
    if not _GLIBC:
        return None
    gc.collect()
    _GLIBC.malloc_trim(0)
    try:
        Path("/proc/self/clear_refs").write_text(_RESET_HIGH_WATER_MARK)
    except OSError:
        return None
    before = _high_water_mark()
    function(*args)
    return max(0, _high_water_mark() - before)


def _high_water_mark() -> int:
    (kibibytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kibibytes) * 1024
