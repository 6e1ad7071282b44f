"""The command line."""

import importlib

from guardjit.commands.run import Target, run


def main(arguments: list[str]) -> int:
    """Carry out a command, and give the exit code. A parser is slow to import and to make."""
    match arguments:
        case ["run", script, *rest] if not script.startswith("-"):
            return run(Target(script, False, rest), wants_report=False)
        case ["stress", *rest]:
            return int(importlib.import_module("guardjit.stress.command").main(rest))
    return int(importlib.import_module("guardjit.commands.parser").main(arguments))
