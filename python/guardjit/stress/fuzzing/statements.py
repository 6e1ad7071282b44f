"""A random program: its statements, its arguments and the calls to make of it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

PRELUDE = """\
import math
import numpy as np
import guardjit
from guardjit.stress.fuzzing.inputs import Box, array, number, shifted
from guardjit.stress.fuzzing.intruders import Tally

@guardjit.skip
def opaque(*seen):
    pass

def bump(data, amount):
    data[..., :1] += amount
    return data[::-1]

def pick(test, first, second):
    if test > 0:
        return first
    return second
"""


@dataclass
class Statement:
    line: str
    body: list["Statement"] = field(default_factory=list)

    def lines(self, depth: int = 1) -> Iterator[str]:
        yield "    " * depth + self.line
        for statement in self.body or [Statement("pass")] * self.line.endswith(":"):
            yield from statement.lines(depth + 1)


@dataclass
class Program:
    arguments: dict[str, str]  # From name to source.
    body: list[Statement]
    results: list[str]
    calls: list[tuple[Any, ...]]  # The arguments of `build`, for each call.
    options: dict[str, Any]
    errors: Any  # The setting of `np.errstate`.
    intruder: str = ""  # A key of `intruders.INTRUDERS`.
    prelude: str = PRELUDE
    setup: str = "pass"  # Run before the arguments are made.
    vector_bits: int = 256  # A key of `target.runnable()`.
    cache_bytes: int = 1 << 20  # A tiny cache has even small kernels interleaved.

    def source(self) -> str:
        names = ", ".join(self.arguments)
        lines = [
            self.prelude,
            "def build(n, m, seed, harsh):",
            "    rng = np.random.default_rng(seed)",
        ]
        lines.append(f"    {self.setup}")
        lines += [f"    {name} = {source}" for name, source in self.arguments.items()]
        lines += [f"    return [{names}]", "", f"def program({names}):"]
        lines += [line for statement in self.body for line in statement.lines()]
        return "\n".join([*lines, f"    return [{', '.join(self.results)}]", ""])

    def __repr__(self) -> str:
        settings = f"options={self.options} errors={self.errors} intruder={self.intruder!r}"
        processor = f"vector_bits={self.vector_bits} cache_bytes={self.cache_bytes}"
        return f"{self.source()}\n# calls={self.calls} {settings} {processor}"
