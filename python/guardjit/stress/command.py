"""Stress the cache and the compiler, checking every result against a model.

    python -m guardjit stress --seconds 60 --seed 1

Rounds alternate between one scenario alone and several on threads, among resets and collections.
"""

import argparse
import os
import random
import subprocess
import sys

from guardjit.stress.rounds import work
from guardjit.stress.sabotage import SABOTAGE
from guardjit.stress.scenarios import load_scenarios


def main(arguments: list[str]) -> int:
    scenarios = load_scenarios()
    parser = argparse.ArgumentParser(
        prog="python -m guardjit stress",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--seconds", type=float, default=30, help="how long to run")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--only", nargs="+", choices=sorted(scenarios), metavar="SCENARIO")
    parser.add_argument("--first-round", type=int, default=0, help="start at this round")
    parser.add_argument("--sabotage", choices=SABOTAGE, help="break this, to see it caught")
    parser.add_argument("--worker", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args(arguments)
    if options.worker:
        work(options, [scenarios[name] for name in options.only or scenarios])
        return 0
    version = sys.version.split()[0]
    print(f"seed {options.seed}, {options.seconds:g} s, Python {version}", flush=True)
    status = _run_worker([*arguments, f"--seed={options.seed}"])
    print(f"FAILED with status {status}: --seed {options.seed}" if status else "passed")
    return int(status != 0)


def _run_worker(arguments: list[str]) -> int:
    """The work is done in a child, so that the seed is reported after a crash too."""
    environment = {"GUARDJIT_STRICT": "1", **os.environ}
    environment.pop("PYTHONOPTIMIZE", None)  # Many of the checks are assertions.
    command = [sys.executable, "-m", "guardjit", "stress", *arguments, "--worker"]
    return subprocess.run(command, env=environment).returncode
