"""Run other projects' tests plain and under `auto(after=0)` in strict mode, and compare.

    python tools/library_suites.py                      a default choice of installed modules
    python tools/library_suites.py numpy.fft.tests.test_helper test.test_fractions
    python tools/library_suites.py --loops              enter every running loop instead

Exits with 1 if any test's outcome differs. The file is also the pytest plugin of both runs.
"""

import argparse
import collections
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pytest

import guardjit
import guardjit.compiler.driver
from guardjit.compiler.tiering.osr import location_of
from guardjit.whole_program import entering_every_loop

DEFAULT_MODULES = [
    "numpy.fft.tests.test_helper",
    "numpy.lib.tests.test_arraysetops",
    "numpy.lib.tests.test_histograms",
    "numpy.lib.tests.test_twodim_base",
    "numpy.polynomial.tests.test_chebyshev",
    "numpy.polynomial.tests.test_polynomial",
    "scipy.integrate.tests.test_quadrature",
    "scipy.signal.tests.test_waveforms",
    "scipy.signal.tests.test_windows",
    "scipy.optimize.tests.test_linesearch",
    "test.test_colorsys",
    "test.test_contextlib",
    "test.test_fractions",
]

SLOW_COMPILE = 2.0  # Seconds, beyond which a compile is worth a mention.

RECORD, HOOKED = "LIBRARY_SUITES_RECORD", "LIBRARY_SUITES_HOOKED"


# The plugin. It writes a line for each fact at once, so that a crash loses nothing.


def write(*fact: object) -> None:
    with open(os.environ[RECORD], "a") as file:
        print(json.dumps(fact), file=file)


def pytest_configure() -> None:
    compile_frame = guardjit.compiler.driver.compile_frame

    def recording(frame: Any, options: Any) -> object:
        location = location_of(frame.code)
        code = location.original() if location else frame.code
        values = [frame.argument(i).peek() for i in range(len(frame.parameters))]
        place = f"{code.co_filename}:{code.co_firstlineno}"
        started = time.process_time()
        try:
            compiled = compile_frame(frame, options)
        except Exception as error:  # The test might swallow it.
            if not isinstance(error, RecursionError | MemoryError):
                write("test", f"(compiling {place})", "failed", traceback.format_exc())
            raise
        if (seconds := time.process_time() - started) > SLOW_COMPILE:
            write("slow", f"{place} from line {frame.code.co_firstlineno}", f"{seconds:.1f} s")
        has_graph = hasattr(compiled, "dump")
        if has_graph or any(type(value) is np.ndarray for value in values):
            whole = not location and all(note.kind != "break" for note in frame._manager.notes)
            verdict = ("whole" if whole else "in part") if has_graph else "plain"
            write("frame", place, verdict)
        return compiled

    guardjit.compiler.driver.compile_frame = recording


@pytest.hookimpl(wrapper=True, trylast=True)
def pytest_runtest_call() -> Iterator[None]:
    if HOOKED not in os.environ:
        return (yield)
    with entering_every_loop() if os.environ[HOOKED] == "loops" else guardjit.auto(after=0):
        return (yield)


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    if report.when == "call" or report.outcome != "passed":
        write("test", report.nodeid, report.outcome, report.longreprtext)


# The command.


class Run(NamedTuple):
    outcomes: dict[str, str]
    details: dict[str, str]
    frames: collections.Counter[str]  # Functions by the best that became of any of their calls.
    slow_compiles: list[str]
    seconds: float


def run(module: str, hooked: bool, options: argparse.Namespace) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        record = Path(folder, "record")
        record.touch()
        search = [str(Path(__file__).resolve().parent), os.environ.get("PYTHONPATH", "")]
        environment = {
            RECORD: str(record),
            "GUARDJIT_STRICT": "1",
            **({HOOKED: "loops" if options.loops else "calls"} if hooked else {}),
        }
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, search))
        command = [sys.executable, "-m", "pytest", "-q", "-p", Path(__file__).stem, "--tb=short"]
        command += ["-p", "no:cacheprovider", "-k", options.k, "--pyargs", module]
        started = time.perf_counter()
        try:
            done = subprocess.run(
                command, cwd=folder, env=os.environ | environment, timeout=options.timeout,
                capture_output=True, text=True,
            )  # fmt: skip
            ending = "" if done.returncode in (0, 1) else f"exit {done.returncode}\n{done.stderr}"
        except subprocess.TimeoutExpired:
            ending = f"not finished after {options.timeout} s"
        facts = [json.loads(line) for line in record.read_text().splitlines()]
    if ending:
        facts.append(["test", "(the process)", ending.splitlines()[0], ending])
    return summarise(facts, time.perf_counter() - started)


def summarise(facts: list[list[str]], seconds: float) -> Run:
    outcomes, details, verdicts = {}, {}, collections.defaultdict(set)
    for kind, name, outcome, *detail in facts:
        if kind == "frame":
            verdicts[name].add(outcome)
        elif kind == "test" and outcomes.get(name) != "failed":  # Subtests each report.
            outcomes[name], details[name] = outcome, detail[0]
    ranking = ["whole", "in part", "plain"]
    frames = collections.Counter(min(seen, key=ranking.index) for seen in verdicts.values())
    slow = [f"{fact[1]} took {fact[2]} to compile" for fact in facts if fact[0] == "slow"]
    return Run(outcomes, details, frames, slow, seconds)


def compare(module: str, options: argparse.Namespace) -> tuple[int, collections.Counter[str]]:
    plain, hooked = run(module, False, options), run(module, True, options)
    names = [name for name in hooked.outcomes if hooked.outcomes[name] != plain.outcomes.get(name)]
    missing = len(plain.outcomes.keys() - hooked.outcomes.keys())
    print(
        f"{module}: {len(plain.outcomes)} tests, {len(names)} differ, {missing} not run; "
        f"{share(hooked.frames)}; {plain.seconds:.0f} s plain, {hooked.seconds:.0f} s hooked",
        flush=True,
    )
    for remark in hooked.slow_compiles:
        print(f"  {remark}")
    for name in names:
        print(f"  {name}: {plain.outcomes.get(name, 'absent')}, then {hooked.outcomes[name]}")
        for line in hooked.details[name].splitlines()[-options.lines :]:
            print(f"      {line}")
    return len(names) + missing, hooked.frames


def share(frames: collections.Counter[str]) -> str:
    compiled = frames["whole"] + frames["in part"]
    percent = 100 * compiled / max(frames.total(), 1)
    whole = frames["whole"]
    return f"{compiled} of {frames.total()} functions compiled ({percent:.0f}%), {whole} whole"


def is_installed(module: str) -> bool:
    try:
        return importlib.util.find_spec(module) is not None
    except ModuleNotFoundError:
        return False


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("modules", nargs="*", help="test modules, by import name")
    parser.add_argument("-k", default="", help="pytest's filter on the names of tests")
    parser.add_argument("--loops", action="store_true", help="enter loops, and hook no calls")
    parser.add_argument("--timeout", type=int, default=1800, help="seconds for each run")
    parser.add_argument("--lines", type=int, default=6, help="lines of each failure to show")
    options = parser.parse_args()
    if absent := [module for module in options.modules if not is_installed(module)]:
        parser.error(f"not installed: {', '.join(absent)}")
    differences, frames = 0, collections.Counter[str]()
    for module in options.modules or filter(is_installed, DEFAULT_MODULES):
        found, counted = compare(module, options)
        differences, frames = differences + found, frames + counted
    print(f"{differences} differences; of those that got an array or made a graph, {share(frames)}")
    return 1 if differences else 0


if __name__ == "__main__":
    sys.exit(main())
