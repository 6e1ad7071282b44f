"""Random programs, compiled and plain. The table shows how many really ran compiled."""

from guardjit.stress.fuzzing import programs, trials
from guardjit.stress.scenarios import Run, scenario


@scenario(alone=True)  # It changes the warning filters.
def random_programs(run: Run) -> None:
    for theme in programs.THEMES:
        run.count(
            "ran " + trials.check(programs.write_program(run.rng, theme, run.rng.randint(3, 14)))
        )
        run.count("checks")
