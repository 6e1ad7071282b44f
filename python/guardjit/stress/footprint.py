"""How much memory this process uses."""

import os
import subprocess
from pathlib import Path


def resident_bytes() -> int:
    statm = Path("/proc/self/statm")
    if statm.exists():
        return int(statm.read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    return 1024 * int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(os.getpid())]))


def under_sanitizer() -> bool:
    """Sanitizers hold on to freed memory, so under one the resident size means little."""
    return "san.so" in os.environ.get("LD_PRELOAD", "")
