"""The gdb command, with real gdb, on a live process and on its core file."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

COMMANDS = Path(__file__).parents[2] / "tools" / "guardjit_gdb.py"

PROGRAM = """
import os, signal, sys, guardjit
def compiler(frame):
    frame.local("mode").guard_value()
    return len
@guardjit.specialize(compiler)
def wanted(mode): ...
@guardjit.specialize(compiler)
def other(mode): ...
other("dropped"), guardjit.reset(other)
wanted("schnell-ü"), wanted("schnell-ü"), wanted("slow"), other("unwanted")
with open(sys.argv[1], "w") as script:
    print("guardjit-entries", id(wanted.__code__), file=script)
os.kill(os.getpid(), signal.SIGTRAP)
"""


def gdb(script, commands, *arguments):
    steps = [word for command in [f"source {script}", *commands] for word in ("-ex", command)]
    options = ["-batch", "-nx", "--readnever", "-iex", "set auto-load off"]
    done = subprocess.run(
        ["gdb", *options, *steps, *map(str, arguments)], capture_output=True, text=True, timeout=120
    )
    return done.stdout + done.stderr


@pytest.mark.skipif(not shutil.which("gdb"), reason="gdb is not installed")
def test_entries_are_listed_in_a_live_process_and_a_core_file(tmp_path):
    script, core = tmp_path / "by_address.gdb", tmp_path / "core"
    commands = ["guardjit-entries", "run", "guardjit-entries", f"source {script}", f"gcore {core}"]
    live = gdb(COMMANDS, commands, "--args", sys.executable, "-c", PROGRAM, script)
    if "ptrace" in live or "not supported in this copy" in live:
        pytest.skip("this gdb cannot trace a process or run Python")
    assert "not loaded" in live and "dropped" not in live.replace(PROGRAM, "")
    everything, by_address = live.split("3 live entries")
    assert "mode == 'unwanted'" in everything
    shipped = subprocess.check_output([sys.executable, "-m", "guardjit", "gdb-script"], text=True)
    by_name = gdb(shipped.strip(), ["guardjit-entries wanted"], sys.executable, core)
    core.unlink()
    for shown in (by_address, by_name):
        assert "entry wanted #1" in shown and "hits   1" in shown and "2 live entries" in shown
        assert "mode == 'schnell-" in shown and "'unwanted'" not in shown
