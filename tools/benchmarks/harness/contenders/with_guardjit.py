"""`guardjit.compile`, judged by the oracle of the tests."""

from typing import Any

import guardjit
from benchmarks.harness.agreement import agreement, worst
from benchmarks.harness.contenders.with_numpy import Contender
from benchmarks.harness.records import first_line
from benchmarks.harness.timing import Arguments
from benchmarks.workload import Function
from oracle import assert_same


class Guardjit(Contender):
    outcome_of_error = "wrong"  # it promises to run whatever NumPy runs

    def compile(self, function: Function) -> Function:
        return guardjit.compile(function, fastmath=self.settings.fastmath)

    def judge(self, got: Any, want: Any) -> str:
        """Identical means types and layouts too."""
        try:
            assert_same(got, want)
        except AssertionError:
            return worst("close", agreement(got, want))
        return "identical"

    def retained_bytes(self, compiled: Function) -> int:
        entries = guardjit.cache_entries(compiled)
        return sum(entry.memory.arena_bytes for entry in entries if entry.memory)

    def coverage(self, compiled: Function, arguments: Arguments) -> tuple[bool, str]:
        fallbacks = guardjit.cache_info(compiled).fallbacks
        guardjit.reset()
        function = compiled.__wrapped__
        whole = guardjit.compile(function, fullgraph=True, fastmath=self.settings.fastmath)
        try:
            whole(*arguments())
        except guardjit.Unsupported as error:
            return False, first_line(error).removeprefix("Unsupported: ")
        if fallbacks or guardjit.cache_info(whole).fallbacks:
            return False, "calls fell back to plain Python"
        return True, ""


CONTENDER = Guardjit
