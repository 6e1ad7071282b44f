"""Runs each trial in a fresh process, so that first calls are cold and a hang can be ended."""

import contextlib
import dataclasses
import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness.records import Measurement, Settings, Trial

ROOT = Path(__file__).resolve().parents[3]
THREAD_VARIABLES = (
    "GUARDJIT_THREADS",
    "OPENBLAS_NUM_THREADS",
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "TORCHINDUCTOR_COMPILE_THREADS",
)


@contextlib.contextmanager
def series_of_trials() -> Iterator[None]:
    """Set this process up so that no worker and no compiled kernel outlives the series.

    Trials share torch's disk cache, which starts empty: only the first pays for its probing of
    the C++ compiler.
    """
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as cache:
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = cache
        yield


def run_trial(trial: Trial, settings: Settings) -> Measurement:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        scratch = Path(name)
        answer, log = scratch / "answer.json", scratch / "log"
        request = [json.dumps(dataclasses.asdict(record)) for record in (trial, settings)]
        command = [sys.executable, "-m", "benchmarks.harness.worker", *request, str(answer)]
        status = _run(command, _environment(settings), log, settings.time_limit)
        if status is None:
            return Measurement(trial, "time-out", f"over {settings.time_limit:g} s")
        if status != 0:
            last_line = log.read_text(errors="replace").strip().rpartition("\n")[2]
            return Measurement(trial, "crashed", f"exit {status}: {last_line}")
        found = Measurement(trial, **json.loads(answer.read_text()))
        found.note = found.note.replace(f"{ROOT}{os.sep}", "")
        return found


def _environment(settings: Settings) -> dict[str, str]:
    paths = [str(ROOT / "tools"), str(ROOT / "tests"), os.environ.get("PYTHONPATH")]
    return {
        **os.environ,
        **dict.fromkeys(THREAD_VARIABLES, str(settings.threads)),
        "PYTHONPATH": os.pathsep.join(filter(None, paths)),
        "JAX_PLATFORMS": "cpu",
    }


def _run(command: list[str], environment: dict[str, str], log: Path, limit: float) -> int | None:
    """The exit status, or None past the limit. The process group takes compilers down with it."""
    with log.open("w") as output:
        process = subprocess.Popen(
            command, env=environment, stdout=output, stderr=output, process_group=0
        )
    try:
        return process.wait(limit)
    except subprocess.TimeoutExpired:
        return None
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
