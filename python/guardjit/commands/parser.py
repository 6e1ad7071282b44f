"""Parses a command line with options, and gives help."""

import argparse
import importlib
import os

from guardjit import debug
from guardjit.commands.run import Target, run


def main(arguments: list[str]) -> int:
    """Carry out a command, and give the exit code."""
    parser = argparse.ArgumentParser(prog="python -m guardjit")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("demo", help="compile a few functions, check them and time them")
    commands.add_parser("stress", help="run the stress tests")
    commands.add_parser("gdb-script", help="print the path of the script that gdb can load")
    runner = commands.add_parser(
        "run",
        help="run a program, compiling the loops and functions in which its time goes",
        usage="%(prog)s [-h] [--report] (script.py | -m module) [argument ...]",
        allow_abbrev=False,
    )
    runner.add_argument(
        "--report",
        action="store_true",
        help="say on stderr where the time went, and what was compiled",
    )
    runner.add_argument("-m", dest="is_module", action="store_true", help="run a module by name")

    # Everything from the program's name on is the program's, `--` and `--help` included.
    own = next((n for n, word in enumerate(arguments) if n and word[:1] != "-"), len(arguments))
    options = parser.parse_args(arguments[:own] if arguments[:1] == ["run"] else arguments)
    if options.command == "gdb-script":
        print(os.path.join(os.path.dirname(os.path.abspath(debug.__file__)), "gdb_script.py"))
        return 0
    if options.command == "demo":
        # It imports NumPy, which a program may want to configure first.
        return int(importlib.import_module("guardjit.commands.demo").demo())
    if own == len(arguments):
        runner.error("name a script, or a module after -m")
    return run(Target(arguments[own], options.is_module, arguments[own + 1 :]), options.report)
