"""Plain NumPy, whose behaviour the other contenders override."""

from typing import Any

from benchmarks.harness.agreement import agreement
from benchmarks.harness.records import Settings
from benchmarks.harness.timing import Arguments
from benchmarks.workload import Function


class Contender:
    outcome_of_error = "refused"

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    def compile(self, function: Function) -> Function:
        return function

    def adapt(self, args: tuple[Any, ...]) -> tuple[Any, ...]:
        """The arguments as a user of this contender would hold them. Not timed."""
        return args

    def judge(self, got: Any, want: Any) -> str:
        return agreement(got, want)

    def retained_bytes(self, compiled: Function) -> int:
        """Memory for temporaries that stays allocated between calls."""
        return 0

    def coverage(self, compiled: Function, arguments: Arguments) -> tuple[bool | None, str]:
        """Whether the function compiled whole, if that is known, and why not."""
        return None, ""


CONTENDER = Contender
