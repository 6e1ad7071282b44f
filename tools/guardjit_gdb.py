"""Loads guardjit's gdb command from this checkout: `(gdb) source tools/guardjit_gdb.py`."""

from pathlib import Path

import gdb

SCRIPT = Path(__file__).resolve().parents[1] / "python/guardjit/debug/gdb_script.py"
gdb.execute(f"source {SCRIPT}")
