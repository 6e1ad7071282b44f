"""Every workload gives the plain result when compiled, and the benchmark command is truthful."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import guardjit
from oracle import check_built

TOOLS = Path(__file__).parents[2] / "tools"
sys.path.insert(0, str(TOOLS))

from benchmarks.catalogue import workloads  # noqa: E402
from benchmarks.harness.agreement import agreement, leaves  # noqa: E402
from benchmarks.harness.processes import run_trial  # noqa: E402
from benchmarks.harness.records import Measurement, Settings, Trial  # noqa: E402
from benchmarks.harness.summary import mean_speedup  # noqa: E402

WORKLOADS = workloads()
every_workload = pytest.mark.parametrize("case", WORKLOADS.values(), ids=WORKLOADS)


@every_workload
def test_plain_result_is_finite_and_repeatable(case):
    first, second = (
        (case.function(*args), args) for args in (case.arguments("small"), case.arguments("small"))
    )
    assert agreement(first, second) == "identical"
    assert all(np.isfinite(leaf).all() for leaf in leaves(first) if leaf.dtype.kind in "fc")


@every_workload
def test_compiled_result_is_the_plain_one(case):
    check_built(guardjit.compile(case.function), lambda: case.arguments("small"))


@pytest.mark.parametrize(
    ("got", "want", "verdict"),
    [
        (1.5, np.float64(1.5), "identical"),
        (np.array([-np.nan]), np.array([np.nan]), "identical"),
        (-0.0, 0.0, "close"),
        (1 + 1e-15, 1.0, "close"),
        (np.ones(2), np.ones(2, np.float32), "close"),
        (1.001, 1.0, "wrong"),
        (np.array([5.0, np.inf]), np.array([1.0, np.inf]), "wrong"),
        (10**12 + 1, 10**12, "wrong"),
        (np.ones((2, 1)), np.ones(2), "wrong"),
        ((1.0,), (1.0, 2.0), "wrong"),
        (None, 1.0, "wrong"),
    ],
)
def test_agreement(got, want, verdict):
    assert agreement(got, want) == verdict


@pytest.mark.parametrize("outcome", ["wrong", "refused", "time-out", "crashed"])
def test_a_failure_counts_as_numpys_time(outcome):
    trial = Trial("blend", "core", "elementwise", "usual", "numba")
    good = Measurement(trial, "identical", warm_seconds=1.0, plain_seconds=4.0)
    failed = Measurement(trial, outcome, warm_seconds=1.0, plain_seconds=100.0)
    assert mean_speedup([good, failed]) == pytest.approx(2.0)


def test_a_trial_past_its_limit_is_a_time_out():
    trial = Trial("blend", "core", "elementwise", "small", "numpy")
    assert run_trial(trial, Settings(time_limit=1e-3)).outcome == "time-out"


def benchmark(*arguments):
    command = [sys.executable, str(TOOLS / "benchmark.py"), *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def test_command_reports_a_table_and_json(tmp_path):
    report = tmp_path / "report.json"
    done = benchmark("blend", "-c", "guardjit", "-s", "usual", "--json", str(report))
    assert done.returncode == 0, done.stdout + done.stderr
    (row,) = json.loads(report.read_text())["measurements"]
    assert (row["workload"], row["outcome"], row["whole"]) == ("blend", "identical", True)
    assert row["speedup"] == row["plain_seconds"] / row["warm_seconds"]
    assert "blend" in done.stdout and "overall" in done.stdout


def test_command_names_an_unknown_workload():
    done = benchmark("blond")
    assert done.returncode == 2 and "'blond'" in done.stderr
