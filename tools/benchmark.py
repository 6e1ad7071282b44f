"""Run the same NumPy source under NumPy, guardjit and the installed peers, side by side.

    python tools/benchmark.py --json all.json --plot all.png
    python tools/benchmark.py cholesky -c guardjit -s usual
    python tools/benchmark.py -g stencil -c guardjit numba --threads 2

Every trial has a fresh process, in which the contender and NumPy take turns.
  result      the value and the arguments after the first two calls, against NumPy's
  speed-up    NumPy's best time over the contender's; with no usable result it counts as 1
  first call  wrapping, compiling and running once, after the contender's package is imported
  peak        growth of the resident set in a warm call, plus guardjit's arenas
  hit cost    a warm `a + b` on one element, measured along with the small size

Exits with 1 if guardjit crashes, times out or gives other bits than it promises.
"""

import argparse
import fnmatch
import importlib
import importlib.util
import json
import sys
from pathlib import Path

from benchmarks.catalogue import workloads
from benchmarks.harness import contenders, summary, table
from benchmarks.harness.hit_probe import HIT_PROBE
from benchmarks.harness.processes import run_trial, series_of_trials
from benchmarks.harness.records import AGREEING, Settings, Trial
from benchmarks.workload import GROUPS, SIZES, Workload


def command_line(cases: list[Workload]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", help="workloads, or patterns such as 'gauss*'")
    filters = {
        ("-g", "--groups"): GROUPS,
        ("-f", "--fields"): sorted({case.field for case in cases}),
        ("--suites",): sorted({case.suite for case in cases}),
        ("-s", "--sizes"): SIZES,
        ("-c", "--contenders"): contenders.installed(),
    }
    for flags, choices in filters.items():
        text = ", ".join(choices)
        parser.add_argument(
            *flags, nargs="+", choices=choices, default=choices, metavar="NAME", help=text
        )
    add = parser.add_argument
    add("--fastmath", action="store_true", help="for guardjit and Numba")
    add("--threads", type=int, default=Settings.threads, help="for every contender and for BLAS")
    add("--seconds", type=float, default=Settings.seconds, help="of warm timing in a trial")
    add("--time-limit", type=float, default=Settings.time_limit, help="seconds for a trial")
    add("--json", type=Path, metavar="FILE", help="write every figure")
    add("--plot", type=Path, metavar="FILE", help="draw the speed-ups; needs matplotlib")
    add("--list", action="store_true", help="show the selected workloads and run nothing")
    return parser


def select(cases: list[Workload], options: argparse.Namespace) -> list[Workload]:
    names = set()
    for pattern in options.names or ["*"]:
        matches = fnmatch.filter((case.name for case in cases), pattern)
        if not matches:
            raise ValueError(f"no workload is named {pattern!r}; see --list")
        names.update(matches)
    selected = [
        case
        for case in cases
        if case.name in names
        and case.group in options.groups
        and case.field in options.fields
        and case.suite in options.suites
    ]
    if not selected:
        raise ValueError("no workload passes all the filters")
    return selected


def validate(options: argparse.Namespace) -> None:
    """Fail before the measuring, not after it."""
    if min(options.threads, options.seconds, options.time_limit) <= 0:
        raise ValueError("--threads, --seconds and --time-limit must be positive")
    if options.plot and not importlib.util.find_spec("matplotlib"):
        raise ValueError("--plot needs matplotlib")
    for path in (options.json, options.plot):
        if path and not path.parent.is_dir():
            raise ValueError(f"{path.parent} is not a directory")


def trials(cases: list[Workload], sizes: list[str], names: list[str]) -> list[Trial]:
    return [
        Trial(case.name, case.suite, case.group, size, name)
        for size in sizes
        for case in cases
        for name in names
    ]


def run(cases: list[Workload], options: argparse.Namespace) -> int:
    settings = Settings(options.threads, options.fastmath, options.seconds, options.time_limit)
    print(table.HEADER)
    measurements = []
    for trial in trials(cases, options.sizes, options.contenders):
        measurements.append(run_trial(trial, settings))
        print(table.row(measurements[-1]), flush=True)
    probes = trials([HIT_PROBE], ["small"], options.contenders) if "small" in options.sizes else []
    hits = [run_trial(trial, settings) for trial in probes]
    print("\n".join(table.summary(measurements, hits)))

    if options.json:
        report = summary.as_json(measurements, hits, settings)
        options.json.write_text(json.dumps(report, indent=1) + "\n")
    if options.plot:  # matplotlib is optional, and slow to import
        importlib.import_module("benchmarks.harness.plot").save(measurements, options.plot)
    promised = AGREEING if settings.fastmath else ("identical",)
    ours = [found for found in measurements if found.trial.contender == "guardjit"]
    return 0 if all(found.outcome in promised for found in ours) else 1


def main() -> int:
    cases = list(workloads().values())
    parser = command_line(cases)
    options = parser.parse_args()
    try:
        validate(options)
        cases = select(cases, options)
    except ValueError as error:
        parser.error(str(error))
    if not options.list:
        with series_of_trials():
            return run(cases, options)
    for case in cases:
        print(f"{case.name:26} {case.group:15} {case.suite:8} {case.field}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
