"""The stress tool passes on the cache as it is, and fails on one that is broken."""

import subprocess
import sys
from pathlib import Path

import pytest

STRESS = Path(__file__).parents[2] / "tools" / "stress.py"


def stress(*arguments):
    command = [sys.executable, STRESS, "--seconds=0", "--seed=7", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    return done.returncode, done.stdout + done.stderr


def test_the_command_needs_no_checkout_and_no_test_library(tmp_path):
    for name in ("pytest", "hypothesis", "objgraph"):
        (tmp_path / f"{name}.py").write_text("raise ImportError")
    names = "background_compiles", "invalidation_on_threads"
    command = [sys.executable, "-m", "guardjit", "stress", "--seconds=0", "--seed=7", "--only"]
    done = subprocess.run([*command, *names], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "futures" in done.stdout and "invalidations" in done.stdout


def test_it_passes():
    status, shown = stress("--only", "another_hook", "deaths_in_flight", "fork_during_compile")
    assert status == 0, shown
    assert "changes of hook" in shown and "forks" in shown


@pytest.mark.parametrize(
    ("fault", "complaint"),
    [
        ("invalidation", "entries of dead objects"),
        ("release", "leak: {'CacheEntry'"),
        ("identity", "result: got"),
    ],
)
def test_it_catches_sabotage_and_prints_the_seed(fault, complaint):
    status, shown = stress("--only", "address_reuse", "--sabotage", fault)
    assert status == 1 and complaint in shown and "--seed 7" in shown
