"""Compare a script as plain Python, with its hot functions decorated, and under `guardjit run`.

    python tools/compare.py --hot solver:Grid.evolve script.py 200

Each way has a new process and one thread. Exits with 1 if guardjit changes the script's output or
exit status, or takes longer than it promises.
"""

import argparse
import importlib.util
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict, dataclass
from pathlib import Path

LAUNCHER = Path(__file__).with_name("compare_launcher.py")
WAYS = ("plain", "decorated", "warm", "run", "numba")
DECORATING = {"decorated", "warm", "numba"}
PROMISED_SHARE = 1.15
PROMISED_SECONDS = {"decorated": 0.3, "run": 0.2}
ONE_THREAD = {
    f"{library}_THREADS": "1"
    for library in ("GUARDJIT", "OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "NUMBA_NUM", "VECLIB_MAXIMUM")
}


@dataclass
class Process:
    """What one process did. The last three fields come from the launcher."""

    seconds: float
    status: int
    stdout: bytes
    stderr: str
    compile_seconds: float | None = None
    refusal: str | None = None
    undefined: list[str] | None = None  # Hot functions whose definitions never ran.


@dataclass
class Result:
    """One line of the table. None stands for what does not apply or is not known."""

    seconds: float | None = None
    speedup: float | None = None
    same_stdout: bool | None = None
    same_status: bool | None = None
    promise_held: bool | None = None
    compile_seconds: float | None = None
    note: str = ""

    def falls_short(self) -> bool:
        return False in (self.same_stdout, self.same_status, self.promise_held)


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def launch(way: str, options: argparse.Namespace) -> Process:
    clock = children_cpu if options.cpu else time.perf_counter
    # Sets of strings must iterate in the same order in every process.
    env = {"PYTHONHASHSEED": "0"} | os.environ | ONE_THREAD
    with tempfile.TemporaryDirectory() as folder:
        notes, output = Path(folder, "notes"), Path(folder, "stdout")
        launcher = [] if way == "plain" else [LAUNCHER, way, notes, " ".join(options.hot)]
        with output.open("wb") as stdout:
            start = clock()
            done = subprocess.run(
                [sys.executable, *launcher, options.script, *options.args],
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=subprocess.PIPE,
            )
            seconds = clock() - start
        noted = json.loads(notes.read_text()) if notes.exists() else {}
        printed = output.read_bytes()
    if second := noted.pop("second_run", None):
        seconds, printed = second["cpu" if options.cpu else "wall"], printed[second["offset"] :]
    return Process(seconds, done.returncode, printed, done.stderr.decode(errors="replace"), **noted)


def last_words(process: Process) -> str:
    return ": ".join([f"exit status {process.status}", *process.stderr.strip().splitlines()[-1:]])


def judge(way: str, turns: list[Process], plain: Process, expected: Process) -> Result:
    best = min(turns, key=lambda process: process.seconds)
    if best.refusal:
        return Result(note=f"refused: {best.refusal}")
    result = Result(
        seconds=best.seconds,
        speedup=plain.seconds / best.seconds,
        same_stdout=all(process.stdout == expected.stdout for process in turns),
        same_status=all(process.status == expected.status for process in turns),
        compile_seconds=best.compile_seconds,
    )
    if way in PROMISED_SECONDS:
        result.promise_held = best.seconds <= PROMISED_SHARE * plain.seconds + PROMISED_SECONDS[way]
    if failed := next((process for process in turns if process.status), None):
        result.note = last_words(failed)
    return result


def compare(options: argparse.Namespace) -> dict[str, Result]:
    results = {way: Result() for way in WAYS if way == "plain" or way in options.ways}
    if "numba" in results and importlib.util.find_spec("numba") is None:
        results["numba"].note = "Numba is not installed"
    turns: dict[str, list[Process]] = {way: [] for way in results if not results[way].note}
    for _ in range(options.repeat):  # The ways take turns, so that they share any noise.
        for way, processes in turns.items():
            processes.append(process := launch(way, options))
            if process.undefined and not process.status and not process.refusal:
                sys.exit(f"compare.py: the script never defines {', '.join(process.undefined)}")
    plain = min(turns["plain"], key=lambda process: process.seconds)
    for way, processes in turns.items():
        expected = plain
        if way == "warm" and processes[0].stdout != plain.stdout:
            # Imported modules keep their state, so a second run may differ in plain Python too.
            expected = launch("plain-warm", options)
        results[way] = judge(way, processes, plain, expected)
    return results


def table(results: dict[str, Result]) -> str:
    def number(value: float | None) -> str:
        return "" if value is None else f"{value:.2f}"

    same = {True: "same", False: "DIFFERENT", None: ""}
    held = {True: "held", False: "BROKEN", None: ""}
    row = "{:10}{:>8}{:>10}{:>11}  {:11}{:11}{:9}{}".format
    lines = [row("way", "seconds", "speed-up", "compiling", "stdout", "status", "promise", "")]
    for way, result in results.items():
        figures = map(number, (result.seconds, result.speedup, result.compile_seconds))
        verdicts = same[result.same_stdout], same[result.same_status], held[result.promise_held]
        lines.append(row(way, *figures, *verdicts, result.note))
    return "\n".join(line.rstrip() for line in lines)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--hot", action="append", default=[], metavar="[MODULE:]QUALNAME", help="one to decorate")
    add("--ways", type=lambda text: text.split(","), help=f"some of {','.join(WAYS)}")
    add("--repeat", type=int, default=1, metavar="N", help="keep the best of N processes")
    add("--cpu", action="store_true", help="count processor time, not the wall clock")
    add("--json", type=Path, metavar="FILE", help="also write the results here")
    add("script")
    add("args", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    options.ways = options.ways or [way for way in WAYS if options.hot or way not in DECORATING]
    for way in options.ways:
        if way not in WAYS:
            parser.error(f"there is no way {way!r}; choose from {','.join(WAYS)}")
        if way in DECORATING and not options.hot:
            parser.error(f"the way {way!r} needs --hot")
    if options.repeat < 1:
        parser.error("--repeat must be at least 1")
    if not os.path.isfile(options.script):
        parser.error(f"there is no file {options.script!r}")
    return options


def main() -> int:
    options = parse_arguments()
    results = compare(options)
    print(table(results))
    if options.json:
        record = {
            "command": [options.script, *options.args],
            "hot": options.hot,
            "clock": "cpu" if options.cpu else "wall",
            "ways": {way: asdict(result) for way, result in results.items()},
        }
        options.json.write_text(json.dumps(record, indent=2) + "\n")
    return int(any(result.falls_short() for way, result in results.items() if way != "numba"))


if __name__ == "__main__":
    sys.exit(main())
