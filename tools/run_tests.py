"""Build guardjit and test it, on this interpreter or on any of those it supports.

python3 tools/run_tests.py
python3 tools/run_tests.py all
python3 tools/run_tests.py 3.14t 3.15 -- tests/cache -x
python3 tools/run_tests.py --sanitize address --stress 30
"""

import argparse
import os
import subprocess
import sys

from environments import ROOT, SANITIZERS, VERSIONS, prepare, sanitizer_variables, this_version


def parse(words: list[str]) -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="Arguments after -- go to pytest, or to the stress tool.",
    )
    parser.add_argument("versions", nargs="*", help=f"{', '.join(VERSIONS)} or all")
    parser.add_argument("--sanitize", choices=SANITIZERS, help="address also checks for UB")
    parser.add_argument("--stress", type=float, metavar="SECONDS", help="run this, not pytest")
    parser.add_argument("--werror", action="store_true", help="fail on a C++ warning")
    parser.add_argument("--ecosystem", action="store_true", help="also install Dask, SciPy...")
    split = words.index("--") if "--" in words else len(words)
    options = parser.parse_args(words[:split])
    if unknown := set(options.versions) - {*VERSIONS, "all"}:
        parser.error(f"no version {', '.join(unknown)}: choose from {', '.join(VERSIONS)} or all")
    return options, words[split + 1 :]


def main() -> int:
    options, passed_on = parse(sys.argv[1:])
    if options.stress is None:
        command = ["-m", "pytest", "-q", *passed_on]
    else:
        command = ["tools/stress.py", "--seconds", str(options.stress), *passed_on]
    variables = os.environ | sanitizer_variables(options.sanitize)
    extras = ["test", "ecosystem"] if options.ecosystem else ["test"]
    statuses = {}
    for version in VERSIONS if "all" in options.versions else options.versions or [this_version()]:
        python = prepare(version, extras, options.sanitize, options.werror)
        statuses[version] = subprocess.run([python, *command], cwd=ROOT, env=variables).returncode
    for version, status in statuses.items():
        print(f"CPython {version}: {'FAILED' if status else 'passed'}")
    return int(any(statuses.values()))


if __name__ == "__main__":
    sys.exit(main())
