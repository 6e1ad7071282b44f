"""Random programs, compiled and plain. The table shows how many really ran compiled."""

import pathlib
import sys

from scenarios import Run, scenario

sys.path.append(str(pathlib.Path(__file__).parents[2] / "tests"))

from fuzzing import programs, trials


@scenario(alone=True)  # It changes the warning filters.
def random_programs(run: Run) -> None:
    for theme in programs.THEMES:
        run.count(
            "ran " + trials.check(programs.write_program(run.rng, theme, run.rng.randint(3, 14)))
        )
        run.count("checks")
